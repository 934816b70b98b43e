"""Giving names to unknown sizes, and putting values in for the names."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import count
from typing import Any

from irc.dialects.func import ASSUMED, TYPICAL, Function
from irc.ir import Error, Op, Value
from irc.ir.attributes import IndexMap
from irc.ir.conditions import describe, may_be_nonnegative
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
    return _changed(value, partial(_put_in, sizes))


def _put_in(sizes: Mapping[str, Size], size: Expr) -> Size:
    if any(sizes.get(name, DYNAMIC) == DYNAMIC for name in leaves(size) if isinstance(name, str)):
        return DYNAMIC
    try:
        return substitute(size, sizes)
    except ZeroDivisionError:
        return DYNAMIC


def _changed(value: Any, change: Callable[[Expr], Size]) -> Any:
    if isinstance(value, Expr):
        return change(value)
    if isinstance(value, ShapedType) and not value.is_static:
        return value.with_shape(_changed(value.sizes, change))
    if isinstance(value, IndexMap):
        return IndexMap(value.arity, _changed(value.expressions, change))
    if isinstance(value, tuple):
        return tuple(_changed(item, change) for item in value)
    return value


def values_defined_by(op: Op) -> list[Value]:
    return op.results + [argument for region in op.regions for argument in region.arguments]


def change_sizes(root: Op, change: Callable[[Expr], Size]) -> None:
    """Changes each symbolic size in the types and attributes of `root` and of the ops inside it."""
    for op in root.walk():
        op.attributes = {name: _changed(each, change) for name, each in op.attributes.items()}
        for value in values_defined_by(op):
            value.type = _changed(value.type, change)


def substitute_within(root: Op, sizes: Mapping[str, Size]) -> None:
    change_sizes(root, partial(_put_in, sizes))


def give_sizes(function: Function, sizes: Mapping[str, Size]) -> None:
    """Puts in values for the function's named sizes. It fails if those break what it assumes."""
    for gap in function.attributes.get(ASSUMED, ()):
        if not may_be_nonnegative(substituted(gap, sizes)):
            given = " and ".join(f"{name} = {sizes[name]}" for name in leaves(gap))
            message = f"@{function.sym_name} assumes {describe(gap)}"
            raise Error(f"{message}, but is given {given or 'nothing'}", function.location)
    substitute_within(function, sizes)
    if all(isinstance(size, int) for size in sizes.values()):
        function.attributes.pop(ASSUMED, None)
        function.attributes.pop(TYPICAL, None)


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
