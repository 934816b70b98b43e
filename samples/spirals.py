"""Tells two spirals apart. One jitted function does a whole step, on weights that it reuses."""

import itertools

import irc


def make_spirals(count):
    turn = irc.linspace(0.5, 7.0, count)
    arm = irc.stack([turn * irc.cos(turn), turn * irc.sin(turn)], axis=1) / 4
    return irc.concat([arm, -arm]), irc.arange(2 * count) // count


def make_layers(key, sizes):
    keys = irc.random.split(key, len(sizes) - 1)
    return [
        {"w": irc.random.normal(key, shape) / shape[0] ** 0.5, "b": irc.zeros(shape[1])}
        for key, shape in zip(keys, itertools.pairwise(sizes), strict=True)
    ]


def predict(layers, x):
    for layer in layers[:-1]:
        x = irc.tanh(x @ layer["w"] + layer["b"])
    return x @ layers[-1]["w"] + layers[-1]["b"]


def loss(layers, x, labels):
    return irc.mean(irc.nn.softmax_cross_entropy(predict(layers, x), labels))


def descend(layers, x, labels, rate):
    gradients = irc.grad(loss)(layers, x, labels)
    return irc.tree_map(lambda w, g: w - rate * g, layers, gradients)


step = irc.jit(descend, donate_argnums=0)
points, labels = make_spirals(100)
layers = make_layers(irc.random.key(0), [2, 16, 16, 2])
for count in range(5000):
    layers = step(layers, points, labels, 0.3 * (1 - count / 5000))

accuracy = irc.mean(irc.argmax(predict(layers, points), axis=1) == labels)
print(f"accuracy: {accuracy:.2f}")
