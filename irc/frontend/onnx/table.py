"""The table of conversions. Each is a function whose signature describes its ONNX op:

    @converts("Reshape")
    def _reshape(data: Value, shape: Sizes, *, allowzero: int = 0) -> Value: ...

Inputs come first, and attributes by name; so what one opset has as an attribute and the next as an
input is one parameter. An input that is not a `Value` must be known during the conversion. A
parameter called `node` gets the `Node`. Giving None hands the op over to its ONNX function.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

from irc.frontend.onnx.folding import Folder, Undetermined, concrete
from irc.ir import Error, Value
from irc.ir.caching import cached_property
from irc.ir.expr import Size
from irc.ir.types import Array

Ints: TypeAlias = tuple[int, ...]
Floats: TypeAlias = tuple[float, ...]
Sizes: TypeAlias = tuple[Size, ...]
AnyFunction = TypeVar("AnyFunction", bound=Callable[..., Any])

_READERS: dict[str, Callable[[list[Any]], Any]] = {
    "Sizes": tuple,
    "Ints": lambda items: tuple(map(concrete, items)),
    "Floats": lambda items: tuple(float(concrete(each)) for each in items),
    "Size": lambda items: items[0],
    "int": lambda items: int(concrete(items[0])),
    "float": lambda items: float(concrete(items[0])),
}


@dataclass(frozen=True)
class Node:
    """What a conversion may ask about its surroundings."""

    inputs: list[Any]
    output_count: int
    opset: int
    folder: Folder
    inline: Callable[..., list[Any]]
    """Builds a subgraph for some arguments, and gives its outputs."""

    def known(self, value: Value) -> Array | None:
        return self.folder.known(value)


class Conversion:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    @cached_property
    def _parameters(self) -> dict[str, inspect.Parameter]:
        return dict(inspect.signature(self.function).parameters)

    @cached_property
    def _inputs(self) -> list[inspect.Parameter]:
        return [each for each in self._parameters.values() if each.kind < each.KEYWORD_ONLY]

    @cached_property
    def readers(self) -> dict[int, Callable[[list[Any]], Any]]:
        """For each input that must be known, what makes an argument of its elements."""
        kinds = (str(each.annotation).split()[0] for each in self._inputs)
        return {at: _READERS[kind] for at, kind in enumerate(kinds) if kind in _READERS}

    def __call__(self, node: Node, attributes: dict[str, Any]) -> Any:
        inputs, kinds = node.inputs, {each.kind for each in self._parameters.values()}
        if inspect.Parameter.VAR_KEYWORD not in kinds:
            for name in attributes.keys() - self._parameters.keys():
                raise Error(f"the attribute '{name}' is not supported")
        named = attributes | ({"node": node} if "node" in self._parameters else {})
        if inspect.Parameter.VAR_POSITIONAL in kinds:
            return self.function(*inputs, **named)
        if len(inputs) > len(self._inputs):
            raise Error(f"it has {len(inputs)} inputs, but takes {len(self._inputs)} at most")
        for position, (parameter, value) in enumerate(zip(self._inputs, inputs, strict=False)):
            if value is not None:
                named[parameter.name] = self._argument(node, position, value)
        for name, parameter in self._parameters.items():
            is_optional = parameter.default is not parameter.empty
            if not (is_optional or name in named or parameter.kind is parameter.VAR_KEYWORD):
                raise Error(f"it needs '{name}'")
        return self.function(**named)

    def _argument(self, node: Node, position: int, value: Value) -> Any:
        if position not in self.readers:
            return value
        if (array := node.known(value)) is None:
            raise Undetermined.because(f"its input '{self._inputs[position].name}'")
        return self.readers[position](array.ravel().tolist())


CONVERSIONS: dict[str, Conversion] = {}


def converts(*names: str) -> Callable[[AnyFunction], AnyFunction]:
    def register(function: AnyFunction) -> AnyFunction:
        CONVERSIONS.update(dict.fromkeys(names, Conversion(function)))
        return function

    return register


def choice(options: dict[str, Any], word: str, attribute: str) -> Any:
    if word not in options:
        raise Error(f"'{attribute}' must be one of {', '.join(options)}, not '{word}'")
    return options[word]
