"""A function that is ready to be called, on either back end."""

from __future__ import annotations

from collections.abc import Sequence

from irc.dialects.func import Function
from irc.interpreter import Interpreter
from irc.interpreter.nan_check import NanCheck
from irc.ir.diagnostics import ExecutionError, memory_errors
from irc.ir.expr import Size
from irc.runtime.buffers import Buffer


class StepError(ExecutionError):
    """A failure in `Executable.repeat`, after `completed` whole calls."""

    def __init__(self, cause: ExecutionError, completed: int) -> None:
        super().__init__(cause.message, cause.location)
        self.completed = completed


class Executable:
    """The caller owns every buffer, and sees to it that each has exactly its port's type.

    `buffers` holds one for each of `inputs`, then one for each of `outputs`. For a tied output it
    holds that input's buffer again; other than that, no output may overlap another buffer. A call
    that raises has not changed a tied buffer. Any number of threads may call at once.

    Where the ports have named `sizes`, a call gives their values in that order. None may be 0, and
    none of the `assumed` sizes may be negative.
    """

    assumed: Sequence[Size] = ()

    def __init__(self, function: Function) -> None:
        self.inputs = function.input_ports
        self.outputs = function.output_ports
        self.sizes = function.size_names

    def prepare(self, buffers: Sequence[Buffer]) -> None:
        """Takes in the frozen inputs: before the first call, and whenever one has changed."""

    def shed(self) -> None:
        """Gives up the memory that it keeps for its next call."""

    def run(self, buffers: Sequence[Buffer], sizes: Sequence[int] = ()) -> None:
        raise NotImplementedError

    def repeat(
        self,
        buffers: Sequence[Buffer],
        is_stepped: Sequence[bool],
        count: int,
        sizes: Sequence[int] = (),
    ) -> None:
        """Makes `count` calls. A stepped buffer has one more axis in front, and gives each call
        its next slice."""
        for step in range(count):
            pairs = zip(buffers, is_stepped, strict=True)
            try:
                self.run([Buffer(b.array[step, ...]) if cut else b for b, cut in pairs], sizes)
            except ExecutionError as error:
                raise StepError(error, step) from None


class InterpretedExecutable(Executable):
    def __init__(self, function: Function, checks_nan: bool = False) -> None:
        super().__init__(function)
        self.function, self.checks_nan = function, checks_nan

    @memory_errors()
    def run(self, buffers: Sequence[Buffer], sizes: Sequence[int] = ()) -> None:
        arrays, count = [buffer.array for buffer in buffers], len(self.inputs)
        call = NanCheck().check if self.checks_nan else Interpreter().call
        # A result may be a view of an input that another result is about to overwrite.
        results = [each.copy() for each in call(self.function, arrays[:count])]
        for output, result in zip(arrays[count:], results, strict=True):
            output[...] = result
