"""Times every kind of op, small and large, beside JAX, PyTorch and NumPy."""

import argparse
import functools
import itertools
import multiprocessing
import re
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from lap import microseconds
from race import figure, table_row
from width.cases import CASES
from width.libraries import LIBRARIES

TOLERANCE = 1e-3
"""Of the largest element of a result."""
FLOOR = 0.8


@functools.cache
def _library(name):
    return LIBRARIES[name]()


@functools.lru_cache(maxsize=1)
def prepared(library, name, is_large, seed):
    """A function to time, and its results; None if the library cannot do the case."""
    case = CASES[name]
    try:
        step = _library(library)(case.bind, case.arrays(is_large, seed))
        results = step()
    except NotImplementedError:
        return None
    return step, list(map(np.asarray, results if isinstance(results, list) else [results]))


def lap(seconds, *case):
    if ready := prepared(*case):
        step, results = ready
        step()
        return microseconds(step, seconds), results


def agree(name, ours, theirs):
    def is_close(a, b):
        a, b = a.astype(np.float64), b.astype(np.float64)
        if CASES[name].is_random:
            return abs(a.std() - b.std()) < 0.1
        return a.shape == b.shape and np.abs(a - b).max() <= TOLERANCE * np.abs(b).max()

    return all(itertools.starmap(is_close, zip(ours, theirs, strict=True)))


def compare(workers, name, is_large, options):
    """Each library's fastest lap. They take turns, so that a slow second hits all alike."""
    times, results = {}, {}
    for library, worker in [*workers.items()] * options.laps:
        case = library, name, is_large, options.seed
        if done := worker.submit(lap, options.seconds, *case).result():
            time_, results[library] = done
            times[library] = min(time_, times.get(library, time_))
        time.sleep(0.1 if library == "NumPy" and "product" in name else 0.02)  # Threads still spin.
    for peer in list(results)[1:]:
        if not agree(name, results["irc"], results[peer]):
            sys.exit(f"irc and {peer} disagree on {name}")
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", default="", metavar="PATTERN", help="a regular expression")
    parser.add_argument("--seed", type=int, default=0, help="picks sizes; 2 gives powers of 2")
    parser.add_argument("--seconds", type=float, default=0.03, help="the length of a lap")
    parser.add_argument("--laps", type=int, default=3)
    options = parser.parse_args()

    context = multiprocessing.get_context("spawn")
    workers = {library: ProcessPoolExecutor(1, context) for library in LIBRARIES}
    table_row("Case (µs)", *workers, "Ratio")
    table_row("---", *["--:"] * (len(workers) + 1))
    ratios = {"small": {}, "large": {}}
    for name, size in itertools.product(filter(re.compile(options.cases).search, CASES), ratios):
        times = compare(workers, name, size == "large", options)
        ours, *theirs = times.values()
        ratios[size][name] = min(theirs) / ours
        cells = (figure(times[each]) if each in times else "" for each in workers)
        table_row(f"{name}, {size}", *cells, f"{ratios[size][name]:.2f}×")
    ratios["all"] = {f"{name}, {size}": x for size in ratios for name, x in ratios[size].items()}
    print()
    for size, values in ratios.items():
        print(f"Geometric mean, {size}: {statistics.geometric_mean(values.values()):.2f}×")
    slow = sorted((x, name) for name, x in ratios["all"].items() if x < FLOOR)
    print(f"Below {FLOOR}×: {len(slow)} of {len(ratios['all'])}")
    print("".join(f"  {x:.2f}× {name}\n" for x, name in slow), end="")


if __name__ == "__main__":
    main()
