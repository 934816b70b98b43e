from types import SimpleNamespace

import numpy as np
import torch
from rows import RATE, unrolled
from torch.nn import functional


def channels_first(operation):
    """The permutations are views: PyTorch sees its own channels-last layout."""
    return lambda x, *rest: operation(x.permute(0, 3, 1, 2), *rest).permute(0, 2, 3, 1)


OPS = SimpleNamespace(
    zeros=torch.zeros,
    reshape=torch.reshape,
    permute=torch.permute,
    sum=torch.sum,
    take=lambda table, ids: functional.embedding(ids, table, sparse=True),
    tanh=torch.tanh,
    relu=torch.relu,
    sigmoid=torch.sigmoid,
    gelu=functional.gelu,
    softmax=lambda x: torch.softmax(x, -1),
    layer_norm=lambda x, scale, bias: functional.layer_norm(x, scale.shape, scale, bias),
    dense=lambda x, w, b: functional.linear(x, w.T, b),
    conv=channels_first(lambda x, w, b, padding: functional.conv2d(x, w, b, padding=padding)),
    max_pool=channels_first(lambda x: functional.max_pool2d(x, 2)),
    attention=functional.scaled_dot_product_attention,
    fold=unrolled,
)


def as_weight(array):
    tensor = torch.tensor(array)
    if tensor.ndim == 4:
        return tensor.permute(3, 2, 0, 1).contiguous(memory_format=torch.channels_last)
    return tensor


def prepare(row, weights, inputs, compile_=lambda function: function):
    torch.set_grad_enabled(bool(row.classes))
    weights = [as_weight(each).requires_grad_(bool(row.classes)) for each in weights]
    inputs = [torch.tensor(x.astype(np.int64) if x.dtype.kind == "i" else x) for x in inputs]
    result = None

    @compile_
    def loss(*inputs):
        return functional.cross_entropy(row.forward(OPS, weights, *inputs[:-1]), inputs[-1])

    @compile_
    def forward(*inputs):
        return row.forward(OPS, weights, *inputs)

    def train():
        gradients = torch.autograd.grad(loss(*inputs), weights)
        with torch.no_grad():
            torch._foreach_add_(weights, gradients, alpha=-RATE)

    def infer():
        nonlocal result
        result = forward(*inputs)

    def read():
        tensors = [w.permute(2, 3, 1, 0) if w.ndim == 4 else w for w in weights]
        return [each.detach().numpy().copy() for each in (tensors if row.classes else [result])]

    return train if row.classes else infer, read


def prepare_compiled(row, weights, inputs):
    options = {"freezing": not row.classes}
    return prepare(row, weights, inputs, lambda function: torch.compile(function, options=options))
