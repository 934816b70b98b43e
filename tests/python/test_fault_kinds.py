"""The faults of test_faults.py, in every other op and type where they could occur."""

import math
import sys
import threading
import traceback
from functools import reduce

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import irc
from irc.dialects.elementwise import ELEMENTWISE_FUNCTIONS, convert
from irc.ir.types import ELEMENT_TYPES
from tests.differential.program import special_values

FLOATS = [np.float32, np.float64, np.float16, ml_dtypes.bfloat16]
INTEGERS = [each for each in ELEMENT_TYPES if each.is_integer]


def each_of(functions, run, *arguments):
    """Their results by name, in f64. One compile serves them all."""
    results = run(lambda *xs: {name: f(*xs) for name, f in functions.items()})(
        *map(irc.asarray, arguments)
    )
    return {name: np.asarray(result).astype(np.float64) for name, result in results.items()}


@pytest.mark.parametrize("dtype", FLOATS)
def test_nan_survives_in_every_lane(run, dtype):
    x = np.where(np.eye(19), np.nan, np.arange(19.0) - 9).astype(dtype)
    keeping = {
        "clip": lambda x: irc.clip(x, -1, 1),
        "maximum": lambda x: irc.maximum(0, x),
        "minimum": lambda x: irc.minimum(x, irc.ones_like(x)),
        "sign": irc.sign,
        **{name: getattr(irc.nn, name) for name in ("relu", "leaky_relu", "elu", "softplus")},
        "scatter": lambda x: irc.zeros_like(x).at[irc.arange(19)].max(x),
    }
    spreading = {
        "max": lambda x: irc.max(x, axis=1),
        "min": lambda x: irc.min(x, axis=0),
        "sort": lambda x: irc.sort(x)[:, -1],
        "pool": lambda x: irc.nn.max_pool2d(x.reshape(19, 19, 1, 1), (19, 1)),
        "softmax": irc.nn.softmax,
    }
    finding = {"argmax": lambda x: irc.argmax(x, axis=1), "argmin": lambda x: irc.argmin(x, axis=0)}
    results = each_of(keeping | spreading | finding, run, x)
    assert [name for name in keeping if (np.isnan(results[name]) != np.eye(19)).any()] == []
    assert [name for name in spreading if not np.isnan(results[name]).all()] == []
    assert [name for name in finding if results[name].tolist() != list(range(19))] == []


@pytest.mark.parametrize(("dtype", "scale"), [(np.float32, 1e12), (np.float64, 1e30)])
def test_no_product_is_fused_into_a_difference(run, dtype, scale):
    x = np.linspace(1.1, 1.3, 19, dtype=dtype)[None]
    functions = {
        "softmax": lambda x: irc.nn.softmax(x * scale)[0, -1] - 1,
        "log_softmax": lambda x: irc.nn.log_softmax(x * scale)[0, -1],
        "loss": lambda x: irc.nn.softmax_cross_entropy(x * scale, irc.asarray([18]))[0],
        "gradient": lambda x: irc.grad(lambda x: irc.max(x * scale))(x)[0, -1] - scale,
        "attention": lambda x: irc.nn.attention(x[:, :1], x.T, x.T, scale=scale)[0, 0] - x[0, -1],
    }
    assert each_of(functions, run, x) == dict.fromkeys(functions, 0)


