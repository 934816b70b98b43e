"""Functions, as in MLIR's own `func` dialect."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from irc.ir import OPS, Error, Module, Op, Region, Value, builder
from irc.ir.attributes import SymbolRef
from irc.ir.declaration import (
    POSITIVE,
    SIZES,
    SYMBOL_NAME,
    Attribute,
    Body,
    Kind,
    Operands,
    list_of,
    one_of,
    optional,
    plain,
)
from irc.ir.diagnostics import UNKNOWN, Location, plural, suggestion
from irc.ir.expr import leaves
from irc.ir.printer import Printer
from irc.ir.syntax import OpSyntax, TokenError
from irc.ir.types import (
    FunctionType,
    MemRefType,
    ScalarType,
    ShapedType,
    TensorType,
    Type,
    compatible,
)
from irc.ir.verifier import format_types

RESULT = "irc.result"
"""On a buffer parameter: the caller allocates it, and gets it back as a result."""
VARIABLE = "irc.variable"
"""On a parameter: the caller passes this variable's value. On a result: it is the new value."""
TIED = "irc.tied"
"""On a result: it takes the buffer of the parameter at this position, whose value is then gone."""
STATIC = "irc.static"
"""On a parameter: its value determines shapes, so a call is specialised on it."""
FROZEN = "irc.frozen"
"""On a parameter: it seldom changes, so what depends on nothing else is computed ahead."""
TYPICAL = "irc.typical"
"""On a function: for each named size, a value to choose schedules for."""
ASSUMED = "irc.assumed"
"""On a function: sizes that must not be negative for its code to be right."""

_PORT_ATTRIBUTES = (RESULT, VARIABLE, TIED, STATIC, FROZEN)

Attributes = dict[str, Any]

_SIGNATURE: Kind[FunctionType] = Kind("a function type", lambda v: isinstance(v, FunctionType))
_DICTIONARY: Kind[Attributes] = Kind("a dictionary", lambda v: isinstance(v, dict))
_DICTIONARIES = list_of(_DICTIONARY, "a list of dictionaries")


@dataclass(frozen=True)
class Port:
    """An input or output as a caller sees it, whether the function works on tensors or buffers."""

    name: str | None
    type: TensorType
    attributes: Attributes

    @staticmethod
    def of(name: str | None, type_: Type, attributes: Attributes) -> Port:
        sizes = type_.sizes if isinstance(type_, ShapedType) else ()
        return Port(name, TensorType(sizes, type_.element), attributes)

    @property
    def variable(self) -> str | None:
        return self.attributes.get(VARIABLE)

    @property
    def tied(self) -> int | None:
        return self.attributes.get(TIED)


