"""What some ops mean, in plain loops that share nothing with their expansions."""

import math

import numpy as np


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x, axis=-1):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def same_padding(extent, span, stride):
    total = max((math.ceil(extent / stride) - 1) * stride + span - extent, 0)
    return total // 2, total - total // 2


def window_places(extents, sizes, strides, padding, dilations=None):
    """How many windows there are on each axis, and (window, offset, position) for each element
    of each that is not padding."""
    dilations = dilations or [1] * len(sizes)
    spans = [(size - 1) * gap + 1 for size, gap in zip(sizes, dilations, strict=True)]
    if padding == "same":
        padding = list(map(same_padding, extents, spans, strides))
    before, after = np.transpose(padding)
    counts = tuple((before + extents + after - spans) // strides + 1)
    places = []
    for window in np.ndindex(counts):
        for offset in np.ndindex(tuple(sizes)):
            position = np.multiply(window, strides) + np.multiply(offset, dilations) - before
            if ((position >= 0) & (position < extents)).all():
                places.append((window, offset, tuple(position)))
    return counts, places


def convolution(x, w, strides, padding, dilations=None, groups=1):
    counts, places = window_places(x.shape[1:-1], w.shape[:-2], strides, padding, dilations)
    result = np.zeros((len(x), *counts, w.shape[-1]))
    for window, offset, position in places:
        inputs, filters = np.split(x[:, *position], groups, 1), np.split(w[offset], groups, 1)
        result[:, *window] += np.hstack(list(map(np.matmul, inputs, filters)))
    return result


def pool(x, combine, sizes, strides, padding, dilations=None):
    counts, places = window_places(x.shape[1:-1], sizes, strides, padding, dilations)
    result = np.zeros((len(x), *counts, x.shape[-1]))
    for window in np.ndindex(counts):
        members = [x[:, *position] for owner, _, position in places if owner == window]
        result[:, *window] = combine(members, axis=0)
    return result


def attention(queries, keys, values, is_seen=True, added=0, scale=None):
    scores = queries @ keys.swapaxes(-1, -2) * (scale or queries.shape[-1] ** -0.5) + added
    weights = np.exp(scores) * is_seen
    return np.nan_to_num(weights / weights.sum(-1, keepdims=True)) @ values


def bag_sum(table, ids, lengths, weights=None):
    result = np.zeros((len(lengths), *table.shape[1:]))
    for position, bag in enumerate(np.repeat(np.arange(len(lengths)), lengths.astype(int))):
        result[bag] += table[ids[position]] * (1 if weights is None else weights[position])
    return result


def gru_cell(x, hidden, w, u, input_bias=0, hidden_bias=0):
    a, b = np.split(x @ w + input_bias, 3, -1), np.split(hidden @ u + hidden_bias, 3, -1)
    reset, update = sigmoid(a[0] + b[0]), sigmoid(a[1] + b[1])
    return (1 - update) * np.tanh(a[2] + reset * b[2]) + update * hidden


def lstm_cell(x, hidden, cell, w, u, bias=0):
    i, f, g, o = np.split(x @ w + hidden @ u + bias, 4, -1)
    cell = sigmoid(f) * cell + sigmoid(i) * np.tanh(g)
    return sigmoid(o) * np.tanh(cell), cell


def threefry(key, counters):
    """The two words for each 64-bit counter, with Python's integers."""
    keys = [int(key[0]), int(key[1]), int(key[0] ^ key[1]) ^ 0x1BD11BDA]
    words = []
    for counter in np.ravel(counters).tolist():
        a, b = ((counter >> 32) + keys[0]) % 2**32, (counter + keys[1]) % 2**32
        for round_ in range(20):
            distance = (13, 15, 26, 6, 17, 29, 16, 24)[round_ % 8]
            a = (a + b) % 2**32
            b = (b << distance | b >> 32 - distance) % 2**32 ^ a
            if round_ % 4 == 3:
                block = round_ // 4 + 1
                a, b = (a + keys[block % 3]) % 2**32, (b + keys[(block + 1) % 3] + block) % 2**32
        words.append((a, b))
    return np.array(words, np.uint32).reshape((*np.shape(counters), 2))


def random_words(key, shape):
    return np.moveaxis(threefry(key, np.arange(math.prod(shape)).reshape(shape)), -1, 0)


def random_bits(key, shape, width=32):
    a, b = random_words(key, shape)
    return a.astype(np.uint64) << np.uint64(32) | b if width > 32 else a ^ b


def random_normal(key, shape):
    a, b = (random_words(key, shape) + 0.5) / 2**32
    return np.sqrt(-2 * np.log(a)) * np.sin((b - 0.5) * np.pi)
