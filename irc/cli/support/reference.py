"""Ops and passes, described in Markdown from their declarations."""

from __future__ import annotations

import dataclasses
import inspect
import re
import textwrap
from collections.abc import Iterable
from typing import Any

from irc.cli.support.pass_flags import is_required, options_of
from irc.dialects.elementwise import FunctionOp
from irc.ir import Op, Pass, Pipeline
from irc.ir.declaration import REQUIRED, Attribute, Operand, Operands
from irc.ir.pass_manager import flatten
from irc.ir.printer import Printer, PrintOptions
from irc.passes import all_passes

_KINDS = {"f": "floats", "i": "signed", "u": "unsigned", "b": "i1"}
_NOTICE = "`make docs` writes this page from the declarations. `irc help NAME` prints one entry."
_IR_LINE = re.compile(r"\s|[%^}]|//|[a-z]+\.[a-z_]+ [%@{]|call @|module ")


def summary(kind: type) -> str:
    """The first paragraph of its docstring."""
    return " ".join(_docstring(kind).partition("\n\n")[0].split())


def _docstring(kind: type) -> str:
    # A base in irc.ir explains how to write an op or a pass, and a dataclass makes one up.
    own = (each for each in kind.__mro__ if each is kind or len(kind.__bases__) > 1)
    text = next((each.__doc__ for each in own if each.__doc__), "")
    return "" if text.startswith(f"{kind.__name__}(") else inspect.cleandoc(text)


def _prose(kind: type) -> list[str]:
    """Its paragraphs, of which those of IR become indented code."""
    paragraphs = filter(None, _docstring(kind).split("\n\n"))
    return [_code(each) if _IR_LINE.match(each) else each for each in paragraphs]


def _code(text: str) -> str:
    return textwrap.indent(textwrap.dedent(text), "    ")


def _table(head: Iterable[str], rows: list[list[str]]) -> list[str]:
    head = list(head)
    lines = [head, ["---"] * len(head), *([x.replace("|", "\\|") for x in row] for row in rows)]
    return ["\n".join(f"| {' | '.join(line)} |" for line in lines)] if rows else []


def describe_op(kind: type[Op]) -> str:
    operands = [
        f"%{x.name}" if isinstance(x, Operand)
        else f"%{x.name}..." if isinstance(x, Operands)
        else f"[%{x.name}]"
        for x in kind.operand_fields
    ]  # fmt: skip
    if issubclass(kind, FunctionOp):
        operands = [f"%{name}" for name in "xyzuvw"[: kind.function.arity]]
    regions = ", ".join(f"{{{each.name}}}" for each in kind.region_fields)
    form = [kind.short_name or kind.name, ", ".join(operands), "[indices]" * kind.is_indexed]
    usage = " ".join(filter(None, [*form, regions and f"({regions})"]))
    if kind.grammar and kind.grammar.startswith('"'):  # A whole dialect may share a pattern.
        usage = kind.grammar
    rows = [
        [f"`{name}`", x.kind.description, _attribute_default(x)]
        for name, x in kind.attribute_fields.items()
    ]
    table = _table(["Attribute", "Takes", "Default"], rows)
    return "\n\n".join([f"### {kind.name}", f"`{usage}`", *_prose(kind), *table])


def _attribute_default(field: Attribute[Any]) -> str:
    choices = ["the written type's"] if field.from_type else []
    if field.default not in (None, REQUIRED):
        choices.append(f"`{Printer(PrintOptions()).attribute(field.default)}`")
    return ", or ".join(choices) or ("required" if field.default is REQUIRED else "")


def describe_pass(kind: type[Pass]) -> str:
    rows = [[f"`{key}`", _option_default(field)] for key, field in options_of(kind).items()]
    parts = [f"### --{kind.name}", *_prose(kind), *_table(["Option", "Default"], rows)]
    if kind.requires:
        parts.append(f"It first runs {_flags(kind.requires)}.")
    if issubclass(kind, Pipeline) and "required" not in [default for _, default in rows]:
        parts.append(f"It stands for {_flags(flatten([kind()]))}.")
    if kind.joins:
        parts.append(f"It joins every compilation at the {kind.joins} level.")
    return "\n\n".join(parts)


def _flags(passes: Iterable[Pass]) -> str:
    return ", ".join(f"`--{each.name}`" for each in passes)


def _option_default(field: dataclasses.Field[Any]) -> str:
    if field.name == "target":
        return "`host`"
    if is_required(field):
        return "required"
    if field.default in (None, (), "", dataclasses.MISSING):
        return ""
    return f"`{str(field.default).lower() if type(field.default) is bool else field.default}`"


def passes_help() -> str:
    """The end of `irc opt --help`."""
    lines = ['passes, which run in the order given (--name="option=value option=a,b"):']
    for name, kind in sorted(all_passes().items()):
        lines.append(f"  --{name}")
        lines += textwrap.wrap(summary(kind), 80, initial_indent=" " * 6, subsequent_indent=" " * 6)
        for key, field in options_of(kind).items():
            lines.append(f"        {key}={_option_default(field).strip('`') or '...'}")
    return "\n".join(lines) + "\n"


def ops_page(ops: Iterable[type[Op]]) -> str:
    parts = ["# Ops", _NOTICE, "[ir.md](ir.md) has the syntax. `[%x]` may be left out."]
    dialects: dict[str, list[type[Op]]] = {x: [] for x in ("builtin", "func", "nn", "graph")}
    functions = []
    for kind in sorted(ops, key=lambda kind: kind.name):
        if not issubclass(kind, FunctionOp):
            dialects.setdefault(kind.name.partition(".")[0], []).append(kind)
        elif kind.name.startswith("graph."):
            function = kind.function
            takes = ", ".join(_KINDS[each] for each in function.kinds)
            functions.append([f"`{function.name}`", str(function.arity), takes, function.remark])
    for dialect, kinds in dialects.items():
        parts += [f"## The {dialect} dialect", *map(describe_op, kinds)]
    parts += [
        "## Elementwise functions",
        "Each is `graph.NAME` on tensors, which broadcast, and `loop.NAME` on scalars and vectors.",
        *_table(["Name", "Operands", "Elements", "Remark"], functions),
    ]
    return "\n\n".join(parts)


def passes_page(passes: Iterable[type[Pass]]) -> str:
    """Grouped by the folder that they are in."""
    levels: dict[str, list[type[Pass]]] = {}
    for kind in sorted(passes, key=lambda kind: kind.name):
        level = kind.__module__.removeprefix("irc.passes.").partition(".")[0]
        levels.setdefault("Pipelines" if issubclass(kind, Pipeline) else level, []).append(kind)
    parts = ["# Passes", _NOTICE, 'A pass takes its options as `--name="option=value list=a,b"`.']
    for level, kinds in sorted(levels.items()):
        title = level if level == "Pipelines" else f"On the {level} level"
        parts += [f"## {title}", *map(describe_pass, kinds)]
    return "\n\n".join(parts)
