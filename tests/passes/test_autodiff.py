"""What finite differences cannot show: ties, variables, unknown sizes, and users' own rules."""

import numpy as np
import pytest

import irc
from irc.dialects.func import Function
from irc.dialects.graph.control import Scan
from irc.dialects.graph.shape import full
from irc.ir import Error, builder, verify
from irc.passes.graph.autodiff import RULES, Autodiff, gradient_rule, pull_back
from irc.passes.graph.lower_to_graph import LowerToGraph
from irc.passes.graph.optimize.canonicalize import Canonicalize
from irc.passes.graph.optimize.cse import Cse
from irc.passes.graph.optimize.dce import Dce
from irc.passes.graph.vmap import Vmap


def function(parameters, body):
    return f"func.func @f({parameters}) {{\n{body}\nreturn %r\n}}"


@pytest.fixture
def gradients(transform, run):
    """The gradients of @f with respect to all its float parameters, as lists."""

    def gradients(text, *arrays):
        results = run(transform(text, Autodiff(func="f")), "f_grad", *arrays)
        return [each.tolist() for each in results[1:]]

    return gradients


def test_ties_share_equally(gradients):
    text = function("%x: tensor<4xf64>", '%r = graph.reduce %x {combine = "maximum"}')
    assert gradients(text, [4.0, 1.0, 4.0, 4.0]) == [[1 / 3, 0, 1 / 3, 1 / 3]]


@pytest.mark.parametrize(
    ("combine", "expected"),
    [
        ("", [[0, 1], [0, 0, 1]]),
        ('{combine = "maximum"}', [[0.5, 1], [0.5, 0, 0]]),
        ('{combine = "multiply"}', [[0, 1], [0, 18, 0]]),
    ],
)
def test_scatters_to_one_place(gradients, combine, expected):
    parameters = "%x: tensor<2xf64>, %u: tensor<3xf64>, %i: tensor<3xi64>"
    text = function(parameters, f"%r = graph.scatter %x, %u, %i {combine}")
    assert gradients(text, [3.0, 5.0], [3.0, 0.0, 2.0], [0, 0, 0]) == expected


def test_a_product_with_a_zero(gradients):
    text = function("%x: tensor<3xf64>", '%r = graph.reduce %x {combine = "multiply"}')
    assert gradients(text, [2.0, 0.0, 5.0]) == [[0, 10, 0]]


def test_conversions_between_floats_pass_gradients_and_integers_stop_them(gradients):
    body = """%wide = graph.astype %x {dtype = f64}
        %whole = graph.astype %x {dtype = i32}
        %back = graph.astype %whole {dtype = f64}
        %r = graph.multiply %wide, %back"""
    assert gradients(function("%x: tensor<f32>", body), np.float32(3.5)) == [3]


def test_a_loop_behind_stop_gradient_needs_no_rule(gradients):
    body = """%fixed = graph.stop_gradient %x
        %large = graph.while %fixed ({
        ^bb0(%v):
          %small = graph.less %v, 10.0
          graph.yield %small
        }, {
        ^bb0(%v):
          %twice = graph.add %v, %v
          graph.yield %twice
        })
        %r = graph.multiply %large, %x"""
    assert gradients(function("%x: tensor<f64>", body), 3.0) == [12]


def test_a_branch_not_taken_spoils_no_gradient(gradients):
    body = """%positive = graph.greater %x, 0.0
        %r = graph.cond %positive ({
          %root = graph.sqrt %x
          graph.yield %root
        }, {
          %minus = graph.negative %x
          graph.yield %minus
        })"""
    assert gradients(function("%x: tensor<f64>", body), -4.0) == [-1]


def test_an_index_is_checked_though_only_the_gradient_is_used(transform, run):
    text = function("%x: tensor<3xf64>, %i: tensor<3xi64>", "%r = graph.gather %x, %i")
    text += """
    func.func @main(%x: tensor<3xf64>, %i: tensor<3xi64>) {
      %dx = graph.grad @f(%x, %i)
      return %dx
    }"""
    module = transform(text, Autodiff(), Canonicalize(), Dce())
    assert run(module, "main", np.ones(3), [2, 2, 0])[0].tolist() == [1, 0, 2]
    with pytest.raises(Error, match="index 3 is out of range"):
        run(module, "main", np.ones(3), [2, 3, 0])


