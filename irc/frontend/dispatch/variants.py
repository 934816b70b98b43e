"""When a function is compiled, and for which sizes. Compiled modules and `irc.jit` share this.

The first shapes each get code of their own. Sizes that keep changing get code that takes them at
run time, under conditions. A call that no code serves compiles more, and the last resort is always
code for its very shapes, which works or raises what is wrong with them.
"""

from __future__ import annotations

import math
from collections import Counter, deque
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Generic, Protocol, TypeVar

from irc.frontend.bounded_cache import cached
from irc.frontend.dispatch.size_history import (
    Dimensions,
    History,
    Pattern,
    named,
    typical,
    values_in,
)
from irc.frontend.dispatch.size_option import SizesOption, asked_axes
from irc.ir import Error
from irc.ir.conditions import Example
from irc.ir.expr import Size, as_function, leaves, product, variable
from irc.ir.types import Shape
from irc.passes.graph.shapes.assume_sizes import UnmetConditionsError
from irc.runtime import Executable
from irc.system.locks import Locking

_MOST_FAMILIES = _MOST_STATIC = 256
_MOST_SYMBOLIC = 32
_MOST_WITH_MEMORY = 16
_MOST_FAILURES = 8
_MOST_FIXINGS = 2
_MOST_GROWTH = 16
"""How many times its typical work a call may have before it earns code tuned for that."""

_Guard = Callable[[Dimensions], Dimensions | None]
"""The sizes to run symbolic code with, if it serves a call."""


class Runnable(Protocol):
    @property
    def executable(self) -> Executable: ...

    def shed(self) -> None:
        """Gives up the memory that it keeps for its next call."""


Code = TypeVar("Code", bound=Runnable)
Code_co = TypeVar("Code_co", bound=Runnable, covariant=True)


@dataclass(frozen=True)
class Argument:
    parameter: str | None
    title: str
    """What an error calls it."""
    is_open: Sequence[bool]
    """For each axis, whether its size could be taken at run time."""


class Source(Protocol[Code_co]):
    """A function, for arguments of given ranks and element types."""

    arguments: Sequence[Argument]

    def specialized(self, shapes: Sequence[Shape]) -> Code_co: ...

    def generalized(
        self, shapes: Sequence[Shape], example: Example
    ) -> Callable[[Example], Code_co]:
        """Works out the conditions for `shapes` with names in them. It gives what compiles the
        rest of the way, for typical sizes."""


class Policy(Generic[Code]):
    """All the code of one function."""

    def __init__(self, sizes: SizesOption, backend: str) -> None:
        self.axes = asked_axes(sizes)
        self.mode = "static" if backend != "c" else sizes if isinstance(sizes, str) else "auto"
        self.counts = {"compile_count": 0}
        self.families: dict[Hashable, Variants[Code]] = {}
        self.newest: deque[Code] = deque()

    def family(self, key: Hashable, source: Callable[[], Source[Code]]) -> Variants[Code]:
        return cached(self.families, key, lambda: Variants(source(), self), _MOST_FAMILIES)


def _guard(executable: Executable, pattern: Pattern, most_work: int | None) -> _Guard:
    names = executable.sizes
    places = [pattern.index(variable(name)) for name in names]
    gaps = [*(variable(name) - 1 for name in names), *executable.assumed, 0]
    if most_work:
        gaps.append(most_work - product(map(variable, names)))
    expected, conditions = as_function(pattern, names), as_function(gaps, names)

    @lru_cache(maxsize=16)
    def sizes_for(dimensions: Dimensions) -> Dimensions | None:
        sizes = tuple([dimensions[place] for place in places])
        try:
            is_served = expected(*sizes) == dimensions and min(conditions(*sizes)) >= 0
        except ZeroDivisionError:
            return None
        return sizes if is_served else None

    return sizes_for


