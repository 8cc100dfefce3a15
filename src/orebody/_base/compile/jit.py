"""The ways to compile a function. Every compile option lives here.

| decorator     | called from       | may allocate or return arrays |
|---------------|-------------------|-------------------------------|
| `kernel`      | Python or kernels | yes                           |
| `lean_kernel` | Python or kernels | no                            |
| `routine`     | kernels           | yes                           |
| `inline`      | kernels           | no                            |

The two that cannot allocate count no references, which otherwise costs an atomic operation for
each array passed in a hot loop. None may recurse: cached recursive code can crash.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from orebody._base.compile.kernel_cache import KernelCache
from orebody._base.compile.pipeline import Compiler

Function = TypeVar("Function", bound=Callable[..., Any])

# Numba lets a callee inherit whatever is left unset from its first caller, so set everything.
_COMMON = {
    "error_model": "numpy",
    "fastmath": False,
    "no_cfunc_wrapper": True,
    "pipeline_class": Compiler,
}
_ROUTINE = {**_COMMON, "no_cpython_wrapper": True, "forceinline": False, "_nrt": True}
_INLINE = {**_ROUTINE, "forceinline": True, "_nrt": False}


def _entry_point(function: Function, allocates: bool) -> Function:
    compiled = numba.njit(nogil=True, forceinline=False, _nrt=allocates, **_COMMON)(function)
    compiled._cache = KernelCache(function)
    return cast(Function, compiled)


def kernel(function: Function) -> Function:
    """Compile on first call, keep the result on disk, and run without the GIL."""
    return _entry_point(function, allocates=True)


def lean_kernel(function: Function) -> Function:
    """A `kernel` whose caller supplies every buffer."""
    return _entry_point(function, allocates=False)


def routine(function: Function) -> Function:
    """A step of a kernel."""
    return cast(Function, numba.njit(**_ROUTINE)(function))


def inline(function: Function) -> Function:
    """A small step of a kernel, merged into each caller."""
    return cast(Function, numba.njit(**_INLINE)(function))
