"""The usual losses, for a model that has none of its own."""

import numpy as np

from irc.dialects import functions
from irc.dialects.func import Function
from irc.dialects.graph.control import Call, Scan, Yield
from irc.dialects.graph.precision import widened
from irc.dialects.graph.shape import reshape
from irc.dialects.nn.activations import Softmax
from irc.dialects.nn.losses import Mean, SoftmaxCrossEntropy, SquaredError
from irc.ir import Error, Module, Region, Value, builder
from irc.ir.attributes import SymbolRef
from irc.ir.types import DYNAMIC, TensorType, i64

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
            labels = loss.add_parameter(TensorType(rows.shape[:-1], i64), "labels")
            each = SoftmaxCrossEntropy.emit(_logits(output, model), labels)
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


def _logits(output: Value, model: Function) -> Value:
    """A model that ends in a softmax must not get a second one."""
    last = model.returned[0].op if model.returned else None
    if not isinstance(last, Softmax) or last.along != output.rank - 1:
        return output
    wide = widened(output)
    return functions.log(functions.maximum(wide, float(np.finfo(wide.element.dtype).tiny)))
