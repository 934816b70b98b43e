"""The run-time check that an index is in range, which the graph and loop dialects share."""

from irc.ir import Effect, Location, Op
from irc.ir.declaration import SIZE, STRING, Attribute
from irc.ir.diagnostics import ExecutionError
from irc.ir.expr import Size
from irc.ir.types import Array


class RangeCheck(Op):
    low = Attribute(SIZE, 0)
    high = Attribute(SIZE)
    what = Attribute(STRING, "index")
    """What the error calls the value."""
    effect = Effect.FAIL

    @staticmethod
    def out_of_range(value: int, low: Size, high: Size, what: str, at: Location) -> ExecutionError:
        return ExecutionError(f"{what} {value} is out of range [{low}, {high})", at)

    @staticmethod
    def raise_outside(values: Array, low: Size, high: Size, what: str, at: Location) -> None:
        outside = values[(values < low) | (values >= high)]
        if outside.size:
            raise RangeCheck.out_of_range(int(outside[0]), low, high, what, at)

    def error(self, value: int) -> ExecutionError:
        return self.out_of_range(value, self.low, self.high, self.what, self.location)

    def evaluate(self, values: Array) -> None:
        self.raise_outside(values, self.low, self.high, self.what, self.location)
