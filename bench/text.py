"""Times `irc opt` beside xdsl-opt: each reads, verifies and prints one module, as a command.

python bench/text.py [--ops 20000] [--xdsl PATH]

xDSL gets the same program twice: irc's own text, whose ops it does not know and so cannot verify,
and the program in its own `arith` dialect, which it does verify.
"""

import argparse
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from race import compile_irc

TYPE = "tensor<8x16xf32>"
ARITH = {"add": "addf", "subtract": "subf", "multiply": "mulf", "maximum": "maximumf"}
FORMS = {
    "generic": '%{0} = "graph.{1}"(%{2}, %{3}) : ({type}, {type}) -> {type}',
    "short": "%{0} = graph.{1} %{2}, %{3} : {type}",
    "arith": "%{0} = arith.{4} %{2}, %{3} : {type}",
}


def program(count, form):
    choose = random.Random(0)
    lines = [f"func.func @main(%0: {TYPE}) -> {TYPE} {{"]
    for at in range(1, count + 1):
        name, other = choose.choice(list(ARITH)), choose.randrange(at)
        lines.append("  " + FORMS[form].format(at, name, at - 1, other, ARITH[name], type=TYPE))
    return "\n".join([*lines, f"  func.return %{count} : {TYPE}", "}\n"])


def seconds(command, text, repeats):
    with tempfile.NamedTemporaryFile("w", suffix=".mlir") as file:
        file.write(text)
        file.flush()
        times = []
        for _ in range(repeats):
            start = time.perf_counter()
            subprocess.run([*command, file.name], check=True, stdout=subprocess.DEVNULL)
            times.append(time.perf_counter() - start)
    return min(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--ops", type=int, default=20_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument(
        "--xdsl", default=shutil.which("xdsl-opt", path=Path(sys.executable).parent)
    )
    arguments = parser.parse_args()
    compile_irc()
    irc = [sys.executable, "-m", "irc", "opt"]
    xdsl = [arguments.xdsl or "xdsl-opt", "--allow-unregistered-dialect"]
    print("| Text | irc opt | xdsl-opt | Ratio |\n|---|---|---|---|")
    for title, count, ours, theirs, flags in (
        ("1 op", 1, "generic", "generic", []),
        ("generic form", arguments.ops, "generic", "generic", ["print-op-generic"]),
        ("short form", arguments.ops, "short", "arith", []),
    ):
        repeats = arguments.repeats * (3 if count == 1 else 1)
        own = seconds(irc + [f"--mlir-{x}" for x in flags], program(count, ours), repeats)
        peer = seconds(xdsl + [f"--{x}" for x in flags], program(count, theirs), repeats)
        print(f"| {title} | {own:.2f} s | {peer:.2f} s | {peer / own:.1f}× |", flush=True)


if __name__ == "__main__":
    main()
