"""Times eager mode beside JAX's, on single ops and on whole training steps, and checks that their
results agree."""

import argparse
import importlib
import json
import statistics
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from contestants.functional import step_function
from lap import microseconds
from race import TOLERANCE, compile_irc, figure, in_process, table_row
from rows import RATE, ROWS, Draw

OPS = {
    "add": lambda xp, nn, a: a.x + a.y,
    "times a number": lambda xp, nn, a: a.x * 0.5,
    "add a row": lambda xp, nn, a: a.x + a.row,
    "divide by a column": lambda xp, nn, a: a.x / a.column,
    "compare": lambda xp, nn, a: a.x < a.y,
    "where": lambda xp, nn, a: xp.where(a.mask, a.x, a.y),
    "astype": lambda xp, nn, a: a.x.astype(xp.int32),
    "square": lambda xp, nn, a: a.x**2,
    "exp": lambda xp, nn, a: xp.exp(a.x),
    "tanh": lambda xp, nn, a: xp.tanh(a.x),
    "sin": lambda xp, nn, a: xp.sin(a.x),
    "relu": lambda xp, nn, a: nn.relu(a.x),
    "sigmoid": lambda xp, nn, a: nn.sigmoid(a.x),
    "gelu": lambda xp, nn, a: nn.gelu(a.x),
    "sum": lambda xp, nn, a: xp.sum(a.x),
    "sum of columns": lambda xp, nn, a: xp.sum(a.x, axis=0),
    "mean of rows": lambda xp, nn, a: xp.mean(a.x, axis=1),
    "max of rows": lambda xp, nn, a: xp.max(a.x, axis=1),
    "var": lambda xp, nn, a: xp.var(a.x, axis=1),
    "argmax": lambda xp, nn, a: xp.argmax(a.x, axis=1),
    "cumulative_sum": lambda xp, nn, a: xp.cumulative_sum(a.x, axis=1),
    "matmul": lambda xp, nn, a: a.x @ a.y,
    "matrix by vector": lambda xp, nn, a: a.x @ a.row,
    "conv2d": lambda xp, nn, a: nn.conv(a.images, a.filters, a.bias, 1),
    "max_pool2d": lambda xp, nn, a: nn.max_pool(a.images),
    "softmax": lambda xp, nn, a: nn.softmax(a.x),
    "layer_norm": lambda xp, nn, a: nn.layer_norm(a.x, a.row, a.row),
    "cross-entropy": lambda xp, nn, a: nn.mean_cross_entropy(a.x, a.ids),
    "reshape": lambda xp, nn, a: a.x.reshape(-1),
    "transpose, add": lambda xp, nn, a: a.x.T + a.y,
    "slice, negate": lambda xp, nn, a: -a.x[1:, ::2],
    "concat": lambda xp, nn, a: xp.concat([a.x, a.y], axis=1),
    "take": lambda xp, nn, a: xp.take(a.x, a.ids, axis=0),
    "index": lambda xp, nn, a: a.x[a.ids, a.ids],
    "at.add": lambda xp, nn, a: a.x.at[a.ids].add(a.y),
    "sort": lambda xp, nn, a: xp.sort(a.x),
}
STEPS = [name for name, row in ROWS.items() if row.classes]


