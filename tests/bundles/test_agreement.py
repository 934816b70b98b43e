"""Bundles draw no warning and agree with the interpreter, whatever compiles them. Each quick test
takes one setup in turn, and --slow adds the others."""

import re
from pathlib import Path

import numpy as np
import pytest

import irc
from irc.frontend.data.weights import embed_weights
from irc.ir.types import ELEMENT_TYPES, SCALAR_TYPES
from irc.passes.graph.shapes.specialize import keep_only
from tests.backends.test_agreement import (
    AROUND_VECTORS,
    CONTROL_FLOW,
    differing,
    elementwise_cases,
)
from tests.bundles.harness import GCC_FOR_ARM, SETUPS, Built, Setup, shell
from tests.differential.comparison import Call
from tests.differential.generator import stateless_program
from tests.ops.cases import FAMILIES, Draw, assert_close, case, module_of, run


def in_turn(subjects, quick):
    """Every subject on every setup. Those that are `quick` run on one without --slow."""
    turns = {subject: SETUPS[number % len(SETUPS)] for number, subject in enumerate(quick)}
    return [
        pytest.param(
            x, setup, id=f"{x}-{setup}", marks=[pytest.mark.slow] * (turns.get(x) != setup)
        )
        for x in subjects
        for setup in SETUPS
    ]


def first(count):
    """Every setup, of which that many run without --slow."""
    marks = [[]] * count + [pytest.mark.slow] * len(SETUPS)
    return [pytest.param(x, id=str(x), marks=m) for x, m in zip(SETUPS, marks, strict=False)]


def both(module, arguments, setup, folder):
    """Each result of the bundle with the interpreter's; none if it can only be compiled here."""
    built = Built(module, setup, folder)
    if not setup.can_run:
        return []
    return list(zip(built.calls(arguments)[0], run(module, arguments), strict=True))


@pytest.mark.parametrize(
    ("name", "setup"), in_turn([x.name for x in ELEMENT_TYPES], ["i32", "i8", "f32", "ui16"])
)
def test_elementwise_functions(name, setup, tmp_path):
    cases = list(elementwise_cases(SCALAR_TYPES[name]))
    results = both(module_of(cases), [x for each in cases for x in each.operands], setup, tmp_path)
    pairs = zip(cases, results, strict=bool(results))
    assert [str(each) for each, pair in pairs if differing(each, *pair).any()] == []


@pytest.mark.parametrize(("name", "setup"), in_turn(FAMILIES, list(FAMILIES)[::4]))
def test_ops(name, setup, tmp_path):
    cases = list(FAMILIES[name](Draw((name, "f32", AROUND_VECTORS), "f32", AROUND_VECTORS)))
    arguments = [x for each in cases for x in each.operands]
    for ours, theirs in both(module_of(cases), arguments, setup, tmp_path):
        assert_close(ours, theirs)


@pytest.mark.parametrize(("number", "setup"), in_turn(range(18), range(17)))
def test_generated_programs(number, setup, tmp_path):
    program = stateless_program(f"{number} {setup}", has_named_sizes=number >= 13)
    sizes = program.calls() * setup.can_run
    maxima = {name: 2 * max(program.example.values()) for name in program.example}
    built = Built(program.module, setup, tmp_path, maxima=maxima)
    arguments = list(map(program.arguments, sizes))
    for each, given, results in zip(
        sizes, arguments, sizes and built.calls(*arguments), strict=True
    ):
        if results == -1:
            assert built.interface.entry.conditions
        else:
            has_failed = isinstance(results, int)
            Call(program.module, each, given).check(None if has_failed else results, "the bundle")


@pytest.mark.parametrize("setup", first(1))
def test_control_flow_and_variables(setup, tmp_path):
    draw, module = Draw(0), irc.parse(CONTROL_FLOW)
    built = Built(module, setup, tmp_path, maxima={"": 20})
    calls = [[draw.floats(n), draw.floats(9, n, scale=0.5)] for n in (17, 3)] * setup.can_run
    reference = irc.compile(module, "interpreter")
    for arguments, results in zip(calls, built.calls(*calls) if calls else [], strict=True):
        for ours, theirs in zip(results, reference.main(*arguments), strict=True):
            assert_close(ours, theirs)


