"""Random numbers that are a pure function of a key and each element's position.

The generator is Threefry-2x32 with 20 rounds (Salmon, Moraes, Dror and Shaw, 2011). A key is a
`tensor<2xui32>`, and any two different keys give independent numbers. Only exactly rounded
operations are used, so every back end and target gives the same bits.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from irc.dialects import functions
from irc.dialects.composite import Composite
from irc.dialects.constant import constant
from irc.dialects.elementwise import astype, bitcast
from irc.dialects.graph.shape import Concat, Iota, Slice, reshape
from irc.ir import Op, Value
from irc.ir.conditions import may_be_nonnegative
from irc.ir.declaration import COUNT, NUMBER, Attribute, Operand, dtype_of_result, shape_of_result
from irc.ir.expr import product
from irc.ir.types import (
    Array,
    ScalarType,
    Shape,
    TensorType,
    compatible,
    f32,
    f64,
    integer_type,
    ui32,
    ui64,
)

KEY_TYPE = TensorType((2,), ui32)

_ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))
_PARITY = 0x1BD11BDA
_FRACTION_BITS = {"f16": 10, "bf16": 7, "f32": 23, "f64": 52}


def key_from_seed(seed: int) -> Array:
    return np.array(divmod(seed % 2**64, 2**32), np.uint32)


def check_key(op: Op, key: Value) -> None:
    if not compatible(key.type, KEY_TYPE):
        op.fail(f"needs a key of {KEY_TYPE}, not {key.type}")


def _threefry(key: Value, high: Value, low: Value) -> tuple[Value, Value]:
    """The two words that `key` turns the counter `(high, low)` into."""
    words = [reshape(Slice.emit(key, start=(k,), stop=(k + 1,)), ()) for k in (0, 1)]
    words.append(words[0] ^ words[1] ^ _PARITY)
    a, b = high + words[0], low + words[1]
    for block in range(1, 6):
        for distance in _ROTATIONS[(block - 1) % 2]:
            a = a + b
            b = ((b << distance) | (b >> (32 - distance))) ^ a
        a, b = a + words[block % 3], b + (words[(block + 1) % 3] + block)
    return a, b


def _halves(counter: Value) -> tuple[Value, Value]:
    high = astype(counter >> 32, ui32) if counter.element.bits == 64 else constant(0, ui32)
    return high, astype(counter, ui32)


def _as_keys(words: Sequence[Value]) -> Value:
    return Concat.emit(*(reshape(word, (*word.shape, 1)) for word in words), axis=-1)


class _Keyed(Composite):
    key = Operand()

    def words(self, shape: Shape) -> tuple[Value, Value]:
        """Two random words for each element of `shape`."""
        check_key(self, self.key)
        count = product(shape)
        element = ui32 if may_be_nonnegative(2**32 - count) else ui64
        positions = reshape(Iota.emit(shape=(count,), dtype=element), shape)
        return _threefry(self.key, *_halves(positions))


class RandomSplit(_Keyed, name="graph.random_split"):
    """`count` new keys, as the rows of a matrix."""

    count = Attribute(COUNT, 2)

    def expand(self) -> Value:
        return _as_keys(self.words((self.count,)))


class RandomFoldIn(_Keyed, name="graph.random_fold_in"):
    """A new key for each integer in `data`, such as a step's number."""

    data = Operand()

    def expand(self) -> Value:
        check_key(self, self.key)
        if not self.data.element.is_integer:
            self.fail(f"folds in integers, not {self.data.type}")
        return _as_keys(_threefry(self.key, *_halves(self.data)))


class _Drawing(_Keyed):
    shape = shape_of_result()
    dtype = dtype_of_result(f32)

    def result_elements(self) -> list[ScalarType]:
        return [self.dtype]

    def bits(self, width: int) -> Value:
        """At least `width` random bits for each element."""
        a, b = self.words(self.shape)
        return (astype(a, ui64) << 32) | astype(b, ui64) if width > 32 else a ^ b

    def working_type(self) -> ScalarType:
        if not self.dtype.is_float:
            self.fail(f"draws floats, not {self.dtype}")
        return f32 if self.dtype.is_half else self.dtype


class RandomBits(_Drawing, name="graph.random_bits"):
    """Integers, every value of `dtype` being as likely as any other."""

    dtype = dtype_of_result(ui32)

    def expand(self) -> Value:
        if not self.dtype.is_integer:
            self.fail(f"draws integers, not {self.dtype}")
        return astype(self.bits(self.dtype.bits), self.dtype)


class RandomUniform(_Drawing, name="graph.random_uniform"):
    """`low + (high - low) * u`, for `u` spread evenly over [0, 1)."""

    low = Attribute(NUMBER, 0)
    high = Attribute(NUMBER, 1)

    def expand(self) -> Value:
        working, width = self.working_type(), _FRACTION_BITS[self.dtype.name]
        bits = self.bits(width)
        top = bitcast(bits >> (bits.element.bits - width), integer_type(working.bits))
        drawn = astype(top, working) * ((self.high - self.low) * 2.0**-width)
        return astype(drawn + self.low if self.low else drawn, self.dtype)


class RandomNormal(_Drawing, name="graph.random_normal"):
    """Floats from the standard normal distribution, by the Box-Muller transform."""

    def expand(self) -> Value:
        working = self.working_type()
        a, b = ((astype(word, working) + 0.5) * 2.0**-32 for word in self.words(self.shape))
        terms = 11 if working is f64 else 6
        radius = functions.sqrt(_log(a, terms) * -2)
        return astype(radius * _sin((b - 0.5) * math.pi, terms), self.dtype)


# The back ends' own log and sin may differ in the last place. These series cannot.


def _odd_series(x: Value, coefficients: Sequence[float]) -> Value:
    square, total = x * x, constant(coefficients[-1], x.element)
    for coefficient in coefficients[-2::-1]:
        total = total * square + coefficient
    return total * x


def _sin(x: Value, terms: int) -> Value:
    """For angles within a quarter turn of 0."""
    return _odd_series(x, [(-1) ** k / math.factorial(2 * k + 1) for k in range(terms)])


def _log(x: Value, terms: int) -> Value:
    """For positive normal floats: takes out the nearest power of two, and uses 2·atanh's series."""
    integers, width = integer_type(x.element.bits), _FRACTION_BITS[x.element.name]
    bits = bitcast(x, integers)
    exponent = (bits - bitcast(constant(math.sqrt(0.5), x.element), integers)) >> width
    rest = bitcast(bits - (exponent << width), x.element)
    series = _odd_series((rest - 1) / (rest + 1), [2 / (2 * k + 1) for k in range(terms)])
    return astype(exponent, x.element) * math.log(2) + series
