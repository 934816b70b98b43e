"""A valid program and its inputs, made from a recipe of bytes.

Each byte decides one choice, and 0 is the simplest. So Hypothesis shrinks a program by dropping
steps and lowering bytes.
"""

import math
import random
from contextlib import contextmanager

import numpy as np

from irc.dialects.constant import constant
from irc.dialects.elementwise import astype, convert
from irc.dialects.func import TIED, Function
from irc.dialects.graph.variables import Read, Variable
from irc.ir import OPS, Module, builder
from irc.ir.attributes import DenseElements, SymbolRef
from irc.ir.expr import substitute, variable
from irc.ir.types import ELEMENT_TYPES, TensorType, f32, f64, i1, i32

STEP_BYTES = 24
WIDTHS = (4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 256, 512, 1024, 8192, 65536)
"""Of vectors, register tiles, panels and the blocks of a sum."""
SIZES = sorted(
    {1, 2, 10, 20, 40, 100, 200, 3000, 20000} | {w + d for w in WIDTHS for d in (-1, 0, 1)}
)
NAMES = ("int", "call", "scratch", "f32", "R", "linux", "a.b", "a_b", "kernel_0", "n", "i", "first")
"""For values. C, the prelude or the emitter has a use for each."""
ELEMENTS = (*[f32] * 9, f64, f64, i32, *ELEMENT_TYPES)


class UnsuitableError(Exception):
    """The step has no valid op for the values at hand."""


def require(condition):
    if not condition:
        raise UnsuitableError


class Choices:
    def __init__(self, data):
        self.data, self.more = iter(data), random.Random(data) if any(data) else None

    def below(self, count):
        byte = next(self.data, None)
        if byte is None:
            byte = self.more.randrange(256) if self.more else 0
        return byte % count if count <= 64 else byte * count // 256

    def one_of(self, *options):
        return options[self.below(len(options))]

    def one_in(self, count):
        return self.below(count) == count - 1

    def shuffled(self, items):
        items = list(items)
        return [items.pop(self.below(len(items))) for _ in range(len(items))]


