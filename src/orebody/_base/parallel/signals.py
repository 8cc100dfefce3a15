"""What running kernels share with each other and with their `Job`."""

from typing import Any

from numba import types
from numba.extending import intrinsic

from orebody._base.arrays import Array
from orebody._base.compile.jit import inline
from orebody._base.parallel.threads import DONE, STOP
from orebody._base.simd import element_pointer


@intrinsic
def atomic_load(_: Any, array: Any, index: Any) -> Any:
    """`array[index]`, read afresh each time: the compiler cannot lift it out of a loop."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = element_pointer(context, builder, array, *args)
        kind = context.get_value_type(array.dtype)
        return builder.load_atomic(pointer, "monotonic", array.dtype.bitwidth // 8, typ=kind)

    return array.dtype(array, types.intp), emit


@intrinsic
def atomic_add(_: Any, array: Any, index: Any, amount: Any) -> Any:
    """Add to an integer that other threads add to as well; return its value before."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = element_pointer(context, builder, array, *args[:2])
        return builder.atomic_rmw("add", pointer, args[2], "monotonic")

    return array.dtype(array, types.intp, array.dtype), emit


@inline
def stopped(signal: Array) -> bool:
    """Whether the job was interrupted. The kernel should return; its result is discarded."""
    return bool(atomic_load(signal, STOP))


@inline
def advance(signal: Array, amount: int) -> None:
    """Count work towards the job's total."""
    atomic_add(signal, DONE, amount)