# Each is a function of one operand, and its derivative in a form that f64 does not overflow in.
STABLE = {
    "sigmoid": (irc.nn.sigmoid, lambda x: 0.25 / np.cosh(x / 2) ** 2),
    "tanh": (irc.tanh, lambda x: 1 / np.cosh(x) ** 2),
    "softplus": (irc.nn.softplus, lambda x: x > 0),
    "silu": (irc.nn.silu, lambda x: x > 0),
    "gelu": (irc.nn.gelu, lambda x: x > 0),
    "elu": (irc.nn.elu, lambda x: x > 0),
    "erf": (irc.erf, lambda x: 0 * x),
    "logaddexp": (lambda x: irc.logaddexp(x, -x), np.sign),
    "atan": (irc.atan, lambda x: 1 / (1 + x * x)),
    "atan2": (lambda x: irc.atan2(x, irc.stop_gradient(x)), lambda x: 0.5 / x),
    "atan2 by its second": (lambda x: irc.atan2(irc.stop_gradient(x), x), lambda x: -0.5 / x),
    "asinh": (irc.asinh, lambda x: 1 / np.hypot(x, 1)),
    "acosh": (lambda x: irc.acosh(abs(x)), lambda x: np.sign(x) / np.sqrt(x * x - 1)),
    "hypot": (lambda x: irc.hypot(x / 2, 3) * 8, lambda x: 2 * x / np.hypot(x / 2, 3)),
    "log10": (lambda x: irc.log10(abs(x)), lambda x: 1 / x / math.log(10)),
    "log2": (lambda x: irc.log2(abs(x)), lambda x: 1 / x / math.log(2)),
}


@pytest.mark.parametrize(("dtype", "far"), [(np.float32, 2e38), (np.float16, 6e4)])
def test_gradients_do_not_overflow_far_out(run, dtype, far):
    x = np.array([300, -300, far**0.6, far, -far], dtype)
    gradients = {n: irc.grad(lambda x, f=f: irc.sum(f(x))) for n, (f, _) in STABLE.items()}
    with np.errstate(over="ignore"):
        expected = {name: derivative(x.astype(float)) for name, (_, derivative) in STABLE.items()}
    info = np.finfo(dtype)
    assert [
        name
        for name, result in each_of(gradients, run, x).items()
        if not np.allclose(result, expected[name], 8 * info.eps, 2 * info.smallest_subnormal)
    ] == []


@pytest.mark.parametrize(("dtype", "count"), [(np.float32, 4), (np.float16, 2**16)])
def test_ties_share_the_gradient(run, dtype, count):
    def scattered(x):
        return irc.full((1,), -1, dtype=x.dtype).at[irc.zeros(count, dtype=irc.int32)].max(x)[0]

    functions = {"max": irc.max, "min": irc.min, "scatter": scattered}
    functions["clip"] = lambda x: irc.mean(irc.clip(x, 4, 9)) * 2
    functions["minimum"] = lambda x: irc.mean(irc.minimum(4, x)) * 2
    gradients = {name: irc.grad(function) for name, function in functions.items()}
    results = each_of(gradients, run, np.full(count, 4, dtype))
    assert [name for name, result in results.items() if (result != 1 / count).any()] == []


@pytest.mark.parametrize("dtype", FLOATS)
def test_repeated_indices_add_up(run, dtype):
    functions = {
        "index": lambda w, i: w[i],
        "take": lambda w, i: irc.take(w, i - 3, axis=0),
        "along": lambda w, i: irc.take_along_axis(w, i[:, None], axis=0),
        "pairs": lambda w, i: w[i[:, None], irc.arange(19)],
        "embedding": irc.nn.embedding,
        "batch": lambda w, i: irc.vmap(lambda k: w[k])(i),
    }
    gradients = {n: irc.grad(lambda w, i, f=f: irc.sum(f(w, i))) for n, f in functions.items()}
    results = each_of(gradients, run, np.ones((3, 19), dtype), [2, 2, 0] * 7)
    assert [name for name, result in results.items() if (result.T != [7, 0, 14]).any()] == []


def _truncated(x, y):
    return abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1) if y else 0


