"""The last point at which a size may be unknown."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from irc.dialects.func import Function
from irc.dialects.graph.shape import Reshape
from irc.ir import Error, Module, Op, Pass
from irc.ir.attributes import IndexMap
from irc.ir.expr import Expr, leaves
from irc.ir.types import ShapedType
from irc.passes.graph.shapes.infer_shapes import infer_function
from irc.passes.graph.shapes.sizes import values_defined_by


@dataclass(frozen=True)
class CheckSizes(Pass, name="check-sizes"):
    """Refuses a function with a rank or a size that its inputs do not give, since C needs them all.

    func.func @f(%x: memref<?xf32, "n">) {
      loop.for %i = 0 to m {      // error: no input of @f has the size m
    """

    def run(self, module: Module) -> None:
        for function in module.all(Function):
            if any(_problems(function)):
                infer_function(function)  # A written type may say less than is known.
                for error in _problems(function):
                    raise error


def _problems(function: Function) -> Iterator[Error]:
    known, name = set(function.size_names) - {"?"}, function.sym_name
    for op in function.walk():
        for type_ in (value.type for value in values_defined_by(op)):
            if isinstance(type_, ShapedType) and not type_.is_static:
                if type_.sizes is None or "?" in leaves(*type_.sizes):
                    yield _error(f"the sizes of {type_} must be known here", op)
                for size in _names(type_.shape):
                    if size not in known:
                        yield _error(f"no input of @{name} has the size {size}", op)
        for size in _names(tuple(op.attributes.values())) if op.attributes else ():
            if size not in known and not (size == "?" and isinstance(op, Reshape)):
                yield _error(f"no input of @{name} has the size {size}", op)


def _names(value: Any) -> list[str]:
    if type(value) is Expr:
        return [leaf for leaf in leaves(value) if isinstance(leaf, str)]
    items = value.expressions if type(value) is IndexMap else value
    return [name for item in items for name in _names(item)] if type(items) is tuple else []


def _error(problem: str, op: Op) -> Error:
    return Error(f"{problem}; give the inputs with --input", op.location)
