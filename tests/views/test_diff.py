from pathlib import Path

import irc
from irc.ir.pass_manager import flatten
from irc.ir.printer import PrintOptions
from irc.passes.graph.optimize.cse import Cse
from irc.passes.graph.optimize.dce import Dce
from irc.passes.graph.training.train_step import TrainStep
from irc.passes.pipeline import Compile
from irc.views.diff import compare
from irc.views.listing import Listing

SAMPLES = Path(__file__).parents[2] / "samples"


def lines(module):
    return Listing(module, PrintOptions()).lines


def function(*body):
    return irc.parse("\n".join(["func.func @f(%x: tensor<f32>, %y: tensor<f32>) {", *body, "}"]))


def changes(old, new):
    """The lines that differ, or for an edited one its words that do."""
    diff, found = compare(old, new), []
    for hunk in diff.hunks:
        sides = ("-", old, hunk[:2], diff.old_words), ("+", new, hunk[2:], diff.new_words)
        for sign, side, span, words in sides:
            for at in range(*span):
                spans = words.get(at, [(0, None)])
                found.append(sign + " ".join(side[at].text[a:b].strip() for a, b in spans))
    return found


def test_renumbered_values_are_no_change():
    chain = [f"%{n + 1} = graph.exp %{n}" for n in range(1, 50)]
    module = function("%0 = graph.tanh %y", "%1 = graph.exp %x", *chain, "return %50")
    old = lines(module)
    Dce().run(module)
    assert len({line.text for line in old} ^ {line.text for line in lines(module)}) > 3
    for new in (module, module.copy()):
        assert changes(old, lines(new)) == ["-%0 = graph.tanh %y : tensor<f32>"]


def test_another_operand_is_a_change():
    module = function(
        "%a = graph.exp %x", "%b = graph.exp %x", "%c = graph.subtract %a, %b", "return %c"
    )
    old = lines(module)
    Cse().run(module)
    assert changes(old, lines(module)) == ["-%b = graph.exp %x : tensor<f32>", "-%b", "+%a"]


def test_swapped_operands_show_in_a_copy():
    old, new = (function(f"%z = graph.subtract {xs}", "return %z") for xs in ("%x, %y", "%y, %x"))
    assert len(changes(lines(old), lines(new))) == 2


def test_the_hunks_turn_the_old_lines_into_the_new_after_every_pass():
    module = irc.load(SAMPLES / "rnn.mlir")
    for each in flatten([TrainStep(), Compile()]):
        old = lines(module)
        each.run(module)
        new, shapes = lines(module), [line.shape for line in old]
        assert "\n".join(line.text for line in new) == str(module)
        for start, stop, new_start, new_stop in reversed(compare(old, new).hunks):
            shapes[start:stop] = [line.shape for line in new[new_start:new_stop]]
        assert shapes == [line.shape for line in new], each.name


def test_a_moved_op_is_one_line_out_and_one_in():
    module = function(*(f"%{n} = graph.exp %x" for n in range(200)), "return %x")
    old, body = lines(module), module.find("f").body
    body.insert(body.first, body.last)
    assert [change[0] for change in changes(old, lines(module))] == ["-", "+"]
