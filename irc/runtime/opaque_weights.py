"""An int8 model has its weights as constants. If the passes do not see them, the code does not
depend on them, and the cache can remember it without them."""

from collections.abc import Sequence

from irc.dialects.constant import Data, TensorConstant
from irc.dialects.func import FROZEN, VARIABLE, Function
from irc.ir import builder
from irc.ir.attributes import UNIT, DenseElements, SymbolRef

_LEAST_BYTES = 4096
_NAME = "irc.opaque"


def hide_weights(function: Function) -> list[DenseElements]:
    """Turns the large 8-bit constants into frozen parameters, and gives their values."""
    hidden = []
    for op in [op for op in function.walk() if isinstance(op, TensorConstant)]:
        is_large = op.dense.array.size >= _LEAST_BYTES and op.dense.splat is None
        if is_large and op.result.element.bits == 8:
            marks = {FROZEN: UNIT, VARIABLE: SymbolRef(_NAME)}
            hidden.append(op.dense)
            op.replace([function.add_parameter(op.result.type, op.result.name, marks)])
    return hidden


def restore_weights(function: Function, hidden: Sequence[DenseElements]) -> None:
    """Makes them constants again, whether or not the function is on buffers by now."""
    if not hidden:
        return
    kind = Data if function.works_on_buffers else TensorConstant
    values, kept = iter(hidden), {}
    for parameter, marks in zip(function.parameters, function.parameter_attributes, strict=True):
        if marks.get(VARIABLE) == _NAME:
            assert function.body.first
            with builder.before(function.body.first):
                parameter.replace_uses(kind.emit(value=next(values)).named(parameter.name))
        else:
            kept[parameter] = marks
    function.body.arguments, function.arg_attrs = list(kept), tuple(kept.values())
    function.set_returns(function.returned)
