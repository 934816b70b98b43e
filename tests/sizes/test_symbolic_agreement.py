"""Code for symbolic sizes gives what code for static sizes does."""

import numpy as np
import pytest

import irc
from irc.dialects.func import entry_function
from irc.ir.conditions import collecting
from irc.ir.expr import substitute, variable
from irc.ir.types import type_of
from irc.passes.graph.shapes.assume_sizes import UnmetConditionsError, assume_sizes
from irc.passes.graph.shapes.specialize import specialize
from tests.differential.comparison import check_as_a_user
from tests.ops.cases import FAMILIES, Draw, assert_close, module_of, run


def unranked(operand):
    return type_of(operand).with_shape(None if operand.ndim else ())


def outcome(module, arguments):
    try:
        return run(module, arguments)
    except irc.Error as error:
        return error.message


@pytest.mark.parametrize("name", FAMILIES)
def test_an_op_means_the_same_wherever_its_conditions_hold(name):
    generator = np.random.default_rng(0)
    for each in list(FAMILIES[name](Draw(name)))[:12]:
        original = module_of([each], unranked)
        example = {f"n{size}": size for x in each.operands for size in x.shape if size > 1}
        names = {size: variable(name) for name, size in example.items()}
        types = [type_of(x).with_shape(names.get(n, n) for n in x.shape) for x in each.operands]
        function = entry_function(general := original.copy())
        try:
            with collecting() as gaps:
                specialize(general, function, types)
            assume_sizes(general, function, gaps, example)
        except UnmetConditionsError:
            continue  # It has an empty tensor.
        for _ in range(3):
            other = {n: generator.choice([size, 1, size + 1]) for n, size in example.items()}
            shapes = [[substitute(size, other) for size in x.shape] for x in types]
            arguments = list(map(np.resize, each.operands, shapes))
            ours = outcome(general, arguments)
            if isinstance(ours, str) and ("assumes" in ours or "but is given" in ours):
                assert other != example, str(each)
                continue
            theirs = outcome(original, arguments)
            if isinstance(ours, str):
                assert ours == theirs and "out of range" in ours, str(each)
            else:
                for actual, expected in zip(ours, theirs, strict=True):
                    assert_close(actual, expected, each)


@pytest.mark.slow
@pytest.mark.parametrize("name", FAMILIES)
def test_ops_compile_for_symbolic_sizes(name, caplog):
    caplog.set_level("INFO", "irc")
    for each in FAMILIES[name](Draw(name, pool=(2, 3, 5, 9, 17))):
        main = irc.compile(module_of([each], unranked), sizes="symbolic").main
        for actual, expected in zip(main.results(*each.operands), each.expected(), strict=True):
            assert_close(actual, expected, each)
        assert all("UnmetConditions" in message for message in caplog.messages), str(each)


@pytest.mark.parametrize(
    "seed", [*range(12), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(12, 300))]
)
def test_generated_programs(seed, caplog):
    caplog.set_level("INFO", "irc")
    check_as_a_user(seed, has_named_sizes=True)
    assert all("UnmetConditions" in message for message in caplog.messages)
