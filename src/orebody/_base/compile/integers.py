"""One integer type for the arguments of kernels."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

# Numba compiles a function again for each width of integer that it is passed.
wide = cast(Callable[[Any], int], np.int64)
