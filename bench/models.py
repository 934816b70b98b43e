"""Saves the ONNX models that the benchmarks and the slow tests use.

    python bench/models.py FOLDER [--exporter dynamo]

MiniLM is published as ONNX. The other two are exported by PyTorch, with sizes left open. The
int8 models are ONNX Runtime's own conversions, in the forms that it runs fastest on x86.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path
from unittest import mock

import torch
from huggingface_hub import hf_hub_download
from onnxruntime import quantization


def minilm(path, dynamo):
    shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), path)


def resnet18(path, dynamo):
    # timm imports torchvision, which ResNet does not use and which needs its own build of PyTorch.
    parts = ("ops", "ops.misc", "transforms", "transforms.functional", "datasets", "models")
    stand_ins = {f"torchvision.{part}": mock.MagicMock() for part in parts}
    stand_ins["torchvision.ops.misc"].FrozenBatchNorm2d = type("Unused", (torch.nn.Module,), {})
    sys.modules.update(stand_ins, torchvision=mock.MagicMock())
    import timm

    model = timm.create_model("resnet18.a1_in1k", pretrained=True)
    for name in ("torchvision", *stand_ins):
        del sys.modules[name]
    export(model, torch.zeros(2, 3, 224, 224), path, "images", {0: "batch"}, dynamo)


def distilgpt2(path, dynamo):
    from transformers import AutoModelForCausalLM

    class Logits(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")

        def forward(self, input_ids):
            mask = torch.ones_like(input_ids)
            return self.model(input_ids=input_ids, attention_mask=mask, use_cache=False).logits

    tokens = torch.ones(2, 7, dtype=torch.int64)
    export(Logits(), tokens, path, "input_ids", {0: "batch", 1: "tokens"}, dynamo)


def minilm_int8(path, dynamo):
    quantization.quantize_dynamic(path.with_name("minilm.onnx"), path)


def resnet18_int8(path, dynamo):
    class Noise(quantization.CalibrationDataReader):
        images = iter(torch.randn(8, 1, 3, 224, 224, generator=torch.manual_seed(0)).numpy())

        def get_next(self):
            return next(({"images": each} for each in self.images), None)

    with tempfile.TemporaryDirectory() as folder:
        prepared = Path(folder, "prepared.onnx")
        source = path.with_name("resnet18.onnx")
        quantization.quant_pre_process(source, prepared, skip_symbolic_shape=True)
        quantization.quantize_static(
            prepared, path, Noise(), per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
        )  # fmt: skip


def export(model, example, path, name, axes, dynamo):
    sizes = {"dynamic_shapes": [axes]} if dynamo else {"dynamic_axes": {name: axes}}
    torch.onnx.export(
        model.eval(), (example,), path, input_names=[name], output_names=["logits"],
        dynamo=dynamo, **sizes,
    )  # fmt: skip


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--exporter", choices=["torchscript", "dynamo"], default="torchscript")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for save in (minilm, resnet18, distilgpt2, minilm_int8, resnet18_int8):
        path = arguments.folder / f"{save.__name__}.onnx"
        if not path.exists():
            save(path, arguments.exporter == "dynamo")
        print(path)


if __name__ == "__main__":
    main()