@pytest.mark.parametrize("element", INTEGERS, ids=str)
def test_integer_functions_are_pythons_wrapped_around(element):
    """The interpreter folds constants, and compiled code is held to it."""
    bits = element.bits
    rules = {
        "floor_divide": lambda x, y: x // y if y else 0,
        "remainder": lambda x, y: x % y if y else 0,
        "truncate_divide": _truncated,
        "fmod": lambda x, y: x - _truncated(x, y) * y if y else 0,
        "multiply": lambda x, y: x * y,
        "pow": lambda x, y: pow(x, y, 2**bits) if y >= 0 or abs(x) == 1 else 0,
        "bitwise_left_shift": lambda x, y: x << y if 0 <= y < bits else 0,
        "bitwise_right_shift": lambda x, y: x >> (y if 0 <= y < bits else bits),
    }
    xs, ys = (grid.ravel() for grid in np.meshgrid(*[special_values(element)] * 2))
    for name, rule in rules.items():
        with np.errstate(all="ignore"):
            results = ELEMENTWISE_FUNCTIONS[name].evaluate(xs, ys).tolist()
        expected = map(rule, xs.tolist(), ys.tolist())
        assert [x % 2**bits for x in results] == [x % 2**bits for x in expected], name


@pytest.mark.parametrize("element", INTEGERS, ids=str)
def test_floats_saturate_as_integers(element):
    low, high = element.limits
    for floats in (special_values(each) for each in ELEMENT_TYPES if each.is_float):
        expected = [0 if x != x else int(min(max(x, low), high)) for x in map(float, floats)]
        assert convert(floats, element).tolist() == expected


@pytest.mark.parametrize("dtype", FLOATS)
def test_the_zeros_are_told_apart(run, dtype):
    makers = {
        "scalar": lambda x, zero: x * zero,
        "full": lambda x, zero: irc.full_like(x, zero),
        "array": lambda x, zero: x * irc.asarray(np.array([0.0, zero], dtype))[1],
        "pad": lambda x, zero: irc.pad(x, 1, constant_values=zero)[:1],
        "where": lambda x, zero: irc.where(x > 5, x, zero),
        "sum": lambda x, zero: x * -0.0 + zero,
        "difference": lambda x, zero: x * -0.0 - -zero,
        "slope": lambda x, zero: irc.nn.leaky_relu(-x, -zero),
    }
    functions = {
        name: lambda x, make=make: irc.concat([1 / make(x, 0.0), 1 / make(x, -0.0)])
        for name, make in makers.items()
    }
    results = each_of(functions, run, np.array([2], dtype))
    assert [name for name, result in results.items() if list(result) != [np.inf, -np.inf]] == []


def test_the_zeros_are_different_static_arguments(jit):
    inverse = jit(lambda x, zero: 1 / (x * zero), static_argnums=1)
    assert [float(inverse(2.0, zero)) for zero in (0.0, -0.0) * 3] == [np.inf, -np.inf] * 3


VIEWS = {
    "transposed": lambda x: x.T.copy().T,
    "reversed": lambda x: x[::-1, ::-1].copy()[::-1, ::-1],
    "every other": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "broadcast": lambda x: np.broadcast_to(x[:1], x.shape),
}


@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16, bool])
def test_strides_count_on_every_way_in(backend, dtype):
    twice = irc.jit(lambda x: irc.concat([x, x]), backend=backend, sizes="static")
    module = irc.compile(irc.trace(twice, np.ones((3, 5), dtype)), backend)
    for view in (view((np.arange(15).reshape(3, 5) % 4).astype(dtype)) for view in VIEWS.values()):
        variable = irc.Variable(view, trainable=False)
        captured = irc.jit(lambda v=view, w=variable: irc.concat([v, w.read()]), backend=backend)
        # A repeated call takes a shorter way.
        for result in (*map(twice, [view] * 3), *map(module.main, [view] * 3), captured()):
            assert np.asarray(result).tobytes() == np.concatenate([view, view]).tobytes()


