"""Times whole training runs of the samples beside JAX with its loop in `lax.scan`, and checks that
their losses agree."""

import argparse
import json
import statistics
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from timeit import repeat

import numpy as np
from lap import microseconds
from race import TOLERANCE, compile_irc, figure, in_process, table_row

import irc
from irc.frontend.training.plan import make_plan
from irc.frontend.training.team import Team

SAMPLES = Path(__file__).parents[1] / "samples"
CONTESTANTS = ["irc.train", "irc.scan", "lax.scan"]
COMPARED_STEPS = 5
"""Later on, some runs are chaotic enough to magnify any rounding."""
LONG_RUN = 100_000
"""A call of `irc.train` also plans and reports, so its loop alone is timed in a run this long."""
COLUMNS = [
    *((each, "loop") for each in CONTESTANTS),
    ("irc.train", "call"),
    *((each, "compiling") for each in CONTESTANTS),
]


class Models:
    """The samples' outputs before their losses, over either library."""

    def __init__(self, library):
        self.library, self.nn = library, library.nn
        self.xp = irc if library is irc else library.numpy
        self.scan = irc.scan if library is irc else library.lax.scan

    def dense(self, w, x, name=""):
        return x.reshape(len(x), -1) @ w[f"w{name}"] + w[f"b{name}"]

    def perceptron(self, w, x, activation):
        *hidden, last = sorted(name[1:] for name in w if name[0] == "w" and name[1:2] != "_")
        for name in hidden:
            x = activation(self.dense(w, x, name))
        return self.dense(w, x, last)

    def tanh(self, w, x):
        return self.perceptron(w, x, self.xp.tanh)

    def sigmoid(self, w, x):
        return self.perceptron(w, x, self.nn.sigmoid)

    def relu(self, w, x):
        return self.perceptron(w, x, self.nn.relu)

    xor = log = circle = quadrants = tanh
    constant = sine = sigmoid
    find_pixel = relu
    line = sport = dense

    def sqrt2(self, w):
        return w["a"] * w["a"]

    def plus_one(self, w, x):
        return self.nn.relu(self.dense(w, x))

    def two_branches(self, w, x):
        return self.xp.concat([self.nn.sigmoid(self.dense(w, x, k)) for k in "12"], axis=1)

    def rotation(self, w, a, b):
        sides = [self.nn.relu(self.dense(w, a, "_a")), self.nn.relu(self.dense(w, b, "_b"))]
        return self.relu(w, self.xp.concat(sides, axis=1))

    def line_or_cross(self, w, x):
        if self.library is irc:
            z = irc.nn.conv2d(x, w["w1"])
        else:
            convolve, layout = self.library.lax.conv_general_dilated, ("NHWC", "HWIO", "NHWC")
            z = convolve(x, w["w1"], (1, 1), "VALID", dimension_numbers=layout)
        return self.dense(w, self.xp.tanh(z + w["b1"]), 2)

    def recurrence(self, w, xs, cell, count=1):
        def step(state, x):
            state = cell(x @ w["w_input"] + w["bias"], state[0] @ w["w_hidden"], *state)
            return state, state[0]

        return self.dense(w, self.scan(step, [self.xp.zeros(5)] * count, xs)[1], "_out")

    def rnn(self, w, xs):
        return self.recurrence(w, xs, lambda a, b, hidden: [self.xp.tanh(a + b)])

    def gru(self, w, xs):
        def cell(a, b, hidden):
            reset, update = self.xp.split(self.nn.sigmoid(a[:10] + b[:10]), 2)
            candidate = self.xp.tanh(a[10:] + reset * b[10:])
            return [candidate + update * (hidden - candidate)]

        return self.recurrence(w, xs, cell)

    def lstm(self, w, xs):
        def cell(a, b, hidden, memory):
            admit, forget, candidate, output = self.xp.split(a + b, 4)
            sigmoid, tanh = self.nn.sigmoid, self.xp.tanh
            memory = sigmoid(forget) * memory + sigmoid(admit) * tanh(candidate)
            return [sigmoid(output) * tanh(memory), memory]

        return self.recurrence(w, xs, cell, 2)

    def bag_table(self, w, ids, lengths, weights=None):
        if self.library is irc:
            return irc.nn.bag_sum(w["table"], ids, lengths, weights)
        bags = self.xp.repeat(self.xp.arange(len(lengths)), lengths, total_repeat_length=len(ids))
        terms = w["table"][ids] if weights is None else w["table"][ids] * weights
        return self.library.ops.segment_sum(terms, bags, len(lengths))

    weighted_table = bag_table

    def bag_weights(self, w, ids, lengths):
        return self.bag_table({"table": self.xp.arange(1.0, 11.0)}, ids, lengths, w["weights"])

    def loss(self, output, target):
        if target.dtype.kind == "f":
            return self.xp.sum((output - target) ** 2) / 2
        if self.library is irc:
            return irc.sum(irc.nn.softmax_cross_entropy(output, target))
        return -self.xp.take_along_axis(self.nn.log_softmax(output), target, 1).sum()


