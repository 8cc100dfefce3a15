from ._base.errors import InputError as InputError
from ._base.errors import LimitError as LimitError
from ._base.errors import OrebodyWarning as OrebodyWarning
from .association.itemsets import Itemsets as Itemsets
from .association.transactions import Transactions as Transactions
from .distance.pairwise import pairwise_distances as pairwise_distances
from .tables.read import read_table as read_table
from .workflow.saved import load as load

__version__: str