def test_variables_that_the_callee_assigns_and_reads_again(transform, run):
    text = """
    graph.variable @v : tensor<f64>
    graph.variable @unread : tensor<2xf64>
    func.func private @f(%x: tensor<f64>) {
      graph.scan ({
        %v = graph.read @v
        %next = graph.multiply %v, %x
        graph.assign @v, %next
        graph.yield
      }) {carry_count = 0, length = 3}
      %last = graph.read @v
      return %last
    }
    func.func @main(%x: tensor<f64>) {
      %dx, %dv, %none = graph.grad @f(%x) {wrt = [0, @v, @unread]}
      return %dx, %dv, %none
    }"""
    results = run(transform(text), "main", 2.0, 5.0, np.ones(2))
    assert [each.tolist() for each in results] == [3 * 5 * 2**2, 2**3, [0, 0], 5 * 2**3]


def test_one_value_given_twice_has_two_gradients(transform, run):
    text = function("%a: tensor<f64>, %b: tensor<f64>", "%r = graph.divide %a, %b")
    text += """
    func.func @main(%x: tensor<f64>) {
      %da, %db = graph.grad @f(%x, %x) {wrt = [0, 1]}
      return %da, %db
    }"""
    assert run(transform(text), "main", 2.0) == [0.5, -0.5]


def test_unknown_sizes_give_the_gradients_of_known_ones(program, transform, interpret):
    known = program.text()
    head, body = known.split("\n", 1)
    for size in "2345678":
        head = head.replace(f"<{size}x", "<?x")
    inputs = program.inputs()
    results = (
        interpret(transform(text, Autodiff(func="f")), "f_grad", *inputs)
        for text in (known, f"{head}\n{body}")
    )
    for left, right in zip(*results, strict=True):
        np.testing.assert_array_equal(left, right, strict=True)


@pytest.mark.parametrize("sizes", [(1, 3), (3, 1)])
def test_an_unknown_size_that_would_stretch_is_refused(transform, interpret, sizes):
    text = function("%x: tensor<?xf64>, %y: tensor<?xf64>", "%r = graph.multiply %x, %y")
    module = transform(text, Autodiff(func="f"), Canonicalize(), Cse(), Dce())
    with pytest.raises(Error, match=r"2:6: error: (?=.*tensor<3xf64>)(?=.*tensor<1xf64>)"):
        interpret(module, "f_grad", *map(np.ones, sizes))


def test_the_forward_scan_runs_once(programs, transform):
    passes = Autodiff(func="f"), LowerToGraph(), Cse(), Dce()
    body = transform(programs["scan"].text(), *passes).lookup("f_grad", Function).body
    forward, backward = (op for op in body.walk() if isinstance(op, Scan))
    assert [op.name for op in forward.body].count("graph.contract") == 1
    assert [op.name for op in backward.body].count("graph.contract") == 2
    assert all(result.shape != (4, 3, 3) for result in forward.results)


def test_lowering_first_keeps_a_composites_own_rule(transform, run):
    text = function("%x: tensor<1x2x2x1xf64>", "%r = nn.max_pool2d %x {size = 2}")
    text += """
    func.func @main(%x: tensor<1x2x2x1xf64>) {
      %dx = graph.grad @f(%x)
      return %dx
    }"""
    (gradient,) = run(transform(text, LowerToGraph()), "main", np.ones((1, 2, 2, 1)))
    assert gradient.ravel().tolist() == [1, 0, 0, 0]


def test_python_refuses_a_gradient_that_lowering_has_lost(transform, backend):
    text = function("%x: tensor<1x2x2x1xf32>", "%r = nn.max_pool2d %x {size = 2}")
    pool = irc.compile(transform(text, LowerToGraph()), backend).f
    gradient = irc.grad(lambda x: irc.sum(pool(x)))
    batched = irc.grad(lambda x: irc.sum(irc.vmap(pool)(x[None])))
    for each in (gradient, irc.jit(gradient), batched, irc.jit(batched)):
        with pytest.raises(Error, match="lowering has dropped the gradient"):
            each(irc.ones((1, 2, 2, 1)))


