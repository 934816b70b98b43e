"""The matrix product."""

from string import ascii_letters

from irc.dialects.composite import Composite
from irc.dialects.elementwise import broadcast_shapes
from irc.dialects.graph.contraction import contract
from irc.dialects.graph.shape import reshape
from irc.ir import Value
from irc.ir.declaration import Operand
from irc.ir.types import sizes_may_agree

_BATCH_LETTERS = [letter for letter in ascii_letters if letter not in "ijk"]


class Matmul(Composite, name="graph.matmul"):
    """NumPy's `left @ right`: a vector is a row on the left and a column on the right, and the
    axes before the last two broadcast. Integers of 8 bits give i32."""

    left = Operand()
    right = Operand()

    def expand(self) -> Value:
        left, right = self.left, self.right
        problem = f"cannot multiply {left.type} by {right.type}"
        if not left.rank or not right.rank:
            self.fail(f"{problem}: use graph.multiply for a tensor of rank 0")
        columns, rows = left.shape[-1], right.shape[-2:][0]
        if not sizes_may_agree(columns, rows):
            self.fail(f"{problem}: the sizes {columns} and {rows} must be equal")
        common = broadcast_shapes(left.shape[:-2], right.shape[:-2])
        if common is None or len(common) > len(_BATCH_LETTERS):
            self.fail(f"{problem}: the axes before the last two do not broadcast")
        batch = _BATCH_LETTERS[: len(common)]

        def without_stretched_axes(x: Value) -> tuple[str, Value]:
            own = x.shape[:-2]
            first = len(common) - len(own)
            axes = zip(batch[first:], own, common[first:], strict=True)
            kept = {letter: size for letter, size, whole in axes if size != 1 or whole == 1}
            return "".join(kept), reshape(x, (*kept.values(), *x.shape[-2:]))

        i, j = "i" * (left.rank > 1), "j" * (right.rank > 1)
        left_batch, left = without_stretched_axes(left)
        right_batch, right = without_stretched_axes(right)
        spec = f"{left_batch}{i}k,{right_batch}k{j}->{''.join(batch)}{i}{j}"
        return contract(spec, left, right)
