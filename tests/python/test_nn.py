"""That irc.nn and irc.random reach their ops. The ops themselves are tested in tests/ops."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import irc
from irc import nn, random

ACTIVATIONS = "relu leaky_relu elu sigmoid tanh gelu silu softplus softmax log_softmax"


def every_layer(key):
    keys = iter(random.split(key, 40))

    def draw(*shape):
        return random.normal(next(keys), shape)

    x, images, hidden, one = draw(2, 3), draw(1, 4, 4, 2), draw(2, 1), irc.ones(3)
    return {name: getattr(nn, name)(x) for name in ACTIVATIONS.split()} | {
        "dense": nn.dense(images, draw(32, 2), draw(2)),
        "conv2d": nn.conv2d(images, draw(3, 3, 1, 2), [2, 1], "SAME", groups=2, bias=draw(2)),
        "max_pool2d": nn.max_pool2d(images, 2),
        "avg_pool2d": nn.avg_pool2d(images, 3, 1, 1),
        "layer_norm": nn.layer_norm(x, bias=one),
        "batch_norm": nn.batch_norm(x, one, one, one, one),
        "dropout": nn.dropout(x, 0.5, key=key),
        "attention": nn.attention(x, x, x, [True, False]),
        "embedding": nn.embedding(x, [1, 1, 0]),
        "bag_sum": nn.bag_sum(x, [1, 1, 0], [0, 3], one),
        "rnn_cell": nn.rnn_cell(x, hidden, draw(3, 1), draw(1, 1)),
        "gru_cell": nn.gru_cell(x, hidden, draw(3, 3), draw(1, 3), one),
        "lstm_cell": nn.lstm_cell(x, hidden, hidden, draw(3, 4), draw(1, 4), draw(4)),
        "squared_error": nn.squared_error(hidden, [1, 2]),
        "softmax_cross_entropy": nn.softmax_cross_entropy(x, [[0], [2]]),
        "mean": nn.mean(x, 0),
    }


def test_an_op_without_a_function_of_its_own_gets_one():
    assert irc.fmod(-7.0, 4.0) == -3
    assert not hasattr(irc.nn, "nothing")


def test_logsumexp():
    x = irc.asarray([[1000.0, 1000.0], [-np.inf, -np.inf], [np.inf, 0]])
    assert_allclose(nn.logsumexp(x, -1), [1000 + np.log(2), -np.inf, np.inf])
    assert_allclose(irc.grad(nn.logsumexp)(x[0]), [0.5, 0.5])


def test_approximate_gelu():
    assert_allclose(nn.gelu([-1.0, 2.0], approximate=True), [-0.158808, 1.954598], 1e-5)


def test_categorical():
    logits = irc.broadcast_to([np.log(0.25), -np.inf, np.log(0.75)], (2000, 3))
    shares = np.bincount(random.categorical(random.key(0), logits)) / 2000
    assert shares[1] == 0 and abs(shares[0] - 0.25) < 0.03


def test_eager_and_jit_agree(backend):
    jitted = irc.jit(every_layer, backend=backend)(random.key(0))
    irc.tree_map(lambda a, b: assert_allclose(a, b, 1e-4, 1e-5), jitted, every_layer(random.key(0)))


def test_dropout_draws_a_new_mask_at_each_call(backend):
    def drop(x):
        return nn.dropout(x, 0.25, training=True)

    x, masks = irc.ones(1000), []
    for function in (drop, irc.jit(drop, backend=backend)):
        nn.seed_dropout(3)
        masks.append([np.asarray(function(x)) for _ in range(2)])
    assert_array_equal(*masks)
    assert (masks[0][0] != masks[0][1]).any() and 200 < (masks[0][0] == 0).sum() < 300
    assert_array_equal([nn.dropout(x), nn.dropout(x, training=False)], 1)


@pytest.mark.parametrize("is_jitted", [False, True])
def test_batch_norm_updates_its_statistics_only_in_training(is_jitted, backend):
    mean, variance = (irc.Variable([value], trainable=False) for value in (0.0, 1.0))

    def normalize(x, training):
        return nn.batch_norm(x, [1.0], [0.0], mean, variance, training=training, epsilon=0)

    function = irc.jit(normalize, static_argnums=1, backend=backend) if is_jitted else normalize
    x = irc.asarray([[1.0], [5.0]])
    assert_allclose(function(x, False), x)
    assert_allclose(function(x, True), [[-1], [1]], rtol=1e-6)
    assert_allclose([mean, variance], [[0.3], [1.7]], rtol=1e-6)


def test_random(backend):
    def draw(seed):
        keys = random.split(random.fold_in(random.key(seed), 7), 4)
        return (
            random.uniform(keys[0], 2000, minval=2, maxval=4),
            random.randint(keys[1], 2000, -1, 3),
            random.bernoulli(keys[2], 0.25, 2000),
            random.permutation(keys[3], 10),
        )

    uniform, integers, flags, order = eager = [np.asarray(each) for each in draw(-5)]
    assert 2 <= uniform.min() < uniform.max() < 4 and abs(uniform.mean() - 3) < 0.05
    assert set(integers) == {-1, 0, 1, 2} and abs(flags.mean() - 0.25) < 0.04
    assert sorted(order) == list(range(10)) != list(order)
    irc.tree_map(assert_array_equal, list(irc.jit(draw, backend=backend)(-5)), eager)


@pytest.mark.parametrize("length", [1, 2])
def test_dense_keeps_the_axis_of_a_sequence_however_short(length):
    x, w = irc.ones((2, length, 4)), irc.ones((4, 3))
    assert nn.dense(x, w).shape == irc.jit(nn.dense)(x, w).shape == (2, length, 3)
    assert nn.dense(x[:, :1], w, flatten=True).shape == (2, 3)
