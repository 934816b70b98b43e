"""The values that variables start with.

An `init` is a number, `dense<...>` elements, or one of these:

    #graph.uniform<low, high>    #graph.uniform<fan_in>    between ±sqrt(3 / fan-in)
    #graph.normal<mean, std>     #graph.normal<fan_in>     with a deviation of sqrt(1 / fan-in)

The fan-in is the product of all sizes but the last.
"""

from __future__ import annotations

import hashlib
import math
from typing import TYPE_CHECKING

import numpy as np

from irc.dialects.constant import scalar_array
from irc.ir.attributes import DenseElements, DialectAttribute
from irc.ir.diagnostics import memory_errors, suggestion
from irc.ir.literals import parse_number
from irc.ir.types import Array

if TYPE_CHECKING:
    from irc.dialects.graph.variables import Variable

_UNIFORM, _NORMAL = "#graph.uniform", "#graph.normal"
_PARAMETERS = {_UNIFORM: "low, high", _NORMAL: "mean, std"}


def is_random(variable: Variable) -> bool:
    return isinstance(variable.init, DialectAttribute) and variable.init.name in _PARAMETERS


@memory_errors()
def initial_value(variable: Variable, seed: int = 0) -> Array:
    """A new array. Random elements depend on `seed` and the variable's name, and on nothing else
    in the module."""
    init, type_ = variable.init, variable.tensor_type
    shape, dtype = type_.static_shape, type_.element.dtype
    if isinstance(init, DenseElements):
        return init.array.copy()
    if isinstance(init, int | float):
        return np.full(shape, scalar_array(init, type_.element), dtype)
    if init is None or not is_random(variable):
        variable.fail(f"@{variable.sym_name} has no value; give it an 'init', or load weights")
    digest = hashlib.sha256(f"{seed} {variable.sym_name}".encode()).digest()
    generator = np.random.default_rng(int.from_bytes(digest))
    draw = generator.uniform if init.name == _UNIFORM else generator.normal
    return np.asarray(draw(*_parameters(variable, init), shape)).astype(dtype)


def check_initializer(variable: Variable) -> None:
    init, type_ = variable.init, variable.tensor_type
    if isinstance(init, int | float):
        scalar_array(init, type_.element)
    elif init is not None and is_random(variable):
        _parameters(variable, init)
    elif isinstance(init, DenseElements | DialectAttribute) and init.type is not None:
        # Elements that were elided, or that lie in another file, have a type too.
        if init.type != type_:
            variable.fail(f"is a {type_}, but its 'init' is a {init.type}")
    elif init is not None:
        hint = suggestion(getattr(init, "name", str(init)), _PARAMETERS)
        choices = f"a number, dense<...> elements, {_UNIFORM}<...> or {_NORMAL}<...>"
        variable.fail(f"needs {choices} for 'init'{hint}")


def _parameters(variable: Variable, init: DialectAttribute) -> tuple[float, float]:
    type_, words = variable.tensor_type, [word.strip() for word in (init.body or "").split(",")]
    if not type_.element.is_float:
        variable.fail(f"cannot draw elements of {type_.element} from {init.name}")
    if words == ["fan_in"]:
        deviation = max(math.prod(type_.static_shape[:-1]), 1) ** -0.5
        limit = math.sqrt(3) * deviation
        return (-limit, limit) if init.name == _UNIFORM else (0, deviation)
    if len(words) != 2:
        variable.fail(f"needs {init.name}<fan_in> or {init.name}<{_PARAMETERS[init.name]}>")
    first, second = (parse_number(word, type_.element) for word in words)
    width = second - first if init.name == _UNIFORM else second
    if not (math.isfinite(first) and 0 <= width < math.inf):
        rule = "low <= high" if init.name == _UNIFORM else "std >= 0"
        variable.fail(f"needs finite numbers with {rule} in {init.name}<{init.body}>")
    return first, second
