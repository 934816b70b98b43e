"""Each library under the names that the cases use. Each gives a maker of functions to time."""

from functools import partial

import numpy as np
from rows import unrolled


class Library:
    """The functions given, and then those of the modules."""

    def __init__(self, *modules, **functions):
        self.modules = modules
        vars(self).update(functions)

    def __getattr__(self, name):
        for module in self.modules:
            if hasattr(module, name):
                return vars(self).setdefault(name, getattr(module, name))
        raise NotImplementedError(name)


def _scanning(scan):
    return lambda step, state, xs: scan(lambda s, x: (step(s, x), None), state, xs)[0]


def with_irc():
    import irc

    xp = Library(
        irc,
        irc.nn,
        add_at=lambda x, at, updates: x.at[at].add(updates),
        fold=_scanning(irc.scan),
        uniform_like=lambda x: irc.random.uniform(
            irc.random.key(irc.astype(x[0, 0], irc.int32)), x.shape
        ),
        normal_like=lambda x: irc.random.normal(
            irc.random.key(irc.astype(x[0, 0], irc.int32)), x.shape
        ),
    )

    return lambda bind, arrays: partial(irc.jit(bind(xp)), *map(irc.asarray, arrays))


def with_jax():
    import jax
    from contestants.with_jax import layer_norm
    from jax import lax

    jax.config.update("jax_cpu_enable_async_dispatch", False)
    jax.config.update("jax_enable_x64", True)

    def conv2d(x, w, stride, padding, groups):
        options = {"dimension_numbers": ("NHWC", "HWIO", "NHWC"), "feature_group_count": groups}
        return lax.conv_general_dilated(x, w, [stride] * 2, [(padding, padding)] * 2, **options)

    def pool(x, size, stride, start, combine):
        window, strides = (1, size, size, 1), (1, stride, stride, 1)
        return lax.reduce_window(x, start, combine, window, strides, "VALID")

    def attention(*xs, causal=False):
        swapped = (x.swapaxes(0, 1) for x in xs)
        return jax.nn.dot_product_attention(*swapped, is_causal=causal).swapaxes(0, 1)

    def random(draw):
        return lambda x: draw(jax.random.key(x[0, 0].astype(int)), x.shape, x.dtype)

    xp = Library(
        jax.numpy,
        jax.nn,
        lax,
        jax,
        gelu=lambda x: jax.nn.gelu(x, approximate=False),
        layer_norm=layer_norm,
        add_at=lambda x, at, updates: x.at[at].add(updates),
        conv2d=conv2d,
        max_pool2d=lambda *arguments: pool(*arguments, -np.inf, lax.max),
        avg_pool2d=lambda x, size, stride: pool(x, size, stride, 0.0, lax.add) / size**2,
        attention=attention,
        fold=_scanning(lax.scan),
        uniform_like=random(jax.random.uniform),
        normal_like=random(jax.random.normal),
    )

    def prepare(bind, arrays):
        compiled = jax.jit(bind(xp))
        arrays = list(map(jax.numpy.array, arrays))
        if isinstance(compiled(*arrays), list):
            return lambda: jax.block_until_ready(compiled(*arrays))
        return lambda: compiled(*arrays).block_until_ready()

    return prepare


def with_torch():
    import torch
    from contestants.with_torch import channels_first
    from torch.nn import functional

    def grad(function):
        def gradients(xs):
            if torch._C._are_functorch_transforms_active():
                return torch.func.grad(function)(xs)
            xs = [x.detach().requires_grad_() for x in xs]
            return list(torch.autograd.grad(function(xs), xs))

        return gradients

    def conv2d(x, w, stride, padding, groups):
        convolve = channels_first(functional.conv2d)
        return convolve(x, w.permute(3, 2, 0, 1), None, stride, padding, 1, groups)

    def attention(*xs, causal=False):
        return functional.scaled_dot_product_attention(*(x[None] for x in xs), is_causal=causal)[0]

    xp = Library(
        torch,
        functional,
        astype=lambda x, dtype: x.to(dtype),
        max=lambda x, axis: x.amax(() if axis is None else axis),
        var=lambda x, axis: x.var(axis, correction=0),
        cumulative_sum=lambda x, axis: x.cumsum(axis, dtype=x.dtype),
        layer_norm=lambda x, scale, bias: functional.layer_norm(x, scale.shape, scale, bias),
        permute_dims=lambda x, axes: x.permute(axes).contiguous(),
        flip=lambda x, axis: x.flip(axis),
        pad=lambda x, widths: functional.pad(x, (*widths[1], *widths[0])),
        repeat=lambda x, count, axis: x.repeat_interleave(count, axis),
        take_along_axis=lambda x, at, axis: x.gather(axis, at),
        add_at=lambda x, at, updates: x.index_add(0, at, updates),
        sort=lambda x, axis: x.sort(axis).values,
        argsort=lambda x, axis, stable: x.argsort(dim=axis, stable=stable),
        conv2d=conv2d,
        max_pool2d=channels_first(functional.max_pool2d),
        avg_pool2d=channels_first(functional.avg_pool2d),
        attention=attention,
        fold=unrolled,
        grad=grad,
        uniform_like=torch.rand_like,
        normal_like=torch.randn_like,
    )

    return lambda bind, arrays: partial(bind(xp), *map(torch.tensor, arrays))


def with_numpy():
    def add_at(x, at, updates):
        np.add.at(x := x.copy(), at, updates)
        return x

    rng = np.random.default_rng(0)
    xp = Library(
        np,
        relu=lambda x: np.maximum(x, 0),
        # A view would be no work.
        permute_dims=lambda x, axes: x.transpose(axes).copy(),
        flip=lambda x, axis: np.flip(x, axis).copy(),
        add_at=add_at,
        uniform_like=lambda x: rng.random(x.shape, x.dtype),
        normal_like=lambda x: rng.standard_normal(x.shape, x.dtype),
    )
    return lambda bind, arrays: partial(bind(xp), *arrays)


LIBRARIES = {"irc": with_irc, "JAX": with_jax, "PyTorch": with_torch, "NumPy": with_numpy}
