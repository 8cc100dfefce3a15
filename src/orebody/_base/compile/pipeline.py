"""Numba's compiler, optimising each kernel once.

Numba optimises every function by itself and then as a module, makes machine code of it, and does it
all again within each caller. A step only ever runs inside a kernel, so here it stays as plain IR
until that kernel is optimised whole. This saves a quarter of the time to compile.
"""

from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
from numba.core import codegen, compiler


class _KernelLibrary(codegen.JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout


class _StepLibrary(_KernelLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        """Keep the IR for callers. The engine gets only the variables that Numba will set."""
        self._finalized = True
        variables = self._get_module_for_linking().global_variables
        names = [each.name for each in variables if each.name.startswith("_ZN08NumbaEnv")]
        self._final_module = llvm.parse_assembly(
            "\n".join(f'@"{name}" = common global ptr null' for name in names)
        )
        super()._finalize_final_module()


class Compiler(compiler.Compiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        library = _StepLibrary if self.state.flags.no_cpython_wrapper else _KernelLibrary
        self.state.library = library(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)
