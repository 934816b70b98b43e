"""Times ONNX models on irc, ONNX Runtime and OpenVINO. `models.py` fetches the models."""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
from race import compile_irc, figure, in_process, table_row
from serve import REQUESTS, RUNTIMES, THREADS

CASES = ["minilm:1x13", "minilm:3x97", "resnet18:1"]
TOLERANCE = 1e-3


def time_case(case, options):
    """Each runtime's first lap, with its best time and its last start. They take turns."""
    best = {}
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(options.laps):
            for runtime in options.runtimes:
                results = Path(folder, f"{runtime}.npy")
                arguments = [runtime, options.folder, *case.split(":"), options.seconds, results]
                figures = in_process("serve.py", arguments, folder) or sys.exit(1)
                first = best.setdefault(runtime, figures)
                first["us"], first["warm"] = min(first["us"], figures["us"]), figures
        ours, theirs = (np.load(Path(folder, f"{runtime}.npy")) for runtime in ("irc", "ORT"))
    best["irc"]["error"] = np.abs(ours - theirs).max()
    # Integers round differently, and ORT's own saturate on x86 without VNNI.
    if not best["irc"]["error"] <= (np.abs(theirs).max() / 2 if "int8" in case else TOLERANCE):
        sys.exit(f"irc and ORT disagree on {case}")
    return best


def compare_cases(options):
    table_row("Case (ms)", *options.runtimes, "Ratio", "Largest difference from ORT")
    table_row("---", *["--:"] * (len(options.runtimes) + 2))
    cases, ratios = {}, []
    for case in options.cases:
        best = cases[case] = time_case(case, options)
        ours, *theirs = (figures["us"] / 1e3 for figures in best.values())
        ratios.append(min(theirs) / ours)
        cells = map(figure, [ours, *theirs])
        table_row(case, *cells, f"{ratios[-1]:.2f}×", f"{best['irc']['error']:.0e}")
    print(f"\nGeometric mean: {statistics.geometric_mean(ratios):.2f}×\n")
    table_row(
        "Case (seconds to the first result; MB then, and at most)", "irc, warm", *options.runtimes
    )
    table_row("---", *["--:"] * (len(options.runtimes) + 1))
    for case, best in cases.items():
        laps = [best["irc"]["warm"], *best.values()]
        table_row(case, *(f"{x['start']:.2f}; {x['now']:.0f}, {x['peak']:.0f}" for x in laps))


def compare_requests(options):
    title = f"{REQUESTS} requests from {THREADS} threads"
    table_row(title, "First round (s)", "Second round (s)", "Compiles", "Most MB in each eighth")
    table_row("---", "--:", "--:", "--:", "---")
    for runtime in ("irc", "ORT"):
        with tempfile.TemporaryDirectory() as folder:
            arguments = [runtime, options.folder, "minilm", "", 0, ""]
            served = in_process("serve.py", arguments, folder) or sys.exit(1)
        memory = " ".join(f"{each:.0f}" for each in served["memory"])
        table_row(runtime, *map(figure, served["seconds"]), str(served["compiles"] or ""), memory)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="where the models are")
    parser.add_argument("--cases", nargs="+", default=CASES, metavar="MODEL:SHAPE")
    parser.add_argument("--int8", action="store_true", help="ORT's quantised models, beside ORT")
    parser.add_argument("--requests", action="store_true", help="serve MiniLM at changing sizes")
    parser.add_argument("--seconds", type=float, default=2, help="how long to time in each lap")
    parser.add_argument("--laps", type=int, default=2)
    options = parser.parse_args()
    options.runtimes = ["irc", "ORT"] if options.int8 else list(RUNTIMES)
    options.cases = [case.replace(":", "_int8:" if options.int8 else ":") for case in options.cases]
    compile_irc()
    (compare_requests if options.requests else compare_cases)(options)


if __name__ == "__main__":
    main()
