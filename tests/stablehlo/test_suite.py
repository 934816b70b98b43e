"""StableHLO's own test programs, from a folder beside the project."""

from pathlib import Path

import pytest

import irc
from irc.dialects.func import Function
from irc.dialects.graph.control import Call

FOLDER = Path(__file__).parents[3] / "shared" / "stablehlo"
PROGRAMS = sorted(path.stem for path in FOLDER.glob("*.mlir"))
SAMPLE = PROGRAMS[::20]

pytestmark = pytest.mark.skipif(not PROGRAMS, reason=f"there are no programs in {FOLDER}")


def with_arguments(module):
    """Makes @main take its inputs as arguments, so that nothing is folded, and return the operands
    of its checks. Gives those inputs."""
    main, arguments, compared = module.lookup("main", Function), [], []
    for op in main.body:
        if isinstance(op, Call) and op.callee == "inputs":
            arguments += [value.op.dense.array for value in op.function.returned]
            op.replace([main.add_parameter(result.type) for result in op.results])
        elif op.attributes.get("call_target_name", "").startswith("check."):
            compared += op.operands
            op.erase()
    main.set_returns(compared, [])
    return arguments


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[] if n in SAMPLE else pytest.mark.slow) for n in PROGRAMS]
)
def test_with_inputs_as_arguments(name, backend, assert_agree):
    module = irc.load(FOLDER / f"{name}.mlir")
    arguments = with_arguments(module)
    results = irc.compile(module, backend=backend).main(*arguments)
    assert_agree(results[::2], results[1::2])


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[] if n in SAMPLE else pytest.mark.slow) for n in PROGRAMS]
)
def test_as_printed_with_its_own_checks(name, cli):
    printed = cli("opt", FOLDER / f"{name}.mlir").stdout
    assert "check.expect" in printed
    result = cli("run", "--backend", "interpreter", stdin=printed)
    assert result.returncode == 0, result.stderr
