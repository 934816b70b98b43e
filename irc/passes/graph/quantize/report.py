"""How far each layer is from float."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from irc.dialects.constant import TensorConstant
from irc.dialects.func import Function
from irc.dialects.graph.contraction import Contract
from irc.dialects.graph.variables import Variable
from irc.ir import Module, Op, Value
from irc.ir.types import Array
from irc.passes.graph.quantize.convert import Conversion
from irc.passes.graph.quantize.normalize import kind_of
from irc.passes.graph.quantize.observing import Runner
from irc.passes.graph.quantize.placement import Role


@dataclass
class LayerError:
    """The error of one value, with all that it inherits from the layers before it."""

    name: str
    kind: str
    element: str
    largest: float = 0.0
    noise: float = 0.0
    signal: float = 0.0

    @property
    def relative(self) -> float:
        """The norm of the error over that of the float value."""
        return math.sqrt(self.noise / self.signal) if self.signal else self.noise and math.inf

    def add(self, exact: Array, rounded: Array) -> None:
        is_counted = np.isfinite(exact)
        wide = exact[is_counted].astype(np.float64)
        error = np.abs(rounded[is_counted].astype(np.float64) - wide)
        self.largest = max(self.largest, float(error.max(initial=0)))
        self.noise += float(error @ error)
        self.signal += float(wide @ wide)


@dataclass(frozen=True)
class Report:
    layers: Sequence[LayerError]
    float_bytes: int
    quantized_bytes: int

    def __str__(self) -> str:
        rows = [("value", "op", "type", "largest error", "relative")]
        rows += [
            (x.name, x.kind, x.element, f"{x.largest:.3g}", f"{x.relative:.2%}")
            for x in self.layers
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(format, row, map("{}{}".format, "<<<>>", widths))) for row in rows]
        sizes = f"weights: {self.float_bytes:,} bytes in float, {self.quantized_bytes:,} now"
        return "\n".join([*lines, sizes])


def weight_bytes(module: Module) -> int:
    constants = [op.result.shaped for op in module.walk() if isinstance(op, TensorConstant)]
    types = [*constants, *(each.tensor_type for each in module.all(Variable))]
    return sum(math.prod(each.static_shape) * each.element.bytes for each in types)


def layer_errors(
    conversion: Conversion,
    original: Module,
    twins: Mapping[Value, Value],
    names: Mapping[Value, str],
    batches: Iterable[Sequence[Array]],
) -> list[LayerError]:
    """Before the conversion is finished. `twins` has each value's copy in the float `original`."""
    function, placement, rows = conversion.function, conversion.placement, {}

    def is_layer(op: Op) -> bool:
        is_biased = any(placement.converted.get(user) is Role.BIAS for user in op.result.uses)
        return placement.converted.get(op) is Role.BIAS or (
            isinstance(op, Contract) and not is_biased
        )

    for value, name in names.items():
        op, shown = value.op, conversion.rounded.get(value, value)
        kind = kind_of(op) if op else "input"
        if shown is not value:
            assert shown.op is not None
            rows[value] = shown, LayerError(name, kind, str(shown.op.operands[0].element))
        elif op and op.parent and len(op.results) == 1 and is_layer(op):
            element = "i32" if op in placement.converted else str(value.element)
            rows[value] = value, LayerError(name, kind, element)
    results = [LayerError(x.name or "result", "return", str(x.element)) for x in function.returned]
    watched = {shown: (twins[value], row) for value, (shown, row) in rows.items()}
    run_float = Runner(original, original.lookup(function.sym_name, Function))
    run_rounded = Runner(conversion.module, function)
    for batch in batches:
        seen: dict[Value, list[Array]] = {twin: [] for twin, _ in watched.values()}

        def keep(value: Value, array: Array, seen: dict[Value, list[Array]] = seen) -> None:
            seen.get(value, []).append(array)

        def compare(value: Value, array: Array, seen: dict[Value, list[Array]] = seen) -> None:
            # A loop may take more steps than it did in float.
            if value in watched and (waiting := seen[watched[value][0]]):
                watched[value][1].add(waiting.pop(0), array)

        exact = run_float(batch, keep)
        for row, *arrays in zip(results, exact, run_rounded(batch, compare), strict=True):
            row.add(*arrays)
    return [row for _, row in rows.values()] + results
