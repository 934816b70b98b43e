"""Input just past each limit of docs/limits.md is refused, and input just below it works."""

import subprocess
import sys
from functools import reduce

import numpy as np
import pytest

import irc
from irc.ir.limits import MAX_BRACKETS, MAX_LEAVES, MAX_NESTING, MAX_ONNX_NESTING, MAX_RANK

HUGE = "tensor<1000000x1000000xf32>"


@pytest.fixture(autouse=True)
def usual_recursion_limit():
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(1000)
    yield
    sys.setrecursionlimit(before)


def function(*lines, name="main", x="tensor<f32>"):
    return "\n".join([f"func.func @{name}(%x: {x}) {{", *lines, "}\n"])


def branches(depth, innermost="graph.multiply %x, 3.0"):
    opening = [f"%y{level} = graph.cond %positive ({{" for level in range(depth)]
    closing = [f"graph.yield %y{level + 1} }}, {{ graph.yield %x }})" for level in range(depth)]
    inner = f"%y{depth} = {innermost}"
    return ["%positive = graph.greater %x, 0.0", *opening, inner, *closing[::-1], "return %y0"]


def calls(depth, each=1):
    """Callers come first, and leave their result types out."""

    def caller(level):
        lines = [f"%x{n + 1} = call @f{level + 1}(%x{n or ''})" for n in range(each)]
        return function(*lines, f"return %x{each}", name=f"f{level}" if level else "main")

    last = function("%y = graph.multiply %x, 3.0", "return %y", name=f"f{depth}")
    return "".join(map(caller, range(depth))).replace("func @f", "func private @f") + last


def noted(attribute):
    return function(f"%y = graph.multiply %x, 3.0 {{my.note = {attribute}}}", "return %y")


def nested(depth, innermost=1.0):
    return reduce(lambda inner, _: [inner], range(depth), innermost)


def run(text, backend, *arguments):
    return irc.compile(irc.parse(text), backend).main(*arguments)


@pytest.mark.parametrize(
    "text",
    [
        function(*branches(MAX_NESTING)),
        calls(MAX_NESTING),
        function(*branches(MAX_NESTING - 1, "call @f1(%x)")) + calls(1).split("}\n", 1)[1],
        noted("[" * (MAX_BRACKETS - 6) + "]" * (MAX_BRACKETS - 6)),
        noted("{a = " * (MAX_BRACKETS - 6) + "1" + "}" * (MAX_BRACKETS - 6)),
        noted(f"#irc.size<n{' floordiv n' * 99}>").replace("tensor<f32>", 'tensor<?xf32, "n">'),
    ],
    ids=["regions", "calls", "both", "lists", "dictionaries", "sizes"],
)
def test_the_deepest_text_works(text, backend, cli):
    generic = cli("opt", "-", "--mlir-print-op-generic", stdin=text).stdout
    assert str(irc.parse(generic)) == str(irc.parse(text))
    assert run(text, backend, [2] if "?" in text else 2) == 6


def test_deep_regions_are_differentiated_and_batched():
    model = irc.compile(irc.parse(function(*branches(30))), "interpreter")
    assert irc.grad(model.main)(irc.asarray(2.0)) == 3
    assert irc.vmap(model.main)(irc.asarray([2.0, -1.0])).tolist() == [6, -1]


