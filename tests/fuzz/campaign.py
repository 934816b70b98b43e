"""What must hold of any text. It is a module or a located error; a module prints and reads back
the same; and it compiles and runs, or is refused with a located error."""

import math
import os
import re
import signal
import subprocess
import traceback
import warnings
from collections import Counter, defaultdict
from pathlib import Path
from random import Random

import numpy as np

import irc
from irc.codegen import emit_c
from irc.dialects.func import Function
from irc.frontend.compiled import isolate
from irc.frontend.data.fitting import Parameters
from irc.ir import PassManager, verify
from irc.ir.printer import PrintOptions, print_ir
from irc.passes.graph.shapes.check_sizes import CheckSizes
from irc.passes.pipeline import Compile
from irc.runtime.toolchain import FLAGS, toolchain
from tests.fuzz.mutations import mutated
from tests.fuzz.seeds import draw_seed, written

MOST_CPU_SECONDS = 10
LONGEST_MESSAGE = 1000
MOST_RUN_ELEMENTS = 100_000
UNSAFE_TO_RUN = re.compile(r"while|irc\.checked|(?<![\w.])-?\d{4,}(?![.\w])")
"""It may loop for ever or for very long, or has turned the checks of its indices off."""


class Refused(Exception):
    pass


class Campaign:
    def __init__(self, folder, c_share, variety=1000):
        self.folder, self.c_share, self.variety = folder, c_share, variety
        self.tally, self.seen = Counter(), set()
        self.faults = defaultdict(list)
        """The texts, by where and how they failed."""

    def run(self, numbers):
        for number in numbers:
            random = Random(number)
            seed = draw_seed(random, self.variety)
            self.try_text(mutated(random, seed, random.choice(written())), random)

    def try_text(self, text, random):
        def time_out(*_):
            raise TimeoutError

        handler = signal.signal(signal.SIGVTALRM, time_out)
        signal.setitimer(signal.ITIMER_VIRTUAL, MOST_CPU_SECONDS)
        try:
            with warnings.catch_warnings(action="error"):
                self.follow(text, random)
        except Refused:
            pass
        except Exception as error:
            self.record(text, error)
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            signal.signal(signal.SIGVTALRM, handler)

    def follow(self, text, random):
        self.tally["texts"] += 1
        module = self.attempt("read", text, irc.parse, text)
        if not self.is_new("modules", printed := str(module)):
            return
        for form in (printed, print_ir(module, PrintOptions(generic=True))):
            assert str(irc.parse(form)) == printed, "it reads back as another module"
        functions = [each for each in module.all(Function) if not each.is_private]
        for function in functions[-1:]:
            ports = self.attempt("signature", text, Parameters, function).ports
            name = function.sym_name
            types = [given_type(port.type) for port in ports]
            is_symbolic = random.random() < 0.3
            declared = [port.type for port in ports] if is_symbolic else types
            lowered = self.attempt("lower", text, lower, module.copy(), name, declared)
            verify(lowered)
            source = self.attempt("emit", text, emit_c, lowered, name).text
            is_new = self.is_new("C sources", source)
            is_built = is_new and random.random() < self.c_share
            is_run = not UNSAFE_TO_RUN.search(printed) and is_small(module) and is_small(lowered)
            if is_new and not (is_built and is_run):
                compile_c(source, "-c" if is_built else "-fsyntax-only")
                self.tally[f"C compiler: {'built' if is_built else 'checked'}"] += 1
            if is_run:
                arguments = [np.ones(each.static_shape, each.element.dtype) for each in types]
                (self.folder / "running.mlir").write_text(text, encoding="utf-8")
                for backend in ["c"] * is_built + ["interpreter"]:
                    self.attempt(f"run on {backend}", text, call, module, backend, name, arguments)

    def attempt(self, stage, text, function, *arguments):
        try:
            result = function(*arguments)
        except irc.Error as error:
            is_located = error.location.line or "loc(" in text
            if not is_located or len(str(error)) > LONGEST_MESSAGE:
                raise
            self.tally[f"{stage}: refused"] += 1
            raise Refused from None
        self.tally[f"{stage}: done"] += 1
        return result

    def is_new(self, kind, text):
        is_new = hash(text) not in self.seen
        self.seen.add(hash(text))
        self.tally[f"distinct {kind}"] += is_new
        return is_new

    def record(self, text, error):
        frames = [x for x in traceback.extract_tb(error.__traceback__) if "/irc/" in x.filename]
        frames = [x for x in frames if x.name != "fail"] or traceback.extract_stack()
        place = f"{type(error).__name__}-{Path(frames[-1].filename).stem}-{frames[-1].lineno}"
        self.faults[place].append(text)
        if text is min(self.faults[place], key=len):
            (self.folder / f"{place}.mlir").write_text(text, encoding="utf-8")
            (self.folder / f"{place}.txt").write_text("".join(traceback.format_exception(error)))

    def report(self):
        lines = [f"{count:8}  {what}" for what, count in sorted(self.tally.items())]
        lines += [f"{len(texts):8}  FAULT {place}" for place, texts in self.faults.items()]
        return "\n".join(lines)


def given_type(declared):
    sizes = (2, 3) if declared.sizes is None else declared.sizes
    return declared.with_shape(size if isinstance(size, int) else 4 for size in sizes)


def is_small(module):
    values = (
        value
        for op in module.walk()
        for value in (*op.results, *(x for region in op.regions for x in region.arguments))
    )
    shapes = (getattr(value.type, "sizes", None) or () for value in values)
    counts = (math.prod(max(n, 1) for n in shape if isinstance(n, int)) for shape in shapes)
    return all(count <= MOST_RUN_ELEMENTS for count in counts)


def lower(module, name, types):
    isolate(module, name, types)
    PassManager().run(module, [*Compile.requires, CheckSizes(), Compile()])
    return module


def compile_c(source, flag):
    command = [*toolchain().command, *FLAGS, flag, "-o", os.devnull, "-x", "c", "-"]
    done = subprocess.run(command, input=source, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr[:2000]


def call(module, backend, name, arguments):
    irc.compile(module, backend)[name](*arguments)