def operands(side):
    draw = Draw()
    x, y = draw.normal(side, side), draw.normal(side, side)
    return {
        "x": x, "y": y, "mask": y > 0, "row": y[0], "column": y[:, :1],
        "ids": draw.integers(side, side), "filters": draw.weight(3, 3, 16, 16),
        "images": draw.normal(1, side // 4, side // 4, 16), "bias": draw.normal(16),
    }  # fmt: skip


def tape_step(irc, nn, row, weights, inputs):
    variables = list(map(irc.Variable, weights))

    def step():
        with irc.GradientTape() as tape:
            loss = nn.mean_cross_entropy(row.forward(nn, variables, *inputs[:-1]), inputs[-1])
        for variable, gradient in zip(variables, tape.gradient(loss, variables), strict=True):
            variable.assign_sub(RATE * gradient)
        return variables

    return step


def work(library, xp, nn, case):
    """A function that does the case once. A step gives its weights, and an op its result."""
    name, how = case.split("/")
    if name in OPS:
        arrays = SimpleNamespace(**{k: nn.array(x) for k, x in operands(int(how)).items()})
        op = OPS[name]
        if library.__name__ == "jax":
            return lambda: op(xp, nn, arrays).block_until_ready()
        return lambda: op(xp, nn, arrays)
    weights, inputs = (list(map(nn.array, arrays)) for arrays in ROWS[name].data())
    if how == "tape" and library.__name__ == "irc":
        return tape_step(library, nn, ROWS[name], weights, inputs)
    step = step_function(library, nn, ROWS[name], weights)
    return lambda: step(weights, *inputs)


def lap(name, seconds, results_file, *cases):
    library, nn = map(importlib.import_module, (name, f"contestants.with_{name}"))
    if name == "jax":
        library.config.update("jax_cpu_enable_async_dispatch", False)
    figures, results = {}, {}
    for case in cases:
        once = work(library, library.numpy if name == "jax" else library, nn.OPS, case)
        results[case] = np.array(once()[0] if case.split("/")[0] in STEPS else once())
        figures[case] = microseconds(once, float(seconds))
    np.savez(results_file, *results.values())
    print(json.dumps(figures))


def race(cases, options):
    """For irc and for JAX, the microseconds of each case in its fastest lap."""
    laps, results = {"irc": [], "jax": []}, {}
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "results.npz")
        for name in [*laps] * options.laps:
            arguments = ["lap", name, options.seconds, file, *cases]
            laps[name].append(in_process("eager.py", arguments, folder) or sys.exit(1))
            with np.load(file) as arrays:
                results[name] = [x.astype(float) for x in arrays.values()]
    for case, ours, theirs in zip(cases, *results.values(), strict=True):
        name = case.split("/")[0]
        old = ROWS[name].data()[0][0] if name in STEPS else 0
        if not np.abs(ours - theirs).max() <= TOLERANCE * np.abs(theirs - old).max() + 1e-6:
            sys.exit(f"irc and JAX disagree on {case}")
    return [{case: min(x[case] for x in each) for case in cases} for each in laps.values()]


def table(title, names, columns, options):
    ours, theirs = race([f"{name}/{column}" for name in names for column in columns], options)
    ratios = {case: theirs[case] / ours[case] for case in ours}
    table_row(f"{title} (µs for irc / JAX)", *map(str, columns))
    table_row("---", *["--:"] * len(columns))
    for name in names:
        cases = (f"{name}/{column}" for column in columns)
        table_row(name, *(f"{figure(ours[x])} / {figure(theirs[x])}" for x in cases))
    worst, mean = min(ratios, key=ratios.get), statistics.geometric_mean(ratios.values())
    print(f"\nGeometric mean {mean:.2f}×; the worst is {worst}, {ratios[worst]:.2f}×\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ops", nargs="*", choices=OPS, default=list(OPS))
    parser.add_argument("--sides", nargs="+", type=int, default=[8, 64, 256, 1024])
    parser.add_argument("--steps", nargs="*", choices=STEPS, default=STEPS)
    parser.add_argument("--seconds", type=float, default=0.1, help="how long to time each case")
    parser.add_argument("--laps", type=int, default=2)
    options = parser.parse_args()

    compile_irc()
    if options.ops:
        table("Op, by the side of its square", options.ops, options.sides, options)
    if options.steps:
        table("Training step", options.steps, ["grad", "tape"], options)


if __name__ == "__main__":
    lap(*sys.argv[2:]) if sys.argv[1:2] == ["lap"] else main()
