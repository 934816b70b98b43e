"""Passes, and the manager that runs them with verification, dumps and timing in between."""

from __future__ import annotations

import shlex
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import ClassVar, Literal, get_args

from irc.ir.collector import collector_paused
from irc.ir.diagnostics import UNKNOWN, Error, VerificationError
from irc.ir.module import Module
from irc.ir.plugins import PLUGINS, definition_of, is_foreign
from irc.ir.printer import PrintOptions, print_ir
from irc.ir.reproducers import command, is_internal, leave_reproducer
from irc.ir.verifier import verify

PASSES: dict[str, type[Pass]] = {}
"""Every pass by its command-line name. Defining a class with a name registers it."""

Level = Literal["nn", "graph", "kernel", "loop"]


@dataclass(frozen=True)
class Pass:
    """A transformation of a module. A subclass is a frozen dataclass whose fields are its options,
    and its docstring is its help."""

    name: ClassVar[str]
    requires: ClassVar[tuple[Pass, ...]] = ()
    """Passes that run first, unless they already have in this pipeline."""
    joins: ClassVar[Level | None] = None
    """The level at which a user's pass takes part in every compilation."""

    def __init_subclass__(cls, name: str | None = None, joins: Level | None = None) -> None:
        if joins not in (None, *get_args(Level)):
            raise Error(f"a pass joins one of {', '.join(get_args(Level))}, not {joins!r}")
        cls.joins = joins
        if name:
            known = PASSES.get(name, cls)
            if known.__module__ != cls.__module__:
                # irc's own passes are imported late, so either may be the user's.
                place = definition_of(cls if is_foreign(cls) else known)
                raise Error(f"there is another pass '{name}'", place)
            cls.name = name
            PASSES[name] = cls

    @property
    def flag(self) -> str:
        """How the command line asks for it."""
        options = []
        for each in fields(self):
            value = getattr(self, each.name)
            if value != each.default or each.name == "target":
                items = value if isinstance(value, tuple) else [value]
                text = ",".join("none" if item is None else str(item) for item in items)
                options.append(f"{each.name}={shlex.quote(text)}")
        return f"--{self.name}={' '.join(options)}".removesuffix("=")

    def run(self, module: Module) -> None:
        raise NotImplementedError


@dataclass(frozen=True)
class Pipeline(Pass):
    """A name for a sequence of passes, each of which is dumped and timed on its own."""

    def passes(self) -> Sequence[Pass]:
        raise NotImplementedError

    def run(self, module: Module) -> None:
        PassManager().run(module, [self])


def joined(level: Level, *afterwards: Pass) -> list[Pass]:
    """Users' passes for `level` and, if there are any, those to run `afterwards`."""
    passes = [kind() for kind in PASSES.values() if kind.joins == level]
    return [*passes, *afterwards] if passes else []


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
    show: Callable[[str], None] = field(
        default=lambda text: print(text, file=sys.stderr), compare=False
    )

    @property
    def is_watched(self) -> bool:
        """Whether someone would miss the passes if a cache stood in for them. A plugin would,
        since nothing tells what its code depends on."""
        is_extended = bool(PLUGINS) or any(kind.joins for kind in PASSES.values())
        return is_extended or replace(self, timings=[]) != PassManager()

    def run(self, module: Module, passes: Iterable[Pass]) -> None:
        """An internal error leaves a reproducer, which starts from the module as it is now."""
        passes, seen = list(passes), set[str]()
        original = module.copy() if passes else module
        for count, outer in enumerate(passes, 1):
            try:
                for each in flatten([outer], seen):
                    self.run_one(module, each)
            except Exception as error:
                if is_internal(error) or isinstance(error, BrokenIrError):
                    flags = [each.flag for each in passes[:count]]
                    leave_reproducer(error, original, command("opt", *flags))
                raise

    def run_one(self, module: Module, pass_: Pass) -> None:
        if self.print_before_all or pass_.name in self.print_before:
            self._dump("Before", pass_, print_ir(module, self.print_options))
        original = print_ir(module) if self.print_after_change else None
        start = time.perf_counter()
        try:
            with collector_paused():
                pass_.run(module)
            self.timings.append((pass_.name, time.perf_counter() - start))
            if self.verify_each or is_foreign(type(pass_)):
                _verify_after(pass_, module)
        except Exception:
            if self.print_after_failure:
                # Broken IR may have no short form.
                self._dump("After", pass_, print_ir(module, PrintOptions(generic=True)), " Failed")
            raise
        every_pass = self.print_after_all or (self.print_after_change and not self.print_after)
        if (every_pass or pass_.name in self.print_after) and not (
            self.print_after_change and print_ir(module) == original
        ):
            self._dump("After", pass_, print_ir(module, self.print_options))

    def _dump(self, when: str, pass_: Pass, text: str, outcome: str = "") -> None:
        title = f"IR Dump {when} {type(pass_).__name__}{outcome} ({pass_.name})"
        self.show(f"// -----// {title} //----- //\n{text}\n")


class BrokenIrError(VerificationError):
    """A pass has made IR that does not verify."""


def _verify_after(pass_: Pass, module: Module) -> None:
    try:
        verify(module)
    except Error as error:
        place = definition_of(type(pass_)) if is_foreign(type(pass_)) else UNKNOWN
        broken = BrokenIrError(error.message, error.location)
        raise broken.note(f"the IR was valid before the pass '{pass_.name}'", place) from error
