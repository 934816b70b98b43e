"""One contestant on one row, in a process of its own. `race.py` starts it."""

import importlib
import json
import re
import statistics
import sys
import time
from pathlib import Path

import numpy as np
from contestants import CONTESTANTS
from rows import ROWS

BATCHES = 20


def microseconds(step, seconds):
    """The median over batches of calls, after a warm-up that also sizes the batches."""
    count, start = 0, time.perf_counter()
    while time.perf_counter() - start < seconds / 4:
        step()
        count += 1
    calls, means = range(max(4 * count // BATCHES, 1)), []
    for _ in range(BATCHES):
        start = time.perf_counter()
        for _ in calls:
            step()
        means.append((time.perf_counter() - start) / len(calls))
    return statistics.median(means) * 1e6


def megabytes(field):
    """From Linux's own count, since `getrusage` would include the parent's peak."""
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def main(contestant, row_name, seed, seconds, results_file):
    row = ROWS[row_name].resized(int(seed)) if seed else ROWS[row_name]
    module, function = CONTESTANTS[contestant]
    prepared = getattr(importlib.import_module(f"contestants.{module}"), function)(row, *row.data())
    if prepared:
        step, read = prepared
        step()
        first_result = time.time()
        peak = megabytes("VmHWM")
        np.savez(results_file, *read())
        time_ = microseconds(step, float(seconds))
        print(json.dumps({"us": time_, "first": first_result, "megabytes": peak}))


if __name__ == "__main__":
    main(*sys.argv[1:])
