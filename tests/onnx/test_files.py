"""Models as files: weights, external data, the commands, and bad input."""

import subprocess
import sys

import numpy as np
import onnx
import pytest

import irc
from irc.ir.files import is_spilled, release, spill

WEIGHTS = np.arange(600, dtype=np.float32).reshape(2, 300)
DENSE = 'g (float[n, 2] "x:0") => (float[n, 300] y) { y = MatMul ("x:0", "fc/w") }'


@pytest.fixture
def dense(save):
    return save(DENSE, **{"fc/w": WEIGHTS})


def with_external_data(path, location="weights.bin"):
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="weights.bin")
    model = onnx.load(path, load_external_data=False)
    model.graph.initializer[0].external_data[0].value = location
    onnx.save(model, path)
    return path


def test_which_initialisers_become_variables(save):
    ones = np.ones(2, np.float32)
    path = save(
        """g (float[n, 2] x) => (float[] y) {
          same = Identity (variance)
          a = BatchNormalization (x, scale, bias, mean, same)
          b = Mul (a, half)
          y = Reshape (b, shape)
        }""",
        scale=ones, bias=ones, mean=ones, variance=ones, half=np.float32(0.5), shape=np.array([-1]),
    )  # fmt: skip
    variables = {
        op.sym_name: op.trainable for op in irc.load(path).body if hasattr(op, "trainable")
    }
    assert variables == {"scale": True, "bias": True, "mean": False, "variance": False}


def test_weights_are_spilled_and_outlive_their_file(dense):
    module = irc.load(dense)
    dense.write_bytes(b"")
    array = module.find("fc/w").init.array
    assert is_spilled(array)
    release(array)
    assert np.array_equal(array, WEIGHTS)


def test_spilled_arrays_are_aligned_and_read_only():
    arrays = [WEIGHTS.T, np.zeros((0, 3)), np.array(True), np.arange(5, dtype=np.int8)]
    for spilled, array in zip(spill(iter(arrays)), arrays, strict=True):
        np.testing.assert_array_equal(spilled, array, strict=True)
        assert not spilled.flags.writeable
        assert spilled.ctypes.data % 128 == 0


