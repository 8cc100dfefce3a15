"""Numba's compiler, less the work that our kernels do not need, which is a third of it.

- Kernels allocate nothing, so the passes that place and prune reference counts are left out, with
  those for closures and array expressions.
- Numba optimises each function and makes machine code of it, and does both again within each
  caller. Here a step stays as plain IR until its kernel is optimised whole, once.
- Numba tries dozens of overloads at every `+` and `[]`, several times over. Here it does so once
  for each operator and set of types.
"""

from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
from numba.core import codegen, compiler, typed_passes, types, untyped_passes

_NEEDLESS_PASSES = (
    untyped_passes.InlineClosureLikes,
    typed_passes.NopythonRewrites,  # Of array expressions.
    typed_passes.IRLegalization,  # It marks where each reference ends.
    typed_passes.AnnotateTypes,  # Its notes would name the compiling machine's paths.
)


def _bare_symbols(names: list[str]) -> Any:
    return llvm.parse_assembly("".join(f'@"{name}" = common global ptr null\n' for name in names))


class _Library(codegen.JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def add_linking_library(self, library: Any) -> None:
        super().add_linking_library(library)
        self._linking_libraries += dict.fromkeys(library._linking_libraries)


class _StepLibrary(_Library):
    def finalize(self) -> None:
        """Keep the IR for kernels. The engine gets only the variables that Numba will set."""
        self._finalized = True
        names = [each.name for each in self._get_module_for_linking().global_variables]
        self._codegen._add_module(_bare_symbols([name for name in names if "NumbaEnv" in name]))


class _KernelLibrary(_Library):
    def _optimize_final_module(self) -> None:
        functions = self._final_module.functions
        self._wrapper = next(each for each in functions if each.name.startswith("_ZN7cpython"))
        for attribute in ("noinline", "optnone"):  # It only unpacks Python's arguments.
            self._wrapper.add_function_attribute(attribute)
        builder = self._codegen._pass_builder()
        builder.getModulePassManager().run(self._final_module, builder)

    def _get_module_for_linking(self) -> Any:
        """Numba stores this beside the machine code. Nothing links to it, so a name will do."""
        return _bare_symbols([self._wrapper.name])


_resolve_call = types.BaseFunction.get_call_type
_resolved_calls: dict[Any, Any] = {}


def _resolve_call_once(function: Any, context: Any, arguments: Any, keywords: Any) -> Any:
    call = function, tuple(arguments), tuple(dict(keywords).items())
    if call not in _resolved_calls:
        signature = _resolve_call(function, context, arguments, keywords)
        _resolved_calls[call] = signature, function.get_impl_key(signature)
    signature, implementation = _resolved_calls[call]
    function._impl_keys[signature.args] = implementation  # Where lowering will look for it.
    return signature


class Compiler(compiler.Compiler):
    def define_pipelines(self) -> list[Any]:
        (manager,) = super().define_pipelines()
        manager.passes = [each for each in manager.passes if each[0] not in _NEEDLESS_PASSES]
        return [manager]

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        library = _StepLibrary if self.state.flags.no_cpython_wrapper else _KernelLibrary
        self.state.library = library(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        # Numba compiles under one lock, so nobody else's functions meet the substitute.
        before = types.BaseFunction.get_call_type
        types.BaseFunction.get_call_type = _resolve_call_once
        try:
            return super().compile_extra(function)
        finally:
            types.BaseFunction.get_call_type = before
