"""Looking rows up in a table."""

from __future__ import annotations

from irc.dialects.composite import Composite
from irc.dialects.elementwise import astype
from irc.dialects.graph.indexing import Gather, Scatter
from irc.dialects.graph.precision import index_type
from irc.dialects.graph.reduction import Cumulative, reduce
from irc.dialects.graph.selection import check_range
from irc.dialects.graph.shape import full, reshape
from irc.dialects.nn.layer import Layer
from irc.ir import Effect, Value
from irc.ir.declaration import Operand, OptionalOperand
from irc.ir.expr import Size
from irc.ir.types import TensorType, i64


class Embedding(Composite, name="nn.embedding"):
    """The rows of `table` at `ids`, which may have any shape. An id out of range is an error."""

    table = Operand()
    ids = Operand()
    effect = Effect.FAIL

    def expand(self) -> Value:
        if self.table.rank == 0 or not self.ids.element.is_integer:
            self.fail(f"needs a table and integer ids, not {self.table.type} and {self.ids.type}")
        return Gather.emit(self.table, self.ids)


class BagSum(Layer, name="nn.bag_sum"):
    """Cuts the vector `ids` into consecutive bags of `lengths`, and sums each bag's rows of
    `table`, each times its entry in `weights` if those are given. An empty bag gives zeros.
    Lengths that are negative, or that do not add up to the number of ids, are an error."""

    table = Operand()
    ids = Operand()
    lengths = Operand()
    weights = OptionalOperand()
    effect = Effect.FAIL

    def compute(
        self, table: Value, ids: Value, lengths: Value, weights: Value | None = None
    ) -> Value:
        if ids.rank != 1 or lengths.rank != 1:
            self.fail(f"needs vectors of ids and of lengths, not {ids.type} and {lengths.type}")
        rows = Embedding.emit(table, ids)
        if weights is not None:
            self.check_shape("weights", self.operands[3], ids.shape, ids)
            rows = rows * reshape(weights, ids.shape + (1,) * (rows.rank - 1))
        bags = self._bag_of_each_id(ids.shape[0])
        zeros = full(rows.shaped.with_shape(lengths.shape + rows.shape[1:]), 0)
        return Scatter.emit(zeros, rows, bags, combine="add", out_of_range="skip")

    def _bag_of_each_id(self, count: Size) -> Value:
        """An id's bag is the number of bags that end at or before it."""
        check_range(self, self.lengths, 0, count + 1, "length")
        lengths = astype(self.lengths, i64)
        check_range(self, reduce(lengths, "add"), count, count + 1, "sum of lengths")
        element = index_type(lengths.shape[0])
        endings = Scatter.emit(
            full(TensorType((count,), element), 0),
            full(TensorType(lengths.shape, element), 1),
            Cumulative.emit(lengths, combine="add"),
            combine="add",
            out_of_range="skip",
        )
        return Cumulative.emit(endings, combine="add")
