"""What the training and validation steps share: a function that takes all the data and the numbers
of some rows, and computes the loss on those rows."""

from dataclasses import dataclass

from irc.dialects.elementwise import astype
from irc.dialects.func import Function, Port, entry_function
from irc.dialects.graph.control import Call
from irc.dialects.graph.indexing import Gather
from irc.dialects.graph.shape import reshape
from irc.ir import Error, Module, Pass, Value, builder
from irc.ir.attributes import SymbolRef
from irc.ir.diagnostics import plural
from irc.ir.expr import Expr, variable
from irc.ir.syntax import parse_type
from irc.ir.types import DYNAMIC, TensorType, i32
from irc.passes.graph.common.regions import before_yield
from irc.passes.graph.inline import Inline
from irc.passes.graph.shapes.sizes import name_anonymous_sizes
from irc.passes.graph.shapes.specialize import keep_only
from irc.passes.graph.stablehlo import LowerStablehlo
from irc.passes.graph.training.losses import LOSSES, add_loss

FILE_ATTRIBUTES = ("irc.train", "irc.data", "irc.validate", "irc.data_hint")
"""The module attributes with which a file says how it is trained."""


def is_batched(port: Port) -> bool:
    return bool(port.type.sizes) and isinstance(port.type.shape[0], Expr)


def loss_function(module: Module, name: str | None = None, entry: str = "") -> Function:
    """The function called `name`; by default `loss`, `main`, or the only one. For one of the usual
    `LOSSES`, the module gains a function that applies it to `entry`."""
    if name in LOSSES and not module.find(name):
        return add_loss(module, name, entry_function(module, entry or None))
    if name or module.find("loss"):
        return module.lookup(name or "loss", Function)
    try:
        return entry_function(module)
    except Error:
        raise Error("there is no function @loss; name the one to minimise with --loss") from None


@dataclass(frozen=True)
class BatchStep(Pass):
    loss: str = ""
    batch_size: int = 64
    data: tuple[str, ...] = ()
    """The types of the whole data set, such as `60000x784xui8`; by default, the parameters'."""
    entry: str = ""
    """The model, where `loss` is `cross-entropy` or `squared-error`."""
    takes_rows: bool = True
    """If not, the data is the batch, however many rows it has."""
    open_batch: bool = False
    """If so, the number of rows to take is left open, as `--split-batch` needs it."""

    def begin(self, module: Module, name: str) -> Function:
        """Makes the step the module's only public function. So far it only returns the loss."""
        LowerStablehlo().run(module)
        loss = loss_function(module, self.loss, self.entry)
        ports = loss.input_ports
        if self.batch_size < 1:
            raise Error(f"a batch needs at least one row, not {self.batch_size}")
        if any(port.variable for port in ports):
            raise Error("a loss cannot be trained once its variables are lifted", loss.location)
        step = Function.empty(module.unused_name(name), loss.location)
        module.add(step)
        data = list(map(step.add_parameter, self._types(loss), (port.name for port in ports)))
        rows = None
        if self.takes_rows:
            count = variable("batch") if self.open_batch else self.batch_size
            rows = step.add_parameter(TensorType((count,), i32), "rows")
        else:
            name_anonymous_sizes(step)
        with builder.at_end(step.body, loss.location):
            batch = [_batch_of(x, rows, port) for x, port in zip(data, ports, strict=True)]
            step.set_returns(Call.create(*batch, callee=SymbolRef(loss.sym_name)).results[:1])
        for attribute in FILE_ATTRIBUTES:
            module.attributes.pop(attribute, None)
        keep_only(module, step.sym_name)
        Inline().run(module)
        _return_scalar(step, loss)
        return step

    def _types(self, loss: Function) -> list[TensorType]:
        ports = loss.input_ports
        if not self.data:
            return [
                port.type.with_shape((DYNAMIC, *port.type.shape[1:]))
                if is_batched(port)
                else port.type
                for port in ports
            ]
        if len(self.data) != len(ports):
            wanted = plural(len(ports), "argument")
            raise Error(f"@{loss.sym_name} takes {wanted}, not {len(self.data)}", loss.location)
        types = [parse_type(f"tensor<{text}>") for text in self.data]
        return [each for each in types if isinstance(each, TensorType)]


def _batch_of(whole: Value, rows: Value | None, port: Port) -> Value:
    if rows and is_batched(port):
        whole = Gather.emit(whole, rows, out_of_range="clamp")
    # Converting last lets bytes stay bytes in memory.
    return astype(whole, port.type.element).named(port.name and f"{port.name}_batch")


def _return_scalar(step: Function, loss: Function) -> None:
    value = next(iter(step.returned), None)
    if value is None or not value.element.is_float or value.shaped.count != 1:
        raise Error(
            f"the loss @{loss.sym_name} must return one float, not "
            f"{value.type if value else 'nothing'}; nn.mean averages over the rows, "
            f"and --loss also takes {' or '.join(LOSSES)}",
            loss.location,
        )
    with before_yield(step.body):
        step.set_returns([reshape(value, ()).named("loss")])
