"""The vector type, and the pieces of LLVM code from which its operations are built."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, register_model

from orebody._base.compile.levels import has_feature

VECTOR_BYTES = 64

I32 = ir.IntType(32)

# How many vectors fit in the CPU's registers at once; size register tiles by it.
REGISTERS = 32 if has_feature("avx512f") else 8


class Vector(types.Type):
    def __init__(self, dtype: Any, count: int | None = None) -> None:
        self.dtype = types.unliteral(dtype)
        self.count = count or 8 * VECTOR_BYTES // self.dtype.bitwidth
        self.is_float = isinstance(self.dtype, types.Float)
        self.is_signed = getattr(self.dtype, "signed", False)
        super().__init__(f"Vector({self.dtype}, {self.count})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.count))


def call_llvm(builder: Any, name: str, result: Any, args: Any, *overloads: Any) -> Any:
    """Call the LLVM intrinsic `name`, specialised for the IR types `overloads`."""
    for kind in overloads:
        vector = isinstance(kind, ir.VectorType)
        name += f".v{kind.count}{kind.element.intrinsic_name}" if vector else ".p0"
    prototype = ir.FunctionType(result, [arg.type for arg in args])
    function = cgutils.get_or_insert_function(builder.module, prototype, f"llvm.{name}")
    return builder.call(function, args)


def shuffle(builder: Any, x: Any, y: Any, picks: Any) -> Any:
    return builder.shuffle_vector(x, y, ir.Constant(ir.VectorType(I32, len(picks)), list(picks)))


def broadcast(builder: Any, scalar: Any, count: int) -> Any:
    blank = ir.Constant(ir.VectorType(scalar.type, count), ir.Undefined)
    return shuffle(builder, builder.insert_element(blank, scalar, I32(0)), blank, [0] * count)


def as_vectors(context: Any, builder: Any, vector: Vector, kinds: Any, values: Any) -> list[Any]:
    """`values` as vectors: each scalar is cast to the lane type and repeated."""
    return [
        value
        if isinstance(kind, Vector)
        else broadcast(builder, context.cast(builder, value, kind, vector.dtype), vector.count)
        for kind, value in zip(kinds, values, strict=True)
    ]


def common_vector(*kinds: Any) -> Vector | None:
    vectors = {kind for kind in kinds if isinstance(kind, Vector)}
    return vectors.pop() if len(vectors) == 1 else None


def mask_bits(builder: Any, mask: Any) -> Any:
    return builder.zext(builder.bitcast(mask, ir.IntType(mask.type.count)), ir.IntType(64))
