"""Reading text as people write it, mistakes included."""

import re
from pathlib import Path

import numpy as np
import pytest

import irc.dialects  # noqa: F401
from irc.ir import Error
from irc.ir.attributes import DenseElements
from irc.ir.literals import format_dense
from irc.ir.parser import parse

GOLDEN = Path(__file__).parents[1] / "golden" / "dialects"


def function(*lines):
    return "\n".join(["func.func @f(%x: tensor<2xf32>) {", *lines, "  return", "}"])


def error_in(text):
    with pytest.raises(Error) as caught:
        parse(text, "f.mlir")
    return caught.value


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace("  ", "\t"),
        lambda text: text.replace("\n", " // naïve → 模型 \u2028 }\n"),
        lambda text: text.rstrip() + " // no newline at the end",
    ],
)
@pytest.mark.parametrize("dialect", ["graph", "loop"])
def test_how_a_file_was_saved_changes_nothing(dialect, change):
    text = (GOLDEN / dialect / "ops.mlir").read_text(encoding="utf-8")
    assert str(parse(change(text))) == str(parse(text))


def test_an_error_shows_its_line_and_a_caret():
    text = "\ufeff" + function("\t%y = graph.exp %xx").replace("\n", "\r\n")
    assert str(error_in(text)).split("\n") == [
        "f.mlir:2:17: error: use of undefined value %xx; did you mean '%x'?",
        "\t%y = graph.exp %xx",
        "\t               ^",
    ]


def test_the_caret_allows_for_wide_characters_and_controls_are_not_shown():
    error = error_in(function('%y = graph.exp %x {my.note = "模型\x1b"} ;'))
    assert str(error).split("\n")[1:] == [
        '%y = graph.exp %x {my.note = "模型\ufffd"} ;',
        "                                      ^",
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("%y = graph.add %x ‸%x", "separated by commas"),
        ("%y = graph.add(‸%x, %x)", "without parentheses"),
        ("%y = graph.exp ‸x", "did you mean '%x'?"),
        ("y ‸= graph.exp %x", "starts with %"),
        ("%y = graph.exp %x‸;", "needs no ';'"),
        ("‸# a note", "a comment starts with //"),
        ("%y = graph.sum %x {axis‸: 0}", "expected ',' or '=' or '}'"),
        ("%y = graph.sum %x {axis = 0, ‸axis = 1}", "given twice"),
        ('%y = graph.contract %x, %x {spec = ‸"i,i->}', "no closing quote"),
        ("%y = graph.exp %x : ‸tensor<2xf32", "no closing '>'"),
        ("%y = graph.exp %x : ‸tensor<2xfloat32>", "did you mean 'f32'?"),
        ("%y = graph.exp %x : ‸tensor<2,f32>", "types look like"),
        ('%y = graph.exp %x : ‸tensor<?xf32, "-3">', "must name one size"),
        ("%y = graph.constant 1 : ‸tensor<99999999999999999999xf32>", "elements at most"),
        ("%y = ‸graph.constant [1, 2]", "dense<[1, 2]>"),
        ("%y = graph.constant [1‸.5]", "dense<[1, 2]>"),
        ("%y = ‸graph.constant dense<[[1], [2, 3]]>", "lists of equal lengths"),
        ("%y = loop.index [1 ‸floordiv 0]", "divides by zero"),
        ('%y = "graph.exp"(%x) : (tensor<2xf32>) -> ‸tensor<2xf31>', "unknown type 'f31'"),
        ("‸\ufffd\ufffdf\0u\0", "must be text in UTF-8"),
        ("‸func.func @g(%x: f32) attributes {res_attrs = 2} {}", "a list of dictionaries"),
        ('‸"func.func"() {sym_name = "g", function_type = () -> ()} : () -> ()', "takes 1 region"),
        ("%y = ‸graph.size {value = #irc.size<d0>}", "needs a size for 'value'"),
        ("%y = ‸graph.size {value = 9223372036854775808}", "needs a size for 'value'"),
        ("%y = ‸stablehlo.negate %x : (tensor<2xf32>) -> f32", "needs tensors of known rank"),
        ("%a, %b = ‸graph.exp %x", "has 1 result, but 2 named"),
    ],
)
def test_a_mistake_is_located_and_explained(line, message):
    error = error_in(function(line.replace("‸", "")))
    assert (error.location.line, error.location.column) == (2, line.index("‸") + 1)
    assert message in error.message


@pytest.mark.parametrize(
    ("typed", "meant"),
    {
        "graph.ad": "graph.add",
        "graph.mul": "graph.multiply",
        "graph.sub": "graph.subtract",
        "graph.const": "graph.constant",
        "graph.tranpose": "graph.transpose",
        "graph.relu": "nn.relu",
        "nn.exp": "graph.exp",
        "nn.maxpool": "nn.max_pool2d",
        "nn.cross_entropy": "nn.softmax_cross_entropy",
        "loop.mul": "loop.multiply",
        "grpah.add": "graph.add",
        "add": "graph.add",
        "retrun": "return",
    }.items(),
)
def test_the_likely_op_is_suggested(typed, meant):
    assert error_in(function(f"%y = {typed} %x")).message.endswith(f"did you mean '{meant}'?")


def test_hexadecimal_gives_the_bits_of_a_float_and_the_value_of_an_integer():
    text = function("%a = graph.constant 0x3F800000 : tensor<f32>", "%b = graph.constant 0xFF")
    assert re.findall(r"constant (.*)", str(parse(text))) == [
        "1.0 : tensor<f32>",
        "255 : tensor<i32>",
    ]


def test_ops_of_other_dialects_are_kept_on_request():
    text = function('%y = "other.op"(%x) {flag} : (tensor<2xf32>) -> !other.thing<1>')
    assert "--allow-unregistered-dialect" in str(error_in(text))
    assert text.split("\n")[1] in str(parse(text, allow_unregistered=True))


def test_a_long_module_reads_and_prints_and_keeps_its_errors_short():
    lines = [f"%x{k + 1} = graph.exp %x{k or ''}" for k in range(20_000)]
    assert str(parse(function(*lines))).count("graph.exp") == 20_000
    error = error_in(function(*lines[:7000], "%y = graph.reshape %x7000 : tensor<3xf32>"))
    assert error.location.line == 7002 and len(str(error)) < 300
    message, line, caret = str(error).split("\n")
    assert "tensor<2xf32> the shape [3]" in message
    assert line[caret.index("^") :].startswith("graph.reshape")


@pytest.mark.parametrize(
    ("habit", "own"),
    [
        ("func.call @g(%x) : (tensor<2xf32>) -> tensor<2xf32>", "call @g(%x)"),
        ("graph.permute_dims %x {axes = [0]}", "graph.transpose %x {permutation = [0]}"),
    ],
)
def test_names_from_mlir_and_the_array_api_are_read(habit, own):
    callee = "func.func @g(%x: tensor<2xf32>) { return %x }"
    first, second = (str(parse(callee + function(f"%y = {op}"))) for op in (habit, own))
    assert first == second


def test_aliases_that_cannot_be_used_are_refused_where_they_stand():
    text = '#here = loc("x":1:1)\n' + function("  %y = graph.exp %x {my.place = #here}")
    assert str(error_in(text)).startswith("f.mlir:3:8: error: #here is a location")
    assert "a type cannot have an alias" in error_in("!t = tensor<2xf32>").message


def test_elements_of_either_byte_order_are_written_alike():
    ramp = np.arange(101, dtype=np.float32)
    assert format_dense(DenseElements(ramp.astype(">f4"))) == format_dense(DenseElements(ramp))
