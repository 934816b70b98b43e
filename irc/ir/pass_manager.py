"""Passes, and the manager that runs them with verification, dumps and timing in between."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar

from irc.ir.diagnostics import Error
from irc.ir.module import Module
from irc.ir.printer import PrintOptions, print_ir
from irc.ir.verifier import verify

PASSES: dict[str, type[Pass]] = {}
"""Every pass by its command-line name. Defining a class with a name registers it."""


@dataclass(frozen=True)
class Pass:
    """A transformation of a module. A subclass is a frozen dataclass whose fields are its options,
    and its docstring is its help."""

    name: ClassVar[str]
    requires: ClassVar[tuple[Pass, ...]] = ()
    """Passes that run first, unless they already have in this pipeline."""

    def __init_subclass__(cls, name: str | None = None) -> None:
        if name:
            cls.name = name
            PASSES[name] = cls

    def run(self, module: Module) -> None:
        raise NotImplementedError


@dataclass(frozen=True)
class Pipeline(Pass):
    """A name for a sequence of passes, each of which is dumped and timed on its own."""

    def passes(self) -> Sequence[Pass]:
        raise NotImplementedError

    def run(self, module: Module) -> None:
        PassManager().run(module, [self])


def flatten(passes: Iterable[Pass], seen: set[str] | None = None) -> Iterator[Pass]:
    """The single passes that `passes` stand for, with those that they require."""
    seen = set() if seen is None else seen
    for each in passes:
        yield from flatten((needed for needed in each.requires if needed.name not in seen), seen)
        if isinstance(each, Pipeline):
            yield from flatten(each.passes(), seen)
        else:
            yield each
        seen.add(each.name)


@dataclass
class PassManager:
    """Dumps go to standard error, under mlir-opt's headers."""

    print_before: Sequence[str] = ()
    print_after: Sequence[str] = ()
    print_before_all: bool = False
    print_after_all: bool = False
    print_after_change: bool = False
    print_after_failure: bool = False
    print_options: PrintOptions = field(default_factory=PrintOptions)
    verify_each: bool = False
    is_timed: bool = False
    timings: list[tuple[str, float]] = field(default_factory=list)
    """Each pass that has run, with its seconds."""

    @property
    def is_watched(self) -> bool:
        """Whether someone would miss the passes if a cache stood in for them."""
        return replace(self, timings=[]) != PassManager()

    def run(self, module: Module, passes: Iterable[Pass]) -> None:
        for each in flatten(passes):
            self._run_one(module, each)

    def _run_one(self, module: Module, pass_: Pass) -> None:
        if self.print_before_all or pass_.name in self.print_before:
            self._dump("Before", pass_, print_ir(module, self.print_options))
        original = print_ir(module) if self.print_after_change else None
        start = time.perf_counter()
        try:
            pass_.run(module)
            self.timings.append((pass_.name, time.perf_counter() - start))
            if self.verify_each:
                verify(module)
        except Error:
            if self.print_after_failure:
                # Broken IR may have no short form.
                self._dump("After", pass_, print_ir(module, PrintOptions(generic=True)), " Failed")
            raise
        every_pass = self.print_after_all or (self.print_after_change and not self.print_after)
        if (every_pass or pass_.name in self.print_after) and not (
            self.print_after_change and print_ir(module) == original
        ):
            self._dump("After", pass_, print_ir(module, self.print_options))

    @staticmethod
    def _dump(when: str, pass_: Pass, text: str, outcome: str = "") -> None:
        title = f"IR Dump {when} {type(pass_).__name__}{outcome} ({pass_.name})"
        print(f"// -----// {title} //----- //\n{text}\n", file=sys.stderr)
