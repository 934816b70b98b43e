"""Products of 8-bit integers give the interpreter's bits with every target's instructions."""

import shutil
import subprocess

import numpy as np
import pytest

import irc
from irc.codegen import emit_c
from irc.ir import PassManager
from irc.passes.pipeline import Compile
from irc.runtime import backends
from irc.runtime.toolchain import FLAGS
from irc.target import TARGETS

PRODUCTS = """
func.func @main(%x: tensor<37x70xDATA>, %w: tensor<70x29xWEIGHTS>, %image: tensor<2x9x8x3xDATA>) {
  %filters = graph.constant dense<FILTERS> : tensor<3x3x3x20xWEIGHTS>
  %plain = graph.contract %x, %w {spec = "ik,kj->ij"}
  %down = graph.contract %w, %x {spec = "kj,ik->ji"}
  %own = graph.contract %x, %x {spec = "ik,jk->ij"}
  %padded = graph.pad %image, 7 {low = [0, 1, 1, 0], high = [0, 1, 1, 0]}
  %windows = graph.windows %padded {axes = [1, 2], sizes = [3, 3]}
  %convolved = graph.contract %windows, %filters {spec = "nhwiab,abio->nhwo"}
  return %plain, %down, %own, %convolved
}
"""
DTYPES = {"i8": np.int8, "ui8": np.uint8}


def extreme(name, *shape):
    """Half of them are at the ends of their range, where 16-bit sums would saturate."""
    rng, limits = np.random.default_rng(shape), np.iinfo(DTYPES[name])
    wide = rng.integers(limits.min - 128, limits.max + 129, shape)
    return wide.clip(limits.min, limits.max).astype(DTYPES[name])


def products(data, weights):
    text = PRODUCTS.replace("FILTERS", str(extreme(weights, 3, 3, 3, 20).tolist()))
    return irc.parse(text.replace("DATA", data).replace("WEIGHTS", weights))


@pytest.mark.parametrize("target", ["x86-64-v3", "x86-64-v4-vnni", "aarch64-dotprod"])
@pytest.mark.parametrize(("data", "weights"), [("i8", "i8"), ("ui8", "i8"), ("i8", "ui8")])
def test_every_schedule_is_exact(target, data, weights, monkeypatch, tmp_path):
    monkeypatch.setattr(backends, "host_target", lambda: TARGETS[target])
    monkeypatch.setattr(backends, "note_for", lambda *arguments: None)
    module = products(data, weights)
    arguments = extreme(data, 37, 70), extreme(weights, 70, 29), extreme(data, 2, 9, 8, 3)
    expected = irc.compile(module, "interpreter").main(*arguments)
    for ours, theirs in zip(irc.compile(module).main(*arguments), expected, strict=True):
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize(("data", "weights"), [("ui8", "i8"), ("i8", "i8"), ("ui8", "ui8")])
def test_winograd_is_exact_on_integers(data, weights):
    module = irc.parse(f"""
        graph.variable @w : tensor<3x3x917x25x{weights}>
        func.func @main(%x: tensor<2x7x10x917x{data}>) {{
          %w = graph.read @w
          %padded = graph.pad %x, 7 {{low = [0, 1, 1, 0], high = [0, 1, 1, 0]}}
          %windows = graph.windows %padded {{axes = [1, 2], sizes = [3, 3]}}
          %y = graph.contract %windows, %w {{spec = "nhwiab,abio->nhwo"}}
          return %y
        }}""")
    x, w = extreme(data, 2, 7, 10, 917), extreme(weights, 3, 3, 917, 25)
    x[0], w[..., 0] = x.max(), w.max()
    expected = irc.compile(module, "interpreter", {"w": w}).main(x)
    np.testing.assert_array_equal(irc.compile(module, weights={"w": w}).main(x), expected)


@pytest.mark.parametrize(
    ("compiler", "target", "instruction"),
    [
        ("gcc", "x86-64-v3", "vpmaddwd"),
        ("gcc", "x86-64-v4", "vpmaddwd"),
        ("gcc", "x86-64-v3-vnni", "vpdpbusd"),
        ("gcc", "x86-64-v4-vnni", "vpdpbusd"),
        ("clang-19", "x86-64-v4-vnni", "vpdpbusd"),
        ("aarch64-linux-gnu-gcc", "aarch64-dotprod", "sdot"),
    ],
)
def test_the_instruction_is_used(compiler, target, instruction, tmp_path):
    if not shutil.which(compiler) or (target[0] == "x" and backends.host_target().name[0] != "x"):
        pytest.skip(f"needs {compiler} for {target}")
    module = products("i8", "i8")
    PassManager().run(module, [Compile(target)])
    (tmp_path / "x.c").write_text(emit_c(module, "main").text)
    flags = [flag for flag in FLAGS if flag != "-pipe"]
    command = [compiler, *flags, *TARGETS[target].flags, "-c", "-save-temps", "x.c"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert instruction in (tmp_path / "x.s").read_text()


@pytest.mark.parametrize(
    ("size", "spec", "shape"), [(5, "hwab,wbo->hao", (16, 3, 16)), (8, "hwab,abo->hwo", (8, 3, 16))]
)
def test_windows_of_windows(size, spec, shape):
    module = irc.parse(f"""
        func.func @main(%x: tensor<20x20xi8>, %w: tensor<?x3x16xi8>) {{
          %across = graph.windows %x {{axes = [1], sizes = [{size}]}}
          %down = graph.windows %across {{axes = [0], sizes = [3]}}
          %y = graph.contract %down, %w {{spec = "{spec}"}}
          return %y
        }}""")
    arguments = extreme("i8", 20, 20), extreme("i8", *shape)
    expected = irc.compile(module, "interpreter").main(*arguments)
    np.testing.assert_array_equal(irc.compile(module).main(*arguments), expected)
