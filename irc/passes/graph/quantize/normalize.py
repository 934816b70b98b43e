"""The one form of a float function that is both profiled and converted."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass

import numpy as np

from irc.dialects.constant import constant
from irc.dialects.deferred import Deferred
from irc.dialects.elementwise import OnTensors, astype, broadcast_shapes
from irc.dialects.func import Function, entry_function
from irc.dialects.graph.contraction import Contract, contract
from irc.dialects.graph.control import StopGradient
from irc.dialects.graph.initializers import initial_value, is_random
from irc.dialects.graph.shape import Transpose
from irc.dialects.graph.variables import Assign, Read, Variable
from irc.ir import Error, Location, Module, Op, PassManager, Value, builder
from irc.ir.attributes import DenseElements
from irc.ir.conditions import collecting
from irc.ir.rewriter import erase_dead
from irc.ir.types import f32
from irc.passes.graph.autodiff import Autodiff
from irc.passes.graph.common.matching import before_broadcast, has_exact_shapes
from irc.passes.graph.common.regions import sweep
from irc.passes.graph.inline import Inline
from irc.passes.graph.optimize.sink_transposes import SinkTransposes
from irc.passes.graph.quantize.fold_affine import fold_affine
from irc.passes.graph.quantize.primitives import VIEWS, is_ranked, simplified
from irc.passes.graph.quantize.sink_dequantize import SinkDequantize
from irc.passes.graph.shapes.infer_shapes import infer_function, name_sizes
from irc.passes.graph.shapes.specialize import keep_only
from irc.passes.graph.stablehlo import LowerStablehlo
from irc.passes.graph.variables.variable_state import variables_used


@dataclass(frozen=True, slots=True)
class Origin(Location):
    """A location that also tells which op stood there, since every rewrite hands locations on."""

    kind: str = ""
    name: str | None = None


def kind_of(op: Op) -> str:
    """The name of the op in the user's function that `op` is a part of."""
    return op.location.kind if isinstance(op.location, Origin) else op.name


def forget_origins(function: Function) -> None:
    for op in function.walk():
        if isinstance(place := op.location, Origin):
            op.location = Location(place.file, place.line, place.column, place.lines)


@dataclass(frozen=True)
class Normalized:
    module: Module
    function: Function
    fingerprint: str
    """A hash of the weights."""


def normalize(module: Module, entry: str = "") -> Normalized:
    """Cuts `module` down to one function of primitives, whose weights are constants."""
    function = entry_function(module, entry or None)
    keep_only(module, function.sym_name)
    for name in [name for name in module.attributes if name.startswith("irc.")]:
        del module.attributes[name]  # They are about training, which is over.
    PassManager().run(module, [LowerStablehlo(), Inline(), Autodiff()])
    name_sizes(function)
    with collecting():  # An ONNX graph that waits for this may then take its sizes to agree.
        infer_function(function)
    _check_form(function)
    fingerprint = _embed_variables(module, function)
    _mark_origins(function)
    sweep(function.body, _normal_form)
    erase_dead(function.body)
    PassManager().run(module, [SinkDequantize(), SinkTransposes()])
    sweep(function.body, _normal_form)
    fold_affine(function)
    _restore_names(function)
    return Normalized(module, function, fingerprint)


def _mark_origins(function: Function) -> None:
    for op in reversed(list(function.body.walk())):
        place, name = op.location, op.results[0].name if len(op.results) == 1 else None
        if isinstance(op, Transpose) and op.x.op and not op.x.name:
            op.x.name, op.result.name, name = name, None, None  # The transpose may not last.
        op.location = Origin(place.file, place.line, place.column, place.lines, op.name, name)


def _restore_names(function: Function) -> None:
    """The last that an op computes has the name of its result."""
    ops = [op for op in function.body.walk() if len(op.results) == 1 and not isinstance(op, VIEWS)]
    taken = {op.result.name for op in ops}
    for op in reversed(ops):
        if isinstance(op.location, Origin) and op.location.name not in taken:
            taken.add(op.result.named(op.location.name).name)


class OpenShapesError(Error):
    """The function can only be quantised for inputs of given types."""


def _check_form(function: Function) -> None:
    if function.works_on_buffers or any(port.variable for port in function.input_ports):
        function.fail("is already lowered; quantise it as it was written")
    for op in function.body.walk():
        if isinstance(op, Deferred) or not is_ranked(op):
            problem = f"'{op.name}' cannot be quantised before its shapes are known"
            raise OpenShapesError(f"{problem}; give the inputs with --input", op.location)


def _embed_variables(module: Module, function: Function) -> str:
    """Those that the function assigns stay variables."""
    used, state = variables_used(function), variables_used(function, Assign)
    digest, arrays = hashlib.sha256(), {}
    for variable in used:
        if is_random(variable):
            problem = f"@{variable.sym_name} has only a random initialiser"
            raise Error(f"{problem}; give trained weights, or a seed", variable.location)
        if variable not in state:
            init = variable.init
            array = init.array if isinstance(init, DenseElements) else initial_value(variable)
            arrays[variable.sym_name] = array
            digest.update(np.ravel(array).view(np.uint8).data)
    for op in function.body.walk():
        if isinstance(op, Read) and op.variable in arrays:
            with builder.before(op):
                op.replace([constant(arrays[op.variable]).named(str(op.variable))])
    needed = {x for each in module.all(Function) for x in variables_used(each)}
    for variable in module.all(Variable):
        if variable not in needed:
            variable.erase()
    return digest.hexdigest()[:16]


def _normal_form(op: Op) -> list[Value] | None:
    if isinstance(op, Contract) and op.result.element.is_half:
        wide = contract(op.spec, *(astype(x, f32) for x in op.operands))
        return [astype(wide, op.result.element)]
    sources = tuple(map(before_broadcast, op.operands))
    if isinstance(op, OnTensors) and sources != op.operands:
        is_exact = has_exact_shapes(*sources, op.result)
        if is_exact and broadcast_shapes(*(x.shape for x in sources)) == op.result.shape:
            return [op.rebuild(*sources)]
    if isinstance(op, StopGradient):
        return list(op.operands)
    return simplified(op)
