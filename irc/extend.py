"""All that a plugin needs to define ops, gradient rules and passes. docs/extending.md shows how."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

from irc.dialects.composite import Composite
from irc.dialects.constant import constant, uniform_value
from irc.dialects.elementwise import ElementwiseFunction, FunctionOp
from irc.dialects.func import Function
from irc.ir import OPS, Error, Module, Op, Pass, PassManager, Pipeline, Region, Value, builder
from irc.ir.declaration import (
    BOOL,
    ELEMENT_TYPE,
    INT,
    INTS,
    NUMBER,
    STRING,
    Attribute,
    Body,
    Kind,
    Operand,
    Operands,
    OptionalOperand,
    one_of,
    optional,
)
from irc.ir.diagnostics import plural, suggestion
from irc.ir.plugins import definition_of
from irc.ir.printer import Printer
from irc.ir.rewriter import Patterns, Replacement, rewrite
from irc.ir.syntax import OpSyntax
from irc.ir.types import TensorType
from irc.passes.graph.autodiff.rules import gradient_rule, unbroadcast

__all__ = [
    "BOOL", "ELEMENT_TYPE", "INT", "INTS", "NUMBER", "STRING", "Attribute", "Body", "Composite",
    "Dialect", "ElementwiseFunction", "Error", "Function", "Kind", "Module", "Op", "OpSyntax",
    "Operand", "Operands", "OptionalOperand", "Pass", "PassManager", "Pipeline", "Printer",
    "Region", "Rewrite", "TensorType", "Value", "builder", "constant", "create", "gradient_rule",
    "graph", "nn", "one_of", "operands_of", "optional", "unbroadcast", "uniform_value",
]  # fmt: skip

_SPARE_CHANGES, _CHANGES_FOR_AN_OP = 10_000, 100


def create(name: str, /, *operands: Value | float, **attributes: Any) -> Op:
    """Builds the op of that name. As in text, an elementwise one takes numbers beside a value."""
    if name not in OPS:
        raise LookupError(f"there is no op '{name}'{suggestion(name, OPS)}")
    kind, values = OPS[name], [each for each in operands if isinstance(each, Value)]
    if issubclass(kind, FunctionOp):
        values = kind.with_constants(operands)
    elif len(values) != len(operands):
        raise TypeError(f"'{name}' takes values; `constant` makes one of a number")
    return kind.create(*values, **{key: _frozen(each) for key, each in attributes.items()})


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list | tuple) else value


@dataclass(frozen=True)
class Dialect:
    """Its attributes build the ops that have one result: `graph.sum(x, axes=[0])`."""

    prefix: str

    def __getattr__(self, name: str) -> Callable[..., Value]:
        if name.startswith("_"):
            raise AttributeError(name)
        return lambda *operands, **keys: create(f"{self.prefix}.{name}", *operands, **keys).result


graph, nn = Dialect("graph"), Dialect("nn")


def operands_of(value: Value, name: str) -> Sequence[Value]:
    """What the op of that name makes `value` from; nothing if it is made in another way."""
    return value.op.operands if value.op and value.op.name == name else ()


@dataclass(frozen=True)
class Rewrite(Pass):
    """A pass that offers each op to `rewrite`, new ones too, until none changes."""

    def rewrite(self, op: Op) -> Replacement:
        """Builds and returns what replaces the op's results, or builds nothing and returns None."""
        raise NotImplementedError

    def run(self, module: Module) -> None:
        patterns, changes = Patterns(), count()
        most = _SPARE_CHANGES + _CHANGES_FOR_AN_OP * sum(1 for _ in module.walk())

        @patterns.on(Op)
        def checked(op: Op) -> Replacement:
            replacement = self.rewrite(op)
            if replacement is None:
                return None
            values = replacement if isinstance(replacement, Sequence) else [replacement]
            if len(values) != len(op.results) or not all(isinstance(x, Value) for x in values):
                given = ", ".join(type(x).__name__ for x in values)
                problem = (
                    f"gives ({given}) for '{op.name}' with {plural(len(op.results), 'result')}"
                )
                rule = "it must return a Value for each result, or None"
            elif next(changes) > most:
                problem = f"does not settle: it still rewrites '{op.name}' after {most:,} changes"
                rule = "it is offered the ops that it builds, and must leave those alone in the end"
            else:
                return values
            error = Error(f"the pass '{self.name}' {problem}", op.location)
            raise error.note(rule, definition_of(type(self)))

        for function in module.all(Function):
            rewrite(function.body, patterns)