def special_values(element):
    if element.is_float:
        sizes = [0, 1e-45, 1e-40, 1e-30, 1e-7, 0.3, 0.5, 1, 1.5, 2, 2.5, 7, 20, 88, 104, 710, 6e4]
        sizes += [3e9, 2**31, 2**63, 3e38, np.inf, *([5e-324, 1e300] if element.bits == 64 else [])]
        with np.errstate(over="ignore"):
            return np.array([*sizes, *np.negative(sizes), np.nan]).astype(element.dtype)
    (low, high), bits = element.limits, element.bits
    values = [low, low + 1, -7, -2, -1, 0, 1, 2, 3, 4, bits - 1, bits, 100]
    values += [high // 2, high - 1, high]
    return np.array([value for value in values if low <= value <= high], element.dtype)


def _whole(numbers, shape, element):
    """Every order of summing these gives the same bits."""
    low, high = max(element.limits[0], -3), min(element.limits[1], 3)
    return numbers.integers(low, high, shape, endpoint=True)


def _any(numbers, shape, element):
    if element.is_float:
        return numbers.standard_normal(shape)
    return numbers.integers(*element.limits, shape, element.dtype, endpoint=True)


def _special(numbers, shape, element):
    """Sparse in a large tensor, or else every sum would be NaN."""
    array = np.asarray(_any(numbers, shape, element)).astype(element.dtype)
    pool = special_values(element)
    if element.is_float and numbers.random() < 0.5:
        pool = np.array([0, -0.0, -0.0, np.inf, -np.inf, np.nan]).astype(element.dtype)
    share = numbers.choice([0.7, 2 / max(array.size, 4)])
    return np.where(numbers.random(shape) < share, numbers.choice(pool, shape), array)


class Program:
    """`module` has a public @main. Its named sizes, if any, were chosen for `example`."""

    def __init__(self, recipe, makers):
        head, *steps = recipe
        self.makers, self.choose, self.seed = makers, Choices(head), list(head[-4:])
        self.most = self.choose.one_of(60, 60, 600, 600, 600, 6000, 6000, 70_000, 70_000, 200_000)
        self.element = self.choose.one_of(*ELEMENTS)
        self.numbers = self.choose.one_of(_whole, _whole, _any, _special)
        self.has_empties = self.choose.one_in(10)
        self.example = {}
        if self.choose.one_in(4):
            sizes = [size for size in SIZES if size**2 <= self.most]
            self.example = {"n": self.choose.one_of(*sizes[1:]), "m": self.choose.one_of(*sizes)}
        self.module, self.function = Module.empty(), Function.empty("main")
        self.module.add(self.function)
        self.sources, self.values, self.within = [], [], ()
        with builder.at_end(self.function.body):
            # A function knows a size from a parameter that has it.
            self.rulers = [self.parameter([variable(name)], i1) for name in self.example]
            ending = self.choose
            for step in steps:
                self.choose = Choices(step)
                self.step()
            self.choose = ending
            self.finish()

    def step(self):
        try:
            made = self.choose.one_of(*self.makers)(self)
        except UnsuitableError:
            return
        for value in made if isinstance(made, list) else [made]:
            self.values.append(value.named(self.choose.one_of(None, None, None, *NAMES)))

    def finish(self):
        self.values = self.values or [self.fresh(self.shape())]
        results = [x for x in self.values[:-1] if not x.uses and not self.choose.one_in(8)]
        results += self.values[-1:]
        others = self.values + self.function.parameters
        results += [self.choose.one_of(*others) for _ in range(self.choose.one_of(0, 0, 1, 2))]
        free, ties = dict(enumerate(self.function.parameters)), []
        for result in results:
            fitting = [at for at, parameter in free.items() if parameter.type == result.type]
            tie = self.choose.one_of(None, *fitting, *fitting)
            free.pop(tie, None)
            ties.append({} if tie is None else {TIED: tie})
        self.function.set_returns(results, ties)

    # Inputs.

    def calls(self):
        """Values for the named sizes: the example, and then others."""
        numbers = np.random.default_rng(self.seed)
        near = [size for size in SIZES if size <= 2 * max(self.example.values(), default=0)]
        others = [{name: int(numbers.choice(near)) for name in self.example} for _ in range(2)]
        shapes = {x.shaped.sizes for x in self.function.parameters}
        shapes |= {x.shaped.sizes or () for op in self.module.walk() for x in op.results}

        def fits(shape, sizes):
            known = [n for size in shape if isinstance(n := substitute(size, sizes), int)]
            return min(known, default=0) >= 0 and math.prod(known) <= 8 * max(self.most, 1000)

        return [self.example, *(x for x in others if x and all(fits(s, x) for s in shapes))]

    def arguments(self, sizes):
        return [source(sizes) for source in self.sources]

    def source(self, shape, element, between=None):
        seed = [*self.seed, self.choose.below(256), len(self.sources)]

        def array(sizes):
            numbers, known = np.random.default_rng(seed), [substitute(n, sizes) for n in shape]
            if between is None:
                return convert(np.asarray(self.numbers(numbers, known, element)), element)
            low, high = (substitute(end, sizes) for end in between)
            low, high = max(low, element.limits[0]), min(high - 1, element.limits[1])
            return np.asarray(numbers.integers(low, max(low, high) + 1, known), element.dtype)

        return array

    def parameter(self, shape, element, source=None):
        self.sources.append(source or self.source(shape, element))
        return self.function.add_parameter(TensorType(shape, element), f"x{len(self.sources) - 1}")

    def variable(self, shape, element, source=None):
        name, init = self.module.unused_name("v"), (source or self.source(shape, element))({})
        with builder.before(self.function):
            Variable.create(
                sym_name=name, type=TensorType(shape, element), init=DenseElements(init)
            )
        return SymbolRef(name)

    def fresh(self, shape, element=None, between=None, known_ahead=False):
        """A parameter, a constant or a variable. Integers may be asked for in `[low, high)`."""
        element = element or self.element
        source = self.source(shape, element, between)
        kind = self.choose.one_of(
            *["parameter"] * (1 if known_ahead else 7), "constant", "variable"
        )
        if kind == "parameter" or not all(isinstance(n, int) for n in (*shape, *(between or ()))):
            return self.parameter(shape, element, source)
        if kind == "constant":
            return constant(source({}))
        return Read.emit(variable=self.variable(shape, element, source))

    def number(self, element):
        """A constant of the kind that algebra looks for."""
        if self.choose.one_in(5):
            return constant(np.array(self.choose.one_of(*special_values(element))))
        numbers = (1, 0, 2, -1, -0.0, 0.5, 3, 4, 0.1, 7, -math.inf, math.inf, math.nan)
        return constant(convert(np.array(self.choose.one_of(*numbers), float), element))

    def indices(self, shape, low, high):
        element = self.choose.one_of(i32, *(each for each in ELEMENT_TYPES if each.is_integer))
        return self.fresh(shape, element, (low, high))

    # Sizes.

    def at(self, size):
        return substitute(size, self.example)

    def count(self, shape):
        return math.prod(max(self.at(size), 1) for size in shape)

    def size(self, beside=(), most=math.inf, least=0):
        """A size that leaves a tensor with the axes `beside` small enough."""
        room = max(min(self.most // self.count(beside), most), 2)
        names = [variable(name) for name, size in self.example.items() if size <= room]
        if names and self.choose.one_in(2):
            return self.choose.one_of(*names)
        if self.has_empties and not least and self.choose.one_in(4):
            return 0
        sizes = [size for size in SIZES if size <= room]
        return sizes[max(self.choose.below(len(sizes)) for _ in range(1 + (self.most > 6000)))]

    def shape(self, rank=None):
        rank = self.choose.one_of(1, 2, 2, 2, 2, 3, 3, 4, 0, 5) if rank is None else rank
        shape = []
        for left in range(rank, 0, -1):
            even_share = (self.most / self.count(shape)) ** (1 / left)
            shape.append(self.size(shape, self.choose.one_of(2, 2, 8) * even_share))
        return self.choose.shuffled(shape)

    def axis(self, x):
        return self.choose.below(x.rank)

    def axes(self, x):
        return tuple(self.choose.shuffled(range(x.rank))[: self.choose.one_of(1, 1, 1, 2, 3, 5)])

    # Operands.

    def any_element(self, kinds="fiub"):
        return self.choose.one_of(*(each for each in ELEMENTS if each.kind in kinds))

    def operand(self, kinds="fiub", ranks=range(7), most=math.inf, element=None):
        """Mostly the latest value that will do, so that ops form chains."""
        most = min(most, 3 * self.most)
        known = [x for x in self.values[::-1] if x.rank in ranks and self.count(x.shape) <= most]
        if known:
            x = known[min(self.choose.one_of(0, 0, 0, 0, 0, 1, 1, 2, 4), len(known) - 1)]
        else:
            rank = self.choose.one_of(*(n for n in (1, 2, 2, 2, 2, 3, 3, 4, 0, 5) if n in ranks))
            shape = self.shape(rank)
            require(self.count(shape) <= most)
            is_fitting = self.element.kind in kinds
            x = self.fresh(
                shape, element or (self.element if is_fitting else self.any_element(kinds))
            )
            self.values.append(x)
        return astype(
            x, element or (x.element if x.element.kind in kinds else self.any_element(kinds))
        )

    def like(self, shape, element, **options):
        known = [x for x in self.values[::-1] if x.shape == tuple(shape)]
        if known and not self.choose.one_in(3):
            return astype(self.choose.one_of(*known), element)
        require(self.count(shape) <= 8 * self.most)
        return self.fresh(shape, element, **options)

    def beside(self, x, element=None):
        """A value that broadcasts to `x`."""
        element = element or x.element
        if self.choose.one_in(4):
            return self.number(element)
        shape = [1 if self.choose.one_in(5) else size for size in x.shape]
        return self.like(shape[self.choose.one_of(0, 0, 0, 1, 2) :], element)

    @contextmanager
    def inside(self, region, kind):
        """Goes on in `region`. The values around it may be used, and its own may not leave it."""
        outer = self.values, self.within
        self.values, self.within = self.values + region.arguments, (*self.within, kind)
        region.op = self.function  # Until it has an op, so that symbols are found from inside.
        try:
            with builder.at_end(region):
                yield
        finally:
            self.values, self.within = outer


def emit(name, *operands, **attributes):
    return list(OPS[name].create(*operands, **attributes).results)
