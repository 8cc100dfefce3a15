"""A 64-byte vector type for kernels. LLVM lowers it to AVX-512, AVX2 or NEON.

The width is the same on every CPU, so sums are taken in the same order everywhere. Vectors support
`+ - * /`, `& | ^ << >> ~` and comparisons, with another vector or a scalar on either side. A
comparison gives a vector of booleans.
"""

# ruff: noqa: F401
# mypy: implicit-reexport
from orebody._base.simd.arithmetic import (
    absolute,
    exact_fma,
    floor,
    fma,
    highest,
    lane_popcounts,
    leading_zeros,
    lowest,
    maximum,
    minimum,
    popcount,
    sqrt,
    total,
    trailing_zeros,
    where,
)
from orebody._base.simd.conversions import (
    bits,
    convert,
    interleave,
    lane,
    lane_numbers,
    reinterpret,
    splat,
    splat_like,
)
from orebody._base.simd.memory import (
    element_pointer,
    lanes,
    load,
    load_first,
    load_like,
    prefetch,
    store,
    store_where,
)
from orebody._base.simd.vector import REGISTERS, VECTOR_BYTES
