"""Checks that IR is well formed: each op against its declaration, each use against its value."""

import math
from collections.abc import Container, Iterable
from functools import lru_cache
from typing import NoReturn

from irc.ir.attributes import IndexMap
from irc.ir.declaration import REQUIRED, Bodies, Operand, OperandField, Operands, plain
from irc.ir.diagnostics import Error, plural, suggestion
from irc.ir.op import Op, UnregisteredOp
from irc.ir.types import ScalarType, Type, compatible
from irc.ir.values import Value


def verify(op: Op, inferred: Container[Op] = ()) -> None:
    """`inferred` are ops whose types have just been checked."""
    _verify(op, set(op.inputs()) if op.parent and not op.is_isolated else set(), inferred)


def _verify(op: Op, visible: set[Value], inferred: Container[Op]) -> None:
    for operand in op.operands:
        if operand not in visible:
            op.fail(f"uses {operand}, which is not defined before it")
    if op.is_terminator and op.next:
        op.fail("must be the last op of its region")
    if op not in inferred:
        check_declared_types(op, infer_checked(op))
    if op.is_isolated:
        visible = set()
    for region in op.regions:
        defined = list(region.arguments)
        visible.update(defined)
        for inner in region:
            _verify(inner, visible, inferred)
            visible.update(inner.results)
            defined += inner.results
        visible.difference_update(defined)
    try:
        op.verify()
    except Error as error:
        error.location = error.location or op.location
        raise


def check_declared_types(op: Op, inferred: list[Type]) -> None:
    if len(inferred) != len(op.results):
        op.fail(f"has {plural(len(inferred), 'result')}, not {len(op.results)}")
    for result, type_ in zip(op.results, inferred, strict=True):
        if result.type is not type_ and not compatible(result.type, type_):
            op.fail(f"gives {type_}, but its result is declared as {result.type}")


def infer_checked(op: Op) -> list[Type]:
    """The result types of an op, once it has been checked against its declaration."""
    try:
        if not isinstance(op, UnregisteredOp):
            check_fields(op)
            if op.regions or op.region_fields:
                _check_regions(op)
        inferred = op.infer()
    except Error as error:
        error.location = error.location or op.location
        raise
    return [inferred] if isinstance(inferred, Type) else list(inferred)


def check_fields(op: Op) -> None:
    _check_attributes(op)
    _check_operands(op)


def _check_attributes(op: Op) -> None:
    fields = op.attribute_fields
    for name, value in op.attributes.items():
        if name in fields:
            if not fields[name].kind.accepts(plain(value)):
                op.fail(f"needs {fields[name].kind.description} for '{name}'")
        elif "." not in name and not (name == "index" and op.is_indexed):
            op.fail(f"has no attribute '{name}'{suggestion(name, fields)}")
    for name, field in fields.items():
        if field.default is REQUIRED and name not in op.attributes:
            op.fail(f"needs the attribute '{name}', {field.kind.description}")


def _check_operands(op: Op) -> None:
    if op.is_indexed:
        index = op.attributes.get("index")
        if not isinstance(index, IndexMap) or index.arity > len(op.operands):
            op.fail("needs indices, as in %x[%i]")
        for operand in op.operands[len(op.declared_operands) :]:
            if not (isinstance(operand.type, ScalarType) and operand.type.is_integer):
                op.fail(f"needs integer indices, but {operand} is {operand.type}")
    operands = op.declared_operands
    kind: type = type(op)
    if (fields := _operand_fields(kind, len(operands))) is None:
        _miscounted(op)
    for operand, field in zip(operands, fields, strict=True):
        if not isinstance(operand.type, field.accepts):
            kinds = field.accepts if isinstance(field.accepts, tuple) else (field.accepts,)
            wanted = " or ".join(kind.__name__.removesuffix("Type").lower() for kind in kinds)
            op.fail(f"needs a {wanted} for '{field.name}', not {operand.type}")


@lru_cache(maxsize=4096)
def _operand_fields(kind: type[Op], count: int) -> list[OperandField] | None:
    """The field of each of `count` operands, if the op takes that many."""
    fewest, most = _operand_counts(kind)
    if not fewest <= count <= most:
        return None
    return [f for f in kind.operand_fields for _ in range(count)[kind.operand_slices[f.name]]]


def _operand_counts(kind: type[Op]) -> tuple[int, float]:
    fields = kind.operand_fields
    is_open = any(isinstance(field, Operands) for field in fields)
    return sum(isinstance(f, Operand) for f in fields), math.inf if is_open else len(fields)


def _miscounted(op: Op) -> NoReturn:
    fields, (fewest, most) = op.operand_fields, _operand_counts(type(op))
    wanted = plural(fewest, "operand")
    if fewest < most:
        wanted = f"at least {wanted}" if most == math.inf else f"{fewest} or {most} operands"
    names = f" ({', '.join(field.name for field in fields)})" if fields else ""
    op.fail(f"takes {wanted}{names}, not {len(op.declared_operands)}")


def check_region_count(op: Op, count: int) -> None:
    fields = op.region_fields
    most = count if fields and isinstance(fields[-1], Bodies) else len(fields)
    if not sum(not field.optional for field in fields) <= count <= most:
        op.fail(f"takes {plural(len(fields), 'region')}, not {count}")


def _check_regions(op: Op) -> None:
    check_region_count(op, len(op.regions))
    for position, region in enumerate(op.regions):
        wanted, given = op.argument_types(position), [each.type for each in region.arguments]
        if wanted is not None and not all_compatible(list(wanted), given):
            name = op.region_fields[position].name
            op.fail(f"needs its {name} to take {format_types(wanted)}, not {format_types(given)}")


def all_compatible(left: list[Type], right: list[Type]) -> bool:
    return len(left) == len(right) and all(map(compatible, left, right))


def format_types(types: Iterable[Type]) -> str:
    return f"({', '.join(map(str, types))})"


def check_yield(op: Op, position: int, wanted: list[Type]) -> None:
    """Fails unless a region of `op` yields values of the `wanted` types."""
    given = [value.type for value in op.regions[position].yielded]
    if not all_compatible(wanted, given):
        name = op.region_fields[position].name
        op.fail(f"needs its {name} to yield {format_types(wanted)}, not {format_types(given)}")
