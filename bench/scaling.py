"""Compiles programs of several shapes at one length and at ten times that, and reports how the
processor time and the memory of each stage grow."""

import argparse
import json
import os
import resource
import sys
import tempfile
import tracemalloc
from collections import Counter
from contextlib import ExitStack, contextmanager
from pathlib import Path
from time import process_time
from unittest.mock import patch

import numpy as np
from race import compile_irc, in_process, table_row

import irc
from irc.codegen import emit_c
from irc.ir import PassManager
from irc.ir.pass_manager import flatten
from irc.passes.pipeline import Compile
from irc.runtime.toolchain import toolchain

LIMIT = 12
FLOORS = {"seconds": 0.005, "megabytes": 0.25}
"""A stage counts as taking at least this on the short program, since less is mostly noise."""
ROWS = "8x16xf32"


def chain(n):
    def main(x, y):
        for k in range(n):
            x = irc.maximum(x * y, k) - y
        return x

    return irc.trace(main, ROWS, ROWS)


def layers(n):
    """A step of Adam on a deep network whose weights and moments are variables."""
    shapes = [(16, 16), (16,)] * n
    weights, *moments = ([irc.Variable(irc.full(s, 0.05)) for s in shapes] for _ in range(3))

    def main(x):
        with irc.GradientTape() as tape:
            for w, b in zip(weights[::2], weights[1::2], strict=True):
                x = irc.tanh(x @ w + b)
            loss = irc.mean(x)
        for w, m, v, g in zip(weights, *moments, tape.gradient(loss, weights), strict=True):
            m.assign(0.9 * m + 0.1 * g)
            v.assign(0.99 * v + 0.01 * g * g)
            w.assign_sub(0.01 * m / (irc.sqrt(v) + 1e-8))
        return loss

    return irc.trace(main, ROWS)


def unrolled(n):
    """The gradient of a recurrence, whose weights every step uses."""

    def loss(weights, xs):
        h = xs[0]
        for x in xs:
            h = irc.tanh(x @ weights[0] + h @ weights[1])
        return irc.sum(h)

    return irc.trace(irc.grad(loss), ["16x16xf32"] * 2, f"{n}x{ROWS}")


def fan_out(n):
    return irc.trace(lambda x: [irc.sum(x * k, axis=1) for k in range(n)], ROWS)


def fan_in(n):
    def loss(xs):
        return irc.sum(irc.concat([x * x for x in xs]) ** 2)

    return irc.trace(irc.grad(loss), [ROWS] * n)


def carries(n):
    """The gradient of one loop with many carries."""

    def loss(states, xs):
        states, _ = irc.scan(lambda states, x: ([s * x for s in states], None), states, xs)
        return sum(map(irc.sum, states))

    return irc.trace(irc.grad(loss), [ROWS] * n, f"4x{ROWS}")


def branches(n):
    def main(x, xs):
        for k in range(n):
            x = irc.cond(irc.sum(x) > k, irc.negative, irc.abs, x)
            x, _ = irc.scan(lambda total, each: (total + each, None), x, xs)
        return x

    return irc.trace(main, ROWS, f"4x{ROWS}")


def functions(n):
    """Each calls the next but one level down, in a tree."""
    lines = []
    for k in range(n):
        head = "private @f" + str(k) if k else "@main"
        lines += [f"func.func {head}(%x: tensor<{ROWS}>) -> tensor<{ROWS}> {{"]
        for name, child in (("a", 2 * k + 1), ("b", 2 * k + 2)):
            lines += [f"%{name} = call @f{child}(%x)" if child < n else f"%{name} = nn.softmax %x"]
        lines += [f"%c = graph.multiply %b, {k}.5", "%y = graph.subtract %a, %c", "return %y }"]
    return irc.parse("\n".join(lines))


def variables(n):
    counters = [irc.Variable(irc.zeros(16)) for _ in range(n)]

    def main(x):
        for k, counter in enumerate(counters):
            counter.assign_add(x * k)
        return x

    return irc.trace(main, "16xf32")


def symbolic(n):
    """Inference for any batch size."""

    def main(x, weights):
        for w in weights:
            x = x + irc.nn.softmax(x @ w)
        return x

    return irc.trace(main, 'tensor<?x16xf32, "n">', ["16x16xf32"] * n)


SHAPES = {
    chain: 100, layers: 10, unrolled: 20, fan_out: 50, fan_in: 50, carries: 20, branches: 20,
    functions: 15, variables: 100, symbolic: 15,
}  # fmt: skip
"""Each with the length of its short program."""
BY_NAME = {shape.__name__: shape for shape in SHAPES}


