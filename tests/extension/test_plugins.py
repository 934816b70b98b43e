import os
import re
from pathlib import Path

import pytest

SCALE = """
from irc.extend import Rewrite, graph

class Scale(Rewrite, name="scale", joins={level!r}):
    def rewrite(self, op):
        if op.name.endswith(".sin"):
            return op.operands[0] * {factor}
"""
SINE = "func.func @main(%x: tensor<2xf32>) {\n  %y = graph.sin %x\n  return %y\n}\n"


def test_the_guide_s_plugin_is_short():
    assert len(Path("toy.py").read_text().splitlines()) < 60


@pytest.mark.slow
def test_every_command(sh):
    def irc(command, flags):
        return sh(f"irc {command} slope.mlir --load toy.py --load bound.py {flags}")

    irc("train", "--input 3xf32=1,2,3 3xf32=2,4,6 --steps 100 --learning-rate 0.1 --fold-stairs")
    trained = "--weights weights.safetensors --input 2xf32=0.3,2 --bound-results=limit=3.25"
    for flags in ("", "--backend interpreter", "--sizes symbolic"):
        assert "[0.5 , 3.25]" in irc("run", f"{trained} {flags}")
    for command in ("emit-c", "opt"):
        assert "3.25" in irc(command, trained)
    irc("quantize", f"{trained} --keep-float toy.stairs -o q.mlir")
    assert "[0.5 , 3.25]" in sh("irc run q.mlir --input 2xf32=0.3,2")
    irc("build", f"{trained} -o out")
    assert "3.25" in Path("out/model.c").read_text()
    sh("make -C out && out/model_example")
    irc("explore", f"{trained} --compile -o page.html")
    assert all(x in Path("page.html").read_text() for x in ("fold-stairs", "bound-results"))
    assert "to 3," in irc("reduce", "--test 'grep -q toy.stairs'")
    assert "multiple of" in sh("irc help toy.stairs --load toy.py")
    assert "--fold-stairs" in sh("irc opt --help --load toy.py")


def test_from_python(sh):
    Path("use.py").write_text("""
import numpy as np
import irc, toy, more, bound
from irc.extend import PassManager

def f(x):
    return irc.sum(irc.op("toy.stairs", x, steps=2) * x + irc.op("graph.exp2", x))

x = irc.asarray([0.125, 0.875])
wanted = np.array([0.125, 1.875]) + np.log(2) * 2 ** np.asarray(x)
with irc.GradientTape() as tape:
    tape.watch(x)
    y = f(x)
batched = irc.grad(lambda xs: irc.sum(irc.vmap(f)(xs)))(irc.stack([x, x]))
for gradient in (tape.gradient(y, x), irc.grad(f)(x), irc.jit(irc.grad(f))(x), batched[1]):
    np.testing.assert_allclose(gradient, wanted, rtol=1e-6)
assert irc.load_plugin("toy.py") is toy
module = irc.parse(str(irc.trace(f, x)))
PassManager().run(module, [bound.BoundResults(limit=3)])
assert irc.compile(module, "interpreter").main(x) == 3
""")
    sh("python use.py")


@pytest.mark.parametrize(
    "level", [pytest.param(x, marks=pytest.mark.slow) for x in ("nn", "graph", "kernel")] + ["loop"]
)
def test_an_edit_is_never_hidden_by_a_cache(level, sh):
    Path("sine.mlir").write_text(SINE)
    assert "[0.84" in sh("irc run sine.mlir --input 2xf32=1")
    for factor in (2, 3):
        Path("scale.py").write_text(SCALE.format(level=level, factor=factor))
        os.utime("scale.py", (0, 0))  # The same size and time would fool Python's own cache.
        assert f"[{factor}., {factor}.]" in sh("irc run sine.mlir --input 2xf32=1 --load scale.py")


def test_loading_again_takes_an_edit(sh):
    Path("use.py").write_text(f"""
import irc, pathlib
for factor in (2, 3):
    pathlib.Path("scale.py").write_text({SCALE!r}.format(level="nn", factor=factor))
    irc.load_plugin("scale.py")
    print(irc.compile(irc.parse({SINE!r}), "interpreter").main([1, 1]))
""")
    assert sh("python use.py") == "[2. 2.]\n[3. 3.]\n"


