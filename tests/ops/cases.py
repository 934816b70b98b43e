"""Uses of ops on seeded random operands, each with its result in plain NumPy.

The tests of values, types, gradients and back ends all draw on the same cases.
"""

import zlib
from dataclasses import dataclass

import numpy as np

from irc.dialects.func import entry_function
from irc.frontend.compiled import compile
from irc.ir.parser import parse
from irc.ir.printer import Printer, PrintOptions
from irc.ir.types import SCALAR_TYPES, type_of

TOLERANCE = {"float64": 1e-11, "float32": 1e-5, "float16": 2e-3, "bfloat16": 2e-2}
"""How far floats may be from the right value: this fraction of it, plus this fraction of the
tensor's largest finite element, since sums may be reordered."""

FAMILIES = {}
"""Functions that take a `Draw` and yield cases, by name."""


def family(function):
    FAMILIES[function.__name__] = function
    return function


@dataclass
class Case:
    op: str
    operands: list
    reference: object
    attributes: dict
    regions: str = ""

    @property
    def is_differentiable(self):
        return not (self.op == "graph.scatter" and self.regions)

    def line(self, names):
        attributes = Printer(PrintOptions()).dictionary(self.attributes)
        return f"{self.op} {', '.join(names)} {self.regions} {attributes}"

    def expected(self):
        with np.errstate(all="ignore"):
            values = self.reference(*map(widened, self.operands))
        return [np.asarray(each) for each in (values if isinstance(values, tuple) else [values])]

    def __str__(self):
        return self.line(str(type_of(operand)) for operand in self.operands)


def case(op, *operands, gives, regions="", **attributes):
    return Case(op, [np.asarray(operand) for operand in operands], gives, attributes, regions)


def is_float(array):
    return array.dtype.kind not in "iub"


def widened(array):
    return array.astype(np.float64) if is_float(array) else array


class Draw:
    """Random sizes from `pool`, and random arrays. `element` names the type of float to use."""

    def __init__(self, seed, element="f32", pool=(2, 3, 4, 5)):
        self.generator = np.random.default_rng(zlib.crc32(str(seed).encode()))
        self.type = SCALAR_TYPES[element]
        self.pool = pool

    def choice(self, *options):
        return options[self.generator.integers(len(options))]

    def sizes(self, count, least=0):
        return [max(self.choice(*self.pool), least) for _ in range(count)]

    def floats(self, *shape, scale=1.0):
        return np.asarray(self.generator.normal(0, scale, shape)).astype(self.type.dtype)

    def positives(self, *shape):
        return np.asarray(self.generator.uniform(0.5, 1.5, shape)).astype(self.type.dtype)

    def truths(self, *shape):
        return np.asarray(self.generator.random(shape) < 0.6)

    def integers(self, low, high, *shape):
        """In `[low, high)`, of any integer type that holds that range."""
        names = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
        fitting = [n for n in names if np.iinfo(n).min <= low and high <= np.iinfo(n).max]
        return np.asarray(self.generator.integers(low, high, shape), self.choice(*fitting))

    def bits(self, *shape, dtype):
        """Integers from the whole of their range."""
        limits = np.iinfo(dtype)
        return np.asarray(self.generator.integers(limits.min, limits.max, shape, dtype, True))

    def anything(self, *shape):
        """Floats half of the time, and otherwise i1 or small integers."""
        make = self.choice(self.floats, self.floats, self.truths, None)
        return make(*shape) if make else self.integers(0, 9, *shape)


def module_of(cases, spell=lambda operand: type_of(operand)):
    """A module whose @main takes the operands of all `cases` and returns all their results."""
    parameters, lines = [], []
    for each in cases:
        names = [f"%x{len(parameters) + k}" for k in range(len(each.operands))]
        parameters += [f"{n}: {spell(x)}" for n, x in zip(names, each.operands, strict=True)]
        lines.append(each.line(names))
    body = "\n".join(lines)
    module = parse(f"func.func @main({', '.join(parameters)}) {{\n{body}\nfunc.return\n}}")
    function = entry_function(module)
    function.set_returns([result for op in function.body for result in op.results])
    return module


def run(module, arguments, backend="interpreter"):
    return [np.asarray(each) for each in compile(module, backend).main.results(*arguments)]


def run_cases(cases, backend="interpreter"):
    """Each result of each case, with that case."""
    module = module_of(cases)
    ops = zip(cases, entry_function(module).body, strict=False)
    owners = [each for each, op in ops for _ in op.results]
    results = run(module, [x for each in cases for x in each.operands], backend)
    return list(zip(owners, results, strict=True))


def assert_close(actual, expected, label=""):
    assert actual.shape == expected.shape, str(label)
    if not is_float(actual):
        np.testing.assert_array_equal(actual, expected, err_msg=str(label))
        return
    tolerance, expected = TOLERANCE[actual.dtype.name], expected.astype(np.float64)
    largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(
        widened(actual), expected, rtol=tolerance, atol=tolerance * largest, err_msg=str(label)
    )
