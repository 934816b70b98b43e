import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import irc

TEXT = """
graph.variable @total {init = 0.0} : tensor<2xf32>
graph.variable @late : tensor<f32>
func.func @"fit sin(x)"(%a: tensor<*xf32>, %b: tensor<*xf32>) {
  %sum = graph.add %a, %b
  %twice = graph.add %b, %b
  return %sum, %twice
}
func.func @same(%self: tensor<?x?xi8>) {
  return %self
}
func.func @accumulate(%x: tensor<2xf32>) {
  %total = graph.read @total
  %more = graph.add %total, %x
  graph.assign @total, %more
  return
}
func.func @get() {
  %total = graph.read @total
  return %total
}
func.func @reset_and_pick(%i: tensor<i32>) {
  %ones = graph.constant 1.0 : tensor<2xf32>
  graph.assign @total, %ones
  %picked = graph.gather %ones, %i
  return %picked
}
func.func @set_late(%x: tensor<f32>) {
  graph.assign @late, %x
  return
}
func.func @get_late() {
  %late = graph.read @late
  return %late
}
func.func @donate(%x: tensor<2xf32>) -> (tensor<2xf32> {irc.tied = 0}) {
  %y = graph.negative %x
  return %y
}
"""


@pytest.fixture
def compiled(backend):
    return irc.compile(irc.parse(TEXT), backend)


def test_arguments_go_by_position_or_name_and_take_any_rank(compiled):
    function = compiled["fit sin(x)"]
    assert function(2, 3) == function(2, b=3) == function(b=3, a=2) == (5, 6)
    total, twice = function(np.eye(2), np.ones((2, 2), np.int64))
    assert total.dtype == np.float32 and total.tolist() == [[2, 1], [1, 2]] and (twice == 2).all()


def test_any_layout_is_read_and_no_result_is_a_view_of_an_argument(compiled):
    x = np.array([[1, 2], [3, 4]], np.int8)
    for given in (x, x.T, x[::-1], x.astype(">i4"), np.broadcast_to(x[0], (2, 2)), x.tolist()):
        result = compiled.same(self=given)
        assert result.tolist() == np.asarray(given).tolist() and not np.shares_memory(result, x)


def test_functions_share_variables_and_earlier_results_stay(compiled):
    before, weights = compiled.get(), irc.weights(compiled)
    assert compiled.accumulate([1, 2]) is None
    assert compiled.get().tolist() == [1, 2]
    assert before.tolist() == weights["total"].tolist() == [0, 0]


def test_neither_the_module_nor_given_arrays_change(backend):
    module, start = irc.parse(TEXT), np.ones(2, np.float32)
    text, compiled = str(module), irc.compile(module, backend, {"total": start})
    compiled.accumulate(start)
    assert compiled.get().tolist() == [2, 2] and compiled.donate(start).tolist() == [-1, -1]
    assert str(module) == text and start.tolist() == [1, 1]


def test_a_call_that_raises_changes_no_variable(compiled):
    with pytest.raises(irc.Error, match="index 2 is out of range"):
        compiled.reset_and_pick(2)
    assert compiled.get().tolist() == [0, 0]


def test_a_variable_without_a_value_must_be_assigned_first(compiled):
    with pytest.raises(irc.Error, match="@late has no value yet"):
        compiled.get_late()
    assert "late" not in irc.weights(compiled)
    compiled.set_late(2.0)
    assert compiled.get_late() == irc.weights(compiled)["late"] == 2


def test_threads_lose_no_update(compiled):
    compiled.accumulate([0, 0])
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(compiled.accumulate, np.ones((400, 2), np.float32)))
    assert compiled.get().tolist() == [400, 400]


def test_dropping_the_module_frees_its_variables():
    compiled = irc.compile(irc.parse(TEXT), "interpreter")
    compiled.get()
    memory = weakref.ref(compiled._variables.buffers["total"].array)
    del compiled
    gc.collect()
    assert memory() is None


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda c: c.acumulate, "did you mean '@accumulate'"),
        (lambda c: c["none"], "there is no function @none"),
        (lambda c: c.accumulate(), "%x of @accumulate, a tensor<2xf32>, is given no value"),
        (lambda c: c.accumulate(1, 2), "takes 1 argument, but is given 2"),
        (lambda c: c.accumulate(y=1), "has no parameter %y"),
        (lambda c: c["fit sin(x)"](1, a=1), "%a is given twice"),
        (lambda c: c.accumulate([1, 2, 3]), "is tensor<2xf32>, but is given tensor<3xi64>"),
        (lambda c: c.accumulate("text"), "is no array of numbers"),
        (lambda c: c.accumulate([[1], [1, 2]]), "is no array of numbers"),
        (lambda c: c.same([[128]]), "128, which does not fit"),
        (lambda c: c.same([[1.0]]), "is given floats"),
        (lambda c: irc.compile(TEXT), "needs a module, not a str"),
        (lambda c: irc.compile(irc.parse(TEXT), "gpu"), "unknown back end 'gpu'"),
    ],
)
def test_misuse_is_named(misuse, message):
    with pytest.raises(irc.Error, match=message):
        misuse(irc.compile(irc.parse(TEXT), "interpreter"))


def test_repeat_calls_take_any_layout_and_leave_earlier_results_alone():
    text = "func.func @main(%x: tensor<2x2xf32>) {\n %y = graph.add %x, 1.0\n return %y\n}"
    main, x = irc.compile(irc.parse(text)).main, np.arange(4, dtype=np.float32).reshape(2, 2)
    given = [x, x, x + 1, x.T, x[::-1], x.astype(">f4"), x.astype(np.int32), x.tolist(), x + 2]
    given += [irc.asarray(x), irc.asarray(x + 3), irc.asarray(x).T, irc.asarray(x, irc.int32)]
    results = [main(each) for each in given]
    for each, result in zip(given, results, strict=True):
        np.testing.assert_array_equal(result, np.asarray(each) + 1)
        assert isinstance(result, irc.Array) == isinstance(each, irc.Array)
    with pytest.raises(irc.Error, match="is given tensor<4xf32>"):
        main(x.reshape(4))


@pytest.mark.parametrize("declared", ["", "graph.variable @w {init = 0.0} : tensor<3xf32>"])
def test_a_parameter_marked_as_a_variable_needs_its_declaration(declared):
    text = "func.func @main(%w: tensor<2xf32> {irc.variable = @w}) { return %w }"
    with pytest.raises(irc.Error, match=r"2:1: error: .*@w.* is not declared"):
        irc.compile(irc.parse(f"{declared}\n{text}"), "interpreter").main()
