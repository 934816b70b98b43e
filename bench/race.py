"""Times irc beside its peers, and checks that their results agree."""

import argparse
import compileall
import importlib.util
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from contestants import CONTESTANTS
from rows import ROWS

TOLERANCE = 2e-3
"""Of the largest element of a result, or of the largest change that a step makes to a weight."""


def compile_irc():
    """The peers come with their bytecode, as an installed irc would."""
    compileall.compile_dir(importlib.util.find_spec("irc").submodule_search_locations[0], quiet=1)


def in_process(script, arguments, cache):
    """The figures that a script prints last, with the seconds from its `start` to its first result.
    None if it prints nothing, or fails."""
    command = [sys.executable, Path(__file__).with_name(script), *map(str, arguments)]
    environment, start = {**os.environ, "IRC_CACHE_DIR": cache}, time.time()
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        print(f"{' '.join(command[2:4])} fails: {done.stderr[-300:]}", file=sys.stderr)
    if done.returncode or not done.stdout:
        return None
    figures = json.loads(done.stdout.splitlines()[-1])
    return {**figures, "start": figures.get("first", start) - start}


def lap(contestant, row, options, folder):
    """The contestant's figures and results; None if it does not run the row, or fails."""
    results = Path(folder, "results.npz")
    seed = "" if options.resize is None else options.resize
    figures = in_process("lap.py", [contestant, row.name, seed, options.seconds, results], folder)
    if figures is None:
        return None
    with np.load(results) as arrays:
        return {**figures, "results": [*arrays.values()]}


def agrees(row, ours, theirs):
    before = row.data()[0] if row.classes else [0]
    for old, a, b in zip(before, ours, theirs, strict=True):
        rounding = 2 * np.spacing(np.abs(b).max())
        if not np.abs(a - b).max() <= TOLERANCE * np.abs(b - old).max() + rounding:
            return False
    return True


def race(row, options):
    """Each contestant's fastest lap. They take turns, so that a slow minute hits all alike."""
    best = {}
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(options.laps):
            for contestant in ["irc", *options.peers]:
                if figures := lap(contestant, row, options, folder):
                    first = best.setdefault(contestant, figures)
                    first["us"], first["warm"] = min(first["us"], figures["us"]), figures["start"]
    if "irc" not in best:
        sys.exit(1)
    for peer in list(best)[1:]:
        if not agrees(row, best["irc"]["results"], best[peer]["results"]):
            sys.exit(f"irc and {peer} disagree on {row.name}")
    return best


def share_of_limit(row, microseconds, limits):
    """Of arithmetic or of memory, whichever the row comes closer to."""
    arithmetic = row.flops(**row.sizes) / limits["gigaflops"] / 1e3 / microseconds
    memory = row.traffic(**row.sizes) / limits["gigabytes"] / 1e3 / microseconds
    return f"{arithmetic:.0%} of arithmetic" if arithmetic > memory else f"{memory:.0%} of memory"


def table_row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def figure(number):
    return f"{number:.0f}" if number >= 100 else f"{number:.3g}"


def main():
    peers = [name for name in CONTESTANTS if not name.startswith("irc")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--peers", nargs="*", choices=list(CONTESTANTS)[1:], default=peers)
    parser.add_argument("--resize", type=int, metavar="SEED", help="draw other sizes at random")
    parser.add_argument("--seconds", type=float, default=1, help="how long to time in each lap")
    parser.add_argument("--laps", type=int, default=2)
    options = parser.parse_args()

    compile_irc()
    measured = subprocess.check_output([sys.executable, Path(__file__).with_name("limits.py")])
    limits = json.loads(measured)
    print(f"Limits: {limits['gigaflops']:.0f} GFLOP/s, {limits['gigabytes']:.0f} GB/s\n")

    names = ["irc", *options.peers]
    table_row("Row (µs)", *names, "Ratio", "Aim", "Share of the limit")
    table_row("---", *["--:"] * (len(names) + 3))
    ratios, races = {}, {}
    for name in options.rows:
        row = ROWS[name] if options.resize is None else ROWS[name].resized(options.resize)
        best = races[name] = race(row, options)
        ours, *theirs = (figures["us"] for figures in best.values())
        if theirs:
            ratios[name] = min(theirs) / ours
        table_row(
            name,
            *(figure(best[each]["us"]) if each in best else "" for each in names),
            f"{ratios[name]:.2f}×" if theirs else "",
            f"{row.aim}×",
            share_of_limit(row, ours, limits),
        )
    training = [ratio for name, ratio in ratios.items() if ROWS[name].classes]
    for label, values in (("all", list(ratios.values())), ("training", training)):
        if values:
            print(
                f"\nGeometric mean, {label} rows: {statistics.geometric_mean(values):.2f}×", end=""
            )

    print("\n")
    table_row("Row (seconds to the first result, peak MB)", "irc, warm cache", *names)
    table_row("---", *["--:"] * (len(names) + 1))
    for name, best in races.items():
        cells = {each: f"{f['start']:.2f}, {f['megabytes']:.0f}" for each, f in best.items()}
        warm = f"{best['irc']['warm']:.2f}" if options.laps > 1 else ""
        table_row(name, warm, *(cells.get(each, "") for each in names))


if __name__ == "__main__":
    main()
