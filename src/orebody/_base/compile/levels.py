"""What the CPU can do, and the kinds of CPU that a precompiled wheel has kernels for."""

import functools
from typing import NamedTuple

from numba import config
from numba.core import codegen

_AVX2 = "avx avx2 bmi bmi2 cx16 f16c fma lzcnt movbe popcnt sahf sse3 sse4.1 sse4.2 ssse3 xsave"
_AVX512 = f"{_AVX2} avx512f avx512bw avx512cd avx512dq avx512vl"
_EXTENDED = f"{_AVX512} avx512bitalg avx512vbmi avx512vbmi2 avx512vnni avx512vpopcntdq"


class Level(NamedTuple):
    cpu: str
    features: str  # In LLVM's form.

    @property
    def runs_here(self) -> bool:
        return _enabled(self.features) <= _enabled(codegen.get_host_cpu_features())


def _level(cpu: str, features: str) -> Level:
    return Level(cpu, ",".join(f"+{name}" for name in features.split()))


LEVELS = {
    "avx512-extended": _level("x86-64-v4", _EXTENDED),  # From Ice Lake and Zen 4.
    "avx512": _level("x86-64-v4", _AVX512),
    "avx2": _level("x86-64-v3", _AVX2),
}


def _enabled(features: str) -> set[str]:
    return {feature[1:] for feature in features.split(",") if feature.startswith("+")}


@functools.cache
def _allowed() -> set[str]:
    chosen = config.CPU_FEATURES
    return _enabled(codegen.get_host_cpu_features() if chosen is None else chosen)


def has_feature(name: str) -> bool:
    """Whether kernels may use a CPU feature, such as `avx512f`, under Numba's settings."""
    return name in _allowed()


@functools.cache
def usable_levels() -> list[Level]:
    """Those that this CPU runs and whose vectors Numba's settings allow, the best first."""

    def is_allowed(level: Level) -> bool:
        vectors = {name for name in _enabled(level.features) if name.startswith(("avx2", "avx512"))}
        return vectors <= _allowed() or level.cpu == config.CPU_NAME

    return [level for level in LEVELS.values() if level.runs_here and is_allowed(level)]