class Function(Op, name="func.func"):
    """A function. Without `->`, its result types are those of the values that it returns."""

    sym_name = Attribute(SYMBOL_NAME)
    function_type = Attribute(_SIGNATURE)
    sym_visibility = optional(one_of("public", "private"))
    arg_attrs = Attribute(_DICTIONARIES, ())
    res_attrs = Attribute(_DICTIONARIES, ())
    body = Body()
    is_isolated = True
    grammar = (
        '"func.func" [NAME] SYMBOL "(" [arguments] ")" ["->" annotated_types]'
        ' ["attributes" dictionary] region'
    )

    @staticmethod
    def empty(name: str, location: Location = UNKNOWN) -> Function:
        """A detached function to fill with `add_parameter`, ops, and `set_returns`."""
        attributes = {"sym_name": str(name), "function_type": FunctionType((), ())}
        return Function((), attributes, [Region()], location=location)

    @property
    def parameters(self) -> list[Value]:
        return self.body.arguments

    @property
    def returned(self) -> tuple[Value, ...]:
        return self.body.yielded

    @property
    def is_private(self) -> bool:
        return self.sym_visibility == "private"

    @property
    def parameter_attributes(self) -> list[Attributes]:
        return _padded(self.arg_attrs, len(self.function_type.inputs))

    @property
    def result_attributes(self) -> list[Attributes]:
        return _padded(self.res_attrs, len(self.function_type.results))

    @property
    def works_on_buffers(self) -> bool:
        """Whether it is written in the loop dialect, on buffers and scalars."""
        types = self.function_type.inputs + self.function_type.results
        return bool(types) and not any(isinstance(type_, TensorType) for type_ in types)

    @property
    def input_ports(self) -> list[Port]:
        return [port for port in self._parameter_ports() if RESULT not in port.attributes]

    @property
    def output_ports(self) -> list[Port]:
        """The returned values, then the `irc.result` buffers."""
        types = self.function_type.results
        names = [value.name for value in self.returned] if self.regions else []
        returned = self._ports(names or [None] * len(types), types, self.result_attributes)
        return [*returned, *(p for p in self._parameter_ports() if RESULT in p.attributes)]

    def is_frozen(self, value: Value) -> bool:
        is_candidate = value.owner is self.body and len(self.arg_attrs) == len(self.parameters)
        return is_candidate and FROZEN in self.arg_attrs[value.position]

    @property
    def size_names(self) -> list[str]:
        """The sizes that a call has to give."""
        return leaves(*(size for port in self.input_ports for size in port.type.sizes or ()))

    def _parameter_ports(self) -> list[Port]:
        inputs = self.function_type.inputs
        names = [value.name for value in self.parameters] if self.regions else [None] * len(inputs)
        return self._ports(names, inputs, self.parameter_attributes)

    def _ports(
        self, names: Sequence[str | None], types: Sequence[Type], attributes: list[Attributes]
    ) -> list[Port]:
        for type_ in types:
            if not isinstance(type_, ShapedType | ScalarType):
                self.fail(f"cannot be called, since {type_} holds no numbers")
        return list(map(Port.of, names, types, attributes))

    def add_parameter(
        self, type_: Type, name: str | None = None, attributes: Attributes | None = None
    ) -> Value:
        return self.add_parameters([(type_, name, attributes or {})])[0]

    def add_parameters(self, added: Sequence[tuple[Type, str | None, Attributes]]) -> list[Value]:
        """Each has a type, a name and attributes."""
        if self.arg_attrs or any(attributes for *_, attributes in added):
            self._annotate("arg_attrs", [*self.parameter_attributes, *(x[2] for x in added)])
        inputs, results = self.function_type.inputs, self.function_type.results
        self.function_type = FunctionType(inputs + tuple(x[0] for x in added), results)
        return [self.body.add_argument(type_, name) for type_, name, _ in added]

    def set_returns(
        self, values: Iterable[Value], attributes: Iterable[Attributes] | None = None
    ) -> None:
        """Makes the function return `values`, and brings its signature up to date."""
        if self.body.terminator:
            self.body.terminator.set_operands(values)
        else:
            self.body.insert(Return(values, location=self.location))
        self.function_type = FunctionType(
            tuple(value.type for value in self.parameters),
            tuple(value.type for value in self.returned),
        )
        attributes = self.result_attributes if attributes is None else list(attributes)
        self._annotate("res_attrs", _padded(attributes, len(self.returned)))

    def _annotate(self, key: str, dictionaries: Sequence[Attributes]) -> None:
        self.attributes[key] = tuple(dictionaries)
        if not any(dictionaries):
            del self.attributes[key]

    def argument_types(self, region: int) -> Sequence[Type]:
        return self.function_type.inputs

    def verify(self) -> None:
        if not isinstance(self.region.op, Module):
            self.fail("must be at the top of the module")
        if not isinstance(self.body.last, Return):
            self.fail("must end with 'return'")
        inputs, given = self.function_type.inputs, tuple(each.type for each in self.parameters)
        if given != inputs:
            self.fail(f"needs its body to take {format_types(inputs)}, not {format_types(given)}")
        for parameter, attributes in zip(self.parameters, self.parameter_attributes, strict=True):
            if RESULT in attributes and not isinstance(parameter.type, MemRefType):
                self.fail(f"marks {parameter} as a result, but only a memref can be one")
            if TIED in attributes and RESULT not in attributes:
                self.fail(f"marks {parameter} '{TIED}', but only a result can be")
        for attributes in self.parameter_attributes + self.result_attributes:
            for name in attributes:
                if name.startswith("irc.") and name not in _PORT_ATTRIBUTES:
                    hint = suggestion(name, _PORT_ATTRIBUTES)
                    self.fail(f"has the unknown attribute '{name}' in its signature{hint}")
            if not isinstance(attributes.get(VARIABLE, SymbolRef()), SymbolRef):
                self.fail(f"needs a symbol for '{VARIABLE}'")
            if VARIABLE in attributes and not self.region.op.find(attributes[VARIABLE]):
                self.fail(f"names the variable @{attributes[VARIABLE]}, which is not declared")
            if FROZEN in attributes and VARIABLE not in attributes:
                self.fail(f"marks a parameter '{FROZEN}', but only a variable can be")
        self._verify_ties()
        hints = self.attributes.get(TYPICAL, {})
        if not isinstance(hints, dict) or not all(
            POSITIVE.accepts(plain(n)) for n in hints.values()
        ):
            self.fail(f"needs positive integers by name for '{TYPICAL}', as in {{n = 64}}")
        if not SIZES.accepts(self.attributes.get(ASSUMED, ())):
            self.fail(f"needs a list of sizes for '{ASSUMED}'")

    def _verify_ties(self) -> None:
        ties = [attributes.get(TIED) for attributes in self.result_attributes]
        ties += [attributes.get(TIED) for attributes in self.parameter_attributes]
        if any(tie is not None for tie in ties):
            free = dict(enumerate(self.input_ports))
            for port in self.output_ports:
                if port.tied is not None:
                    source = free.pop(port.tied, None) if type(port.tied) is int else None
                    if source is None or source.type != port.type:
                        self.fail(f"must tie its {port.type} result to a parameter of that type")
                    if FROZEN in source.attributes:
                        self.fail(f"overwrites @{source.variable}, which is marked '{FROZEN}'")

    @classmethod
    def from_grammar(cls, syntax: OpSyntax, *children: Any) -> None:
        visibility, syntax.symbol, arguments, results, attributes, body = children
        body.arguments = arguments or []
        for argument in body.arguments:
            if argument.type is None:
                raise TokenError(f"the parameter {argument.name} needs a type", argument.name)
        syntax.regions, syntax.infers_signature = [body], results is None
        syntax.attributes = attributes or {}
        syntax.attributes["function_type"] = FunctionType(
            tuple(argument.type for argument in body.arguments),
            tuple(type_ for type_, _ in results or ()),
        )
        for key, dictionaries in (
            ("arg_attrs", tuple(argument.attributes or {} for argument in body.arguments)),
            ("res_attrs", tuple(dictionary or {} for _, dictionary in results or ())),
        ):
            if any(dictionaries):
                syntax.attributes[key] = dictionaries
        if visibility:
            syntax.attributes["sym_visibility"] = str(visibility)

    def finish_parsing(self) -> None:
        terminator, declared = self.body.terminator, self.function_type.results
        if not isinstance(terminator, Return):
            return
        if not declared:
            self.set_returns(self.returned)
        elif len(declared) == len(self.returned):
            with builder.before(terminator):
                terminator.set_operands(map(_cast_if_compatible, self.returned, declared))

    def print(self, printer: Printer) -> None:
        def annotated(text: object, attributes: Attributes) -> str:
            return f"{text} {printer.dictionary(attributes)}" if attributes else str(text)

        arguments = map(printer.argument, self.parameters)
        parameters = ", ".join(map(annotated, arguments, self.parameter_attributes))
        visibility = f"{self.sym_visibility} " if self.sym_visibility else ""
        printer.write(f"func.func {visibility}{printer.symbol(self.sym_name)}({parameters})")
        if results := list(map(annotated, self.function_type.results, self.result_attributes)):
            is_bare = len(results) == 1 and not any(self.result_attributes)
            printer.write(f" -> {results[0]}" if is_bare else f" -> ({', '.join(results)})")
        printer.attributes(self, omit=self.attribute_fields, prefix=" attributes")
        printer.region(self.body)


