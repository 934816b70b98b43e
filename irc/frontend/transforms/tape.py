"""`irc.GradientTape`."""

from __future__ import annotations

from typing import Any

from irc.dialects.graph.shape import full
from irc.frontend.arrays.array import Array
from irc.frontend.arrays.conversion import as_array
from irc.frontend.arrays.locations import fail
from irc.frontend.arrays.program import apply
from irc.frontend.arrays.pytree import flatten, flatten_as
from irc.frontend.arrays.variable import Variable
from irc.frontend.transforms.recording import (
    EagerRecording,
    Source,
    TracedRecording,
    new_recording,
)
from irc.frontend.transforms.rules import Rules, checked_rules
from irc.ir.types import compatible


class GradientTape:
    """Records what is computed in its `with` block from trainable variables and watched arrays.

    with irc.GradientTape() as tape:
        tape.watch(x)
        y = x * w
    dx, dw = tape.gradient(y, [x, w])
    """

    _is_strict = False

    def __init__(self, persistent: bool = True, *, rules: Rules | None = None) -> None:
        """Every tape is persistent, whatever `persistent` says."""
        self._rules = checked_rules(rules)
        self._recording: EagerRecording | TracedRecording | None = None
        self._is_open = False

    def __enter__(self) -> GradientTape:
        if self._is_open:
            fail("this tape is recording already")
        self._recording = self._recording or new_recording(self._is_strict)
        self._recording.start()
        self._is_open = True
        return self

    def __exit__(self, *exception: object) -> None:
        assert self._recording
        self._is_open = False
        self._recording.stop()

    def watch(self, *sources: Any) -> None:
        """Records what is computed from these arrays, variables or pytrees of them from now on."""
        if not (self._recording and self._is_open):
            fail("a tape can only watch inside its `with` block")
        for source in flatten(sources)[0]:
            self._recording.watch(_checked_source(source))

    def gradient(
        self, target: Any, sources: Any, output_gradients: Any = None, *, rules: Rules | None = None
    ) -> Any:
        """The gradient of the sum of `target` for each of `sources`, in their structure. It is
        zero where the tape saw no dependence. A tape may be asked any number of times."""
        if self._recording is None:
            fail("this tape has recorded nothing; use it in a `with` block first")
        leaves, tree = flatten(sources)
        checked = [_checked_source(leaf) for leaf in leaves]
        targets, target_tree = flatten(target)
        outputs = [as_array(each) for each in targets]
        if not any(output.type.element.is_float for output in outputs):
            fail("a gradient needs a target of floats")
        given = [1] * len(outputs)
        if output_gradients is not None:
            given = flatten_as(target_tree, output_gradients, "the gradient of the results")
        seeds = [
            (output, gradient_for(output, gradient))
            for output, gradient in zip(outputs, given, strict=True)
            if output.type.element.is_float
        ]
        all_rules = {**self._rules, **checked_rules(rules)}
        return tree.build(self._recording.gradients(seeds, checked, all_rules))


def gradient_for(array: Array, gradient: Any) -> Array:
    """`gradient` with the type of `array`. A number stands for an array full of it."""
    if type(gradient) in (int, float):
        return apply(full, type_=array.type.with_shape(array._sizes), number=gradient)
    result = as_array(gradient, array.type.element)
    if not compatible(result.type, array.type):
        fail(f"the gradient of a {array.type} cannot be a {result.type}")
    return result


def _checked_source(source: Any) -> Source:
    if not isinstance(source, Array | Variable):
        fail(f"a tape cannot follow a {type(source).__name__}; make it an array with irc.asarray")
    if not source.type.element.is_float:
        fail(f"cannot differentiate with respect to {source.type}, which holds no floats")
    return source
