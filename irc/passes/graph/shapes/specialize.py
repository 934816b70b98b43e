"""Specialisation: a function with unknown sizes or ranks becomes one for given types."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

from irc.dialects.constant import constant
from irc.dialects.func import RESULT, VARIABLE, Function, Port, entry_function
from irc.dialects.graph.control import Invocation
from irc.ir import Error, Module, Pass
from irc.ir.attributes import SymbolRef
from irc.ir.conditions import not_collecting
from irc.ir.diagnostics import plural
from irc.ir.expr import Size, leaves, variable
from irc.ir.syntax import parse_type
from irc.ir.types import (
    DYNAMIC,
    Array,
    ShapedType,
    Type,
    bind_sizes,
    compatible,
    i64,
    index,
    refine,
)
from irc.passes.graph.common.call_graph import (
    calls_in,
    check_expansion,
    copy_function,
    drop_unused_functions,
    public_functions,
    set_private,
)
from irc.passes.graph.common.regions import at_start
from irc.passes.graph.shapes.infer_shapes import infer_function
from irc.passes.graph.shapes.sizes import (
    give_sizes,
    is_static,
    sizes_of,
    substituted,
    values_defined_by,
)


@dataclass(frozen=True)
class Specialize(Pass, name="specialize"):
    """Gives the function `func` the input `types`, such as `64x784xf32,64xi32`. Without
    `types`, each function keeps its own, and hands them on to its callees.

    func.func @f(%x: tensor<?xf32, "n">) {
      %i = graph.iota {shape = [#irc.size<2 * n>]}

    becomes, with `types=3xf32`,

    func.func @f(%x: tensor<3xf32>) -> tensor<6xi32> {
      %i = graph.iota : tensor<6xi32>
    """

    func: str = ""
    types: tuple[str, ...] = ()

    def run(self, module: Module) -> None:
        if self.types:
            types = [parse_type(f"tensor<{each}>") for each in self.types]
            specialize(module, entry_function(module, self.func or None), types)
            return
        for each in [module.lookup(self.func, Function)] if self.func else public_functions(module):
            specialize(module, each, [port.type for port in each.input_ports])


def specialize(module: Module, function: Function, types: Sequence[Type]) -> None:
    """Gives the input ports of `function` these types, in place. Its callees are specialised as
    private copies, and its callers go on using it as it was."""
    check_expansion([function])
    if list(types) != [port.type for port in function.input_ports]:
        _bound_sizes(function, types)
        _keep_for_callers(module, function)
    elif all(is_static(value.type) for op in function.walk() for value in values_defined_by(op)):
        return
    set_input_types(function, types)
    infer_function(function, Specializations().redirect)


def fix_arguments(module: Module, function: Function, values: Mapping[int, Array]) -> None:
    """Makes the caller's arguments at these positions constants. Their parameters stay, unused."""
    _keep_for_callers(module, function)
    pairs = zip(function.parameters, function.parameter_attributes, strict=True)
    parameters = [each for each, marks in pairs if RESULT not in marks and VARIABLE not in marks]
    with at_start(function.body):
        for position, value in values.items():
            parameter = parameters[position]
            parameter.replace_uses(constant(value).named(parameter.name))


def keep_only(module: Module, entry_name: str) -> None:
    """Makes the entry the only public function, and drops those that it does not reach."""
    entry = module.lookup(entry_name, Function)
    for function in module.all(Function):
        set_private(function, function is not entry)
    drop_unused_functions(module)


class Specializations:
    """Private copies of functions, one for each way that they are called."""

    def __init__(self) -> None:
        self._copies: dict[Hashable, Function] = {}

    def redirect(self, call: Invocation) -> None:
        """Points `call` at a copy for its arguments, if they are static and it needs one."""
        callee, types = call.function, [argument.type for argument in call.arguments]
        is_ready = all(port.type.is_static for port in callee.input_ports + callee.output_ports)
        if is_ready and (callee.is_private or not callee.works_on_buffers):
            return
        if not all(map(is_static, types)):
            return
        key = (callee, *types)
        if key not in self._copies:
            self._copies[key] = copy = copy_function(callee, callee.sym_name)
            try:
                set_input_types(copy, types)
                infer_function(copy, self.redirect)
            except Error as error:
                raise error.note(f"@{callee.sym_name} is called here", call.location) from None
        call.callee = SymbolRef(self._copies[key].sym_name)


def set_input_types(function: Function, types: Sequence[Type]) -> None:
    """Puts in the sizes that `types` imply. The body's types must then be inferred again."""
    give_sizes(function, _bound_sizes(function, types))
    given = iter(types)
    for parameter, attributes in zip(
        function.parameters, function.parameter_attributes, strict=True
    ):
        if RESULT not in attributes:
            type_ = next(given)
            if isinstance(parameter.type, ShapedType) and isinstance(type_, ShapedType):
                parameter.type = refine(parameter.shaped.with_shape(type_.sizes), parameter.type)
        elif not is_static(parameter.type) and all(map(is_static, types)):
            function.fail(
                f"leaves the size of its result {parameter} open; name it after an input's, "
                'as in memref<?xf32, "n">'
            )


def _bound_sizes(function: Function, types: Sequence[Type]) -> dict[str, Size]:
    """What the function's named sizes are for inputs of `types`. It fails if those do not fit."""
    ports = function.input_ports
    if len(types) != len(ports):
        wanted = plural(len(ports), "argument")
        raise Error(f"@{function.sym_name} takes {wanted}, not {len(types)}", function.location)
    types = [  # No array holds `index`, so i64 stands in.
        type_.with_element(index) if (port.type.element, type_.element) == (index, i64) else type_
        for port, type_ in zip(ports, types, strict=True)
    ]
    for position, (port, type_) in enumerate(zip(ports, types, strict=True)):
        with not_collecting():  # The two name their sizes differently.
            is_fitting = compatible(port.type, type_)
        if not is_fitting:
            message = f"@{function.sym_name} needs {port.type} for {_title(port, position)}"
            raise Error(f"{message}, but is given {type_}", function.location)
    sizes: dict[str, Size] = {}
    origins: dict[str, str] = {}
    for position, (port, type_) in enumerate(zip(ports, types, strict=True)):
        for name, size in bind_sizes([port.type], [type_]).items():
            if sizes.get(name, variable(name)) == variable(name):
                sizes[name] = variable(name) if size == DYNAMIC else size
                origins[name] = f"{_title(port, position)} is {type_}, so {name} = {sizes[name]}"
    for position, (port, type_) in enumerate(zip(ports, types, strict=True)):
        if not compatible(wanted := substituted(port.type, sizes), type_):
            names = [name for name in leaves(*sizes_of(port.type)) if name in origins]
            raise Error(
                f"@{function.sym_name} needs {wanted} for {_title(port, position)}, but is given "
                f"{type_}: {'; '.join(origins[name] for name in names)}",
                function.location,
            )
    return sizes


def _title(port: Port, position: int) -> str:
    return f"'{port.name}'" if port.name else f"argument {position}"


def _keep_for_callers(module: Module, function: Function) -> None:
    calls = [c for each in module.all(Function) for c in calls_in(each) if c.function is function]
    if calls:
        general = copy_function(function, function.sym_name)
        for call in calls:
            call.callee = SymbolRef(general.sym_name)
