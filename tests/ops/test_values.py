"""Every op gives what NumPy does, and infers its type however little is known of its operands."""

import pytest

from irc.dialects.composite import Composite
from irc.dialects.func import entry_function
from irc.ir import OPS, PassManager
from irc.ir.expr import substitute, variable
from irc.ir.parser import parse
from irc.ir.types import DYNAMIC, compatible, type_of
from irc.passes.graph.lower_to_graph import LowerToGraph
from tests.ops.cases import FAMILIES, Draw, assert_close, module_of, run, run_cases


def check_against_numpy(cases, results):
    expected = [(each, value) for each in cases for value in each.expected()]
    for result, (each, value) in zip(results, expected, strict=True):
        assert_close(result, value, each)


@pytest.mark.parametrize("element", ["f64", "f32", "f16", "bf16"])
@pytest.mark.parametrize("name", FAMILIES)
def test_ops_give_what_numpy_does(name, element):
    for pool in ((2, 3, 4, 5), (0, 1, 2)):
        cases = list(FAMILIES[name](Draw((name, element, pool), element, pool)))
        check_against_numpy(cases, [result for _, result in run_cases(cases)])


def composite_cases(name):
    return [each for each in FAMILIES[name](Draw(name)) if issubclass(OPS[each.op], Composite)]


def with_sizes(size_of):
    """Spells a type with other sizes. Those of 1 stay, since an unknown size never stretches."""
    return lambda x: type_of(x).with_shape(1 if size == 1 else size_of(size) for size in x.shape)


SPELLINGS = {
    "unranked": lambda x: type_of(x).with_shape(None),
    "unknown": with_sizes(lambda size: DYNAMIC),
    "named": with_sizes(lambda size: variable(f"n{size}")),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("name", list(filter(composite_cases, FAMILIES)))
def test_composites_infer_and_expand_without_sizes(name, spelling):
    for each in composite_cases(name):
        module = module_of([each], SPELLINGS[spelling])
        inferred = entry_function(module).function_type.results
        PassManager().run(module, [LowerToGraph()])
        results = run(parse(str(module)), each.operands)
        check_against_numpy([each], results)
        for type_, result in zip(inferred, results, strict=True):
            assert compatible(type_, type_of(result)), str(each)
            if spelling == "named":
                sizes = {f"n{size}": size for x in each.operands for size in x.shape}
                assert tuple(substitute(s, sizes) for s in type_.shape) == result.shape, str(each)
