"""What the passes know about a CPU. The number of threads is no part of it."""

from dataclasses import dataclass, replace

from irc.ir.diagnostics import Error, suggestion
from irc.ir.types import ScalarType, i8, ui8

KIB = 1024
CACHE_LINE = 64


@dataclass(frozen=True)
class Target:
    name: str
    vector_bits: int
    registers: int
    """How many vector registers there are."""
    macros: tuple[str, ...]
    """What the C compiler predefines when it builds for such a CPU."""
    flags: tuple[str, ...]
    """What makes the C compiler build for it."""
    l1_bytes: int = 32 * KIB
    l2_bytes: int = 512 * KIB
    has_i16_dot: bool = False
    byte_dot: ScalarType | None = None
    """The bytes that an instruction can multiply by signed ones and add up, four at a time."""
    has_neon: bool = False
    """Then integers widen by halves."""
    has_fma: bool = False
    instructions: tuple[str, ...] = ()
    """The functions of float vectors that need no expansion, and "f16" for its conversions."""
    has_vectors: bool = True


_AVX512 = ("__AVX512F__", "__AVX512VL__", "__AVX512BW__", "__AVX512DQ__")
_V3 = Target(
    "x86-64-v3", 256, 16, ("__AVX2__", "__FMA__", "__F16C__"), ("-march=x86-64-v3",),
    has_i16_dot=True, has_fma=True, instructions=("round", "floor", "ceil", "trunc", "f16"),
)  # fmt: skip
_V4 = replace(
    _V3, name="x86-64-v4", vector_bits=512, registers=32, macros=(*_V3.macros, *_AVX512),
    flags=("-march=x86-64-v4",), l2_bytes=1024 * KIB,
)  # fmt: skip
_ARM = Target(
    "aarch64", 128, 32, ("__aarch64__",), (),
    l1_bytes=64 * KIB, has_neon=True, has_fma=True, instructions=("maximum", "minimum"),
)  # fmt: skip


def _with_dot(base: Target, suffix: str, macro: str, flag: str, element: ScalarType) -> Target:
    name, macros, flags = f"{base.name}-{suffix}", (*base.macros, macro), (*base.flags, flag)
    return replace(base, name=name, macros=macros, flags=flags, byte_dot=element)


# The host is taken for the first of these that it can run.
TARGETS = {
    target.name: target
    for target in (
        _with_dot(_V4, "vnni", "__AVX512VNNI__", "-mavx512vnni", ui8),
        _V4,
        _with_dot(_V3, "vnni", "__AVXVNNI__", "-mavxvnni", ui8),
        _V3,
        _with_dot(_ARM, "dotprod", "__ARM_FEATURE_DOTPROD", "-march=armv8.2-a+dotprod", i8),
        _ARM,
        Target("generic", 128, 16, (), ()),
        Target("portable", 64, 12, (), (), l1_bytes=4 * KIB, l2_bytes=16 * KIB, has_vectors=False),
    )
}
DEFAULT_TARGET = "x86-64-v3"


def target_named(name: str) -> Target:
    if name not in TARGETS:
        choices = ", ".join(TARGETS)
        raise Error(
            f"unknown target '{name}'{suggestion(name, TARGETS) or f'; there are {choices}'}"
        )
    return TARGETS[name]
