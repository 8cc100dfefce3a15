"""The two ways to compile a function. Every compile option lives here.

Compiled code cannot allocate or return arrays. So it counts no references, which would cost an
atomic operation for each array passed in a hot loop. Nor may it recurse: cached recursive code can
crash.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import types
from numba.core.registry import CPUDispatcher

from orebody._base.compile.kernel_cache import KernelCache
from orebody._base.compile.pipeline import Compiler

Function = TypeVar("Function", bound=Callable[..., Any])

# Numba lets a callee inherit whatever is left unset from its first caller, so set everything.
_OPTIONS = {
    "nopython": True,
    "error_model": "numpy",
    "fastmath": False,
    "no_cfunc_wrapper": True,
    "_nrt": False,
}


class _StepDispatcher(CPUDispatcher):
    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        """Numba would compile a step again for each constant that is passed to it."""
        return super().get_call_template(tuple(map(types.unliteral, arguments)), keywords)


class _Step:
    """A function as kernels see it. Numba hears of it only if a caller has to be compiled."""

    def __init__(self, function: Callable[..., Any], inlined: bool) -> None:
        self.py_func, self._inlined = function, inlined

    @functools.cached_property
    def _numba_type_(self) -> Any:
        options = _OPTIONS | {"no_cpython_wrapper": True, "forceinline": self._inlined}
        self._dispatcher = _StepDispatcher(self.py_func, None, options, Compiler)
        return types.Dispatcher(self._dispatcher)  # The type's own reference is weak.


class _Kernel(CPUDispatcher):
    """A function as Python sees it. To another kernel it is a step, which may stay a call."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function, None, _OPTIONS | {"nogil": True, "forceinline": False}, Compiler)
        self._cache, self._step = KernelCache(function), _Step(function, inlined=False)

    @property
    def _numba_type_(self) -> Any:
        return self._step._numba_type_

    def __reduce__(self) -> str:
        """By name, as a function is pickled. Numba's own way would leave the cache behind."""
        return self.py_func.__qualname__


def kernel(function: Function) -> Function:
    """Compile on first call, keep the result on disk, and run without the GIL."""
    return cast(Function, _Kernel(function))


def inline(function: Function) -> Function:
    """A small step that only kernels call, merged into each caller."""
    return cast(Function, _Step(function, inlined=True))
