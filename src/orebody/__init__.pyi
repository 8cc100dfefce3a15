from ._base.errors import InputError as InputError
from ._base.errors import LimitError as LimitError
from ._base.errors import OrebodyWarning as OrebodyWarning
from .distance.pairwise import pairwise_distances as pairwise_distances
from .workflow.saved import load as load

__version__: str
