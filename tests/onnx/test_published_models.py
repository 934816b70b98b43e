"""Real models, in the folder `IRC_TEST_MODELS`, which `bench/models.py` fills."""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest

import irc
from irc.ir.files.arrays import read_arrays

pytestmark = pytest.mark.slow
FASHION = Path("/usr/share/datasets/fashion-mnist")
RANDOM = np.random.default_rng(0)
TOKENS = RANDOM.integers(0, 30000, (2, 13))
MASK = (np.arange(13) < [[13], [9]]).astype(np.int64)
INPUTS = {
    "minilm": {"input_ids": TOKENS, "attention_mask": MASK, "token_type_ids": 0 * TOKENS},
    "resnet18": {"images": RANDOM.normal(size=(1, 3, 224, 224)).astype(np.float32)},
    "distilgpt2": {"input_ids": TOKENS},
}


def model_path(name):
    path = Path(os.environ.get("IRC_TEST_MODELS", ""), f"{name}.onnx")
    return path if path.is_file() else pytest.skip(f"IRC_TEST_MODELS has no {path.name}")


@pytest.mark.parametrize("name", INPUTS)
def test_agreement_with_onnx_runtime(name, reference):
    module = irc.load(path := model_path(name))
    assert not any(op.name == "onnx.graph" for op in module.walk())
    (expected,) = reference(path, **INPUTS[name])
    assert abs(irc.compile(module).main(**INPUTS[name]) - expected).max() < 1e-3


@pytest.mark.parametrize("name", ["minilm", "resnet18"])
def test_int8_is_as_close_to_float_as_onnx_runtimes(name, reference):
    inputs, paths = INPUTS[name], [model_path(name), model_path(f"{name}_int8")]
    (exact,), (theirs,) = (reference(path, **inputs) for path in paths)
    for module in (irc.load(paths[1]), irc.quantize(irc.load(paths[0]), [inputs])):
        ours = irc.compile(module).main(**inputs)
        assert np.linalg.norm(ours - exact) < 1.25 * np.linalg.norm(theirs - exact)


def fashion(part, count):
    """In ImageNet's range, 8 times as large, and with three channels."""
    (images,), (labels,) = (
        read_arrays(FASHION / f"{part}-{kind}-ubyte.gz").values()
        for kind in ("images-idx3", "labels-idx1")
    )
    grey = (images[:count, None].astype(np.float32) / 255 - 0.45) / 0.225
    linear = np.float32([np.interp(np.linspace(0, 27, 224), range(28), x) for x in np.eye(28)])
    return (linear.T @ grey @ linear).repeat(3, 1), labels[:count]


@pytest.mark.skipif(not FASHION.is_dir(), reason="needs Fashion-MNIST")
def test_resnet_learns_fashion_with_a_new_head():
    path = model_path("resnet18")
    features = onnx.load(path, load_external_data=False).graph.node[-1].input[0]
    module = irc.load(path, cut=features, head=10)
    before = irc.weights(irc.compile(module))
    model = irc.train(
        module, fashion("train", 512), validate=fashion("t10k", 128), loss="cross-entropy",
        train_only="head.*", optimizer="adam", learning_rate=0.05, batch_size=16, epochs=2,
    )  # fmt: skip
    print(f"accuracy {model.history[-1].validation_accuracy:.1%}")
    assert model.history[-1].validation_accuracy > 0.7
    after = irc.weights(model)
    changed = {name for name in before if not np.array_equal(before[name], after[name])}
    assert changed == {"head.weight", "head.bias"}
