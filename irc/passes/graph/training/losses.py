"""The usual losses, for a model that has none of its own."""

import numpy as np

from irc.dialects import functions
from irc.dialects.func import Function
from irc.dialects.graph.control import Call, Scan, Yield
from irc.dialects.graph.precision import widened
from irc.dialects.graph.shape import Cast, Reshape, reshape
from irc.dialects.nn.activations import Softmax
from irc.dialects.nn.losses import Mean, SoftmaxCrossEntropy, SquaredError
from irc.ir import Error, Module, Region, Value, builder
from irc.ir.attributes import SymbolRef
from irc.ir.conditions import collecting
from irc.ir.types import DYNAMIC, TensorType, i64
from irc.passes.graph.autodiff.functions import flat_copy
from irc.passes.graph.common.call_graph import check_expansion
from irc.passes.graph.inline import works_on_tensors

LOSSES = ("cross-entropy", "squared-error")


def add_loss(module: Module, name: str, model: Function) -> Function:
    """Adds a function that takes the model's arguments, and then the labels or the targets for its
    first result."""
    outputs = [port.type for port in model.output_ports]
    if not outputs or not outputs[0].sizes or not outputs[0].element.is_float:
        found = outputs[0] if outputs else "nothing"
        message = f"{name} needs rows of floats from @{model.sym_name}, not {found}"
        raise Error(message, model.location)
    loss = Function.empty(name, model.location)
    module.add(loss)
    with builder.at_end(loss.body, model.location):
        output = _predicted(loss, model)
        # Without names, a target of the wrong shape is refused by the loss, which says so.
        row = [size if isinstance(size, int) else DYNAMIC for size in output.shape[1:]]
        rows = output.shaped.with_shape((DYNAMIC, *row))
        if name == "squared-error":
            each = SquaredError.emit(output, loss.add_parameter(rows, "target"))
        else:
            logits = _logarithm(output) if _gives_probabilities(model) else output
            labels = loss.add_parameter(TensorType(rows.shape[:-1], i64), "labels")
            each = SoftmaxCrossEntropy.emit(logits, labels)
        loss.set_returns([Mean.emit(each)])
    return loss


def _predicted(loss: Function, model: Function) -> Value:
    ports, callee = model.input_ports, SymbolRef(model.sym_name)
    types = [port.type for port in ports]
    if not all(each.sizes and each.sizes[0] == 1 for each in (*types, model.output_ports[0].type)):
        arguments = [loss.add_parameter(port.type, port.name) for port in ports]
        return Call.create(*arguments, callee=callee).results[0]
    # A model that was exported for one row is run on each row of the batch in turn.
    batches = [
        loss.add_parameter(port.type.with_shape((DYNAMIC, *port.type.shape[1:])), port.name)
        for port in ports
    ]
    body = Region(each.with_shape(each.shape[1:]) for each in types)
    scan = Scan.create(*batches, regions=[body], carry_count=0, types=[])
    with builder.at_end(body):
        rows = [reshape(each, (1, *each.shape)) for each in body.arguments]
        output = Call.create(*rows, callee=callee).results[0]
        Yield.create(reshape(output, output.shape[1:]))
    return scan.add_result(scan.checked_types()[0])


def _gives_probabilities(model: Function) -> bool:
    """Whether each row of its first result comes from a softmax, so must not get a second one."""
    if not works_on_tensors(model):
        return False
    check_expansion([model])
    with collecting():  # An ONNX graph that waits for a call may then take its sizes to agree.
        flat = flat_copy(model)
    output = source = flat.returned[0]
    while isinstance(source.op, Cast | Reshape):
        source = source.op.operands[0]
    flat.erase()
    if not isinstance(source.op, Softmax) or not source.shaped.sizes:
        return False
    return source.op.axis in (-1, source.rank - 1) and source.shape[-1] == output.shape[-1]


def _logarithm(probabilities: Value) -> Value:
    wide = widened(probabilities)
    return functions.log(functions.maximum(wide, float(np.finfo(wide.element.dtype).tiny)))