def test_the_highest_rank_works(backend):
    x = np.arange(4, dtype=np.float32).reshape(2, *[1] * (MAX_RANK - 2), 2)
    lines = ["%t = graph.transpose %x", "%y = graph.add %x, %t", "%z = nn.softmax %y", "return %z"]
    result = run(function(*lines, x="tensor<*xf32>"), backend, x)
    np.testing.assert_allclose(
        result, np.exp(x + x.T) / np.exp(x + x.T).sum(-1, keepdims=True), 1e-5
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (function(*branches(MAX_NESTING + 1)), "regions and calls are nested more than 100 deep"),
        (function(*branches(10_000)), "brackets are nested more than 300 deep"),
        (calls(MAX_NESTING + 1), "nested more than 100 deep"),
        (calls(3000), "nested more than 100 deep"),
        (function(*branches(60, "call @f1(%x)")) + calls(60).split("}\n", 1)[1], "100 deep"),
        (calls(60, each=2), "more than 1,000,000 ops"),
        (function("%y = call @main(%x)", "return %y").replace(" {", " -> tensor<f32> {"), "recur"),
        (noted("[" * 10**6), "brackets are nested"),
        (noted("{a = " * 10**5), "brackets are nested"),
        (noted("tuple<" * 10**5 + ">" * 10**5), "unexpected"),
        (noted("dense<" + "[" * 10**5 + "1" + "]" * 10**5 + "> : tensor<1xf32>"), "dense elements"),
        (noted("#irc.size<" + "(" * 10**5 + "n" + ")" * 10**5 + ">"), "brackets are nested"),
        (noted(f"#irc.size<n{' floordiv m' * 10**4}>"), "expression are nested more than 100"),
        (noted(f"#irc.size<{' * '.join(f'(a{n} + b{n})' for n in range(99))}>"), "1,000 terms"),
        (noted(f"#irc.size<n{' * 4294967296' * 10**4}>"), "64 bits"),
        (function("return loc(" + '"a"(' * 10**5), "brackets are nested"),
        (function("return", x=f"tensor<{'1x' * 33}f32>"), "32 axes at most"),
        (function("return", x=f"tensor<{'9x' * 10**5}f32>"), "32 axes at most"),
        (function("return", x=f"tensor<{2**59 + 1}xi8>"), "elements at most"),
        (function(f"%y = graph.iota {{shape = {[1] * 33}}}", "return"), "32 axes at most"),
        (function(f"%y = graph.iota {{shape = {[2**40] * 2}}}", "return"), "elements at most"),
        (function(f"%y = graph.iota {{shape = [{'9' * 10**6}]}}", "return"), "not a number"),
        (function("return", x=f"tensor<{'9x' * 10**5}!>"), "cannot read the type"),
        (function("%a:99999, %b:99999 = graph.exp %x", "return"), "100,000 results at most"),
        (function("loop.for %i:999999999 = 0 to 1 {}", "return"), "100,000 results at most"),
        (function("return", x="vector<512xf32>"), "from 2 to 256"),
        (
            function(f"%y = graph.exp {('%x,' + ' ' * 97) * 10_000}%z", "return"),
            "undefined value %z",
        ),
        (function(f"%y = graph.{'e' * 10**6} %x", "return"), "unknown op"),
        (noted('"' + "a" * 10**6), "no closing quote"),
    ],
    ids=lambda value: value[-40:],
)
def test_text_past_a_limit_is_refused_with_its_line_and_no_dump(text, message):
    with pytest.raises(irc.Error, match=message) as caught:
        run(text, "interpreter", 2)
    _, line, caret = str(caught.value).split("\n")
    assert len(str(caught.value)) < 1000 and caret.endswith("^")
    place = caught.value.location
    assert line[len(caret) - 1] == text.split("\n")[place.line - 1][place.column - 1]


def test_the_deepest_python_works():
    def descend(x, depth):
        return irc.cond(x > 0, lambda: descend(x, depth - 1), lambda: x) if depth else 3 * x

    assert irc.jit(lambda x: descend(x, MAX_NESTING))(irc.asarray(2.0)) == 6
    identity = irc.jit(lambda tree: tree)
    for _ in range(3):
        assert identity(nested(MAX_NESTING - 2, np.float32(1))) == nested(MAX_NESTING - 2)
    assert irc.asarray(nested(MAX_RANK)).ndim == MAX_RANK


def cycle():
    (items := []).append(items)
    return items


def endless(x):
    return irc.cond(x > 0, endless, lambda x: x, x)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: irc.jit(lambda tree: tree)(nested(5000)), "nested more than 100 deep"),
        (lambda: irc.jit(lambda tree: tree)(cycle()), "nested more than 100 deep"),
        (lambda: irc.grad(lambda tree: 1.0)(cycle()), "nested more than 100 deep"),
        (
            lambda: irc.jit(len)(reduce(lambda x, _: [x, x], range(60), 1.0)),
            f"{MAX_LEAVES:,} values",
        ),
        (lambda: irc.jit(endless)(irc.ones(())), "nested more than 100 deep"),
        (lambda: irc.asarray(nested(5000)), "32 axes at most"),
        (lambda: irc.asarray(cycle()), "32 axes at most"),
        (lambda: irc.asarray(np.ones([1] * 33)), "32 axes at most"),
        (lambda: irc.jit(irc.exp)(np.ones([1] * 33)), "32 axes at most"),
        (lambda: irc.zeros([1] * 33), "32 axes at most"),
        (lambda: irc.zeros((2**40, 2**40)), "elements at most"),
        (lambda: irc.arange(10**30), "elements at most|sizes"),
    ],
)
def test_python_past_a_limit_is_refused(call, message):
    with pytest.raises(irc.Error, match=message):
        call()


def onnx_model(tmp_path, text):
    onnx = pytest.importorskip("onnx")
    header = '<ir_version: 9, opset_import: ["" : 18, "my" : 1]>\n'
    onnx.save(onnx.parser.parse_model(header + text), tmp_path / "m.onnx")
    return irc.load(tmp_path / "m.onnx")


def onnx_branches(depth):
    body = f"y{depth} = Neg (x)"
    for n in reversed(range(depth)):
        taken = f"then_branch = a{n} () => (float y{n + 1}) {{ {body} }}"
        other = f"else_branch = b{n} () => (float z{n}) {{ z{n} = Abs (x) }}"
        body = f"y{n} = If (c) <{taken}, {other}>"
    return f"g (float x, bool c) => (float y0) {{ {body} }}"