def test_an_elementwise_function_can_be_loaded_again(sh):
    Path("use.py").write_text("""
import irc, pathlib
for name in ("exp2", "square"):
    file = pathlib.Path("more.py")
    file.write_text(file.read_text().replace("np.exp2", f"np.{name}"))
    irc.load_plugin(file)
    text = "func.func @main(%x: tensor<f32>) { %y = graph.exp2 %x return %y }"
    print(irc.compile(irc.parse(text), "interpreter").main(3))
""")
    assert sh("python use.py") == "8.0\n9.0\n"


def test_an_elementwise_function_may_call_libm_by_its_plain_names(sh):
    code = Path("more.py").read_text().replace("exp2{f}({0})", "1 * exp2{f}(fabs{f}({0}))")
    Path("more.py").write_text(code)
    words = "more.mlir --load more.py --input 4xf32=0,-1.5,2,3 low=2.5 high=5"
    assert "[False,  True,  True, False]" in sh(f"irc run {words}")
    assert "__builtin_exp2f(__builtin_fabsf(" in sh(f"irc emit-c {words}")


def test_results_follow_from_the_expansion_while_a_rank_is_unknown(sh):
    Path("ends.py").write_text("""
from irc.extend import *

class Ends(Composite, name="toy.ends"):
    x = Operand()

    def expand(self):
        return graph.argmax(self.x, axis=2), self.x < self.x.shape[2] * 0
""")
    text = "func.func @main(%x: tensor<*xf32>) { %at, %is = toy.ends %x return %at, %is }"
    assert "-> (tensor<*xi32>, tensor<*xi1>)" in sh(f"echo '{text}' | irc opt --load ends.py")


HEAD = "from irc.extend import *\n"
OP = HEAD + 'class Stairs(Composite, name="toy.stairs"):\n    x = Operand()\n'
OP += "    steps = Attribute(INT, 4)\n    def expand(self):\n"
BROKEN = [
    ("x = 1\ndef f(:\n", "2:7: error: invalid syntax"),
    ("\nimport no_such_module\n", "2:1: error: ModuleNotFoundError: No module named"),
    ("import sys\nsys.exit()\n", "2:1: error: SystemExit"),
    (HEAD + 'class A(Op, name="nn.relu"): ...\n', "2:1: error: there is an op 'nn.relu' already"),
    (HEAD + 'class A(Op, name="relu"): ...\n', "2:1: error: an op is named after its dialect"),
    (HEAD + 'class A(Op, name="a.b"):\n    grammar = \'"a.b" VALU\'\n', "2:1: error: the grammar"),
    (HEAD + 'class A(Pass, name="cse"): ...\n', "2:1: error: there is another pass 'cse'"),
    (HEAD + 'class A(Pass, name="a", joins="c"): ...\n', "2:1: error: a pass joins one of nn,"),
    (HEAD + '@gradient_rule("nn.rleu")\ndef f(): ...\n', "2:2: error: there is no op 'nn.rleu'"),
    (HEAD + 'ElementwiseFunction("exp", 1, "f", abs)\n', "2:1: error: there is an op 'graph.exp'"),
    (HEAD + 'ElementwiseFunction("f", 1, "f", abs)\n', "2:1: error: 'f' needs its form in C"),
    (HEAD + 'ElementwiseFunction("f", 1, "f", abs, [], "0")\n', "2:1: error: 'f' needs a deriv"),
    (OP + "        return self.y\n", "6:16: error: AttributeError"),
    (OP + "        return graph.rond(self.x)\n", "6:16: error: LookupError: there is no op"),
]


