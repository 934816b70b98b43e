"""Passes from the command line: `--name="option=value ..."`, or a textual pipeline."""

from __future__ import annotations

import dataclasses
import inspect
import re
import shlex
import types
import typing
from collections.abc import Iterator
from typing import Any

from irc.ir import Error, Pass
from irc.ir.diagnostics import suggestion
from irc.ir.plugins import definition_of
from irc.passes import all_passes

_NESTS = ("builtin.module", "func.func", "any")
_PIPELINE_TOKEN = re.compile(r"\s*(?:([\w.-]+)\s*(?:(\()|\{((?:[^{}]|\{[^{}]*\})*)\})?|([,)]))\s*")
_BOOLEANS = {"": True, "true": True, "1": True, "false": False, "0": False}


def named_passes(flags: list[str], pipeline: str | None) -> list[Pass]:
    if pipeline is None:
        return list(map(pass_from_flag, flags))
    if flags:
        raise Error(f"{flags[0]} cannot stand beside --pass-pipeline; put it inside")
    return list(_pipeline_passes(pipeline))


def pass_from_flag(flag: str) -> Pass:
    name, _, options = flag.removeprefix("--").partition("=")
    return _make_pass(name, options)


def _pipeline_passes(text: str) -> Iterator[Pass]:
    """Reads `builtin.module(cse,func.func(canonicalize{a=1}))`. Every pass takes the whole module,
    so the nesting only groups."""
    position = depth = 0
    while position < len(text):
        token = _PIPELINE_TOKEN.match(text, position)
        if token is None:
            raise Error(f"cannot read the pass pipeline from '{text[position:]}' on")
        name, opening, options, punctuation = token.groups()
        depth += bool(opening) - (punctuation == ")")
        if depth < 0:
            break
        if opening and name not in _NESTS:
            raise Error(f"passes cannot nest in '{name}'{suggestion(name, _NESTS)}")
        if name and not opening:
            yield _make_pass(name, options or "")
        position = token.end()
    if depth:
        raise Error(f"the parentheses of the pass pipeline '{text}' do not match")


def pass_class(name: str) -> type[Pass]:
    passes = all_passes()
    if name not in passes:
        raise Error(f"unknown pass '{name}'{suggestion(name, passes)}")
    return passes[name]


def _make_pass(name: str, options: str) -> Pass:
    kind = pass_class(name)
    fields, hints = options_of(kind), typing.get_type_hints(kind)
    try:
        settings = [word.partition("=") for word in shlex.split(options)]
    except ValueError as error:
        raise Error(f"cannot read the options of --{name}: {str(error).lower()}") from None
    values = {}
    for key, _, text in settings:
        field = fields.get(key.replace("_", "-"))
        if field is None:
            hint = suggestion(key, fields) or f"; it has {', '.join(fields) or 'none'}"
            raise Error(f"--{name} has no option '{key}'{hint}")
        try:
            values[field.name] = _convert(text, hints[field.name])
        except (ValueError, KeyError):
            raise Error(f"'{text}' is no value for the option '{key}' of --{name}") from None
    if "target" in fields and values.get("target", "host") == "host":
        from irc.runtime import host_target

        values["target"] = host_target().name
    for key, field in fields.items():
        if field.name not in values and is_required(field):
            raise Error(f"--{name} needs the option '{key}', as in --{name}=\"{key}=...\"")
    return kind(**values)


def options_of(kind: type[Pass]) -> dict[str, dataclasses.Field[Any]]:
    if inspect.get_annotations(kind) and "__dataclass_fields__" not in vars(kind):
        raise Error("a pass with options needs @dataclass(frozen=True)", definition_of(kind))
    return {field.name.replace("_", "-"): field for field in dataclasses.fields(kind)}


def is_required(field: dataclasses.Field[Any]) -> bool:
    return field.default is field.default_factory is dataclasses.MISSING


def _convert(text: str, annotation: Any) -> Any:
    origin, members = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (types.UnionType, typing.Union):
        for member in members:
            try:
                return _convert(text, member)
            except (ValueError, KeyError):
                continue
    elif origin is typing.Literal:
        return {str(member): member for member in members}[text]
    elif origin is not None and len(set(members) - {...}) == 1:
        items = text.removeprefix("{").removesuffix("}").split(",")
        return tuple(_convert(item, members[0]) for item in items if item)
    elif annotation is types.NoneType and text == "none":
        return None
    elif annotation is bool:
        return _BOOLEANS[text.lower()]
    elif annotation in (int, float, str):
        return annotation(text)
    raise ValueError(text)
