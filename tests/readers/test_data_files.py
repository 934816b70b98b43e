"""Damaged, dishonest and hostile data files."""

import gzip
import io
import json
import pickle
import random
import struct
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import irc
from irc.ir.files.arrays import read_arrays
from irc.passes.graph.quantize.profile import Profile

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
STORED = """graph.variable @w {{init = #irc.stored<"{}", "x"> : tensor<2x3x4xf32>}}
  : tensor<2x3x4xf32>"""


def written(save, *arguments, **named):
    save(file := io.BytesIO(), *arguments, **named)
    return file.getvalue()


def npy(shape=X.shape, descr="<f4"):
    header = {"descr": descr, "fortran_order": False, "shape": shape}
    return written(np.lib.format.write_array_header_2_0, header) + X.tobytes()


def zipped(member, method=zipfile.ZIP_DEFLATED):
    def save(file):
        with zipfile.ZipFile(file, "w", method) as archive:
            archive.writestr("x.npy", member)

    return written(save)


def idx(shape=X.shape):
    return (
        bytes([0, 0, 0x0D, len(shape)])
        + struct.pack(f">{len(shape)}I", *shape)
        + (X.astype(">f4").tobytes())
    )


def tensors(shape=X.shape, dtype="F32"):
    header = json.dumps({"x": {"dtype": dtype, "shape": shape, "data_offsets": [0, X.nbytes]}})
    return struct.pack("<Q", len(header)) + header.encode() + X.tobytes()


WHOLE = {
    "plain.npy": npy(),
    "fortran.npy": written(np.save, np.asfortranarray(X.astype(">f8"))),
    "stored.npz": written(np.savez, x=X),
    "deflated.npz": zipped(npy()),
    "lzma.npz": zipped(npy(), zipfile.ZIP_LZMA),
    "x-idx3-ubyte": idx(),
    "x-idx3-ubyte.gz": gzip.compress(idx()),
    "x.safetensors": safetensors.numpy.save({"x": X}),
}


def read(folder, name, contents):
    (folder / name).write_bytes(contents)
    return read_arrays(folder / name)


@pytest.mark.parametrize("name", WHOLE)
def test_a_whole_file_is_read_and_shorter_ones_are_refused_by_name(name, tmp_path):
    np.testing.assert_array_equal(*read(tmp_path, name, WHOLE[name]).values(), X)
    for length in range(len(WHOLE[name]) - 1, -1, -5):
        with pytest.raises(irc.Error, match=rf"{name}: error: \S"):
            read(tmp_path, name, WHOLE[name][:length])


@pytest.mark.parametrize("name", WHOLE)
def test_a_damaged_file_gives_arrays_or_an_error_that_names_it(name, tmp_path):
    generator, refused = random.Random(0), 0
    for _ in range(60):
        damaged = bytearray(WHOLE[name])
        damaged[generator.randrange(len(damaged))] = generator.choice(b"\0\1\x7f\xff-9,)'O")
        try:
            read(tmp_path, name, damaged)
        except irc.Error as error:
            assert error.location.file.endswith(name)
            refused += 1
    assert refused


