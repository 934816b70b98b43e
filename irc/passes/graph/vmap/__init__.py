"""Vectorising a function over a new batch axis."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

from irc.dialects.func import Function, entry_function
from irc.dialects.graph.custom_gradient import inherit_lost_gradient
from irc.ir import Error, Module, Pass, Region, Value, builder
from irc.ir.diagnostics import plural
from irc.ir.expr import Size, variable
from irc.passes.graph.autodiff.functions import flat_copy
from irc.passes.graph.common.axes import move_axis
from irc.passes.graph.common.call_graph import add_derived_function, check_expansion
from irc.passes.graph.shapes.sizes import size_names
from irc.passes.graph.stablehlo import LowerStablehlo
from irc.passes.graph.vmap import control_rules, primitive_rules  # noqa: F401  They register.
from irc.passes.graph.vmap.batcher import Batcher


@dataclass(frozen=True)
class Vmap(Pass, name="vmap"):
    """Adds @f_vmap, which applies `func` to every example of a batch.

    `in_axes` says where each parameter gains the batch axis, or `none`; by default, all gain it in
    front, as the results do. Without a `size`, the batch has any.

    func.func @f(%x: tensor<3xf32>, %w: tensor<3xf32>) -> tensor<f32> {
      %y = graph.contract %x, %w {spec = "i,i->"}

    gains, with `in_axes=0,none size=8`,

    func.func @f_vmap(%x: tensor<8x3xf32>, %w: tensor<3xf32>) -> tensor<8xf32> {
      %y = graph.contract %x, %w {spec = "ai,i->a"}
    """

    func: str = ""
    in_axes: tuple[str, ...] = ()
    size: int | None = None
    requires = (LowerStablehlo(),)

    def run(self, module: Module) -> None:
        original = entry_function(module, self.func or None)
        axes = _batch_axes(original, self.in_axes or ("0",) * len(original.parameters))
        if self.size is not None and self.size < 0:
            raise Error(f"--vmap cannot make a batch of {self.size}")
        check_expansion([original])
        single = flat_copy(original)
        size = _fresh_size(single) if self.size is None else self.size
        function = Function.empty(module.unused_name(single.sym_name), original.location)
        module.add(function)
        inherit_lost_gradient(single, function)
        arguments = []
        with builder.at_end(function.body, original.location):
            for model, axis in zip(single.parameters, axes, strict=True):
                shape = model.shape
                shape = shape if axis is None else (*shape[:axis], size, *shape[axis:])
                parameter = function.add_parameter(model.shaped.with_shape(shape), model.name)
                arguments.append(move_axis(parameter, axis, 0) if axis else parameter)
            is_batched = [axis is not None for axis in axes]
            function.set_returns(build_batched(single.body, arguments, is_batched, size))
        single.erase()
        add_derived_function(function, f"{original.sym_name}_vmap")


def build_batched(
    region: Region, arguments: Sequence[Value], is_batched: Sequence[bool], size: Size
) -> list[Value]:
    """Builds, at the insertion point, what `region` yields for each of `size` examples. The batch
    is the first axis of the batched arguments and of all results. The region may use values from
    around it, and is left as it was."""
    batcher = Batcher(size)
    batcher.bind(region.arguments, arguments, is_batched)
    batcher.run(region)
    return [batcher.batch_of(value) for value in region.yielded]


def _batch_axes(function: Function, words: Sequence[str]) -> list[int | None]:
    if len(words) != len(function.parameters):
        given = f"but 'in_axes' has {len(words)}"
        wanted = plural(len(function.parameters), "parameter")
        raise Error(f"@{function.sym_name} has {wanted}, {given}", function.location)
    axes = []
    for word, port in zip(words, function.input_ports, strict=False):
        try:
            places = port.type.rank + 1
        except Error as error:
            raise Error(error.message, function.location) from None
        choices: dict[str, int | None] = {str(at): at % places for at in range(-places, places)}
        if word.lower() != "none" and word not in choices:
            message = f"{port.type} can gain the axes 0 to {places - 1}, or 'none', not '{word}'"
            raise Error(message, function.location)
        axes.append(choices.get(word))
    return axes


def _fresh_size(function: Function) -> Size:
    taken = size_names(function.function_type.inputs)
    names = (f"batch{number or ''}" for number in count())
    return variable(next(name for name in names if name not in taken))