def seconds():
    """Of the processor, for this process and the C compilers that it has run."""
    return process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


class Meter:
    """Adds up each stage's seconds or, while `tracemalloc` runs, the most that it allocates."""

    def __init__(self):
        self.figures, self.start = Counter(), seconds()

    @contextmanager
    def stage(self, name):
        tracemalloc.reset_peak()
        start, held = seconds(), tracemalloc.get_traced_memory()[0]
        yield
        if tracemalloc.is_tracing():
            peak = tracemalloc.get_traced_memory()[1] / 1e6
            self.figures[name] = max(self.figures[name], peak - held / 1e6)
            self.figures["all"] = max(self.figures["all"], peak)
        else:
            self.figures[name] += seconds() - start
            self.figures["all"] = seconds() - self.start

    def metered(self, kind):
        """For a block, every run of a class of passes is a stage."""
        return patch.object(kind, "run", self.stage(kind.name)(kind.run))


def compile_in_stages(shape, n, uses_cc):
    meter = Meter()
    with meter.stage("build"):
        module = shape(n)
    with meter.stage("print"):
        text = str(module)
    with meter.stage("parse"):
        module = irc.parse(text)
    pipeline = [Compile(toolchain().target.name)]
    with ExitStack() as stack:
        for kind in set(map(type, flatten(pipeline))):
            stack.enter_context(meter.metered(kind))
        PassManager().run(module, pipeline)
    with meter.stage("emit"):
        units = emit_c(module, "main").units(os.cpu_count())
    if uses_cc:
        with tempfile.TemporaryDirectory() as folder, meter.stage("cc"):
            toolchain().build(units, Path(folder, "library.so"))
    return meter.figures


def lap(name, n, unit, uses_cc):
    compile_in_stages(BY_NAME[name], 2, False)  # Imports and caches are no part of the growth.
    if unit == "megabytes":
        tracemalloc.start()
    print(json.dumps(compile_in_stages(BY_NAME[name], int(n), uses_cc == "True")))


def least(name, n, unit, options):
    arguments = ["lap", name, n, unit, unit == "seconds" and options.cc]
    laps = range(options.laps if unit == "seconds" else 1)
    with tempfile.TemporaryDirectory() as folder:
        figures = [in_process("scaling.py", arguments, folder) or sys.exit(1) for _ in laps]
    return {stage: min(each[stage] for each in figures) for stage in figures[0] if stage != "start"}


def check(name):
    module, rng = BY_NAME[name](3), np.random.default_rng(0)
    ports = irc.dialects.func.entry_function(module).input_ports
    shapes = [[n if type(n) is int else 5 for n in port.type.shape] for port in ports]
    arrays = [rng.uniform(-1, 1, shape).astype(np.float32) for shape in shapes]
    results = (irc.compile(module, backend).main(*arrays) for backend in ("c", "interpreter"))
    np.testing.assert_allclose(*results, rtol=1e-4, atol=1e-4)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=BY_NAME, default=list(BY_NAME))
    parser.add_argument("--units", nargs="+", choices=FLOORS, default=list(FLOORS))
    parser.add_argument("--scale", type=float, default=1, help="multiplies every length")
    parser.add_argument("--laps", type=int, default=2)
    parser.add_argument("--cc", action=argparse.BooleanOptionalAction, default=True)
    options = parser.parse_args()

    compile_irc()
    table_row("Shape", "Unit", "Short", "Ten times as long", "Growth", "Stages that grow most")
    table_row("---", "---", "--:", "--:", "--:", "---")
    for name in options.shapes:
        check(name)
        n = round(SHAPES[BY_NAME[name]] * options.scale)
        for unit in options.units:
            short, long = (least(name, length, unit, options) for length in (n, 10 * n))
            growth = {stage: long[stage] / max(short[stage], FLOORS[unit]) for stage in long}
            whole, order = growth.pop("all"), sorted(growth, key=growth.get, reverse=True)
            worst = [stage for stage in order if growth[stage] > LIMIT] or order[:1]
            stages = ", ".join(f"{x} {growth[x]:.1f}× (to {long[x]:.2f})" for x in worst)
            totals = (f"{each['all']:.2f}" for each in (short, long))
            table_row(f"{name}, {n}", unit, *totals, f"{whole:.1f}×", stages)


if __name__ == "__main__":
    lap(*sys.argv[2:]) if sys.argv[1:2] == ["lap"] else main()
