"""Generated programs agree between the back ends. docs/testing.md has the long mode."""

import itertools

import pytest

from irc.ir import OPS, verify
from irc.ir.types import ELEMENT_TYPES
from tests.differential.generator import seeded_programs
from tests.differential.search import Search


@pytest.mark.parametrize("seed", range(4))
def test_compiled_code_agrees_with_the_interpreter(seed, tmp_path):
    search = Search()
    if failure := search.run(seed, 15):
        pytest.fail(failure.save(tmp_path), pytrace=False)
    assert search.tally["results exact"] > 3 * search.tally["results mostly open"]


def test_the_generator_makes_every_op_and_type():
    missing = {name for name in OPS if name.startswith(("graph.", "nn."))} | set(ELEMENT_TYPES)
    for program in itertools.islice(seeded_programs(0), 3000):
        verify(program.module)
        for op in program.module.walk():
            missing -= {op.name, *(result.element for result in op.results)}
        if not missing:
            break
    assert missing == set()
