"""Giving names to unknown sizes, and putting values in for the names."""

import re
from collections.abc import Iterable, Mapping
from itertools import count
from typing import Any

from irc.dialects.func import Function
from irc.ir import Op, Value
from irc.ir.attributes import IndexMap
from irc.ir.expr import Expr, Size, leaves, substitute, variable
from irc.ir.types import DYNAMIC, ShapedType, Type


def sizes_of(type_: Type) -> tuple[Size, ...]:
    return (type_.sizes or ()) if isinstance(type_, ShapedType) else ()


def size_names(types: Iterable[Type]) -> list[str]:
    return [name for name in leaves(*(s for t in types for s in sizes_of(t))) if name != "?"]


def is_static(type_: Type) -> bool:
    return not isinstance(type_, ShapedType) or type_.is_static


def substituted(value: Any, sizes: Mapping[str, Size]) -> Any:
    """A type or an attribute with `sizes` put in. A size that needs another name becomes `?`."""
    if isinstance(value, Expr):
        if any(sizes.get(name, DYNAMIC) == DYNAMIC for name in leaves(value)):
            return DYNAMIC
        try:
            return substitute(value, sizes)
        except ZeroDivisionError:
            return DYNAMIC
    if isinstance(value, ShapedType) and not value.is_static:
        return value.with_shape(substituted(value.sizes, sizes))
    if isinstance(value, IndexMap):
        return IndexMap(value.arity, tuple(substitute(each, sizes) for each in value.expressions))
    if isinstance(value, tuple):
        return tuple(substituted(item, sizes) for item in value)
    return value


def values_defined_by(op: Op) -> list[Value]:
    return op.results + [argument for region in op.regions for argument in region.arguments]


def substitute_within(root: Op, sizes: Mapping[str, Size]) -> None:
    """Puts `sizes` into every type and attribute of `root` and of the ops inside it."""
    for op in root.walk():
        op.attributes = {name: substituted(each, sizes) for name, each in op.attributes.items()}
        for value in values_defined_by(op):
            value.type = substituted(value.type, sizes)


def name_anonymous_sizes(function: Function) -> bool:
    """Names each `?` among the parameters, as `x_0` for axis 0 of %x, so that attributes can refer
    to it. Tells whether there was one; the body's types must then be inferred again."""
    parameters = [each for each in function.parameters if DYNAMIC in sizes_of(each.type)]
    if not parameters:
        return False
    taken = set(size_names(v.type for op in function.walk() for v in values_defined_by(op)))

    def fresh(parameter: Value, axis: int) -> Size:
        stem = re.sub(r"^[^A-Za-z]+|[^A-Za-z0-9_]", "", parameter.name or "") or "n"
        names = (f"{stem}_{number}" for number in count(axis))
        taken.add(name := next(each for each in names if each not in taken))
        return variable(name)

    for each in parameters:
        shape = [fresh(each, axis) if s == DYNAMIC else s for axis, s in enumerate(each.shape)]
        each.type = each.shaped.with_shape(shape)
    return True
