"""NAME.h, which is all that a user of the bundle has to read."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from irc.codegen.bundle.model import Bundle, Interface, c_type
from irc.codegen.emitter import short_name
from irc.codegen.names import comment
from irc.dialects import loop
from irc.dialects.func import Port
from irc.ir.conditions import describe
from irc.ir.expr import substitute, variable
from irc.ir.types import i1, type_of

_INTRODUCTION = """\
// Arrays are row-major, and no output may overlap another argument. A function returns 0 on
// success. Otherwise it has changed no state, and its outputs mean nothing. Calls may run at the
// same time if each has its own workspace, and none changes a state that another one uses.

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
"""


def declarations(bundle: Bundle, checks: Sequence[loop.Check]) -> str:
    """The header, but for its guard."""
    lines = [_INTRODUCTION, *_macros(bundle, checks), *_state(bundle)]
    for interface in bundle.interfaces:
        lines += [*_description(interface), f"{interface.prototype};", ""]
    return "\n".join([*lines, "#ifdef __cplusplus", "}", "#endif", ""])


def _macros(bundle: Bundle, checks: Sequence[loop.Check]) -> Iterator[str]:
    def define(suffix: str, value: object, meaning: str) -> list[str]:
        return [f"// {meaning}", *(f"#define {x} {value}" for x in bundle.macros(suffix)), ""]

    meaning = "The caller's memory for a call, aligned to 64 bytes. It keeps nothing between calls."
    yield from define("WORKSPACE_BYTES", bundle.workspace_bytes, meaning)
    if bundle.learning_rate is not None:
        yield from define("LEARNING_RATE", bundle.learning_rate, "A rate to train with.")
    if any(each.sizes for each in bundle.interfaces):
        yield from define("BAD_SIZE", "(-1)", "Returned for sizes that a function does not take.")
    if checks:
        yield "// Returned for a value that is out of range:"
        for number, op in enumerate(checks, 1):
            place = f"{short_name(op.location.file)}:{op.location.line or ''}".rstrip(":")
            yield comment(f"  {number}: {op.what}{place and f', at {place}'}")
        yield ""


def _state(bundle: Bundle) -> Iterator[str]:
    if not bundle.members:
        return
    name = bundle.name
    yield "// The variables that change. A copy of it is a checkpoint."
    yield f"typedef struct {name}_state {{"
    for title, member in bundle.members.items():
        type_ = type_of(value := bundle.values[title])
        declared = f"{c_type(type_.element)} {member}[{max(value.size, 1)}];"
        yield f"  {declared}  {comment(f'@{title}: {type_}')}"
    yield f"}} {name}_state;\n"
    yield f"// Gives the variables their first values.\nvoid {name}_init({name}_state *state);\n"


def _description(interface: Interface) -> Iterator[str]:
    entry = interface.entry
    in_c = {size: variable(name) for size, name in interface.sizes.items()}

    def typed(port: Port) -> str:
        element, shape = port.type.element, [substitute(x, in_c) for x in port.type.shape]
        note = ", as bits" if element.is_half else ", each 0 or 1" if element is i1 else ""
        grid = "".join(f"{x}x" if isinstance(x, int) else f"({x})x" for x in shape)
        return f"tensor<{grid}{element}>{note}"

    yield comment(f"@{entry.function.sym_name}")
    for size, name in interface.sizes.items():
        yield comment(f"  size   {name}: from 1 to {entry.maxima[size]}")
    for gap in entry.doubtful(entry.conditions):
        yield comment(f"  needs  {describe(substitute(gap, in_c))}")
    for role, ports in (("input ", interface.inputs), ("output", interface.outputs)):
        for name, port in ports.values():
            yield comment(f"  {role} {name}: {typed(port)}")