class Variants(Locking, Generic[Code]):
    """The code for one `Source`. Only a call that finds none takes the lock, so threads that need
    the same code wait for one compile, and the others go on."""

    def __init__(self, source: Source[Code], policy: Policy[Code]) -> None:
        super().__init__()
        self.source, self.mode, self.counts = source, policy.mode, policy.counts
        self.newest = policy.newest
        self.axes = [(each, axis) for each in source.arguments for axis in range(len(each.is_open))]
        self.open = {at for at, (each, axis) in enumerate(self.axes) if each.is_open[axis]}
        self.asked = self.open if self.mode == "symbolic" else self._places_of(policy.axes)
        self.static: dict[Dimensions, tuple[Code, Dimensions]] = {}
        self.symbolic: list[tuple[Code, _Guard]] = []
        self.history = History()
        self.widest: dict[Pattern, Example] = {}
        """The largest sizes that code for each pattern has been tuned for."""
        self.failures: list[Pattern | None] = []
        """Each pattern that cannot be compiled, and None for each that only did not suit a call."""
        self.fixings: Counter[int] = Counter()
        """How often the function has turned out to need the very size at each place."""

    def _places_of(self, axes: Mapping[str, Sequence[int]]) -> set[int]:
        for name, asked in axes.items():
            ranks = [len(each.is_open) for each in self.source.arguments if each.parameter == name]
            if ranks and not all(-max(ranks) <= axis < max(ranks) for axis in asked):
                raise Error(
                    f"sizes asks for the axes {list(asked)} of '{name}', which has {max(ranks)}"
                )
        return {
            at
            for at, (each, axis) in enumerate(self.axes)
            if not {axis, axis - len(each.is_open)}.isdisjoint(axes.get(each.parameter or "", ()))
        }

    def find(self, dimensions: Dimensions) -> tuple[Code, Dimensions] | None:
        """Code that serves the call, and the sizes to run it with. The oldest wins, so that a
        call keeps giving the same bits."""
        if found := self.static.get(dimensions):
            return found
        for code, guard in self.symbolic:
            if (sizes := guard(dimensions)) is not None:
                return code, sizes
        return None

    def get(self, dimensions: Dimensions) -> tuple[Code, Dimensions]:
        """`find`, which compiles if it has to."""
        if found := self.find(dimensions):
            return found
        with self.lock:
            return self.find(dimensions) or self._compile(dimensions)

    def _compile(self, dimensions: Dimensions) -> tuple[Code, Dimensions]:
        history = self.history.after(dimensions)
        failures: list[Pattern | None] = []
        for pattern in self._patterns(history, dimensions):
            try:
                self._generalize(pattern, dimensions, history.largest)
            except Exception as error:  # Whatever it is, static code may still do.
                _log(f"no code for the sizes {self._shapes(pattern)}: {error!r}")
                failures.append(None if isinstance(error, UnmetConditionsError) else pattern)
            if self.find(dimensions):
                break
        found = self.find(dimensions) or self._specialize(dimensions)
        # A call that raises has taught us nothing.
        self.history, self.failures = history, self.failures + failures
        return found

    def _patterns(self, history: History, dimensions: Dimensions) -> list[Pattern]:
        places = self.open & (self.asked | history.keeps_changing)
        places -= {at for at, count in self.fixings.items() if count >= _MOST_FIXINGS}
        if (
            self.mode == "static"
            or len(self.failures) >= _MOST_FAILURES
            or len(self.symbolic) >= _MOST_SYMBOLIC
            or any(dimensions[at] == 0 for at in places)
        ):
            return []
        # A size of 1 may be there to broadcast, which a name never does.
        choices = filter(None, [places, {at for at in places if dimensions[at] != 1}])
        patterns = dict.fromkeys(history.pattern(dimensions, each) for each in choices)
        return [pattern for pattern in patterns if pattern not in self.failures]

    def _generalize(self, pattern: Pattern, dimensions: Dimensions, largest: Dimensions) -> None:
        """Code that is tuned for long sums refuses short ones, which then get their own."""
        shapes, example = self._shapes(pattern), values_in(pattern, dimensions)
        widest = typical(pattern, largest)
        tunings = [widest] * (self.widest.get(pattern) != widest)
        tunings += [typical(pattern, dimensions), example]
        for position, tuning in enumerate(tunings):
            if tuning not in tunings[:position] and not self.find(dimensions):
                self._add(self.source.generalized(shapes, example)(tuning), pattern, widest)
        self.widest[pattern] = widest

    def _add(self, code: Code, pattern: Pattern, widest: Example) -> None:
        self._count(code)
        work = math.prod(widest[name] for name in code.executable.sizes)
        most_work = None if self.asked else work * _MOST_GROWTH
        ports = (port for port in code.executable.inputs if not port.variable)
        taken = tuple(size for port in ports for size in port.type.shape)[: len(pattern)]
        self.symbolic.append((code, _guard(code.executable, taken, most_work)))
        fixed = (at for at, size in enumerate(taken) if isinstance(size, int))
        self.fixings.update(at for at in fixed if not isinstance(pattern[at], int))

    def _specialize(self, dimensions: Dimensions) -> tuple[Code, Dimensions]:
        try:
            found = self.source.specialized(self._shapes(dimensions)), ()
        except Error as error:
            if error.location:
                self._explain(error, dimensions)
            raise
        self._count(found[0])
        return cached(self.static, dimensions, lambda: found, _MOST_STATIC)

    def _count(self, code: Code) -> None:
        """Older code may never be called again. If it is, it takes its memory anew."""
        self.counts["compile_count"] += 1
        self.newest.append(code)
        if len(self.newest) > _MOST_WITH_MEMORY:
            self.newest.popleft().shed()

    def _explain(self, error: Error, dimensions: Dimensions) -> None:
        """An op knows only its operands. Its conditions tell which arguments are to blame."""
        numbers = {at: at for at in self.open if dimensions[at]}
        pattern = named(dimensions, numbers)
        place_of = {str(pattern[at]): at for at in numbers}
        suspects = [
            sorted(place_of[name] for name in leaves(gap))
            for gap in self._unmet(pattern, dimensions)
        ]
        suspects = [each for each in suspects if len({id(self.axes[at][0]) for at in each}) > 1]
        if suspects:
            # A size of 1 that disagrees may just have been broadcast.
            culprits = min(suspects, key=lambda each: any(dimensions[at] == 1 for at in each))
            sizes = (
                f"axis {self.axes[at][1]} of {self.axes[at][0].title} is {dimensions[at]}"
                for at in culprits
            )
            error.note(f"these sizes must agree: {' and '.join(sizes)}")

    def _unmet(self, pattern: Pattern, dimensions: Dimensions) -> list[Size]:
        example = values_in(pattern, dimensions)
        try:
            if len(example) > 1:
                self.source.generalized(self._shapes(pattern), example)
        except Exception as error:  # It must not hide the error that it was to explain.
            return error.gaps if isinstance(error, UnmetConditionsError) else []
        return []

    def _shapes(self, pattern: Pattern) -> list[Shape]:
        sizes = iter(pattern)
        return [tuple(islice(sizes, len(each.is_open))) for each in self.source.arguments]


def _log(message: str) -> None:
    import logging

    logging.getLogger("irc").info(message)
