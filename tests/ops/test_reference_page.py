"""docs/ir.md keeps up with the ops."""

import re
from pathlib import Path

from irc.ir import OPS


def test_every_op_is_listed():
    text = (Path(__file__).parents[2] / "docs" / "ir.md").read_text(encoding="utf-8")
    words = set(re.findall(r"`([\w.]+)", text))
    listed = words | {f"graph.{word}" for word in words}
    assert {name for name in OPS if name.startswith(("graph.", "nn."))} - listed == set()