def test_loading_does_not_wait_for_the_whole_package(dense):
    code = (
        f"import irc, sys; irc.load({str(dense)!r}); assert 'onnx' not in sys.modules; import onnx"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_every_command_takes_a_model(dense, cli, tmp_path):
    result = cli("run", "--input", "x:0=1x2xf32=1,0", dense, "-o", tmp_path / "y.npy")
    assert not result.stderr
    assert np.array_equal(np.load(tmp_path / "y.npy"), WEIGHTS[:1])
    assert "model.onnx:y" in cli("emit-c", dense, "--input", "1x2xf32").stdout
    assert not cli("opt", dense, "-o", text := tmp_path / "model.mlir").returncode
    assert '#irc.stored<"model.safetensors", "fc/w">' in text.read_text()
    assert np.array_equal(irc.compile(irc.load(text), "interpreter").main([[0, 1]]), WEIGHTS[1:])
    assert "overwrite an input" in cli("opt", dense, "-o", dense).stderr


def test_text_is_not_saved_over_a_model(dense):
    before = dense.read_bytes()
    with pytest.raises(irc.Error, match="writes text, not ONNX"):
        irc.load(dense).save(dense)
    assert dense.read_bytes() == before


def test_external_data(dense, tmp_path):
    module = irc.load(with_external_data(dense))
    assert np.array_equal(irc.weights(irc.compile(module))["fc/w"], WEIGHTS)
    (tmp_path / "weights.bin").write_bytes(bytes(100))
    with pytest.raises(irc.Error, match=r"'fc/w' is cut short.* has 100 bytes for it, not 2400"):
        irc.load(dense)
    (tmp_path / "weights.bin").unlink()
    with pytest.raises(irc.Error, match=r"'fc/w' cannot be read.*weights.bin"):
        irc.load(dense)


@pytest.mark.parametrize("location", ["../weights.bin", "{folder}/weights.bin", "link"])
def test_external_data_stays_in_the_folder(dense, tmp_path, location):
    (inner := tmp_path / "inner").mkdir()
    (inner / "link").symlink_to(tmp_path / "weights.bin")
    path = with_external_data(dense, location.format(folder=tmp_path)).rename(inner / dense.name)
    with pytest.raises(irc.Error, match="outside the model's folder"):
        irc.load(path)


def test_a_download_cache_of_links(dense, tmp_path):
    (snapshot := tmp_path / "snapshot").mkdir()
    (snapshot / "linked.onnx").symlink_to(with_external_data(dense))
    (snapshot / "weights.bin").symlink_to(tmp_path / "weights.bin")
    assert np.array_equal(irc.load(snapshot / "linked.onnx").find("fc/w").init.array, WEIGHTS)


def test_files_that_are_no_models(dense):
    whole = dense.read_bytes()
    pointer = b"version https://example.org/large-files\nsize 90387606\n"
    for contents in (b"", pointer, b"PK\3\4" + bytes(99), whole[:40], whole[:-200]):
        dense.write_bytes(contents)
        with pytest.raises(irc.Error, match=r"model.onnx: error: this is not a whole ONNX model"):
            irc.load(dense)


def test_damaged_models_give_a_module_or_an_error(save):
    path = save(
        """g (float[n, 1, 4, 4] x, int64[2] s) => (float[] y, float[] z) {
          a = Conv <pads = [1, 1, 1, 1]> (x, w)
          b = MaxPool <kernel_shape = [2, 2]> (a)
          c = Softsign (b)
          y = Reshape (c, shape)
          z = Expand (w, s)
        }""",
        w=np.ones((1, 1, 1, 1), np.float32), shape=np.array([0, -1]),
    )  # fmt: skip
    whole, random, errors = path.read_bytes(), np.random.default_rng(0), 0
    for position in [*range(len(whole))] * 2:
        path.write_bytes(whole[:position] + random.bytes(1) + whole[position + 1 :])
        try:
            irc.load(path)
        except irc.Error:
            errors += 1
    assert errors > len(whole)


def test_unsupported_ops_are_listed_at_once_and_can_be_cut_off(save, cli):
    path = save("""g (float[2, 2] x) => (float[] y) {
      [good] a = Relu (x)
      [first] b = NonZero (a)
      [second] c = NonZero (b)
      [third] y = own.Mystery (c)
    }""")
    with pytest.raises(irc.Error) as caught:
        irc.load(path)
    assert str(caught.value).splitlines() == [
        f"{path}: error: 2 ops cannot be imported",
        "note: NonZero is not supported: 'first', 'second'",
        "note: own.Mystery is not supported: 'third'",
    ]
    assert "nn.relu" in cli("opt", path, "--cut", "good").stdout
    assert "did you mean 'good'?" in cli("opt", path, "--cut", "god").stderr


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ("Add (x, w)", "cannot broadcast"),
        ("Add (x, nothing)", "nothing before it defines 'nothing'"),
        ("Relu <novelty = 1> (x)", "the attribute 'novelty' is not supported"),
        ("LpPool <novelty = 1> (x)", "novelty"),
        ("Reshape (x)", "it needs 'shape'"),
        ("Cast <to = 8> (x)", "STRING are not supported"),
    ],
)
def test_a_bad_node_is_named(save, node, message):
    path = save(f"g (float[2] x) => (float[] y) {{ [bad] y = {node} }}", w=np.ones(3, np.float32))
    with pytest.raises(irc.Error, match=rf"model.onnx:bad: error: .*{message}"):
        irc.load(path)


@pytest.mark.parametrize("command", ["opt", "emit-c", "train --loss squared-error"])
def test_no_output_replaces_the_external_data(command, dense, cli):
    data = with_external_data(dense).with_name("weights.bin")
    assert "would overwrite an input" in cli(*command.split(), dense, "-o", data).stderr
    assert data.read_bytes() == WEIGHTS.tobytes()
