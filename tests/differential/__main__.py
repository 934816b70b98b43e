"""The long mode: many programs, a share of them under sanitisers. It goes on after a failure."""

import argparse
import random
import sys
from pathlib import Path

from tests.differential.search import Search

_BATCH = 100


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.differential", description=__doc__)
    parser.add_argument("--programs", type=int, default=20_000, help="how many must pass")
    parser.add_argument("--seed", type=int, default=random.randrange(10**9))
    parser.add_argument("--failures", type=int, default=5, help="stop after this many")
    parser.add_argument("--output", type=Path, default=Path("build/differential"))
    options = parser.parse_args()
    search, failures, batch = Search(sanitizes=True), 0, 0
    print(f"seed {options.seed}")
    while (done := search.tally["programs"]) < options.programs and failures < options.failures:
        batch += 1
        name = f"{options.seed}-{batch}"
        if failure := search.run(name, min(done + _BATCH, options.programs)):
            failures += 1
            print(failure.save(options.output / name))
        print(f"{search.tally['programs']} passed, {failures} failed", flush=True)
    for what, count in sorted(search.tally.items()):
        print(f"{count:8} {what}")
    return bool(failures)


sys.exit(main())
