"""What a bundle holds, and the C names of what it exports."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from irc.codegen.names import INTERNAL, Namespace, identifier
from irc.codegen.source import header_text
from irc.dialects.func import VARIABLE, Function, Port
from irc.ir import Error
from irc.ir.expr import Bounds, Size, bounds, substitute, variable
from irc.ir.types import Array, ScalarType
from irc.passes.loop.plan_memory import SCRATCH, WORKSPACE
from irc.target import CACHE_LINE, Target

_OWN_SUFFIXES = ("WORKSPACE_BYTES", "BAD_SIZE", "LEARNING_RATE")
_HEADERS = "features math pthread sched signal stdatomic stddef stdint stdio string strings time"
"""Those that a bundle includes, directly or not. With `-I`, its own would hide one."""


@dataclass(frozen=True)
class _UpTo:
    """Stands for a named size in an expression whose range is wanted."""

    name: str
    most: int

    def bounds(self) -> Bounds:
        return 1, self.most


@dataclass(frozen=True)
class Entry:
    """A function of the bundle."""

    variants: Sequence[Function]
    """Its code, with the same ports in each. The first whose `irc.assumed` holds serves a call."""
    maxima: Mapping[str, int]
    """For each named size."""
    example: Mapping[str, int]
    """Sizes that it takes."""
    conditions: Sequence[Size] = ()
    """Sizes that the caller must not let be negative."""
    fixed: Sequence[int] = ()
    """The positions of inputs that have become constants."""

    @property
    def function(self) -> Function:
        return self.variants[0]

    def largest(self, size: Size) -> int:
        """A number that `size` does not exceed in any call."""
        ranges = {name: variable(_UpTo(name, most)) for name, most in self.maxima.items()}
        return int(min(bounds(substitute(size, ranges))[1], 2**63))

    def doubtful(self, gaps: Iterable[Size]) -> list[Size]:
        """Those that may be negative for sizes within the maxima."""
        return [gap for gap in gaps if self.largest(-gap) > 0]

    def bytes_of(self, memory: str) -> int:
        """`memory` is `WORKSPACE`, or each thread's `SCRATCH`."""
        most = max(self.largest(each.attributes.get(memory, 0)) for each in self.variants)
        return -(-most // CACHE_LINE) * CACHE_LINE


@dataclass(frozen=True)
class Interface:
    """An entry as C sees it."""

    entry: Entry
    name: str
    state: str
    """The type of its first parameter, if it needs the state."""
    sizes: dict[str, str]
    """For each named size, its parameter's name."""
    inputs: dict[int, tuple[str, Port]]
    outputs: dict[int, tuple[str, Port]]
    """For each port's position, its parameter's name and the port."""

    @property
    def prototype(self) -> str:
        parameters = [f"{self.state} *state"] * bool(self.state) + ["void *workspace"]
        parameters += [f"size_t {name}" for name in self.sizes.values()]
        for qualifier, ports in (("const ", self.inputs), ("", self.outputs)):
            parameters += [f"{qualifier}{c_type(p.type.element)} *{x}" for x, p in ports.values()]
        return f"int {self.name}({', '.join(parameters)})"


def variables_read(function: Function) -> set[str]:
    """Those that it needs as they are, and not only as what has been made from them."""
    pairs = zip(function.parameters, function.parameter_attributes, strict=True)
    return {marks[VARIABLE] for value, marks in pairs if value.uses and VARIABLE in marks}


def c_type(element: ScalarType) -> str:
    if element.is_float and not element.is_half:
        return "float" if element.bits == 32 else "double"
    return f"{'' if element.kind == 'i' else 'u'}int{8 * element.bytes}_t"


def check_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        advice = "it takes letters, digits and underscores, and starts with a letter"
        raise Error(f"'{name}' cannot name a bundle; {advice}")
    if INTERNAL.fullmatch(f"{name}_x") or name in _HEADERS.split():
        raise Error(f"the name '{name}' is one that the bundle needs for itself; choose another")


@dataclass(frozen=True)
class Bundle:
    name: str
    target: Target
    threads: int
    entries: Sequence[Entry]
    values: Mapping[str, Array]
    """Of the variables. Those that an entry assigns only start the state."""
    learning_rate: float | None = None
    needs_exact_fma: bool = False
    """Whether the source itself asks for an `fma`."""

    @cached_property
    def workspace_bytes(self) -> int:
        needs = (x.bytes_of(WORKSPACE) + self.threads * x.bytes_of(SCRATCH) for x in self.entries)
        return max(CACHE_LINE, *needs)  # C has no empty arrays.

    @cached_property
    def members(self) -> dict[str, str]:
        """For each variable that some entry assigns, its name in the state."""
        assigned = {port.variable for each in self.entries for port in each.function.output_ports}
        names = Namespace(self.own_names)
        return {name: names.fresh(name) for name in self.values if name in assigned}

    def macros(self, suffix: str) -> list[str]:
        """A name in lower case also gives a macro in capitals."""
        names = [self.name, self.name.upper()] if self.name.islower() else [self.name]
        return [f"{name}_{suffix}" for name in names]

    @property
    def own_names(self) -> list[str]:
        return [macro for suffix in _OWN_SUFFIXES for macro in self.macros(suffix)]

    @cached_property
    def interfaces(self) -> list[Interface]:
        taken = {*self.own_names, f"{self.name}_t"}
        taken.update([f"{self.name}_state", f"{self.name}_init"] if self.members else [])
        taken.update(re.findall(r"\w+", re.sub("//.*", "", header_text("prelude.h"))))
        titles = [each.function.sym_name for each in self.entries]
        names: dict[str, str] = {}
        # A name that C takes as it is has the first claim.
        for title in sorted(titles, key=lambda title: not _is_word(title)):
            name = f"{self.name}_{title if _is_word(title) else identifier(title) or 'function'}"
            while name in taken or INTERNAL.fullmatch(name):
                name += "_"
            taken.add(names.setdefault(title, name))
        reserved = [*self.own_names, *names.values(), f"{self.name}_state"]
        return [self._interface(x, names[x.function.sym_name], reserved) for x in self.entries]

    def _interface(self, entry: Entry, name: str, reserved: list[str]) -> Interface:
        names = Namespace([*reserved, "state", "workspace", "sizes", "status", "printf"])
        inputs, outputs = entry.function.input_ports, entry.function.output_ports

        def named(ports: list[Port], omit: Sequence[int] = ()) -> dict[int, tuple[str, Port]]:
            return {
                position: (names.fresh(port.name or "input"), port)
                for position, port in enumerate(ports)
                if not port.variable and position not in omit
            }

        state = ""
        if any(port.variable in self.members for port in inputs):
            is_changed = any(port.variable for port in outputs)
            state = f"{'' if is_changed else 'const '}{self.name}_state"
        arrays = named(inputs, entry.fixed), named(outputs)
        return Interface(entry, name, state, {n: names.fresh(n) for n in entry.maxima}, *arrays)


def _is_word(text: str) -> bool:
    return bool(re.fullmatch(r"\w+", text, re.ASCII))
