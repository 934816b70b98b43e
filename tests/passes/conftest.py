"""Small programs that cover every primitive, and ways to build, transform and run them."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest

from irc.dialects.elementwise import ELEMENTWISE_FUNCTIONS
from irc.dialects.func import Function
from irc.ir import Module, PassManager, verify
from irc.ir.parser import parse
from irc.ir.types import type_of
from irc.passes.graph.shapes.specialize import keep_only, specialize
from irc.runtime import Buffer, build


@dataclass
class Program:
    """`body` computes %r from the f64 parameters %a, %b and %c, which have `shapes`."""

    shapes: str
    body: str
    low: float = 0.2
    high: float = 0.9

    def text(self, name="f"):
        parameters = ", ".join(
            f"%{letter}: tensor<{shape.strip('_')}{'x' * (shape != '_')}f64>"
            for letter, shape in zip("abc", self.shapes.split(), strict=False)
        )
        return f"func.func @{name}({parameters}) {{\n{self.body}\nreturn %r\n}}\n"

    def inputs(self, seed=0, batch=()):
        generator = np.random.default_rng(seed)
        shapes = [[int(n) for n in each.split("x") if n != "_"] for each in self.shapes.split()]
        return [generator.uniform(self.low, self.high, (*batch, *shape)) for shape in shapes]


def indices(name, literal, shape):
    return f"%{name} = graph.constant dense<{literal}> : tensor<{shape}i32>\n"


def positions(name, source, count):
    """Indices that depend on the data, so that they differ within a batch."""
    return f"""%{name}0 = graph.multiply %{source}, {count}.0
        %{name} = graph.astype %{name}0 {{dtype = i32}}\n"""


def scatter(options):
    picks = indices("i", "[2, 0, 2, 1, 2]", "5x")
    return Program("2x4x3 2x5x3", picks + f"%r = graph.scatter %a, %b, %i {{axis = 1{options}}}")


RECURRENCE = """({
    ^bb0(%p, %q, %x, %y):
      %s = graph.multiply %p, %y
      %t = graph.add %s, %x
      %u = graph.multiply %q, %y
      graph.yield %t, %u
    })"""
LESS = """({
    ^bb0(%x, %y, %z, %w):
      %less = graph.less %x, %z
      graph.yield %less
    })"""
BRANCHES = """({
      %e = graph.exp %a
      %t = graph.multiply %e, %b
      graph.yield %t
    }, {
      %s = graph.sin %b
      graph.yield %s
    })"""


def scan(options=""):
    return Program(
        "3 4x3 3x3",
        f"""%last, %count, %all = graph.scan %a, %a, %b ({{
        ^bb0(%h, %n, %x):
          %w = graph.tanh %c
          %z = graph.matmul %h, %w
          %s = graph.add %z, %x
          %next = graph.tanh %s
          %out = graph.multiply %next, %n
          graph.yield %next, %h, %out
        }}) {{carry_count = 2{options}}}
        %r = graph.multiply %all, %last""",
    )


PROGRAMS = {
    "reshape": Program("2x6", "%r = graph.reshape %a : tensor<3x4xf64>"),
    "broadcast": Program("3x1", "%r = graph.broadcast_to %a : tensor<2x3x4xf64>"),
    "transpose": Program("2x3x4", "%r = graph.transpose %a {permutation = [1, 2, 0]}"),
    "reverse": Program("2x3", "%r = graph.reverse %a {axes = [-1]}"),
    "slice": Program("5x7", "%r = graph.slice %a {start = [1, 1], stop = [4, 7], step = [1, 4]}"),
    "empty_slice": Program(
        "5", "%e = graph.slice %a {start = [2], stop = [2], step = [2]}\n%r = graph.concat %e, %a"
    ),
    "split": Program(
        "2x4",
        """%p = graph.slice %a {start = [0, 2], stop = [2, 4]}
        %q = graph.slice %a {start = [0, 0], stop = [2, 2]}
        %r = graph.divide %p, %q""",
    ),
    "overlapping_slices": Program(
        "5",
        """%p = graph.slice %a {start = [1], stop = [5]}
        %q = graph.slice %a {start = [0], stop = [4]}
        %r = graph.divide %p, %q""",
    ),
    "pad": Program(
        "2x3 _", "%r = graph.pad %a, %b {low = [1, 0], high = [0, 2], interior = [0, 1]}"
    ),
    "concat": Program("2x1 2x3", "%r = graph.concat %a, %b, %a {axis = -1}"),
    "contract": Program("2x3x4 4x2x5", '%r = graph.contract %a, %b {spec = "bik,kbj->jbi"}'),
    "outer": Program("2 3", '%r = graph.contract %a, %b {spec = "i,j->ij"}'),
    "windows": Program(
        "2x8x5",
        """%r = graph.windows %a
        {axes = [1, 2], sizes = [2, 3], strides = [2, 1], dilations = [3, 1]}""",
    ),
    "overlap_add": Program(
        "3x2x3", "%r = graph.overlap_add %a {axes = [0], extents = [8], strides = [2]}"
    ),
    "dynamic_slice": Program(
        "5x4 _", positions("i", "b", 5) + "%r = graph.dynamic_slice %a, %i, %i {sizes = [2, 3]}"
    ),
    "update_slice": Program(
        "5x4 2x3 _", positions("i", "c", 5) + "%r = graph.update_slice %a, %b, %i, %i"
    ),
    "gather": Program("2x4x3 2x3", positions("i", "b", 4) + "%r = graph.gather %a, %i {axis = 1}"),
    "gather_pairs": Program(
        "4x3 2x1",
        positions("i", "b", 4) + indices("j", "[0, 2, 2]", "3x") + "%r = graph.gather %a, %i, %j",
    ),
    **{
        f"gather_{policy}": Program(
            "3x2",
            indices("i", "[-1, 1, 3, 1]", "4x")
            + f'%r = graph.gather %a, %i {{out_of_range = "{policy}"}}',
        )
        for policy in ("clamp", "skip")
    },
    "scatter": scatter(""),
    "scatter_at_data": Program(
        "2x3 2x6 6",
        positions("i", "c", 5) + '%r = graph.scatter %a, %b, %i {axis = 1, out_of_range = "skip"}',
    ),
    "scatter_region": Program(
        "3x2 4x2",
        indices("i", "[2, 0, 2, 7]", "4x")
        + """%r = graph.scatter %a, %b, %i ({
        ^bb0(%old, %new):
          %s = graph.sin %old
          %t = graph.multiply %s, %new
          graph.yield %t
        }) {out_of_range = "skip"}""",
    ),
    "reduce_region": Program(
        "2x3x2 2x3x2 _",
        f"""%p, %q = graph.reduce %a, %b, %c, %c {RECURRENCE} {{axes = [0, 2]}}
        %r = graph.add %p, %q""",
    ),
    "cumulative_region": Program(
        "2x4 2x4", f"%p, %q = graph.cumulative %a, %b {RECURRENCE}\n%r = graph.add %p, %q"
    ),
    "sort": Program(
        "2x5x2 2x5x2",
        f"%p, %q = graph.sort_by %a, %b {LESS} {{axis = 1}}\n%r = graph.divide %p, %q",
    ),
    "where": Program("2x3 3", "%p = graph.less %a, %b\n%r = graph.where %p, %a, %b"),
    "cast": Program("3", "%r = graph.cast %a : tensor<3xf64>"),
    "cond_true": Program("3 3 _", f"%p = graph.less %c, 1.0\n%r = graph.cond %p {BRANCHES}"),
    "cond_false": Program("3 3 _", f"%p = graph.less %c, 0.0\n%r = graph.cond %p {BRANCHES}"),
    "cond_either": Program("3 3 _", f"%p = graph.less %c, 0.55\n%r = graph.cond %p {BRANCHES}"),
    "scan": scan(),
    "scan_reversed": scan(", reverse = true"),
    "scan_of_cond_of_scan": Program(
        "2 4",
        """%r = graph.scan %a, %b ({
        ^bb0(%h, %x):
          %p = graph.less %x, 0.5
          %next = graph.cond %p ({
            %inner = graph.scan %h ({
            ^bb0(%k):
              %m = graph.multiply %k, %x
              %s = graph.cos %m
              graph.yield %s
            }) {length = 3}
            graph.yield %inner
          }, {
            %m = graph.multiply %h, %a
            graph.yield %m
          })
          graph.yield %next
        })""",
    ),
    "composites": Program(
        "2x3 3x4",
        """%z = graph.matmul %a, %b
        %s = nn.softmax %z
        %t = nn.relu %s
        %m = graph.mean %t {axes = [0]}
        %r = nn.gelu %m""",
    ),
}
for combine in ("add", "multiply", "maximum", "minimum"):
    by = f'combine = "{combine}"'
    PROGRAMS |= {
        f"scatter_{combine}": scatter(f", {by}"),
        f"reduce_{combine}": Program("2x3x2", f"%r = graph.reduce %a {{{by}, axes = [0, 2]}}"),
        f"reduce_{combine}_kept": Program(
            "2x3", f"%r = graph.reduce %a {{{by}, axes = [0], keepdims = true}}"
        ),
        f"cumulative_{combine}": Program("2x4", f"%r = graph.cumulative %a {{{by}}}"),
        f"cumulative_{combine}_reversed": Program(
            "4x2", f"%r = graph.cumulative %a {{{by}, axis = 0, reverse = true}}"
        ),
    }
for name, function in ELEMENTWISE_FUNCTIONS.items():
    if "f" in function.kinds and not function.is_predicate and name != "where":
        operands = ", ".join(["%a", "%b", "%c"][: function.arity])
        shapes = " ".join(["2x1x3", "4x1", "3"][: function.arity])
        limits = (1.2, 3.0) if name == "acosh" else (-2, 2) if name in ("abs", "copysign") else ()
        PROGRAMS[name] = Program(shapes, f"%r = graph.{name} {operands}", *limits)


@pytest.fixture(params=PROGRAMS)
def program(request):
    return PROGRAMS[request.param]


@pytest.fixture
def programs():
    return PROGRAMS


@pytest.fixture
def transform():
    """`transform(text, *passes)` is the module after those passes, verified after each."""

    def transform(source, *passes):
        module = source if isinstance(source, Module) else parse(source)
        PassManager(verify_each=True).run(module, passes)
        return module

    return transform


def call(module, name, *arrays, backend):
    module, arrays = module.copy(), [np.asarray(each) for each in arrays]
    keep_only(module, name)
    function = module.lookup(name, Function)
    specialize(module, function, [type_of(each) for each in arrays[: len(function.input_ports)]])
    verify(module)
    executable = build(module, name, backend)
    inputs = [Buffer.copy_of(each) for each in arrays]
    outputs = [
        Buffer.for_type(port.type) if port.tied is None else inputs[port.tied]
        for port in executable.outputs
    ]
    executable.run(inputs + outputs)
    return [each.array for each in outputs]


@pytest.fixture
def run(backend):
    """`run(module, name, *arrays)` gives a list. Variables come last, going in and coming out."""
    return partial(call, backend=backend)


@pytest.fixture
def interpret():
    return partial(call, backend="interpreter")
