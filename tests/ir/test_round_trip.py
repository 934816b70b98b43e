"""Printing and then parsing changes nothing, in either form, and through the real mlir-opt."""

import random
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from irc.dialects.constant import constant
from irc.dialects.func import Function
from irc.ir import builder
from irc.ir.attributes import UNIT, DenseElements, SymbolRef, TypedNumber, attribute_key
from irc.ir.diagnostics import Location
from irc.ir.expr import variable
from irc.ir.parser import parse
from irc.ir.printer import PrintOptions, print_ir
from irc.ir.types import ELEMENT_TYPES, FunctionType, TensorType, f32, i8
from tests.ops.cases import FAMILIES, Draw, module_of

GENERIC = PrintOptions(generic=True, debuginfo=True)
MLIR_OPT = next(
    filter(None, map(shutil.which, ["mlir-opt", "mlir-opt-19"])),
    max(Path("/usr/lib").glob("llvm-*/bin/mlir-opt"), default=None),
)
ODD_WORDS = [
    *("a.b", "a_b", "7", "0", "x_1", "x", "int", "true", "inf", "f32", "loc", "unit", "return"),
    *("fit sin(x)", 'say "hi"', "back\\slash", "\\41", "tab\t\r\n", "naïve 模型", "// */", "<{%@"),
]


def random_attribute(generator, depth=2):
    nested = [random_attribute(generator, depth - 1) for _ in range(depth)]
    return generator.choice([
        generator.choice([True, False, UNIT, 0, -(2**63), 2**63 - 1]),
        generator.choice([0.0, -0.0, 1e-320, 1e22, -np.inf, generator.random()]),
        generator.choice(["", *ODD_WORDS]),
        SymbolRef(generator.choice(ODD_WORDS)),
        generator.choice([TypedNumber(-3, i8), TypedNumber(0.5, f32), variable("n") // 2 + 1]),
        generator.choice([f32, TensorType(None, i8), FunctionType((f32,), ())]),
        DenseElements(np.arange(generator.randrange(3), dtype=np.int16)),
        tuple(nested),
        dict(zip(generator.sample(ODD_WORDS, depth), nested, strict=True)),
    ])  # fmt: skip


def odd_names_and_attributes():
    generator, module = random.Random(0), parse("")
    for name in ODD_WORDS:
        function = Function.empty(name, Location(name, 3, 4))
        x = function.add_parameter(TensorType((variable("n") + 1,), f32), name)
        with builder.at_end(function.body, Location(name)):
            for _ in range(10):
                x = (-x).named(generator.choice([None, *ODD_WORDS]))
                x.op.attributes["test.note"] = random_attribute(generator)
        function.set_returns([x])
        module.add(function)
    return module


def constants_of_random_bits():
    generator, module, function = np.random.default_rng(0), parse(""), Function.empty("main")
    module.add(function)
    function.location = Location("bits")
    with builder.at_end(function.body, function.location):
        for element in ELEMENT_TYPES:
            for shape in ((), (1,), (0,), (2, 0, 3), (9, 10), (3, 50)):
                top = 2**element.bits
                bits = generator.integers(0, top, shape, f"u{element.bytes}")
                constant(np.asarray(bits).view(element.dtype))
            for special in (np.nan, -np.inf, -0.0) if element.is_float else element.limits:
                constant(np.full(2, special, element.dtype))
    function.set_returns([])
    return module


def every_graph_op():
    return module_of([each for name, cases in FAMILIES.items() for each in cases(Draw(name))])


def golden(dialect):
    path = Path(__file__).parents[1] / "golden" / "dialects" / dialect / "ops.mlir"
    return pytest.param(lambda: parse(path.read_text(encoding="utf-8")), id=dialect)


MODULES = [odd_names_and_attributes, constants_of_random_bits, every_graph_op]
MODULES += map(golden, ["func", "graph", "nn", "kernel", "loop"])


def structure(module, with_locations=True):
    """All that a module says, the names of values aside."""
    numbers, ops = {}, []
    for op in module.walk():
        defined = [*op.results, *(x for region in op.regions for x in region.arguments)]
        numbers.update({x: number for number, x in enumerate(defined, len(numbers))})
        ops.append((
            op.name,
            [numbers[x] for x in op.operands],
            [x.type for x in defined],
            {name: attribute_key(value) for name, value in op.attributes.items()},
            op.location if with_locations else None,
        ))  # fmt: skip
    return ops


@pytest.mark.parametrize("options", [PrintOptions(), GENERIC], ids=["short", "generic"])
@pytest.mark.parametrize("make", MODULES)
def test_print_then_parse_is_the_identity(make, options):
    module = make()
    text = print_ir(module, options)
    again = parse(text)
    assert print_ir(again, options) == text
    assert structure(again, options.debuginfo) == structure(module, options.debuginfo)


@pytest.mark.skipif(MLIR_OPT is None, reason="mlir-opt is not installed")
@pytest.mark.parametrize("flags", [[], ["--mlir-print-op-generic", "--mlir-print-debuginfo"]])
@pytest.mark.parametrize("make", MODULES)
def test_the_generic_form_survives_mlir_opt(make, flags):
    module = make()
    command = [MLIR_OPT, "--allow-unregistered-dialect", *flags]
    done = subprocess.run(command, input=print_ir(module, GENERIC).encode(), capture_output=True)
    assert done.returncode == 0, done.stderr.decode()[:1000]
    assert structure(parse(done.stdout.decode()), bool(flags)) == structure(module, bool(flags))