IN_PLACE = {
    "reverse": lambda xp, y: y[::-1],
    "transpose": lambda xp, y: y.T,
    "roll": lambda xp, y: xp.roll(y, 1, axis=1),
    "product": lambda xp, y: y @ y,
    "less a row": lambda xp, y: y - y[3],
    "gather": lambda xp, y: y[xp.argsort(-y[:, 0])],
    "running sum": lambda xp, y: xp.cumulative_sum(y, axis=0) - y,
}


@pytest.mark.parametrize("name", IN_PLACE)
def test_no_update_in_place_reads_its_own_writes(name):
    y, update = np.arange(19 * 19, dtype=np.int32).reshape(19, 19), IN_PLACE[name]
    variable = irc.Variable(y, trainable=False)

    def all_three(x):
        variable.assign(update(irc, variable.read()))
        return irc.scan(lambda x, _: (update(irc, x), None), update(irc, x), irc.arange(1))[0]

    assert_array_equal(
        irc.jit(all_three, donate_argnums=0)(irc.asarray(y)), update(np, update(np, y))
    )
    assert_array_equal(variable.read(), update(np, y))


@pytest.mark.parametrize(("dtype", "count"), [(np.float16, 5000), (ml_dtypes.bfloat16, 512)])
def test_no_sum_stalls(run, dtype, count):
    check_sums(run, dtype, count)


@pytest.mark.slow
def test_no_sum_stalls_in_f32():
    check_sums(irc.jit, np.float32, 2**25)


def check_sums(run, dtype, count):
    """Adding ones stalls at 2048 in f16, 256 in bf16 and 2²⁴ in f32."""
    zeros = np.zeros(count, np.int8)
    functions = {
        "sum": lambda x, i: irc.sum(x[:, None] * x[:2], axis=0)[1],
        "product": lambda x, i: x @ x,
        "running sum": lambda x, i: irc.cumulative_sum(x)[-1],
        "scatter": lambda x, i: (x[:2] * 0).at[i].add(x)[0],
        "variance": lambda x, i: irc.var(irc.concat([x, -x])) * count,
        "pool": lambda x, i: irc.nn.avg_pool2d(x.reshape(1, -1, 1, 1), (count, 1)).sum() * count,
        "softmax": lambda x, i: irc.round(irc.nn.softmax(x)[0] * count) * count,
        "broadcast's gradient": lambda x, i: irc.grad(lambda w: irc.sum(w * x))(x[0]),
        "gather's gradient": lambda x, i: irc.grad(lambda w: irc.sum(w[i]))(x[:2])[0],
    }
    assert each_of(functions, run, np.ones(count, dtype), zeros) == dict.fromkeys(functions, count)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_angles_of_any_size(run, dtype):
    x = np.array([3e9, -1e5 * math.pi, 2.0**63, 1e22, 3e38, math.pi / 2] * 3, dtype)
    results = each_of({name: getattr(irc, name) for name in ("sin", "cos", "tan")}, run, x)
    for name, result in results.items():
        assert_allclose(result, list(map(getattr(math, name), x)), 4 * np.finfo(dtype).eps)


def test_denormals_stay_in_every_thread(run):
    tiny = np.full(2**18, 1e-45, np.float32)
    assert_array_equal(run(lambda x: irc.add(x, x) * 2)(tiny), tiny * 4)


def test_no_op_keeps_large_arrays_on_the_stack():
    def everything(x):
        steps = irc.scan(lambda carry, row: (carry + row, carry), x, irc.stack([x, x]))[0]
        return irc.sort(x.reshape(-1))[0], irc.cumulative_sum(x, axis=0), x.T @ x.T, steps

    function, results = irc.jit(everything), []
    usual = threading.stack_size(256 * 1024)
    try:
        thread = threading.Thread(target=lambda: results.extend(function(irc.ones((512, 512)))))
        thread.start()
    finally:
        threading.stack_size(usual)
    thread.join()
    assert [float(irc.max(each)) for each in results] == [1, 512, 512, 3]


