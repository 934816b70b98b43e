"""Data parallelism: one rank's part of a function on a batch."""

from __future__ import annotations

from dataclasses import dataclass

from irc.dialects.checks import RangeCheck
from irc.dialects.constant import constant
from irc.dialects.elementwise import astype
from irc.dialects.func import ASSUMED, Function, entry_function
from irc.dialects.graph.precision import widened
from irc.dialects.graph.shape import Pad, Reshape, SizeValue, Slice
from irc.ir import Error, Module, Op, Pass, PassManager, Value, builder
from irc.ir.expr import Size
from irc.ir.types import i1, i8
from irc.passes.graph.optimize.canonicalize import Canonicalize
from irc.passes.graph.optimize.cse import Cse
from irc.passes.graph.optimize.dce import Dce
from irc.passes.graph.optimize.sink_transposes import SinkTransposes
from irc.passes.graph.shapes.assume_sizes import assume_sizes
from irc.passes.graph.shapes.infer_shapes import name_sizes
from irc.passes.graph.shapes.sizes import substitute_within, substituted
from irc.passes.graph.training.split_batch.rows import has_rows, partial_sums, row_axis
from irc.passes.graph.training.split_batch.stages import VIEWS, SumOverRanks, cut_into_stages


@dataclass(frozen=True)
class SplitBatch(Pass, name="split-batch"):
    """Leaves one of several `ranks` its share of a batch of `rows`, which is the function's one
    open size. All ranks take the same arguments, and give the same results.

        %y = graph.exp %x : tensor<?xf32>
        %total = graph.reduce %y {combine = "add"}

    becomes, for rank 1 of 2 and 8 rows, a stage that sums `exp` of rows 4 to 7, and

        %total = call @main.0(%x) {irc.summed = 1}
        %result = call @main.1(%x, %total)

    where the ranks add up their `%total` between the calls. An op that needs all the rows gets
    them in the same way, as the sum of shares that are padded with zeros.
    """

    rows: int = 64
    rank: int = 0
    ranks: int = 1

    def run(self, module: Module) -> None:
        if self.rows < 1 or not 0 <= self.rank < self.ranks:
            raise Error("splitting needs some rows, and a rank from 0 up to the number of ranks")
        function = entry_function(module)
        name_sizes(function)
        if len(function.size_names) > 1:
            function.fail("can only be split if the number of rows is its one open size")
        example = dict.fromkeys(function.size_names, self.rows)
        assume_sizes(module, function, (), example)
        PassManager().run(module, [SinkTransposes(), Canonicalize(), Cse(), Dce()])
        function.attributes.pop(ASSUMED, None)
        start, stop = (self.rows * rank // self.ranks for rank in (self.rank, self.rank + 1))
        cut_into_stages(module, function, _Share(function, start, stop, self.rows).own)


class _Share:
    """Gives each op either the rows from `start` to `stop`, or all `rows`."""

    def __init__(self, function: Function, start: int, stop: int, rows: int) -> None:
        self.names, self.start, self.stop, self.rows = function.size_names, start, stop, rows
        self.own: set[Op] = set()
        """The ops that work on this share alone."""
        self.other_form: dict[Value, Value] = {}
        """The share of a whole value, and the whole of a share."""
        for op in function.walk():
            if isinstance(op, SizeValue | RangeCheck):  # A mean divides by all the rows.
                substitute_within(op, self._sizes(rows))
            elif isinstance(op, Reshape):  # Without rows, a -1 could not be worked out.
                op.shape = op.result.shape
        plans = {op: None if op.is_terminator else partial_sums(op) for op in function.body}
        values = [*function.parameters, *(x for op in function.body for x in op.results)]
        self.axes = {x: (row_axis(x), x.shape) for x in values if has_rows(x)}
        for parameter in function.parameters:
            parameter.type = substituted(parameter.type, self._sizes(rows))
        for op, sums in plans.items():
            self._assign(op, sums)
        function.set_returns(function.returned)

    def _sizes(self, count: int) -> dict[str, Size]:
        return dict.fromkeys(self.names, count)

    def _assign(self, op: Op, sums: list[Value] | None) -> None:
        inputs = [x for x in op.inputs() if x in self.axes]
        if isinstance(op, VIEWS) and not any(x.op in self.own for x in inputs):
            sums = None  # It can still be cut later, and need not be put together again.
        is_own = sums is not None
        with builder.before(op):
            changed = {x: self._converted(x) for x in inputs if (x.op in self.own) != is_own}
        for each in op.walk():
            each.set_operands(changed.get(x, x) for x in each.operands)
        substitute_within(op, self._sizes(self.stop - self.start if is_own else self.rows))
        if is_own:
            self.own.add(op)
        for part in sums or ():
            users = list(part.uses)
            with builder.after(op):
                total = _sum_over_ranks(part)
            for user in users:
                user.set_operands(total if x is part else x for x in user.operands)

    def _converted(self, value: Value) -> Value:
        if value not in self.other_form:
            axis, shape = self.axes[value]
            stop, whole = (substituted(shape, self._sizes(n)) for n in (self.stop, self.rows))
            first = substituted(shape, self._sizes(self.start))
            start = tuple(size * (at == axis) for at, size in enumerate(first))
            if value.op in self.own:
                after = tuple(a - b for a, b in zip(whole, stop, strict=True))
                # Only -0.0 leaves every float as it is.
                nothing = constant(-0.0 if value.element.is_float else 0, value.element)
                other = _sum_over_ranks(Pad.emit(value, nothing, low=start, high=after))
            else:
                other = Slice.emit(value, start=start, stop=stop)
            self.other_form[value] = other
        return self.other_form[value]


def _sum_over_ranks(part: Value) -> Value:
    """In a type that MPI can add."""
    wide = astype(part, i8) if part.element is i1 else widened(part)
    return astype(SumOverRanks.emit(wide).named(part.name), part.element)