NAMES = sorted(path.stem for path in SAMPLES.glob("*.mlir") if hasattr(Models, path.stem))


def scanned(library, name, plan, weights, data):
    models, settings, size = Models(library), plan.settings, plan.batch_size
    rows = np.arange(settings.steps * size, dtype=np.int32).reshape(-1, size) % plan.data.row_count

    def loss(w, batch):
        return models.loss(getattr(models, name)(w, *batch[:-1]), batch[-1]) / size

    @library.jit
    def train(w, data, rows):
        def step(state, rows):
            w, velocity = state
            batch = [x[rows] for x in data] if size < plan.data.row_count else data
            value, gradients = library.value_and_grad(loss)(w, batch)
            changes = {key: -settings.learning_rate * g for key, g in gradients.items()}
            if settings.momentum:
                changes = velocity = {k: settings.momentum * velocity[k] + changes[k] for k in w}
            return ({key: w[key] + changes[key] for key in w}, velocity), value

        velocity = {key: models.xp.zeros_like(x) for key, x in w.items() if settings.momentum}
        return models.scan(step, (w, velocity), rows)

    arguments = irc.tree_map(models.xp.asarray, (weights, data, rows))
    return lambda: np.asarray(train(*arguments)[1])


def prepare(contestant, name):
    """A function that trains from the start, and gives the loss of each step."""
    module = irc.load(SAMPLES / f"{name}.mlir")
    plan = make_plan(module, None, None, {}, Team())
    ports = plan.model.loss.parameters.ports
    data = [x.astype(p.type.element.dtype) for x, p in zip(plan.data.arrays, ports, strict=True)]
    weights = irc.weights(plan.model)
    if contestant == "irc.scan":
        return scanned(irc, name, plan, weights, data)
    if contestant == "lax.scan":
        import jax

        jax.config.update("jax_cpu_enable_async_dispatch", False)
        return scanned(jax, name, plan, weights, data)

    def train(steps=plan.settings.steps):
        reports = []
        irc.train(plan.model, data, weights=weights, steps=steps, callback=reports.append)
        return np.concatenate([report.losses for report in reports])

    return train


def lap(contestant, seconds, *names):
    figures = {}
    for name in names:
        train, start = prepare(contestant, name), time.perf_counter()
        losses, cold = train(), time.perf_counter() - start
        loop = call = microseconds(train, float(seconds))
        if contestant == "irc.train":
            loop = min(repeat(partial(train, LONG_RUN), number=1, repeat=2)) * 1e6
            loop *= len(losses) / LONG_RUN
        times = {"loop": loop / 1e3, "call": call / 1e3, "compiling": cold * 1e3}
        figures[name] = {"losses": losses[:COMPARED_STEPS].tolist(), **times}
    print(json.dumps(figures))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--seconds", type=float, default=0.2, help="how long to time each run")
    parser.add_argument("--laps", type=int, default=2)
    options = parser.parse_args()

    compile_irc()
    laps = {contestant: [] for contestant in CONTESTANTS}
    for contestant in CONTESTANTS * options.laps:
        with tempfile.TemporaryDirectory() as folder:
            arguments = ["lap", contestant, options.seconds, *options.samples]
            laps[contestant].append(in_process("loops.py", arguments, folder) or sys.exit(1))

    table_row("Sample (ms)", *map(", ".join, COLUMNS))
    table_row("---", *["--:"] * len(COLUMNS))
    ratios = []
    for name in options.samples:
        losses = [each[0][name]["losses"] for each in laps.values()]
        if not np.allclose(losses, losses[-1], TOLERANCE):
            sys.exit(f"irc and JAX disagree on {name}")

        def least(contestant, key, name=name):
            return min(figures[name][key] for figures in laps[contestant])

        ratios.append([least("lax.scan", key) / least(each, key) for each, key in COLUMNS])
        table_row(name, *(figure(least(*column)) for column in COLUMNS))
    for title, summary in (("Geometric mean", statistics.geometric_mean), ("Worst", min)):
        table_row(title, *(f"{summary(column):.2f}×" for column in zip(*ratios, strict=True)))


if __name__ == "__main__":
    lap(*sys.argv[2:]) if sys.argv[1:2] == ["lap"] else main()