def test_a_broken_plugin_is_blamed_at_its_line(sh):
    for number, (code, _) in enumerate(BROKEN):
        Path(f"broken{number}.py").write_text(code)
    # Each child has irc imported already, and its own copy of the tables.
    Path("each.py").write_text(f"""
import os, irc.cli.opt, irc.extend, irc.cli.support.pass_flags, irc.ir.parser
for number in range({len(BROKEN)}):
    if not os.fork():
        os._exit(irc.cli.main(["opt", "slope.mlir", "--cse", f"--load=broken{{number}}.py"]))
    print("status", os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
""")
    *reports, rest = sh("OPENBLAS_NUM_THREADS=1 python each.py").split("status 1\n")
    assert not rest
    for number, (report, (_, message)) in enumerate(zip(reports, BROKEN, strict=True)):
        assert f"broken{number}.py:{message}" in report and "Traceback" not in report


@pytest.mark.parametrize(
    ("plugin", "message"),
    [
        ("nowhere.py", "nowhere.py: error: no such file"),
        ("no/where", "a plugin is a .py file, or the name of a module"),
    ],
)
def test_a_missing_plugin(plugin, message, cli):
    done = cli("opt", "slope.mlir", "--load", plugin)
    assert done.returncode == 1 and message in done.stderr


def test_a_plugin_may_have_the_name_of_another_module_and_neighbours(sh):
    Path("my plugins").mkdir()
    Path("toy.py").rename("my plugins/stairs.py")
    Path("my plugins/random.py").write_text("import stairs, random\nassert random.shuffle\n")
    assert "toy.stairs" in sh("irc opt slope.mlir --load 'my plugins/random.py'")


def test_a_package_in_the_current_folder(sh):
    Path("mine").mkdir()
    Path("toy.py").rename("mine/ops.py")
    Path("mine/__init__.py").write_text("from . import ops\n")
    for plugin in ("mine.ops", "mine/__init__.py"):
        assert "toy.stairs" in sh(f"irc opt slope.mlir --load {plugin}")


def test_an_entry_point(sh, project, monkeypatch):
    Path("irc_toy-1.dist-info").mkdir()
    Path("irc_toy-1.dist-info/METADATA").write_text("Name: irc-toy\nVersion: 1\n")
    Path("irc_toy-1.dist-info/entry_points.txt").write_text("[irc.plugins]\ntoy = toy\n")
    monkeypatch.setenv("PYTHONPATH", str(project), prepend=os.pathsep)
    assert sh("irc opt slope.mlir --fold-stairs --load toy.py").count("toy.stairs") == 1
    assert sh("""python -c 'import irc; print(float(irc.op("toy.stairs", 0.3)))'""") == "0.25\n"
    Path("source").mkdir()
    Path("source/toy.py").write_text(Path("toy.py").read_text().replace("== 0", "== 1"))
    assert sh("irc opt slope.mlir --fold-stairs --load source/toy.py").count("toy.stairs") == 2
    Path("toy.py").write_text("1 / 0\n")
    report = sh("irc opt slope.mlir", status=1)
    assert "toy.py:1:1: error: ZeroDivisionError" in report and "'irc-toy'" in report


@pytest.mark.parametrize(
    ("returned", "message"),
    [("graph.sin(*op.operands)", "does not settle"), ("op", "gives (.*) for 'graph.sin' with 1")],
)
def test_a_mistaken_rewrite(returned, message, sh):
    Path("sine.mlir").write_text(SINE)
    Path("scale.py").write_text(
        SCALE.replace("op.operands[0] * {factor}", returned).format(level=None)
    )
    report = sh("irc opt sine.mlir --load scale.py --scale", status=1)
    assert re.match(f"sine.mlir:2:8: error: the pass 'scale' {message}", report)
    assert "scale.py:4:1: note" in report


def test_an_op_of_a_plugin_that_is_not_loaded(cli):
    assert "dialect 'toy', give it with --load" in cli("opt", "slope.mlir").stderr


def test_help(cli):
    assert "| `stride` |" in cli("help", "nn.conv2d").stdout
    assert "| `wrt` |" in cli("help", "autodiff").stdout
    assert "nn.gelu" in cli("help", "nn").stdout and "fuse" in cli("help", "passes").stdout
    assert "did you mean 'nn.dense'" in cli("help", "nn.dens").stderr
