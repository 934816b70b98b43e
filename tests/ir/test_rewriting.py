"""Changing IR: use lists, the verifier, the rewriter and the pass manager."""

from dataclasses import dataclass

import pytest

from irc.dialects import functions
from irc.dialects.elementwise import function_of_result
from irc.ir import OPS, Error, Pass, PassManager, Pipeline, builder, verify
from irc.ir.parser import parse
from irc.ir.rewriter import Patterns, erase_dead, rewrite


def function(*lines):
    text = "\n".join(["func.func @f(%x: tensor<2xf32>, %i: tensor<i32>) {", *lines, "}"])
    module = parse(text)
    return module, module.find("f")


def names(region):
    return [op.name for op in region.walk()]


def test_replacing_an_op_hands_over_its_uses_name_and_location():
    module, f = function("%y = graph.exp %x", "%z = graph.add %y, %y", "return %z")
    old, user, _ = f.body
    with builder.before(old):
        new = -f.parameters[0]
    old.replace([new])
    verify(module)
    assert (user.operands, list(new.uses), list(f.parameters[0].uses)) == (
        (new, new),
        [user],
        [new.op],
    )
    assert (new.name, new.op.location.line) == ("y", 2)


def test_an_op_that_fails_to_build_leaves_nothing_behind():
    _, f = function("return")
    x, i = f.parameters
    with builder.before(f.body.last), pytest.raises(Error, match="one element type"):
        functions.add(x, i)
    assert (names(f.body), x.uses) == (["func.return"], {})


def test_a_copy_shares_no_values():
    module, f = function("%y = graph.exp %x", "return %y")
    text, copy = str(module), module.copy()
    assert str(copy) == text
    copy.find("f").set_returns([])
    erase_dead(copy.body)
    assert str(module) == text and "graph.exp" not in str(copy)
    assert len(f.parameters[0].uses) == 1


def test_the_verifier_finds_a_use_before_its_definition():
    module, f = function("%y = graph.exp %x", "%z = graph.exp %y", "return %z")
    first, second, _ = f.body
    f.body.insert(second, before=first)
    with pytest.raises(Error, match=r"3:6: error: .* uses %y, which is not defined before it"):
        verify(module)


def test_dead_ops_go_unless_they_can_fail():
    _, f = function("%a = graph.exp %x", "%b = graph.exp %a", "%c = graph.take %x, %i", "return")
    erase_dead(f.body)
    assert names(f.body) == ["graph.take", "func.return"]


PATTERNS = Patterns()


@PATTERNS.on(OPS["graph.negative"])
def cancel_negations(op):
    (x,) = op.operands
    return x.op.operands[0] if function_of_result(x) is functions.negative else None


@PATTERNS.on(OPS["graph.subtract"])
def subtract_by_adding(op):
    return op.operands[0] + -op.operands[1]


def test_the_rewriter_revisits_what_patterns_build_at_any_depth():
    module, f = function(
        "%minus = graph.negative %x",
        "%r = graph.scan %x ({ ^bb0(%a):",
        "  %b = graph.subtract %a, %minus",
        "  graph.yield %b }) {length = 2}",
        "return %r",
    )
    rewrite(f.body, PATTERNS)
    verify(module)
    assert names(f.body) == ["graph.scan", "graph.add", "graph.yield", "func.return"]


def test_the_rewriter_takes_a_long_chain():
    _, f = function("return")
    x = f.parameters[0]
    with builder.before(f.body.last):
        for _ in range(20_000):
            x = -x
    f.set_returns([x])
    rewrite(f.body, PATTERNS)
    assert (names(f.body), f.returned) == (["func.return"], (f.parameters[0],))


# These set their names by hand, which keeps them off the command line.


@dataclass(frozen=True)
class Sweep(Pass):
    name = "sweep"

    def run(self, module):
        erase_dead(module.body)


@dataclass(frozen=True)
class Break(Pass):
    name = "break"

    def run(self, module):
        module.find("f").body.last.erase()


@dataclass(frozen=True)
class Polish(Pass):
    name = "polish"
    requires = (Sweep(),)

    def run(self, module):
        pass


@dataclass(frozen=True)
class SweepTwice(Pipeline):
    name = "sweep-twice"

    def passes(self):
        return [Sweep(), Sweep()]


@pytest.mark.parametrize(
    ("passes", "expected"),
    [([Polish()], ["sweep", "polish"]), ([SweepTwice(), Polish()], ["sweep", "sweep", "polish"])],
)
def test_a_required_pass_runs_unless_it_has(passes, expected):
    manager = PassManager()
    manager.run(function("return")[0], passes)
    assert [name for name, _ in manager.timings] == expected


@pytest.mark.parametrize(
    ("options", "headers"),
    [
        ({}, []),
        ({"print_before": ["sweep"]}, ["Before Sweep (sweep)"] * 2),
        ({"print_after_all": True}, ["After Sweep (sweep)"] * 2),
        ({"print_after_change": True}, ["After Sweep (sweep)"]),
    ],
)
def test_dumps(options, headers, capsys):
    PassManager(**options).run(function("%y = graph.exp %x", "return")[0], [SweepTwice()])
    found = [line for line in capsys.readouterr().err.split("\n") if line.startswith("//")]
    assert found == [f"// -----// IR Dump {header} //----- //" for header in headers]


def test_a_pass_that_breaks_the_ir_is_caught_and_dumped(capsys):
    with pytest.raises(Error, match="must end with 'return'"):
        PassManager(verify_each=True, print_after_failure=True).run(
            function("return")[0], [Break()]
        )
    assert "IR Dump After Break Failed" in capsys.readouterr().err
