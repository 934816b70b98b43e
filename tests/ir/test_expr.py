"""Simplified expressions keep their value, and stay within their bounds."""

import itertools
import operator
import random
from dataclasses import dataclass

import pytest

from irc.ir import expr
from irc.ir.expr import bounds, stride, substitute, variable
from irc.ir.ranges import common_factor, highest, lowest, proves, quotient
from irc.ir.syntax import parse_sizes


@dataclass(frozen=True)
class Counter:
    name: str
    low: int
    high: int

    def bounds(self):
        return self.low, self.high


def random_formula(generator, leaves, depth):
    """A function that computes the same formula on expressions as on integers."""
    if depth == 0 or generator.random() < 0.1:
        leaf = generator.choice([*leaves, *leaves, generator.randint(-9, 9)])
        return lambda values, extremes: values.get(leaf, leaf)
    left, right = (random_formula(generator, leaves, depth - 1) for _ in range(2))
    number = generator.choice([-3, 1, 2, 3, 4, 6, 8, 16])
    divide = generator.choice([operator.floordiv, operator.mod])
    return generator.choice([
        lambda *given: left(*given) + right(*given),
        lambda *given: left(*given) * number + right(*given),
        lambda *given: left(*given) - right(*given),
        lambda *given: left(*given) * right(*given),
        lambda *given: divide(left(*given), number),
        lambda *given: divide(left(*given), number),
        lambda *given: divide(left(*given), given[1][1](right(*given), 1)),
        lambda *given: given[1][number % 2](left(*given), right(*given)),
    ])  # fmt: skip


def simplified(formula, leaves):
    return formula({leaf: variable(leaf) for leaf in leaves}, (expr.minimum, expr.maximum))


@pytest.mark.parametrize("seed", range(4))
def test_simplification_agrees_with_brute_force(seed):
    generator = random.Random(seed)
    ranges = {Counter("i", 0, 3): range(4), Counter("j", -2, 5): range(-2, 6), "n": (0, 1, 7)}
    for _ in range(150):
        formula = random_formula(generator, ranges, 3)
        size = simplified(formula, ranges)
        low, high = bounds(size)
        for point in itertools.product(*ranges.values()):
            values = dict(zip(ranges, point, strict=True))
            expected = formula(values, (min, max))
            assert substitute(size, values) == expected, (size, values)
            assert low <= expected <= high, (size, values)


def test_printed_sizes_read_back_the_same():
    generator = random.Random(0)
    for _ in range(600):
        size = simplified(random_formula(generator, ["m", "n"], 3), ["m", "n"])
        assert parse_sizes(str(size)) == [size]


def test_ranges_remove_divisions():
    row, column = variable(Counter("row", 0, 9)), variable(Counter("column", 0, 7))
    assert (row * 8 + column) // 8 == row
    assert (row * 8 + column) % 8 == column
    assert (row * 8 + column) // 16 == row // 2
    assert expr.minimum(column, 7) == column


def test_equal_polynomials_are_equal():
    m, n = variable("m"), variable("n")
    assert (m + n) * (m - n) == m * m - n * n
    assert (6 * m * n) // (2 * n) == 3 * m
    assert m + 1 - m == 1


def test_long_division():
    h, w = variable("h"), variable("w")
    assert quotient(64 * (h - 2) * (w - 4), w - 4) == 64 * h - 128
    assert quotient(h * w + 1, w) is None
    assert common_factor(12 * h * w, 8 * w) == 4 * w


@dataclass(frozen=True)
class Axis:
    name: str
    size: object

    def ends(self):
        return 0, self.size - 1

    def bounds(self):
        return 0, bounds(self.size)[1] - 1


def test_what_is_proved_of_symbolic_ranges_holds():
    generator, n, proved = random.Random(0), variable("n"), 0
    i, j = Axis("i", n), Axis("j", n - 2)
    for _ in range(600):
        formula = random_formula(generator, [i, j, "n"], 2)
        size = simplified(formula, [i, j, "n"])
        ends, is_proved = (lowest(size), highest(size)), proves(size)
        proved += is_proved
        for count in (3, 4, 9):
            low, high = (end if end is None else substitute(end, {"n": count}) for end in ends)
            for point in itertools.product(range(count), range(count - 2)):
                values = {i: point[0], j: point[1], "n": count}
                value = formula(values, (min, max))
                assert substitute(size, values) == value, (size, values)
                assert value >= 0 or not is_proved, (size, values)
                assert (low is None or low <= value) and (high is None or value <= high), size
    assert proved > 100
    assert divmod(variable(i) * (n - 2) + variable(j), n - 2) == (variable(i), variable(j))


def test_stride():
    i, j = variable("i"), variable("j")
    assert [stride(3 * i + j // 2, leaf) for leaf in "ijk"] == [3, None, 0]
