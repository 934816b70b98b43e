import json
import shutil
import subprocess
from pathlib import Path

import pytest

SAMPLES = Path(__file__).parents[2] / "samples"
pytestmark = pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")


def drawn(result):
    """The texts of the boxes as Graphviz draws them, and the arrows between their first lines."""
    assert not result.returncode, result.stderr
    dot = subprocess.run(["dot", "-Tjson"], input=result.stdout, capture_output=True, text=True)
    assert (dot.returncode, dot.stderr) == (0, "")
    graph = json.loads(dot.stdout)
    texts = [[x["text"] for x in box.get("_ldraw_", ()) if "text" in x] for box in graph["objects"]]
    return texts, {(texts[x["tail"]][0], texts[x["head"]][0]) for x in graph.get("edges", ())}


def test_arrows_follow_the_values(cli):
    texts, arrows = drawn(cli("opt", SAMPLES / "xor.mlir", "--view-op-graph"))
    assert ["nn.tanh", "%h1 : ?x6xf32"] in texts
    assert {("%x", "call @predict"), ("graph.read @w1", "nn.dense"), ("nn.mean", "return")} < arrows


def test_arrows_follow_the_buffers_between_kernels(cli):
    text = """func.func @f(%x: memref<8xf32>, %y: memref<8xf32> {irc.result}) {
      %t = loop.alloc : memref<8xf32>
      loop.parallel %i = 0 to 8 { %v = loop.load %x[%i]  loop.store %v, %t[%i] }
      loop.parallel %i = 0 to 8 { %v = loop.load %t[7 - %i]  loop.store %v, %y[%i] }
      return
    }"""
    texts, arrows = drawn(cli("opt", "--view-op-graph", stdin=text))
    assert ["kernel_1", "%y : 8xf32"] in texts
    assert arrows == {("%x", "kernel_0"), ("kernel_0", "kernel_1")}


@pytest.mark.parametrize("passes", ["--inline", "--fuse", "--compile"])
def test_regions_are_drawn_at_every_level(cli, passes):
    words = ["--entry", "loss", "--specialize", passes, "--view-op-graph"]
    texts, arrows = drawn(cli("opt", SAMPLES / "rnn.mlir", *words))
    assert ["@loss"] in texts
    assert len(arrows) > 3


def test_names_stay_text(cli):
    text = r'func.func @"a\22] \5CN &lt; <b>\0A{"() { return }'
    texts, _ = drawn(cli("opt", "--view-op-graph", stdin=text))
    assert [r'@a"] \N &lt; <b> {'] in texts


def test_the_graph_does_not_replace_its_source(cli, tmp_path):
    (file := tmp_path / "m.mlir").write_text("func.func @f() { return }")
    assert "overwrite an input" in cli("opt", file, "--view-op-graph", "-o", file).stderr