PITFALLS = """
graph.variable @w : tensor<70x19xi8>

func.func @main(%x: tensor<19xf32>, %s: tensor<f32>, %n: tensor<19xi32>, %a: tensor<9x70xui8>) {
  %scaled = graph.multiply %x, %s
  %p = nn.softmax %scaled
  %next = graph.add %n, 1
  %grew = graph.greater %next, %n
  %w = graph.read @w
  %products = graph.matmul %a, %w
  return %p, %grew, %products
}"""


@pytest.mark.parametrize("setup", SETUPS, ids=str)
def test_no_compiler_flag_is_needed(setup, tmp_path):
    """Contraction would break the softmax, overflow the comparison, and saturation the bytes."""
    draw, module = Draw(0), irc.parse(PITFALLS)
    weights, pixels = draw.bits(70, 19, dtype=np.int8), draw.bits(9, 70, dtype=np.uint8)
    weights[:, 0], pixels[0] = 127, 255
    embed_weights(module, {"w": weights})
    arguments = [draw.positives(19), np.array(1e12, "f4"), np.full(19, 2**31 - 1, "i4"), pixels]
    for ours, theirs in both(module, arguments, setup, tmp_path):
        np.testing.assert_array_equal(ours, theirs)


def test_neon_has_its_own_instructions(tmp_path):
    module = irc.parse("""
    func.func @main(%x: tensor<8x64xf32>, %w: tensor<64x32xf32>) {
      %z = graph.matmul %x, %w
      %h = graph.maximum %z, 0.5
      %root = graph.sqrt %h
      return %root
    }""")
    Built(module, Setup("aarch64", f"{GCC_FOR_ARM} -O2"), tmp_path)
    assembly = shell([GCC_FOR_ARM, "-O2", "-S", "model.c", "-o", "-"], tmp_path).decode()
    floats = set(re.findall(r"^\s*(f(?!mov)\w+)\s+([vs])", assembly, re.MULTILINE))
    assert floats == {("fmla", "v"), ("fmax", "v"), ("fsqrt", "v")}


@pytest.mark.parametrize(("element", "setup"), in_turn(["i8", "ui8"], []))
def test_products_of_bytes(element, setup, tmp_path):
    draw, dtype = Draw(0), SCALAR_TYPES[element].dtype
    image, rows = draw.bits(2, 9, 9, 20, dtype=dtype), draw.bits(33, 65, dtype=dtype)
    cases = [
        case("graph.convolution", image, draw.bits(3, 3, 20, 17, dtype=np.int8), gives=None),
        case("graph.matmul", rows, draw.bits(65, 31, dtype=np.int8), gives=None),
    ]
    arguments = [x for each in cases for x in each.operands]
    for ours, theirs in both(module_of(cases), arguments, setup, tmp_path):
        np.testing.assert_array_equal(ours, theirs)


@pytest.fixture(scope="module")
def quantized():
    """The convnet in int8, and some images."""
    module = irc.load(Path(__file__).parents[2] / "samples" / "fashion_convnet.mlir")
    embed_weights(module, irc.weights(irc.compile(module, "interpreter")))
    keep_only(module, "predict")
    module.find("predict").sym_name = "main"
    images = Draw(0).generator.uniform(0, 255, (3, 28, 28, 1)).astype(np.float32)
    return irc.quantize(module, [(images,)]), images


@pytest.mark.parametrize("setup", first(3))
def test_a_quantized_model(setup, quantized, tmp_path):
    module, images = quantized
    built = Built(module, setup, tmp_path, maxima={"": 3})
    assert built.written.weight_bytes < 0.27 * 4 * 206_922
    if setup.can_run:
        np.testing.assert_array_equal(built.calls([images])[0], run(module, [images]))
