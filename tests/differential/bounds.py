"""What the Rules allow each element of a result to be: the interpreter, on intervals.

Only three things widen an interval: a function that is within a few ULP, a sum or product that may
be reordered, and `maximum` of opposite zeros. So a comparison or a rounding is held to its exact
result, unless its operand straddles the jump.
"""

import numpy as np

from irc.dialects.elementwise import Elementwise, operands_of
from irc.dialects.functions import multiply
from irc.dialects.graph.contraction import Contract, OverlapAdd
from irc.dialects.graph.control import Cond, Scan, While
from irc.dialects.graph.indexing import CheckRange, DynamicSlice, Gather, Scatter, UpdateSlice
from irc.dialects.graph.reduction import Reduce, Sort
from irc.interpreter import Interpreter
from tests.differential.combining_bounds import combination, total
from tests.differential.function_bounds import elementwise, mapped
from tests.differential.intervals import hull, is_loose, opened

_FIRST_INDEX = {CheckRange: 0, Gather: 1, DynamicSlice: 1, UpdateSlice: 2}


class UndecidedError(Exception):
    """A branch, an index or a check depends on an open element."""


def bounds_of(function, arguments):
    """For each result of a function of primitives with known sizes."""
    with np.errstate(all="ignore"):
        return _run(function.body, [(x, x) for x in arguments], {})


def _run(region, arguments, values):
    values.update(zip(region.arguments, arguments, strict=True))
    for op in list(region)[:-1]:
        results = _results(op, [values[x] for x in op.operands], values)
        values.update(zip(op.results, results, strict=True))
    return [values[x] for x in region.yielded]


def _decided(bounds):
    if is_loose(*bounds).any():
        raise UndecidedError
    return bounds[0]


def _results(op, operands, values):
    if isinstance(op, Elementwise):
        forms = [elementwise(op, operands), *_as_longer_sum(op, values)]
        return [hull([end for form in forms for end in form]) if forms[1:] else forms[0]]
    if isinstance(op, Cond):
        return _run(op.if_true if _decided(operands[0]) else op.if_false, [], values)
    if isinstance(op, While):
        while _decided(*_run(op.condition, operands, values)):
            operands = _run(op.body, operands, values)
        return operands
    if isinstance(op, Scan):
        return _scan(op, operands[: op.carry_count], operands[op.carry_count :], values)
    first = 2 * op.count if isinstance(op, Scatter) else _FIRST_INDEX.get(type(op), len(operands))
    operands, indices = operands[:first], list(map(_decided, operands[first:]))
    if isinstance(op, Contract | OverlapAdd | Sort) or op.regions or "combine" in op.attributes:
        return combination(op, operands, indices)
    # What is left only moves elements.
    lows = Interpreter().evaluate(op, [*(low for low, _ in operands), *indices])
    if all(low is high for low, high in operands):
        return [(each, each) for each in lows]
    highs = Interpreter().evaluate(op, [*(high for _, high in operands), *indices])
    return list(map(opened, zip(lows, highs, strict=True)))


def _as_longer_sum(op, values):
    """Adding a sum to something makes a longer sum, and two passes do reorder that."""
    if op.name not in ("graph.add", "graph.subtract") or not op.result.element.is_float:
        return
    is_in_scan = isinstance(op.region.op, Scan) and op.name == "graph.add"
    if is_in_scan and any(isinstance(x.op, Contract | Reduce) for x in op.operands):
        yield total(op, [values[x] for x in op.operands], np.add, count=op.region.op.step_count)
    for dense, sparse in [op.operands, op.operands[::-1]][: 1 + (op.name == "graph.add")]:
        scale, scatters = (np.array(1, sparse.element.dtype),) * 2, []
        if (factors := operands_of(sparse, multiply)) and min(x.rank for x in factors) == 0:
            factor, sparse = sorted(factors, key=lambda x: x.rank)
            scale = values[factor]
        while isinstance(sparse.op, Scatter) and sparse.op.combine == "add":
            scatters, sparse = [sparse.op, *scatters], sparse.op.targets[0]
        if scatters and dense.type == sparse.type and not np.any(values[sparse]):
            bounds, sign = values[dense], np.positive if op.name == "graph.add" else np.negative
            for each in scatters:
                terms = mapped(multiply.evaluate, [mapped(sign, [scale]), values[each.updates[0]]])
                indices = [values[x][0] for x in each.index_tensors]
                (bounds,) = combination(each, [bounds, terms], indices)
            yield bounds


def _scan(op, carries, sequences, values):
    stacks = [np.empty((2, *x.shape), x.element.dtype) for x in op.results[len(carries) :]]
    for step in range(op.step_count)[:: -1 if op.reverse else 1]:
        rows = [opened((low[step], high[step])) for low, high in sequences]
        yielded = _run(op.body, carries + rows, values)
        carries = yielded[: len(carries)]
        for stack, bounds in zip(stacks, yielded[len(carries) :], strict=True):
            stack[0, step], stack[1, step] = bounds
    return carries + list(map(opened, stacks))