class Return(Op, name="func.return"):
    """Ends a function. In text, a value that only fits its declared type is cast to it."""

    values = Operands(Type)
    is_terminator = True
    short_name = "return"

    def verify(self) -> None:
        function = self.region.op
        if not isinstance(function, Function):
            self.fail("can only end a function; a region ends with its dialect's 'yield'")
        declared, given = function.function_type.results, tuple(v.type for v in self.values)
        if len(declared) != len(given):
            self.fail(
                f"gives {plural(len(given), 'value')}, but @{function.sym_name} "
                f"has {plural(len(declared), 'result')}"
            )
        if declared != given:
            self.fail(
                f"gives {format_types(given)}, but @{function.sym_name} "
                f"returns {format_types(declared)}"
            )


def _padded(dictionaries: Sequence[Attributes], count: int) -> list[Attributes]:
    return [*dictionaries[:count], *({} for _ in range(count - len(dictionaries)))]


def _cast_if_compatible(value: Value, declared: Type) -> Value:
    if value.type != declared and isinstance(declared, TensorType):
        return (
            OPS["graph.cast"].emit(value, to=declared)
            if compatible(value.type, declared)
            else value
        )
    return value


def function_of(op: Op) -> Function:
    for ancestor in op.ancestors():
        if isinstance(ancestor, Function):
            return ancestor
    op.fail("must be in a function")


def entry_function(module: Module, name: str | None = None) -> Function:
    """The function called `name`; by default `main`, or the only one that is not private."""
    if name is not None:
        return module.lookup(name, Function)
    public = [function for function in module.all(Function) if not function.is_private]
    if len(public) == 1:
        return public[0]
    if module.find("main"):
        return module.lookup("main", Function)
    if not public:
        raise Error(
            "there is no function @main, nor another public one", Location(module.location.file)
        )
    names = ", ".join(f"@{function.sym_name}" for function in public)
    raise Error(f"there is no @main; choose one of {names} with --entry")
