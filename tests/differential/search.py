"""Tries generated programs until one fails, shrinks that, and leaves it as files."""

import traceback
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

import hypothesis
from safetensors.numpy import save_file

from irc.target import TARGETS
from tests.differential.comparison import Trial
from tests.differential.generator import RECIPES, program_of
from tests.differential.native import GCC_FOR_ARM, Setup
from tests.differential.program import Choices


def setup_of(recipe, sanitizes):
    choose = Choices(recipe[0][::-1][4:])
    target = choose.one_of(*["x86-64-v3"] * 8, "generic", "aarch64", *TARGETS)
    compiler = choose.one_of("gcc", "gcc", "gcc", "gcc", "clang-19")
    sanitizer = choose.one_of(*["none"] * 5, "address+undefined", "thread", "thread")
    if "aarch64" in target and choose.one_in(2):
        compiler, sanitizer = GCC_FOR_ARM, "none"
    setup = Setup(target, compiler, sanitizer if sanitizes else "none", choose.one_of(2, 3, 5, 8))
    return setup if setup.is_installed else Setup(target, "cc", threads=setup.threads)


@dataclass
class Failure:
    recipe: list
    trial: Trial | None
    error: Exception

    def save(self, folder):
        """Writes the files, and gives a summary."""
        folder.mkdir(parents=True, exist_ok=True)
        summary = f"{type(self.error).__name__}: {self.error}"
        if trial := self.trial:
            culprit, before = trial.narrow()
            summary = f"in {culprit}, on {trial.setup}\n{summary}"
            (folder / "program.mlir").write_text(str(trial.program.module))
            (folder / f"before-{culprit}.mlir").write_text(before)
            for number, call in enumerate(trial.calls):
                names = (each.name for each in trial.program.function.parameters)
                arrays = {name: x.copy() for name, x in zip(names, call.arguments, strict=True)}
                save_file(arrays, folder / f"inputs-{number}.safetensors")
            if trial.native:
                (folder / "program.c").write_text(trial.native.source.text)
        (folder / "recipe.txt").write_text("\n".join(step.hex() for step in self.recipe))
        (folder / "report.txt").write_text(
            "".join([summary, "\n\n", *traceback.format_exception(self.error)])
        )
        return f"{folder}: {summary}"


class _Enough(BaseException):
    """Passes through Hypothesis."""


class Search:
    def __init__(self, sanitizes=False, planted=None, most_shrinks=80):
        """`most_shrinks` is how many smaller programs are compiled after one has failed."""
        self.sanitizes, self.planted, self.most_shrinks = sanitizes, planted, most_shrinks
        self.tally, self.seen = Counter(), set()

    def attempt(self, recipe, outcomes):
        """A failure or None. `outcomes` has those of the programs that were tried before."""
        trial = key = None
        try:
            trial = Trial(program_of(recipe), setup_of(recipe, self.sanitizes), self.planted)
            key = hash(
                (str(trial.program.module), trial.setup, *trial.program.seed, trial.program.numbers)
            )
            if key not in outcomes:
                self.covered = trial.run()
                outcomes[key] = None
        except Exception as error:
            outcomes[key] = Failure(recipe, trial, error)
        return outcomes[key]

    def run(self, seed, count):
        """Stops once the tally has `count` programs, or gives the first failure."""
        failure, outcomes = None, {}

        @hypothesis.seed(seed)
        @hypothesis.settings(
            max_examples=100 * count,
            database=None,
            deadline=None,
            phases=["generate", "shrink"],
            report_multiple_bugs=False,
            suppress_health_check=list(hypothesis.HealthCheck),
        )
        @hypothesis.given(RECIPES)
        def agrees(recipe):
            nonlocal failure
            if len(outcomes) > self.most_shrinks if failure else self.tally["programs"] >= count:
                raise _Enough
            if not failure:
                # Hypothesis follows a recipe with variations of it, which find little here.
                if not self.seen.isdisjoint(recipe) or not all(map(any, recipe)):
                    return
                self.seen.update(recipe)
                outcomes.clear()
            found = self.attempt(recipe, outcomes)
            if found and isinstance(found.error, TimeoutError | MemoryError) and not failure:
                failure = found  # Shrinking it would take too long.
                raise _Enough
            if found and (not failure or type(found.error) is type(failure.error)):
                failure = found
                raise AssertionError
            if not failure:
                self.tally += self.covered

        with suppress(_Enough, AssertionError):
            agrees()
        return failure
