"""Seeded random programs, which chain ops in the ways that fusion and scheduling care about."""

import math
import random

import numpy as np

from irc.dialects import functions
from irc.dialects.constant import constant
from irc.dialects.elementwise import astype
from irc.dialects.func import TIED, Function
from irc.dialects.graph import contraction, control, indexing, reduction, shape
from irc.ir import Error, Module, Region, builder
from irc.ir.expr import substitute, variable
from irc.ir.types import TensorType, f32, f64, i32

SIZES = [1, 2, 3, 4, 5, 7, 8, 9, 12, 16, 17, 24, 31, 32, 40, 64, 100, 130]
MOST_ELEMENTS = 40_000


class Program:
    """Elements are small integers, so that every order of summation gives the same bits."""

    def __init__(self, seed, length=10):
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.element = self.random.choice([f32, f32, f32, f64, i32])
        self.module, self.function = Module.empty(), Function.empty("main")
        self.module.add(self.function)
        self.inputs, self.values = [], []
        with builder.at_end(self.function.body):
            self.values.append(self.fresh(self.any_shape()))
            self.grow(length, depth=0)
            self.finish()

    def finish(self):
        results = self.values[-1:] + self.random.choices(self.values, k=self.random.randrange(4))
        free, ties = dict(enumerate(self.function.parameters)), []
        for result in results:
            fitting = [n for n, parameter in free.items() if parameter.type == result.type]
            tie = self.random.choice(fitting) if fitting and self.random.random() < 0.7 else None
            free.pop(tie, None)
            ties.append({} if tie is None else {TIED: tie})
        self.function.set_returns(results, ties)

    def any_shape(self):
        while math.prod(sizes := self.random.choices(SIZES, k=self.random.randint(1, 4))) > 20_000:
            pass
        return sizes

    def fresh(self, sizes, element=None, low=-3, high=4):
        element = element or self.element
        array = np.asarray(self.numbers.integers(low, high, sizes), element.dtype)
        if self.random.random() < 0.2:
            return constant(array)
        self.inputs.append(array)
        return self.function.add_parameter(TensorType(sizes, element))

    def like(self, sizes):
        known = [value for value in self.values if value.shape == tuple(sizes)]
        return (
            self.random.choice(known) if known and self.random.random() < 0.7 else self.fresh(sizes)
        )

    def grow(self, length, depth):
        makers = [getattr(self, name) for name in dir(self) if name.startswith("make_")]
        makers += [self.make_binary, self.make_contract, self.make_reduce] * 2
        for _ in range(length):
            x = self.random.choice(self.values[-3:] if self.random.random() < 0.8 else self.values)
            self.depth = depth
            try:
                value = self.random.choice(makers)(x)
            except (Error, IndexError, ValueError):  # The op does not suit this shape.
                continue
            if value is not None and self.typical(value.shaped.count) <= MOST_ELEMENTS:
                self.values.append(value)

    def typical(self, size):
        return size

    def small(self, x):
        return functions.minimum(functions.maximum(x, -5), 5)

    def make_unary(self, x):
        return self.random.choice([functions.negative, functions.abs_, functions.sign])(x)

    def make_binary(self, x):
        sizes = [size if self.random.random() < 0.8 else 1 for size in x.shape]
        function = self.random.choice([functions.add, functions.subtract, functions.multiply])
        return self.small(function(x, self.like(sizes[self.random.choice([0, 0, 1]) :])))

    def make_where(self, x):
        iota = shape.Iota.emit(shape=x.shape, axis=self.random.randrange(x.rank))
        return functions.where((iota % 3 < 2) ^ (self.like(x.shape) > 0), x, self.like(x.shape))

    def make_reshape(self, x):
        count, sizes = x.shaped.count, []
        for _ in range(self.random.randrange(3)):
            sizes.append(self.random.choice([n for n in range(1, 131) if count % n == 0]))
            count //= sizes[-1]
        return shape.reshape(x, [*sizes, count])

    def make_transpose(self, x):
        return shape.transpose(x, self.random.sample(range(x.rank), x.rank))

    def make_reverse(self, x):
        return shape.Reverse.emit(x, axes=(self.random.randrange(x.rank),))

    def make_broadcast(self, x):
        return shape.broadcast_to(x, [self.random.choice(SIZES[:6]), *x.shape])

    def make_slice(self, x):
        sizes = map(self.typical, x.shape)
        start = tuple(self.random.choice([0, self.random.randrange(size)]) for size in sizes)
        step = tuple(self.random.choice([1, 1, 2]) for _ in x.shape)
        return shape.Slice.emit(x, start=start, stop=x.shape, step=step)

    def make_pad(self, x):
        low, high, interior = (tuple(self.random.choices([0, 0, 1], k=x.rank)) for _ in range(3))
        return shape.Pad.emit(x, self.like([]), low=low, high=high, interior=interior)

    def make_concat(self, x):
        return shape.Concat.emit(x, self.like(x.shape), axis=self.random.randrange(x.rank))

    def make_reduce(self, x):
        axes = self.random.sample(range(x.rank), self.random.randint(1, x.rank))
        combine, keepdims = self.random.choice(["add", "maximum"]), self.random.random() < 0.6
        total = self.small(reduction.reduce(x, combine, axes, keepdims))
        return self.small(x - total) if keepdims else total

    def make_cumulative(self, x):
        return self.small(
            reduction.Cumulative.emit(x, combine="add", axis=self.random.randrange(x.rank))
        )

    def make_contract(self, x):
        sizes = dict(zip("abcdefgh", x.shape, strict=False))
        left = "".join(sizes)
        summed = self.random.sample(left, self.random.choice([1, 1, 2]))
        batch = [letter for letter in left if letter not in summed and self.random.random() < 0.2]
        sizes["z"] = self.random.choice(SIZES)
        right = self.random.sample([*summed, *batch, "z"], len(summed) + len(batch) + 1)
        kept = [letter for letter in sizes if letter not in summed]
        if self.random.random() < 0.3:
            self.random.shuffle(kept)
        spec = f"{left},{''.join(right)}->{''.join(kept)}"
        return self.small(contraction.contract(spec, x, self.like([sizes[each] for each in right])))

    def make_windows(self, x):
        axis, size, step = self.random.randrange(x.rank), *self.random.choices([1, 2, 3], k=2)
        sliding = {"axes": (axis,), "strides": (step,)}
        windows = contraction.Windows.emit(x, sizes=(size,), **sliding)
        if self.random.random() < 0.5:
            return windows
        windows = windows * self.like(windows.shape)
        return self.small(contraction.OverlapAdd.emit(windows, extents=(x.shape[axis],), **sliding))

    def indices(self, x):
        axis, mode = self.random.randrange(x.rank), self.random.choice(["error", "clamp", "skip"])
        slack = 0 if mode == "error" else 2
        sizes = self.random.choices(SIZES[:8], k=self.random.randrange(3))
        indices = self.fresh(sizes, i32, -slack, x.shape[axis] + slack)
        return indices, {"axis": axis, "out_of_range": mode}

    def make_gather(self, x):
        indices, attributes = self.indices(x)
        return indexing.Gather.emit(x, indices, **attributes)

    def make_scatter(self, x):
        indices, attributes = self.indices(x)
        axis, combine = attributes["axis"], self.random.choice(["add", "maximum", None])
        updates = self.like(x.shape[:axis] + indices.shape + x.shape[axis + 1 :])
        return indexing.Scatter.emit(x, updates, indices, combine=combine, **attributes)

    def make_update(self, x):
        sizes = tuple(self.random.randint(1, self.typical(size)) for size in x.shape)
        first, second = ([self.fresh([], i32, -1, size) for size in x.shape] for _ in range(2))
        part = indexing.DynamicSlice.emit(x, *first, sizes=sizes)
        return indexing.UpdateSlice.emit(x, -part, *second)

    def region(self, arguments, like):
        region, outer = Region(each.type for each in arguments), self.values
        self.values = outer + region.arguments
        with builder.at_end(region):
            self.grow(4, self.depth + 1)
            control.Yield.create(*(self.like(each.shape) for each in like))
        self.values = outer
        return region

    def make_scan(self, x):
        if self.depth or self.typical(x.shape[0]) > 12:
            return None
        carries = [self.like(x.shape[1:]) for _ in range(2)]
        body = self.region(carries + carries[:1], carries + carries[:1])
        reverse = self.random.random() < 0.5
        op = control.Scan.create(*carries, x, regions=[body], carry_count=2, reverse=reverse)
        self.values += op.results[:2]
        return op.results[2]

    def make_cond(self, x):
        if self.depth:
            return None
        condition = astype(self.like([]), i32) > 0
        return control.Cond.emit(condition, regions=[self.region([], [x]) for _ in range(2)])