def onnx_functions(depth, each, last="Neg"):
    def body(callee):
        return " ".join(f"x{n + 1} = {callee} (x{n})" for n in range(each))

    header = '<domain: "my", opset_import: ["" : 18, "my" : 1]>'
    callees = [*(f"my.F{level + 1}" for level in range(depth - 1)), last]
    functions = (f"{header} F{n} (x0) => (x{each}) {{ {body(x)} }}" for n, x in enumerate(callees))
    return "\n".join(["g (float x, bool c) => (float y) { y = my.F0 (x) }", *functions])


@pytest.mark.parametrize(
    "text", [onnx_branches(MAX_ONNX_NESTING), onnx_functions(MAX_ONNX_NESTING, 1)], ids=len
)
def test_the_deepest_onnx_works(text, tmp_path):
    assert irc.compile(onnx_model(tmp_path, text), "interpreter").main(2, True) == -2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (onnx_branches(MAX_ONNX_NESTING + 1), "nested more than 30 deep"),
        (onnx_functions(MAX_ONNX_NESTING + 1, 1), "nested more than 30 deep"),
        (onnx_functions(3, 2, last="my.F0"), "nested more than 30 deep"),
        (onnx_functions(25, 2), "more than 1,000,000 nodes"),
        (f"g (float[{'1,' * 32}1] x) => (float[] y) {{ y = Neg (x) }}", "32 axes at most"),
        (f"g (float[{2**40}, {2**40}] x) => (float[] y) {{ y = Neg (x) }}", "elements at most"),
    ],
    ids=lambda value: value[-30:],
)
def test_onnx_past_a_limit_is_refused(text, message, tmp_path):
    with pytest.raises(irc.Error, match=f"m.onnx: error: .*{message}"):
        onnx_model(tmp_path, text)


def test_a_loop_that_is_unrolled_past_its_limit_is_refused(tmp_path):
    text = """g (float[1] x) => (float[] y) {
      n = Constant <value = int64 {1000000000}> ()
      y = Loop (n, , x) <body = b (int64 i, bool c, float[] v) => (bool d, float[] w) {
        d = Identity (c)
        w = Concat <axis = 0> (v, x)
      }>
    }"""
    with pytest.raises(irc.Error, match="may take 2,048 steps in all"):
        onnx_model(tmp_path, text)


UNDER_A_CAP = f"""
import resource, sys
import numpy as np
import irc
from irc.cli import main

def function(*lines):
    return "\\n".join(["func.func @main() {{", *lines, "return %y }}"])

def runs_out(call):
    try:
        call()
    except irc.Error as error:
        assert "out of memory" in str(error), error
    else:
        raise AssertionError("it found the memory")

used = int(open("/proc/self/statm").read().split()[5]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_DATA, (used + (200 << 20),) * 2)
makers = "graph.constant 1.5", "graph.iota", "stablehlo.constant dense<1.5>"
for make in makers:
    text = function(f"%c = {{make}} : {HUGE}", "%e = graph.add %c, %c", "%y = graph.sum %e")
    irc.parse(text).save("huge.mlir")
    assert main(["emit-c", "huge.mlir", "-o", "huge.c"]) == 0
    runs_out(irc.compile(irc.parse(text), "interpreter").main)
for init in "0.0", "#graph.normal<0, 1>", "dense<1.0> : {HUGE}":
    text = f"graph.variable @w {{{{init = {{init}}}}}} : {HUGE}" + function("%y = graph.read @w")
    runs_out(lambda: irc.compile(irc.parse(text), "interpreter").main())
runs_out(lambda: np.asarray(irc.exp(irc.ones((10**6, 10**6)))))
runs_out(lambda: irc.asarray(np.broadcast_to(1.0, (10**6, 10**6))))
runs_out(lambda: irc.asarray(range(10**12)))
converts = irc.compile(irc.parse("func.func @main(%x: tensor<?xf32>) {{ return %x }}")).main
runs_out(lambda: converts(np.broadcast_to(1.0, 10**12)))
with open("huge.npy", "wb") as file:
    header = {{"descr": "<f4", "fortran_order": False, "shape": (1 << 29,)}}
    np.lib.format.write_array_header_1_0(file, header)
    file.truncate(file.tell() + (1 << 31))
from pathlib import Path
from irc.ir.files.arrays import read_arrays
runs_out(lambda: read_arrays(Path("huge.npy")))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="others do not enforce the cap")
def test_huge_tensors_are_not_folded_and_running_out_of_memory_is_an_error(tmp_path):
    done = subprocess.run([sys.executable, "-c", UNDER_A_CAP], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()[-2000:]