def repeated(step, count):
    return lambda x: reduce(lambda x, _: step(x), range(count), x)


LINKS = {
    "additions": lambda x: x + 1,
    "views": lambda x: x.T.reshape(x.shape),
    "updates": lambda x: x.at[1].add(1),
    "joins": lambda x: irc.concat([x[1:], x[:1]]),
}


@pytest.fixture
def shallow_stack():
    usual = sys.getrecursionlimit()
    sys.setrecursionlimit(len(traceback.extract_stack()) + 120)
    yield
    sys.setrecursionlimit(usual)


@pytest.mark.slow
@pytest.mark.parametrize("name", LINKS)
def test_no_pass_recurses_over_the_graph(name, shallow_stack):
    x, chain = irc.reshape(irc.arange(12.0), (2, 2, 3)), repeated(LINKS[name], 130)
    both = irc.vmap(irc.value_and_grad(lambda x: irc.sum(chain(x))))
    compiled = irc.compile(irc.parse(str(irc.trace(both, x))))
    totals, gradients = compiled.main(x)
    assert_array_equal(totals, [float(irc.sum(chain(each))) for each in x])
    assert_array_equal(gradients, 1)


DOUBLINGS = {
    "transposes": lambda xp, x: x - x.T,
    "rolls": lambda xp, x: xp.roll(x, 1, axis=0) - xp.roll(x, 1, axis=1),
    "pads": lambda xp, x: xp.pad(x, 1)[2:, 1:-1] - x,
    "shuffles": lambda xp, x: x.reshape(4, 9).T.reshape(6, 6) + 1,
    "gathers": lambda xp, x: x[x % 6, x.T % 6] + 1,
    "sums": lambda xp, x: x - xp.max(x, axis=0) + xp.min(x, axis=1, keepdims=True),
}


@pytest.mark.parametrize("name", DOUBLINGS)
def test_fusion_never_doubles_the_work_at_each_step(name):
    x = np.arange(36, dtype=np.int32).reshape(6, 6)
    ours, theirs = (repeated(lambda x, xp=xp: DOUBLINGS[name](xp, x), 30) for xp in (irc, np))
    assert_array_equal(irc.jit(ours)(x), theirs(x))


BEYOND_32_BITS = {
    "argmax": (irc.argmax, 2**31 + 7),
    "rows": (lambda x: irc.max(x.reshape(-1, 8), axis=0)[-1], 7),
    "columns": (lambda x: irc.max(x.reshape(8, -1).T, axis=0)[-1], 7),
    "reverse": (lambda x: irc.argmax(x[::-1]), 0),
    "gather": (lambda x: x[irc.astype(x[:1], irc.int32) - 1][0], 7),
    "product": (lambda x: x @ x, 49),
    "running sum": (lambda x: irc.cumulative_sum(x, dtype=irc.int8)[-1], 7),
}


@pytest.mark.slow
@pytest.mark.parametrize("sizes", ["static", "symbolic"])
@pytest.mark.parametrize(("function", "expected"), BEYOND_32_BITS.values(), ids=BEYOND_32_BITS)
def test_no_op_counts_in_32_bits(function, expected, sizes):
    function, x = irc.jit(function, sizes=sizes), np.zeros(2**31 + 8, np.int8)
    x[-1] = 7
    function(x[-64:])
    assert int(function(x)) == expected


@pytest.mark.parametrize("left", [np.int8, np.uint8])
@pytest.mark.parametrize("right", [np.int8, np.uint8])
def test_no_product_of_bytes_saturates(run, left, right):
    x, y = (np.array([np.iinfo(t).min, np.iinfo(t).max], t).repeat(17) for t in (left, right))
    x, y = np.tile(x[:, None], 130), np.tile(y, (130, 1))
    results = run(lambda a, b: (irc.matmul(a, b), irc.matmul(a, y)))(x, y)
    assert_array_equal(results, [x.astype(int) @ y] * 2)
