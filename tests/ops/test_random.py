"""Random numbers, and the values that variables start with."""

import math

import numpy as np
import pytest

from irc.dialects.graph.initializers import initial_value, is_random
from irc.dialects.graph.random import key_from_seed
from irc.ir import Error
from irc.ir.parser import parse
from irc.ir.types import bf16, f64
from tests.ops.cases import case, run_cases


def draws(backend, *requests):
    cases = [
        case(op, key_from_seed(7), shape=(20000,), gives=None, **attributes)
        for op, attributes in requests
    ]
    return [result for _, result in run_cases(cases, backend)]


def test_threefry_gives_its_published_test_vectors(backend):
    keys = np.uint32([[0, 0], [0x13198A2E, 0x03707344]])
    counters = np.uint64([0, 0x243F6A88_85A308D3])
    cases = [case("graph.random_fold_in", *x, gives=None) for x in zip(keys, counters, strict=True)]
    words = [result.tolist() for _, result in run_cases(cases, backend)]
    assert words == [[0x6B200159, 0x99BA4EFE], [0xC4923A9C, 0x483DF7A0]]


def test_normal_numbers_follow_the_distribution():
    (x,) = draws("interpreter", ("graph.random_normal", {}))
    for limit in (-3, -2, -1, 0, 0.5, 2):
        share = (1 + math.erf(limit / math.sqrt(2))) / 2
        assert (x < limit).mean() == pytest.approx(share, abs=4 * math.sqrt(share / len(x)))


def test_narrow_uniform_numbers_never_round_up_to_one():
    (x,) = draws("interpreter", ("graph.random_uniform", {"dtype": bf16}))
    assert (x.min(), x.max()) == (0, 1 - 2**-7)


def test_the_back_ends_draw_the_same_bits():
    requests = [("graph.random_uniform", {"low": -0.1}), ("graph.random_normal", {})]
    requests.append(("graph.random_normal", {"dtype": f64}))
    compiled, interpreted = (draws(backend, *requests) for backend in ("c", "interpreter"))
    assert [x.tobytes() for x in compiled] == [x.tobytes() for x in interpreted]


def variable(init, type_="30x40x50xf32", name="w"):
    return parse(f"graph.variable @{name} {{init = {init}}} : tensor<{type_}>").find(name)


@pytest.mark.parametrize(
    ("init", "mean", "deviation"),
    [
        ("#graph.uniform<fan_in>", 0, 1200**-0.5),
        ("#graph.uniform<-1, 5.0>", 2, 3**0.5),
        ("#graph.normal<fan_in>", 0, 1200**-0.5),
        ("#graph.normal<1, 2e-2>", 1, 0.02),
    ],
)
def test_random_initializers(init, mean, deviation):
    value = initial_value(variable(init), 0)
    assert is_random(variable(init))
    assert (value.shape, value.dtype) == ((30, 40, 50), np.float32)
    assert (value.mean(), value.std()) == pytest.approx((mean, deviation), abs=deviation / 50)


def test_a_random_value_depends_on_the_seed_and_the_name():
    first, again, reseeded, renamed = (
        initial_value(variable("#graph.normal<0, 1>", "f64", name), seed)
        for name, seed in (("w", 0), ("w", 0), ("w", -1), ("v", 0))
    )
    assert first == again and len({float(first), float(reseeded), float(renamed)}) == 3


@pytest.mark.parametrize(
    ("init", "type_", "expected"),
    [
        ("0.5", "2xbf16", [0.5, 0.5]),
        ("3 : i32", "i64", 3),
        ("true", "1xi1", [True]),
        ("dense<[1, 2]> : tensor<2xui8>", "2xui8", [1, 2]),
    ],
)
def test_fixed_initializers(init, type_, expected):
    declared = variable(init, type_)
    value = initial_value(declared, 0)
    assert not is_random(declared)
    assert (value.tolist(), value.dtype) == (expected, declared.type.element.dtype)


def test_a_variable_may_have_no_value():
    with pytest.raises(Error, match="@w has no value"):
        initial_value(parse("graph.variable @w : tensor<f32>").find("w"), 0)
