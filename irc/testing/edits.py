"""Ways to make a module smaller. Each lists its sites, and changes any run of them. The result need
not be valid: whoever tries one verifies it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from irc.dialects.constant import ConstantOp, constant, constant_like
from irc.dialects.func import Function, function_of
from irc.dialects.graph.control import Invocation
from irc.dialects.kernel import Generic
from irc.ir import Module, Op, Region, Value, builder
from irc.ir.attributes import DenseElements, IndexMap, SymbolRef
from irc.ir.declaration import REQUIRED, SIZE, SIZES
from irc.ir.expr import Expr
from irc.ir.types import FunctionType, ScalarType, ShapedType, TensorType, Type, VectorType
from irc.passes.graph.common.call_graph import callees_first, calls_in
from irc.passes.graph.common.regions import build_region
from irc.passes.graph.optimize.dce import eliminate_dead_code
from irc.passes.graph.shapes.sizes import values_defined_by


@dataclass(frozen=True)
class Edit:
    sites: Callable[[Module], Sequence[Any]]
    apply: Callable[[Module, Sequence[Any]], None]


def _uncalled(module: Module) -> list[Function]:
    """The functions whose signatures are free to change."""
    called = {call.function for each in module.all(Function) for call in calls_in(each)}
    return [each for each in module.all(Function) if each not in called]


# Functions and variables.


def _references(value: Any) -> list[str]:
    if isinstance(value, dict | tuple):
        items = value.values() if isinstance(value, dict) else value
        return [name for item in items for name in _references(item)]
    return [value] if isinstance(value, SymbolRef) else []


def _drop_symbols(module: Module, chosen: Sequence[Op]) -> None:
    """All but those that the others need."""
    unneeded = {op.attributes.get("sym_name"): op for op in chosen}
    waiting, names = list(set(module.body) - set(chosen)), _references(module.attributes)
    while waiting or names:
        names += [x for each in waiting for op in each.walk() for x in _references(op.attributes)]
        waiting, names = [unneeded.pop(name) for name in names if name in unneeded], []
    for op in unneeded.values():
        op.erase()


# Ops.


def _ops(module: Module) -> list[Op]:
    return [op for each in module.all(Function) for op in each.body.walk() if not op.is_terminator]


def _constant(op: Op, type_: Type) -> Value | None:
    """Ones, or zeros where they might be indices."""
    with builder.before(op):
        if isinstance(type_, ScalarType | VectorType):
            return constant_like(int(type_.element.is_float), type_)
        if isinstance(type_, TensorType) and type_.is_static:
            number = np.array(type_.element.is_float, type_.element.dtype)
            return constant(np.broadcast_to(number, type_.static_shape))
    return None


def _nearby(op: Op, type_: Type) -> Value | None:
    """An operand, which keeps a chain of ops in one piece, or else an argument, or a constant."""
    arguments = (x for each in (op, *op.ancestors()) if each.parent for x in each.region.arguments)
    fitting = (x for values in (op.operands, arguments) for x in values if x.type == type_)
    return next(fitting, None) or _constant(op, type_)


def _parameter(op: Op, type_: Type) -> Value:
    return function_of(op).add_parameter(type_)


def _delete(
    stand_in: Callable[[Op, Type], Value | None], module: Module, chosen: Sequence[Op]
) -> None:
    for op in reversed(chosen):
        for result in op.results:
            if result.uses and (new := stand_in(op, result.type)):
                result.replace_uses(new)
        if not any(result.uses for result in op.results):
            holder = op.region.op
            op.erase()
            # A kernel has a result for each tensor that it stores to.
            if isinstance(holder, Generic) and not any(result.uses for result in holder.results):
                holder.results = [Value(type_, holder) for type_ in holder.checked_types()]


def _cut(module: Module, chosen: Sequence[Op]) -> None:
    """What the ops gave is passed in, and what they took is returned, so the rest can be neither
    folded nor found dead."""
    free, gone = set(_uncalled(module)), set(chosen)
    groups: dict[Function, list[Op]] = {}
    for op in chosen:
        groups.setdefault(function_of(op), []).append(op)
    for function, ops in groups.items():
        if function in free:
            _drop_results(module, [x for x in _results_of(function) if _value_at(x).op in gone])
            taken = dict.fromkeys(value for op in ops for value in op.inputs())
            _delete(_parameter, module, ops)
            loose = [x for x in taken if not x.uses and x.op and x.op.parent is function.body]
            function.set_returns([*function.returned, *loose])


# Signatures.

_Port = tuple[Function, int]


def _results_of(function: Function) -> list[_Port]:
    return [(function, position) for position in range(len(function.returned))]


def _value_at(port: _Port) -> Value:
    return port[0].returned[port[1]]


def _drop_results(module: Module, chosen: Sequence[_Port]) -> None:
    dropped = set(chosen)
    for function in {function for function, _ in chosen}:
        kept = [port for port in _results_of(function) if port not in dropped]
        attributes = function.result_attributes
        function.set_returns(list(map(_value_at, kept)), [attributes[at] for _, at in kept])


def _unused_parameters(module: Module) -> list[Value]:
    return [x for function in _uncalled(module) for x in function.parameters if not x.uses]


def _drop_parameters(module: Module, chosen: Sequence[Value]) -> None:
    dropped = set(chosen)
    for function in _uncalled(module):
        pairs = zip(function.parameters, function.parameter_attributes, strict=True)
        kept = {value: attributes for value, attributes in pairs if value not in dropped}
        function.body.arguments, function.arg_attrs = list(kept), tuple(kept.values())
        function.set_returns(function.returned)


# Regions.


def _regions(module: Module) -> list[tuple[Op, Region]]:
    """A call's region is its callee's body."""
    return [
        (op, region)
        for op in _ops(module)
        for region in ([op.function.body] if isinstance(op, Invocation) else op.regions)
    ]


def _unwrap(module: Module, chosen: Sequence[tuple[Op, Region]]) -> None:
    """Puts a region in the place of its op."""

    def fitting(op: Op, wanted: Sequence[Value], given: Sequence[Value]) -> list[Value] | None:
        offered = {at: x for at, x in enumerate(given[: len(wanted)]) if x.type == wanted[at].type}
        found = [offered.get(at) or _nearby(op, x.type) for at, x in enumerate(wanted)]
        return list(filter(None, found)) if all(found) else None

    called = set(module.all(Function)) - set(_uncalled(module))
    for op, region in reversed(chosen):
        if op.parent and (arguments := fitting(op, region.arguments, op.operands)) is not None:
            with builder.before(op):
                yielded = build_region(region, arguments)
            if (results := fitting(op, op.results, yielded)) is not None:
                op.replace(results)
    _drop_symbols(module, list(called))


def _prune(module: Module, chosen: Sequence[Function]) -> None:
    """For the results and carries of branches and loops."""
    for function in chosen:
        eliminate_dead_code(function.body)


# Attributes.


def _attributes(module: Module) -> list[tuple[Op, str]]:
    """Those that can be left out, or made uniform."""
    return [
        (op, name)
        for op in module.walk()
        for name, value in op.attributes.items()
        if (isinstance(value, DenseElements) and value.array.size and value.splat is None)
        or "." in name
        or (name in op.attribute_fields and op.attribute_fields[name].default is not REQUIRED)
    ]


def _simplify_attributes(module: Module, chosen: Sequence[tuple[Op, str]]) -> None:
    for op, name in chosen:
        value = op.attributes.pop(name)
        if isinstance(value, DenseElements):
            first = value.array.flat[:1].reshape(())
            op.attributes[name] = DenseElements(np.broadcast_to(first, value.array.shape))


# Sizes.


def sizes_in(module: Module) -> list[int]:
    types = [value.type for op in module.walk() for value in values_defined_by(op)]
    shapes = (each.sizes or () for each in types if isinstance(each, ShapedType))
    return [size for shape in shapes for size in shape if isinstance(size, int)]


def _resize(smaller: Callable[[int], int], module: Module, chosen: Sequence[int]) -> None:
    """Changes a size wherever it stands, and infers those that follow from it."""
    sizes = {size: smaller(size) for size in chosen}

    def resized(value: Any, is_size: bool = False) -> Any:
        match value:
            case bool():
                return value
            case int() if is_size:
                return sizes.get(value, value)
            case Expr() if is_size:
                return Expr({x: sizes.get(n, n) for x, n in value.terms.items()}, value.constant)
            case tuple():
                return tuple(resized(item, is_size) for item in value)
            case IndexMap():
                return replace(value, expressions=resized(value.expressions, True))
            case ShapedType() if not isinstance(value, VectorType):
                return value.with_shape(resized(value.sizes, True))
            case FunctionType():
                return FunctionType(resized(value.inputs), resized(value.results))
            case DenseElements():
                corner: Any = (*map(slice, resized(value.array.shape, True)), ...)
                return DenseElements(value.array[corner])
        return value

    for op in module.walk():
        fields = op.attribute_fields
        for name, value in op.attributes.items():
            is_size = name in fields and fields[name].kind.accepts in (SIZE.accepts, SIZES.accepts)
            op.attributes[name] = resized(value, is_size)
        for value in values_defined_by(op):
            value.type = resized(value.type)
    for function in callees_first(module.all(Function)):
        _infer(function.body)
        function.set_returns(function.returned)


def _infer(region: Region) -> None:
    for op in region:
        for position, inner in enumerate(op.regions):
            for value, type_ in zip(
                inner.arguments, op.argument_types(position) or (), strict=False
            ):
                value.type = type_
            _infer(inner)
        for result, type_ in zip(op.results, op.checked_types(), strict=True):
            result.type = type_


def _resizing(smaller: Callable[[int], int]) -> Edit:
    def sites(module: Module) -> list[int]:
        return sorted(size for size in set(sizes_in(module)) if 0 < smaller(size) < size)

    return Edit(sites, partial(_resize, smaller))


EDITS = (
    Edit(lambda module: list(module.body), _drop_symbols),
    Edit(_ops, partial(_delete, _nearby)),
    Edit(_ops, _cut),
    Edit(_regions, _unwrap),
    Edit(
        lambda module: [x for each in _uncalled(module) for x in _results_of(each)], _drop_results
    ),
    Edit(_unused_parameters, _drop_parameters),
)
"""These take a module apart."""

FINER_EDITS = (
    Edit(lambda module: module.all(Function), _prune),
    Edit(_ops, partial(_delete, _constant)),
    Edit(_attributes, _simplify_attributes),
    _resizing(lambda size: 1),
    _resizing(lambda size: 2),
    _resizing(lambda size: size // 2),
    _resizing(lambda size: size - size // 8),
    _resizing(lambda size: size - size // 64),
    _resizing(lambda size: size - 1),
)


def weight(module: Module) -> tuple[int, ...]:
    """An edit has to lower it, so the edits come to an end."""
    ops = list(module.walk())
    return (
        sum(not isinstance(op, ConstantOp) for op in ops),
        len(ops),
        sum(len(op.operands) + len(list(values_defined_by(op))) for op in ops),
        sum(sizes_in(module)),
        len(_attributes(module)),
    )
