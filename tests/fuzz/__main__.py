"""Damages IR text, and follows each mutant as far as it goes.

python -m tests.fuzz --count 100000 [--start N] [--c-share 0.1] [--keep FOLDER]
"""

import argparse
import faulthandler
import resource
import sys
import tempfile
from pathlib import Path

from tests.fuzz.campaign import Campaign

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--count", type=int, default=100_000)
parser.add_argument("--start", type=int, default=0, help="the number, and seed, of the first text")
parser.add_argument("--c-share", type=float, default=1, help="how much C to run, not just check")
parser.add_argument("--keep", type=Path, help="where to put the shortest text for each fault")
arguments = parser.parse_args()

faulthandler.enable()
resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
folder = arguments.keep or Path(tempfile.mkdtemp(prefix="irc-fuzz-"))
folder.mkdir(exist_ok=True)
print(f"Faults go to {folder}. After a crash, running.mlir has the text.", flush=True)
campaign = Campaign(folder, arguments.c_share)
campaign.run(range(arguments.start, arguments.start + arguments.count))
print(campaign.report())
sys.exit(bool(campaign.faults))
