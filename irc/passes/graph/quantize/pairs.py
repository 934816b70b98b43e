"""Puts a quantisation and a dequantisation wherever a value is rounded to 8 bits."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from irc.dialects.constant import constant
from irc.dialects.graph.contraction import Contract
from irc.dialects.graph.indexing import Gather
from irc.dialects.graph.quantization import Dequantize, Quantize
from irc.ir import Error, Op, Value, builder
from irc.ir.types import Array
from irc.passes.graph.common.constants import elements, folded
from irc.passes.graph.common.regions import at_start
from irc.passes.graph.quantize.fold_affine import Layer
from irc.passes.graph.quantize.parameters import relabelled
from irc.passes.graph.quantize.placement import Placement, Role
from irc.passes.graph.quantize.statistics import Statistics


def insert_pairs(
    placement: Placement, statistics: Mapping[Value, Statistics]
) -> dict[Value, Value]:
    """Gives, for each value that is rounded, the value after that."""
    rounded = {}
    users = {x: [y for y in x.uses if placement.takes_rounded(y, x)] for x in placement.points}
    layers = _layers(placement)
    for value in placement.points:
        scale, zero = placement.settings.for_activation(statistics[value])
        with builder.after(value.op) if value.op else at_start(value.region):
            parameters = constant(scale, value.element), constant(zero)
            integers = Quantize.emit(value, *parameters).named(value.name and f"{value.name}.q")
            rounded[value] = Dequantize.emit(integers, *parameters)
        for user in users[value]:
            user.replace_operand(value, rounded[value])
    for layer, adding in layers:
        _quantize_layer(layer, adding, placement)
    for op, role in placement.converted.items():
        if role is Role.EMBEDDING and isinstance(op, Gather):
            others = tuple(axis for axis in range(op.x.rank) if axis not in op.indexed_axes)
            with builder.before(op):
                scale = placement.settings.for_weights(elements(op.x), others)
                op.replace_operand(op.x, _stored(op.x, constant(scale, op.x.element), np.int8))
    return rounded


def _layers(placement: Placement) -> list[tuple[Layer, Op | None]]:
    """Each with the op that adds its bias."""
    found: dict[Op, tuple[Layer, Op | None]] = {}
    for op, role in placement.converted.items():  # A bias comes before its product here.
        if (role is Role.BIAS or isinstance(op, Contract)) and (layer := Layer.giving(op.result)):
            found.setdefault(layer.product, (layer, op if layer.bias else None))
    return list(found.values())


def _scale_of(value: Value) -> Value:
    """That of the dequantisation from which ops have only moved `value`."""
    while not isinstance(op := value.op, Dequantize):
        assert op is not None
        value = op.operands[0]
    return op.scale


def _stored(value: Value, scale: Value, dtype: type[np.signedinteger]) -> Value:
    steps = np.rint(elements(value) / elements(scale).astype(np.float64)).astype(dtype)
    return Dequantize.emit(constant(np.asarray(steps)).named(value.name), scale)


def _quantize_layer(layer: Layer, adding: Op | None, placement: Placement) -> None:
    (own, result), product, weights = layer.letters, layer.product, layer.weights
    input_scale = _scale_of(product.operands[1 - layer.side])
    axes = tuple(axis for axis, letter in enumerate(own) if letter not in result)
    with builder.before(product):
        bias: Array | float = 0
        if layer.bias:
            bias = elements(relabelled(layer.bias, result, own)).astype(np.float64)
            bias = bias / elements(input_scale)
        scales = placement.settings.for_weights(elements(weights), axes, bias)
        if scales.max(initial=0) > np.finfo(np.float32).max:
            raise Error("no scale fits both this layer's bias and its input", product.location)
        scale = relabelled(constant(scales, weights.element), own, own)
        scale.name = weights.name and f"{weights.name}.scale"
        product.replace_operand(weights, _stored(weights, scale, np.int8))
    if layer.bias and adding:
        with builder.before(adding):
            step = folded(input_scale * relabelled(scale, own, result))
            # With one scale for all channels, a huge bias can only be added as a float.
            if (np.abs(elements(layer.bias)) / 2**30 <= elements(step)).all():
                adding.replace_operand(layer.bias, _stored(layer.bias, step, np.int32))
