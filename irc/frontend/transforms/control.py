"""Loops and branches that become ops, and so may depend on traced values."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from irc.dialects.graph.control import Cond, Scan, While
from irc.frontend.arrays.array import Array
from irc.frontend.arrays.conversion import as_array, element_of, is_number, meeting_element
from irc.frontend.arrays.locations import fail
from irc.frontend.arrays.pytree import Tree, flatten, flatten_as, tree_map
from irc.frontend.arrays.signature import plain
from irc.frontend.tracing.staging import traced
from irc.frontend.tracing.trace import Trace
from irc.ir.types import TensorType, compatible


def scan(
    function: Callable[[Any, Any], tuple[Any, Any]],
    init: Any,
    xs: Any = None,
    length: int | None = None,
    reverse: bool = False,
) -> Any:
    """Runs `carry, y = function(carry, x)` for each slice `x` along the first axis of `xs`. It
    gives the last carry and the stacked `y`s. `length` is only needed without `xs`."""

    def build(trace: Trace) -> Any:
        leaves, xs_tree = flatten(xs)
        sequences = [as_array(leaf) for leaf in leaves]
        if any(each.type.sizes == () for each in sequences):
            fail("irc.scan needs an axis to loop over in each of xs")
        slices = [x.type.with_shape(x.type.sizes and x.type.sizes[1:]) for x in sequences]
        carry = _Carry(init, "irc.scan")
        while True:
            with trace.nested([*carry.types, *slices]) as (body,), body.entered():
                old, x = body.arguments[: len(carry.types)], body.arguments[len(carry.types) :]
                returned = function(carry.tree.build(old), xs_tree.build(x))
                if not (isinstance(returned, tuple | list) and len(returned) == 2):
                    fail("the function of irc.scan must give a pair (carry, y)")
                ys, ys_tree = flatten(returned[1])
                new = carry.following(returned[0])
                body.give([*(new or ()), *map(as_array, ys)])
            if new is not None:
                break
            body.discard()
        results = trace.emit(
            Scan, [*carry.initial(), *sequences], regions=[body.region],
            carry_count=len(new), length=plain(length), reverse=bool(reverse),
        )  # fmt: skip
        return carry.tree.build(results), ys_tree.build(results[len(new) :])

    return traced(build, (init, xs))


def while_loop(condition: Callable[[Any], Any], body: Callable[[Any], Any], init: Any) -> Any:
    """Replaces the value by `body(value)` for as long as `condition(value)` holds. It has no
    gradient; `irc.scan` has."""

    def build(trace: Trace) -> Any:
        carry = _Carry(init, "irc.while_loop")
        while True:
            with trace.nested(carry.types, carry.types) as (test, step):
                with test.entered():
                    test.give([_truth(condition(carry.tree.build(test.arguments)))])
                with step.entered():
                    new = carry.following(body(carry.tree.build(step.arguments)))
                    step.give(new or ())
            regions = [test.region, step.region]
            if new is not None:
                return carry.tree.build(trace.emit(While, carry.initial(), regions=regions))
            test.discard()
            step.discard()

    return traced(build, init)


def cond(
    predicate: Any, if_true: Callable[..., Any], if_false: Callable[..., Any], *operands: Any
) -> Any:
    """`if_true(*operands)` or `if_false(*operands)`. Both are traced, and only one runs."""

    def build(trace: Trace) -> Any:
        truth = _truth(predicate)
        arrays = tree_map(_array_unless_number, operands)
        with trace.nested((), ()) as branches:
            results: list[list[Any]] = []
            trees: list[Tree] = []
            for branch, function in zip(branches, (if_true, if_false), strict=True):
                with branch.entered():
                    leaves, tree = flatten(tree_map(_array_unless_number, function(*arrays)))
                results.append(leaves)
                trees.append(tree)
            if trees[0] != trees[1]:
                fail(f"the branches of irc.cond give {trees[0]} and {trees[1]}, which must agree")
            elements = [meeting_element(pair) for pair in zip(*results, strict=True)]
            for branch, leaves in zip(branches, results, strict=True):
                with branch.entered():
                    pairs = zip(leaves, elements, strict=True)
                    branch.give([as_array(x, e if is_number(x) else None) for x, e in pairs])
        return tree.build(trace.emit(Cond, [truth], regions=[each.region for each in branches]))

    return traced(build, (predicate, operands))


class _Carry:
    """What a loop carries. A Python number in it takes the type of what the body makes of it."""

    def __init__(self, init: Any, loop: str) -> None:
        self.leaves, self.tree = flatten(tree_map(_array_unless_number, init))
        self.types = [
            TensorType((), element_of(x)) if is_number(x) else x.type for x in self.leaves
        ]
        self.open = {k for k, leaf in enumerate(self.leaves) if is_number(leaf)}
        """The numbers whose type may yet change."""
        self.loop = loop

    def initial(self) -> list[Array]:
        return [as_array(x, each.element) for x, each in zip(self.leaves, self.types, strict=True)]

    def following(self, returned: Any) -> list[Array] | None:
        """The next carry, or None if a number has changed type and the body must be traced anew."""
        leaves = flatten_as(self.tree, returned, f"the new carry of {self.loop}")
        arrays = [
            as_array(x, meeting_element([Array(old), x]) if is_number(x) else None)
            for x, old in zip(leaves, self.types, strict=True)
        ]
        changed = {k for k in self.open if arrays[k].type.element is not self.types[k].element}
        for k in changed:
            self.types[k] = TensorType((), meeting_element([self.leaves[k], arrays[k]]))
        self.open -= changed
        if changed:
            return None
        for name, old, new in zip(self.tree.paths("carry"), self.types, arrays, strict=True):
            if not compatible(old, new.type):
                fail(f"{self.loop} starts with a {old} as its {name}, but is given back {new.type}")
        return arrays


def _array_unless_number(leaf: Any) -> Any:
    return leaf if is_number(leaf) else as_array(leaf)


def _truth(predicate: Any) -> Array:
    array = as_array(predicate)
    if array.type.sizes:
        fail(f"a condition must be a single value, not a {array.type}; use irc.where or irc.any")
    return array if array.dtype == bool else array != 0
