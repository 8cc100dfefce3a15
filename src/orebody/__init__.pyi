from ._base.errors import InputError as InputError
from ._base.errors import LimitError as LimitError
from ._base.errors import OrebodyWarning as OrebodyWarning

__version__: str
