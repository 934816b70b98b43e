"""The loss and the accuracy on a batch, without training."""

from dataclasses import dataclass

from irc.dialects.elementwise import astype
from irc.dialects.functions import equal
from irc.dialects.graph.ordering import Argmax
from irc.dialects.graph.reduction import reduce
from irc.dialects.graph.shape import reshape, size_value
from irc.dialects.nn.losses import SoftmaxCrossEntropy
from irc.ir import Module
from irc.ir.types import i32
from irc.passes.graph.common.regions import before_yield
from irc.passes.graph.training.batch_step import BatchStep


@dataclass(frozen=True)
class ValidationStep(BatchStep, name="validation-step"):
    """Replaces the module's functions by `@validation_step`, which gives the loss on some rows and,
    for a cross-entropy, how many labels are predicted out of how many.

        %each = nn.softmax_cross_entropy %z, %y

    gains

        %guess = graph.argmax %z {axis = -1}
        %is_right = graph.equal %guess, %y
        ...
        return %loss, %right, %labelled
    """

    def run(self, module: Module) -> None:
        step = self.begin(module, "validation_step")
        counts = []
        with before_yield(step.body):
            for op in step.body:
                if isinstance(op, SoftmaxCrossEntropy):
                    guess = Argmax.emit(op.logits, axis=-1).named("guess")
                    labels = astype(reshape(op.labels, guess.shape), guess.element)
                    right = reduce(astype(equal(guess, labels).named("is_right"), i32), "add")
                    counts.append((right, size_value(guess.shaped.count, i32)))
            totals = [sum(column[1:], column[0]) for column in zip(*counts, strict=True)]
        for total, name in zip(totals, ("right", "labelled"), strict=False):
            total.named(name)
        step.set_returns([*step.returned, *totals])
