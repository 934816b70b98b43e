"""Nested lists, tuples, named tuples, dicts and None, taken apart and put together again."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from irc.frontend.arrays.locations import fail, located
from irc.ir import Error
from irc.ir.attributes import attribute_key
from irc.ir.limits import MAX_LEAVES, SHALLOW, check_depth

NoneType = type(None)


@dataclass(frozen=True)
class Static:
    """Wraps a value to make it part of the structure instead of a leaf."""

    value: Any = field(compare=False)
    key: object

    @staticmethod
    def of(value: Any) -> Static:
        # Python calls 1, 1.0 and True equal, but they trace differently.
        return Static(value, (type(value), attribute_key(value)))

    @staticmethod
    def by_identity(value: Any) -> Static:
        return Static(value, id(value))


class Tree(NamedTuple):
    """The structure around the leaves. `kind` is a container's class, a `Static`, or None at a
    leaf."""

    kind: Any
    keys: tuple[Any, ...] = ()
    children: tuple[Tree, ...] = ()

    def build(self, leaves: Iterable[Any]) -> Any:
        return self._build(iter(leaves))

    def _build(self, leaves: Iterator[Any]) -> Any:
        if self.kind is None:
            return next(leaves)
        if isinstance(self.kind, Static):
            return self.kind.value
        items = [child._build(leaves) for child in self.children]
        if self.is_mapping:
            return self.kind(zip(self.keys, items, strict=True))
        if self.kind in (list, tuple):
            return self.kind(items)
        return self.kind(*items)

    @property
    def is_mapping(self) -> bool:
        return self.kind in (dict, OrderedDict)

    @property
    def size(self) -> int:
        return 1 if self.kind is None else sum(child.size for child in self.children)

    def paths(self, name: str) -> Iterator[str]:
        """A name for each leaf, such as `params.w` or `layers.0`."""
        if self.kind is None:
            yield name
        keys = self.keys or getattr(self.kind, "_fields", tuple(range(len(self.children))))
        for key, child in zip(keys, self.children, strict=True):
            yield from child.paths(f"{name}.{key}")

    def __str__(self) -> str:
        return repr(self.build([...] * self.size)).replace("Ellipsis", "*")


LEAF = Tree(None)


def flatten(value: Any, is_static: Callable[[Any], bool] | None = None) -> tuple[list[Any], Tree]:
    """The leaves in order, and the structure. A dict's entries go by their sorted keys."""
    leaves: list[Any] = []
    try:
        return leaves, _flatten(value, leaves, is_static, 1)
    except Error as error:
        raise located(error) from None


def _flatten(
    node: Any, leaves: list[Any], is_static: Callable[[Any], bool] | None, depth: int
) -> Tree:
    kind = type(node)
    keys: tuple[Any, ...] = ()
    if kind is dict or kind is OrderedDict:
        keys = tuple(sorted(node, key=_key_order) if kind is dict else node)
        items = [node[key] for key in keys]
    elif kind is list or kind is tuple or (isinstance(node, tuple) and hasattr(node, "_fields")):
        items = list(node)
    elif node is None:
        return Tree(NoneType)
    elif kind is Static:
        return Tree(node)
    elif is_static and is_static(node):
        return Tree(Static.by_identity(node))
    else:
        leaves.append(node)
        return LEAF
    if depth > SHALLOW:
        check_depth(depth, "lists, tuples and dicts")
    children = tuple([_flatten(item, leaves, is_static, depth + 1) for item in items])
    if len(leaves) > MAX_LEAVES:
        fail(
            f"lists, tuples and dicts may hold {MAX_LEAVES:,} values at most; stack them in arrays"
        )
    return Tree(kind, keys, children)


def _key_order(key: Any) -> tuple[str, Any]:
    return type(key).__name__, key if isinstance(key, str | int | float) else repr(key)


def flatten_as(tree: Tree, value: Any, what: str) -> list[Any]:
    """The leaves of `value`, which must have the structure `tree`."""
    leaves, found = flatten(value)
    if found != tree:
        fail(f"{what} must have the structure {tree}, not {found}")
    return leaves


def spread(prefix: Any, tree: Tree, what: str) -> list[Any]:
    """One item for each leaf of `tree`. An item of `prefix` stands for all the leaves below it."""
    if not isinstance(prefix, list | tuple | dict):
        return [prefix] * tree.size
    keys = tree.keys if tree.is_mapping else range(len(tree.children))
    given = prefix if isinstance(prefix, dict) else range(len(prefix))
    if tree.kind is None or set(keys) != set(given):
        fail(f"{what} {prefix} does not match the structure {tree}")
    pairs = zip(keys, tree.children, strict=True)
    return [item for key, child in pairs for item in spread(prefix[key], child, what)]


def tree_leaves(value: Any) -> list[Any]:
    return flatten(value)[0]


def tree_map(function: Callable[..., Any], first: Any, *others: Any) -> Any:
    """Applies `function` to the corresponding leaves of values that have one structure."""
    leaves, tree = flatten(first)
    columns = [flatten_as(tree, other, "each argument of tree_map") for other in others]
    return tree.build(map(function, leaves, *columns))