@pytest.mark.parametrize(
    ("name", "contents", "cause"),
    [
        ("x.npy", npy((10**6, 10**6)), "promises 4,000,000,000,000 bytes .* only 96"),
        ("x.npy", npy((2, 3)), "promises 24 bytes for tensor<2x3xf32>, but there are more"),
        ("x.npy", npy((-2, -12)), "promises"),
        ("x.npy", npy((0, 10**30)), "elements at most"),
        ("x.npy", npy((1,) * 40 + (24,)), "32 axes at most"),
        ("x.npy", npy(descr="<U1"), "arrays of str32 are not supported"),
        ("x.npy", b"\x93NUMPY\2\0\xff\xff\xff\xff{", "expected 4294967295 bytes"),
        ("x.npz", zipped(npy((10**6, 10**6))), "promises 4,000,000,000,000 bytes"),
        ("x.npz", zipped(npy() + bytes(1 << 25)), "but there are more"),
        ("x-idx", idx((2**31, 2**20)), "promises 9,007,199,254,740,992 bytes"),
        ("x.gz", gzip.compress(idx((2**31, 2**20))), "promises 9,007,199,254,740,992 bytes"),
        ("x.gz", gzip.compress(idx() + bytes(1 << 25)), "but there are more"),
        ("x.safetensors", tensors((10**6, 10**6)), "cannot read it as safetensors"),
        ("x.safetensors", b"\xff" * 7 + b"\x7f{}", "cannot read it as safetensors"),
        ("x.safetensors", tensors((96,), "F8_E4M3"), "float8"),
        ("x.safetensors", tensors((1,) * 70 + (24,)), "dimension"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_false_header_is_refused_without_taking_memory(name, contents, cause, tmp_path):
    tracemalloc.start()
    try:
        with pytest.raises(irc.Error, match=f"{name}: error: .*{cause}"):
            read(tmp_path, name, contents)
        assert tracemalloc.get_traced_memory()[1] < 1 << 23
    finally:
        tracemalloc.stop()


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_nothing_is_unpickled(tmp_path):
    trap = Trap(tmp_path / "sprung")
    objects = written(np.save, np.array([trap]))
    for name, contents in {"x.npy": objects, "x.npz": zipped(objects)}.items():
        with pytest.raises(irc.Error, match="pickled Python objects"):
            read(tmp_path, name, contents)
    for name in ("x.npy", "x.npz", "x.safetensors", "x.pkl"):
        with pytest.raises(irc.Error, match=name):
            read(tmp_path, name, pickle.dumps(trap))
        with pytest.raises(irc.Error, match=name):
            irc.compile(irc.parse(""), weights=tmp_path / name)
    assert not trap.path.exists()


@pytest.mark.parametrize(
    "name", ["../x.safetensors", "{}/x.safetensors", "link", "up/x.safetensors"]
)
def test_stored_tensors_stay_in_the_folder(name, tmp_path):
    (tmp_path / "x.safetensors").write_bytes(tensors())
    (inner := tmp_path / "inner").mkdir()
    (inner / "link").symlink_to(tmp_path / "x.safetensors")
    (inner / "up").symlink_to(tmp_path)
    (inner / "m.mlir").write_text(STORED.format(name.format(tmp_path)))
    with pytest.raises(irc.Error, match=r"m.mlir:1:1: error: .* is outside the model's folder"):
        irc.load(inner / "m.mlir")


def test_a_text_and_its_tensors_may_both_be_links_into_one_folder(tmp_path):
    (tmp_path / "a1").write_bytes(tensors())
    (tmp_path / "b2").write_text(STORED.format("m.safetensors"))
    (snapshot := tmp_path / "snapshot").mkdir()
    (snapshot / "m.safetensors").symlink_to(tmp_path / "a1")
    (snapshot / "m.mlir").symlink_to(tmp_path / "b2")
    np.testing.assert_array_equal(irc.load(snapshot / "m.mlir").find("w").init.array, X)


def test_a_location_in_the_text_shows_no_other_kind_of_file(tmp_path):
    (tmp_path / "notes").write_text("private\n")
    with pytest.raises(irc.Error, match="notes:1:1") as caught:
        irc.parse(f'graph.exp loc("{tmp_path}/notes":1:1)')
    assert "private" not in str(caught.value)


@pytest.mark.parametrize(
    "text",
    ["", '{"format": "irc-profile", "ver', '{"format": "irc-profile"}', "[" * 100_000],
    ids=len,
)
def test_a_damaged_profile_is_refused_by_name(text, tmp_path):
    (tmp_path / "p.json").write_text(text)
    with pytest.raises(irc.Error, match=r"p.json(:\d+:\d+)?: error: .*profile"):
        Profile.load(tmp_path / "p.json")


CLASSIFIER = """graph.variable @w {trainable, init = 0.5} : tensor<2x3xf32>
func.func @loss(%x: tensor<?x2xf32>, %y: tensor<?xi32>) {
  %w = graph.read @w
  %logits = graph.matmul %x, %w
  %each = nn.softmax_cross_entropy %logits, %y
  %loss = nn.mean %each
  return %loss
}"""


@pytest.fixture
def classify(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", np.ones((4, 2)))
    np.save("y.npy", [0, 1, 2, 0])
    return lambda words: cli(*words.split(), "--backend=interpreter", stdin=CLASSIFIER)


def test_other_arrays_of_an_archive_are_passed_over_whatever_they_hold(classify):
    np.savez("all.npz", x=np.ones((1, 2)), y=[0], classes=["cat", "dog"], notes=np.array({}))
    safetensors.numpy.save_file({"y": np.array([0]), "z": np.complex64([1])}, "all.safetensors")
    assert "1.09861" in classify("run --input all.npz").stdout
    assert "1.09861" in classify("run --input 1x2xf32=1 all.safetensors").stdout


def test_weights_may_be_an_npz_file(classify):
    np.savez("w.npz", w=np.array([[0, 0], [0, 0], [99, 0]], ">f8").T)
    assert "= 99." in classify("run --input 1x2xf32=1 1xi32=0 --weights w.npz").stdout


@pytest.mark.parametrize("command", ["run", "train"])
@pytest.mark.parametrize(
    ("inputs", "note"),
    [
        ("x.npy short.npy", "short.npy: note: this file gave tensor<3xi64>"),
        ("x.npy y.npy short.npy", "short.npy: note: this file gave tensor<3xi64>"),
        ("capital.npz", "capital.npz: note: this file gave %y: tensor<1xi64>"),
    ],
)
def test_files_that_do_not_fit_together_are_named(classify, command, inputs, note):
    np.save("short.npy", [0, 1, 2])
    np.savez("capital.npz", X=np.ones((1, 2)), y=[0])
    result = classify(f"{command} --input {inputs}")
    assert result.returncode == 1 and note in result.stderr


def test_a_bad_label_in_the_validation_data_is_said_to_be_there(classify):
    np.save("late.npy", [1, 2, 3, 1])
    errors = classify("train --input x.npy y.npy --validate x.npy late.npy").stderr
    assert "label 3 is out of range" in errors and "in the validation data" in errors


def test_an_empty_text_is_named(cli):
    assert "<stdin>: error: there is no function @main" in cli("run").stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("run -o a.safetensors --save-weights ./a.safetensors", "files of their own"),
        ("run --save-weights a.npz", "saved as safetensors"),
        ("train -o a.npz", "saved as safetensors"),
    ],
)
def test_weights_go_only_where_they_can_be_read_again(classify, words, message):
    assert message in classify(f"{words} --input x.npy y.npy").stderr
    assert not list(Path().glob("a.*"))


def test_no_output_replaces_the_stored_tensors(tmp_path, cli):
    (data := tmp_path / "x.safetensors").write_bytes(WHOLE[data.name])
    (tmp_path / "m.mlir").write_text(STORED.format(data.name) + "func.func @main() { return }")
    assert "would overwrite an input" in cli("emit-c", tmp_path / "m.mlir", "-o", data).stderr
    assert data.read_bytes() == WHOLE[data.name]