class SymbolicProgram(Program):
    """Some sizes are the names `n` and `m`. `arguments` draws inputs for values of those."""

    NAMES = (variable("n"), variable("m"))

    def any_shape(self):
        sizes = [self.NAMES[0], *self.random.choices([*self.NAMES, *SIZES[:10]], k=2)]
        return self.random.sample(sizes, 3)[: self.random.randint(2, 3)]

    def typical(self, size):
        return substitute(size, {"n": 9, "m": 6})

    def fresh(self, sizes, element=None, low=-3, high=4):
        self.inputs.append((low, high))
        return self.function.add_parameter(TensorType(sizes, element or self.element))

    def arguments(self, values):
        arrays = []
        for ends, parameter in zip(self.inputs, self.function.parameters, strict=True):
            low, high, *sizes = (substitute(each, values) for each in (*ends, *parameter.shape))
            numbers = self.numbers.integers(low, max(high, low + 1), sizes)
            arrays.append(numbers.astype(parameter.element.dtype))
        return arrays

    def make_reshape(self, x):
        axis = self.random.randrange(x.rank - 1)
        joined = [*x.shape[:axis], x.shape[axis] * x.shape[axis + 1], *x.shape[axis + 2 :]]
        return shape.reshape(x, self.random.choice([joined, x.shape[::-1]]))

    def make_size(self, x):
        return self.small(x + shape.size_value(self.random.choice(x.shape), x.element) % 3)
