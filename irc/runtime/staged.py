"""One rank's part of a function that `--split-batch` has cut into stages."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence

import numpy as np

from irc.dialects.func import Function
from irc.dialects.graph.control import Call
from irc.ir import Module, PassManager, Value
from irc.ir.types import Array, ScalarType
from irc.passes.graph.shapes.specialize import keep_only
from irc.passes.graph.training.split_batch.stages import SUMMED
from irc.runtime.backends import build
from irc.runtime.buffers import ALIGNMENT, Buffer
from irc.runtime.executable import Executable


class StagedExecutable(Executable):
    """Between stages, `add_up` replaces each of some arrays by its sum over the ranks. Unlike other
    executables, it takes one call at a time."""

    def __init__(
        self,
        add_up: Callable[[Sequence[Array]], None],
        module: Module,
        entry: str,
        backend: str,
        manager: PassManager | None,
        frozen: Collection[str],
    ) -> None:
        super().__init__(function := module.lookup(entry, Function))
        self._add_up = add_up
        calls = [(op, op.function) for op in function.body if isinstance(op, Call)]
        for each in (function, *(callee for _, callee in calls)):
            each.detach()
        buffers: dict[Value, Buffer] = {}
        self._stages: list[tuple[Executable, list[Buffer], list[Array]]] = []
        for call, callee in calls:
            results = [] if call is calls[-1][0] else call.results
            messages = _pack(results[: call.attributes[SUMMED]], buffers)
            buffers |= {x: Buffer.for_type(x.shaped) for x in results if x not in buffers}
            (alone := module.copy()).add(callee)
            del callee.attributes["sym_visibility"]
            keep_only(alone, callee.sym_name)
            code = build(alone, callee.sym_name, backend, manager, frozen)
            between = [buffers[x] for x in (*call.arguments[len(self.inputs) :], *results)]
            self._stages.append((code, between, messages))

    def prepare(self, buffers: Sequence[Buffer]) -> None:
        for code, between, _ in self._stages:
            code.prepare([*buffers[: len(self.inputs)], *between, *buffers[len(self.inputs) :]])

    def run(self, buffers: Sequence[Buffer], sizes: Sequence[int] = ()) -> None:
        inputs, outputs = buffers[: len(self.inputs)], buffers[len(self.inputs) :]
        *earlier, (last, taken, _) = self._stages
        for code, between, messages in earlier:
            code.run([*inputs, *between])
            self._add_up(messages)
        last.run([*inputs, *taken, *outputs])


def _pack(values: Sequence[Value], buffers: dict[Value, Buffer]) -> list[Array]:
    """Gives the values `buffers` that lie in one message for each element type."""
    groups: dict[ScalarType, list[Value]] = defaultdict(list)
    for value in values:
        groups[value.element].append(value)
    messages = []
    for element, group in groups.items():
        shapes, line = [x.shaped.static_shape for x in group], ALIGNMENT // element.bytes
        starts = np.cumsum([0, *(-(-math.prod(shape) // line) * line for shape in shapes)])
        messages.append(message := Buffer.empty((int(starts[-1]),), element.dtype).array)
        message.fill(0)
        for value, shape, start in zip(group, shapes, starts, strict=False):
            buffers[value] = Buffer(message[start : start + math.prod(shape)].reshape(shape))
    return messages
