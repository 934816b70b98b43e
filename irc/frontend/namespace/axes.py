"""Reading the axes and shapes that users give."""

from typing import Any

import numpy as np

from irc.frontend.arrays.conversion import ArrayLike, as_array, to_numpy
from irc.frontend.arrays.locations import fail
from irc.frontend.arrays.operators import Tensor
from irc.frontend.arrays.signature import plain
from irc.frontend.tracing.trace import Tracer
from irc.ir.expr import Expr
from irc.ir.types import Shape


def as_tuple(option: Any) -> tuple[Any, ...]:
    option = plain(option)
    return option if isinstance(option, tuple) else (option,)


def as_shape(shape: Any) -> Shape:
    sizes = as_tuple(shape)
    if not all(type(size) in (int, Expr) for size in sizes):
        fail(f"a shape must hold integers, not {shape!r}")
    return sizes


def axis_in(axis: Any, rank: int) -> int:
    """`axis`, counted from the front."""
    position = plain(axis)
    if type(position) is not int or not -rank <= position < rank:
        fail(f"there is no axis {axis!r} in an array of rank {rank}")
    return position % rank


def axes_in(axes: Any, rank: int) -> tuple[int, ...]:
    """One axis or several, counted from the front. None stands for all."""
    found = tuple(range(rank) if axes is None else (axis_in(x, rank) for x in as_tuple(axes)))
    if len(set(found)) != len(found):
        fail(f"an axis is named twice in {axes}")
    return found


def along(axis: int, key: Any) -> tuple[Any, ...]:
    """The index that applies `key` to one axis."""
    return (*[slice(None)] * axis, key)


def known_contents(x: ArrayLike, what: str) -> np.ndarray[Any, Any]:
    """The elements of an array that decides the shape of a result."""
    if isinstance(x, Tensor) and isinstance(array := as_array(x), Tracer):
        array.check_alive()
        fail(
            f"the shape that {what} gives depends on the contents of a {array.type}, which a "
            "trace does not have; keep the shape fixed, as with irc.where"
        )
    return x.numpy() if isinstance(x, Tensor) else to_numpy(x)