def test_five_thousand_chained_additions(gradients):
    chain = "\n".join(f"%x{step + 1} = graph.add %x{step}, 1.0" for step in range(5000))
    assert gradients(
        function("%x0: tensor<f32>", chain.replace("%x5000", "%r")), np.float32(0)
    ) == [1]


# The gradient claims that exp(x) * k has the slope 10 * y * sin(x), where sin(x) is a residual.
CUSTOM = function(
    "%x: tensor<f64>, %k: tensor<f64>",
    """%r, %residual = graph.custom_gradient %x ({
    ^bb0(%a):
      %e = graph.exp %a
      %y = graph.multiply %e, %k
      %s = graph.sin %a
      graph.yield %y, %s
    }, {
    ^bb0(%y, %s, %dy):
      %slope = graph.multiply %y, %s
      %large = graph.multiply %slope, 10.0
      %da = graph.multiply %large, %dy
      graph.yield %da
    })""",
)


def test_a_custom_gradient_leaves_captured_values_their_own(gradients):
    assert gradients(CUSTOM, 1.0, 2.0) == pytest.approx([20 * np.e * np.sin(1), np.e])


def test_a_custom_gradient_holds_at_second_order(transform, run):
    text = f"""{CUSTOM}
    func.func @slope(%x: tensor<f64>, %k: tensor<f64>) {{
      %dx = graph.grad @f(%x, %k)
      return %dx
    }}"""
    _, curvature, _ = run(transform(text, Autodiff(func="slope")), "slope_grad", 1.0, 2.0)
    y = 2 * np.e
    assert curvature == pytest.approx(10 * (10 * y * np.sin(1) * np.sin(1) + y * np.cos(1)))


def test_a_custom_gradient_holds_in_a_batch(transform, run):
    module, x = transform(CUSTOM, Vmap("f", ("0", "none")), Autodiff(func="f_vmap")), np.arange(3.0)
    _, dx, dk = run(module, "f_vmap_grad", x, 2.0)
    np.testing.assert_allclose(dx, 20 * np.exp(x) * np.sin(x))
    np.testing.assert_allclose(dk, np.exp(x).sum())


ROUNDING = function("%x: tensor<2xf64>", "%y = graph.round %x\n%r = graph.multiply %y, %y")


def pulled_back(module, rules=None):
    """Makes @f return the gradient of its first parameter."""
    f = module.lookup("f", Function)
    with builder.before(f.body.terminator):
        (output,) = f.returned
        f.set_returns(pull_back([output], [full(output.type, 1)], f.parameters[:1], rules))
    verify(module)
    return module


def test_a_rule_for_one_differentiation(transform, run):
    straight_through = {"graph.round": lambda op, gradient: gradient}
    for rules, expected in ((straight_through, [2, 6]), (None, [0, 0])):
        module = pulled_back(transform(ROUNDING), rules)
        assert run(module, "f", [1.2, 2.9])[0].tolist() == expected


def test_a_rule_for_all_differentiations(gradients, monkeypatch):
    monkeypatch.setitem(RULES, "graph.round", None)  # So that it is removed afterwards.
    gradient_rule("graph.round")(lambda op, gradient: [gradient * 0.5])
    assert gradients(ROUNDING, [1.2, 2.9]) == [[1, 3]]


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"graph.rond": None}, "no op 'graph.rond'.*did you mean 'graph.round'"),
        ({"graph.round": lambda op, g: (g, g)}, "2:6: .* 1 operand, but its gradient rule gives 2"),
        ({"graph.round": lambda op, g: g > 0}, "gives tensor<2xi1> for tensor<2xf64>"),
    ],
)
def test_a_bad_rule(transform, rules, message):
    with pytest.raises(Error, match=message):
        pulled_back(transform(ROUNDING), rules)


def test_pulling_back_through_a_call_assigns_once(transform, run):
    text = """
    graph.variable @calls : tensor<i64>
    func.func private @square(%x: tensor<f64>) {
      %old = graph.read @calls
      %new = graph.add %old, 1
      graph.assign @calls, %new
      %y = graph.multiply %x, %x
      return %y
    }
    """ + function("%x: tensor<f64>", "%y = call @square(%x)\n%r = call @square(%y)")
    assert run(pulled_back(transform(text)), "f", 3.0, 0) == [4 * 3**3, 2]
