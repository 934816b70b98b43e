"""The Python samples run, and end by printing what they should."""

import runpy
from pathlib import Path

import pytest

SAMPLES = sorted((Path(__file__).parents[2] / "samples").glob("*.py"))
LAST_LINES = {"spirals": "accuracy: 1.00", "tape": "y = 3.00 x + 6.00", "per_example": "suspect: 5"}


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)
def test_sample(sample, capsys):
    runpy.run_path(str(sample))
    assert capsys.readouterr().out.splitlines()[-1] == LAST_LINES[sample.stem]
