"""Weights and modules on disk."""

import os
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import load_file

import irc
from irc.frontend.data.weights import save_weights
from irc.ir.files import replacing

TEXT = f"""
graph.variable @w {{trainable, init = #graph.uniform<fan_in>}} : tensor<20x10xf32>
graph.variable @count {{init = 0}} : tensor<i32>
graph.variable @half {{init = 0.0}} : tensor<2xbf16>
func.func @main() {{
  %w = graph.read @w
  %table = graph.constant dense<{np.arange(200.0).reshape(20, 10).tolist()}>
  %sum = graph.add %w, %table
  return %sum
}}
"""
WEIGHTS = {
    "w": np.arange(200, dtype=np.float32).reshape(10, 20).T,
    "count": np.array(7, np.int32),
    "half": np.array([1.5, -2], ml_dtypes.bfloat16),
}


@pytest.fixture
def source(tmp_path):
    (tmp_path / "source.mlir").write_text(TEXT)
    return tmp_path / "source.mlir"


def assert_has_weights(module, weights=None):
    loaded = irc.weights(irc.compile(module, weights=weights))
    for name, array in WEIGHTS.items():
        np.testing.assert_array_equal(loaded[name], array, strict=True)


def test_weights_keep_strides_rank_zero_and_bf16(source, tmp_path):
    save_weights(tmp_path / "w", WEIGHTS)
    assert_has_weights(irc.load(source), tmp_path / "w")
    # A new process must teach NumPy bf16 for itself.
    command = [sys.executable, "-m", "irc", "opt", source, "--weights", tmp_path / "w"]
    assert "dense<[1.5, -2.0]>" in subprocess.run(command, capture_output=True, text=True).stdout


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"w": None}, "the weights lack @w"),
        ({"extra": np.ones(1)}, "have 'extra', for which the module has no variable"),
        ({"w": np.ones((10, 20))}, "@w is tensor<20x10xf32>, but is given tensor<10x20xf64>"),
    ],
)
def test_weights_that_do_not_fit_name_the_file_and_the_tensor(change, message, source, tmp_path):
    save_weights(tmp_path / "w", {n: x for n, x in (WEIGHTS | change).items() if x is not None})
    with pytest.raises(irc.Error, match=f"w: error: .*{message}"):
        irc.load(source, tmp_path / "w")


def test_a_saved_module_has_its_large_tensors_beside_it(source, tmp_path):
    module, folder = irc.load(source, WEIGHTS), tmp_path / "saved"
    folder.mkdir()
    for _ in range(2):
        module.save(folder / "x.mlir")
    folder = folder.rename(tmp_path / "moved")
    assert (
        '#irc.stored<"x.safetensors", "w"> : tensor<20x10xf32>' in (folder / "x.mlir").read_text()
    )
    assert len(load_file(folder / "x.safetensors")) == 2 == len(os.listdir(folder))
    assert str(irc.load(folder / "x.mlir")) == str(module)
    assert_has_weights(irc.load(folder / "x.mlir"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"x.safetensors"', '"../x.safetensors"', "is outside the model's folder"),
        ('"x.safetensors"', '"y.safetensors"', "y.safetensors: no such file"),
        ('"w">', '"v">', "has no tensor 'v'"),
        ("20x10", "10x20", "is tensor<20x10xf32>, not tensor<10x20xf32>"),
    ],
)
def test_a_bad_reference_is_a_located_error(old, new, message, source, tmp_path):
    path = tmp_path / "x.mlir"
    irc.load(source, WEIGHTS).save(path)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(irc.Error, match=rf"x.mlir:2:3: error: .*{message}"):
        irc.load(path)


def test_weights_and_a_module_never_overwrite_each_other(source, tmp_path):
    save_weights(tmp_path / "trained.safetensors", WEIGHTS)
    with pytest.raises(irc.Error, match="would overwrite these other tensors"):
        irc.load(source).save(tmp_path / "trained.mlir")
    assert not (tmp_path / "trained.mlir").exists()
    irc.load(source).save(tmp_path / "x.mlir")
    with pytest.raises(irc.Error, match="would overwrite these other tensors"):
        irc.load(source, WEIGHTS).save(tmp_path / "x.txt")
    with pytest.raises(irc.Error, match="holds the tensors of a saved module"):
        save_weights(tmp_path / "x.safetensors", WEIGHTS)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(source, tmp_path):
    with pytest.raises(irc.Error, match="no space left"), replacing(source) as draft:
        draft.write_text("half")
        raise OSError(28, "No space left on device")
    assert source.read_text() == TEXT and os.listdir(tmp_path) == [source.name]


def test_writing_keeps_links_and_permissions(source, tmp_path):
    source.chmod(0o640)
    (tmp_path / "link").symlink_to(source)
    save_weights(tmp_path / "link", WEIGHTS)
    assert (tmp_path / "link").is_symlink() and source.stat().st_mode & 0o777 == 0o640
    assert load_file(source)["count"] == 7


def test_a_read_only_file_is_not_replaced(tmp_path, cli):
    (path := tmp_path / "kept.mlir").write_text("mine")
    path.chmod(0o444)
    with pytest.raises(irc.Error, match="read-only"):
        irc.Module.empty().save(path)
    assert "kept.mlir: error: the output is a read-only file" in cli("opt", "-o", path).stderr
    assert path.read_text() == "mine"
