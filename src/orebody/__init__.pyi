from ._base.errors import InputError as InputError
from ._base.errors import LimitError as LimitError
from ._base.errors import OrebodyWarning as OrebodyWarning
from .association.itemsets import Itemsets as Itemsets
from .association.transactions import Transactions as Transactions
from .distance.pairwise import pairwise_distances as pairwise_distances
from .estimators.linear_regression import LinearRegression as LinearRegression
from .sequential.gsp_steps import gsp_candidates as gsp_candidates
from .sequential.gsp_steps import gsp_join as gsp_join
from .sequential.gsp_steps import gsp_prune as gsp_prune
from .sequential.gsp_steps import is_contiguous_subsequence as is_contiguous_subsequence
from .sequential.mine import frequent_sequences as frequent_sequences
from .sequential.result import FrequentSequences as FrequentSequences
from .sequential.rules import SequenceRules as SequenceRules
from .sequential.sequences import Sequences as Sequences
from .tables.read import read_table as read_table
from .workflow.regress import regress as regress
from .workflow.regression import Regression as Regression
from .workflow.saved import load as load

__version__: str
