"""One step of a recurrent layer. `graph.scan` runs it along a sequence.

`x` is `[..., inputs]` and `hidden` is `[..., units]`. The weights are `[inputs, gates * units]` and
`[units, gates * units]`, with each gate's columns side by side.
"""

from __future__ import annotations

from typing import ClassVar

from irc.dialects.functions import sigmoid, tanh
from irc.dialects.graph.matmul import Matmul
from irc.dialects.graph.shape import Slice
from irc.dialects.nn.layer import Layer
from irc.ir import Value
from irc.ir.declaration import Operand, Operands, OptionalOperand
from irc.ir.types import ScalarType


class _Cell(Layer):
    x = Operand()
    hidden = Operand()
    gate_count: ClassVar[int]

    def check_operands(self, input_weights: Value, hidden_weights: Value, *biases: Value) -> None:
        x, hidden = self.x, self.hidden
        if x.rank == 0 or hidden.rank == 0:
            self.fail(f"needs an input and a state with axes, not {x.type} and {hidden.type}")
        units = hidden.shape[-1]
        width = units * self.gate_count
        self.check_shape("a state", hidden, (*x.shape[:-1], units), x)
        self.check_shape("input weights", input_weights, (x.shape[-1], width), x)
        self.check_shape("hidden weights", hidden_weights, (units, width), hidden)
        for bias in biases:
            self.check_shape("a bias", bias, (width,), hidden)

    def gates(self, joined: Value) -> list[Value]:
        rows, units = joined.shape[:-1], self.hidden.shape[-1]
        return [
            Slice.emit(joined, start=(*(0 for _ in rows), k * units), stop=(*rows, (k + 1) * units))
            for k in range(self.gate_count)
        ]


def _affine(x: Value, weights: Value, *bias: Value) -> Value:
    return sum(bias, Matmul.emit(x, weights))


class RnnCell(_Cell, name="nn.rnn_cell"):
    """The new state `tanh(x @ input_weights + bias + hidden @ hidden_weights)`."""

    input_weights = Operand()
    hidden_weights = Operand()
    bias = OptionalOperand()
    gate_count = 1

    def compute(self, x: Value, hidden: Value, w: Value, u: Value, *bias: Value) -> Value:
        self.check_operands(*self.operands[2:])
        return tanh(_affine(x, w, *bias) + _affine(hidden, u))


class GruCell(_Cell, name="nn.gru_cell"):
    """The new state of a gated recurrent unit, whose gates are reset, update and candidate. It
    may have a bias for the input's product, and a second for the state's. The reset gate acts
    after that product."""

    input_weights = Operand()
    hidden_weights = Operand()
    biases = Operands()
    gate_count = 3

    def compute(self, x: Value, hidden: Value, w: Value, u: Value, *biases: Value) -> Value:
        if len(biases) > 2:
            self.fail(f"takes 2 biases at most, not {len(biases)}")
        self.check_operands(*self.operands[2:])
        from_input = self.gates(_affine(x, w, *biases[:1]))
        from_state = self.gates(_affine(hidden, u, *biases[1:]))
        reset, update = (sigmoid(from_input[k] + from_state[k]) for k in (0, 1))
        candidate = tanh(from_input[2] + reset * from_state[2])
        return candidate + update * (hidden - candidate)


class LstmCell(_Cell, name="nn.lstm_cell"):
    """The new hidden state and the new cell of a long short-term memory, whose gates are input,
    forget, candidate and output."""

    cell = Operand()
    input_weights = Operand()
    hidden_weights = Operand()
    bias = OptionalOperand()
    gate_count = 4

    def result_elements(self) -> list[ScalarType]:
        return [self.hidden.element, self.cell.element]

    def compute(
        self, x: Value, hidden: Value, cell: Value, w: Value, u: Value, *bias: Value
    ) -> list[Value]:
        self.check_operands(*self.operands[3:])
        self.check_shape("a cell", self.cell, hidden.shape, self.hidden)
        admit, forget, candidate, output = self.gates(_affine(x, w, *bias) + _affine(hidden, u))
        cell = sigmoid(forget) * cell + sigmoid(admit) * tanh(candidate)
        return [sigmoid(output) * tanh(cell), cell]
