"""What the passes know about a CPU. The number of threads is no part of it."""

from dataclasses import dataclass

from irc.ir.diagnostics import Error, suggestion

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
    has_int8_dot: bool = False


_AVX512 = ("__AVX512F__", "__AVX512VL__", "__AVX512BW__", "__AVX512DQ__")

# The host is taken for the first of these that it can run.
TARGETS = {
    target.name: target
    for target in (
        Target("x86-64-v4", 512, 32, _AVX512, ("-march=x86-64-v4",), l2_bytes=1024 * KIB),
        Target("x86-64-v3", 256, 16, ("__AVX2__", "__FMA__"), ("-march=x86-64-v3",)),
        Target("aarch64", 128, 32, ("__aarch64__",), (), l1_bytes=64 * KIB),
        Target("generic", 128, 16, (), ()),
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
