"""Functions and statements. The emitter decides nothing: each op has one spelling."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from irc.codegen.expressions import Expressions
from irc.codegen.names import Namespace, comment, identifier
from irc.codegen.source import ENTRY, CSource
from irc.dialects import loop
from irc.dialects.constant import Data, ScalarConstant
from irc.dialects.func import RESULT, TIED, Function
from irc.ir import Module, Op, Region, Value
from irc.ir.collector import collector_paused
from irc.ir.declaration import plain
from irc.ir.types import Array, MemRefType, VectorType

_MOST_SOURCE_LINES = 24
_NEEDS_CALL = (loop.Alloc, loop.Check, loop.Parallel, Data)


def emit_c(module: Module, entry: str) -> CSource:
    """The C for a function that has been through the whole pipeline."""
    emitter = Emitter(Expressions(), Namespace())
    with collector_paused():
        emitter.entry(module.lookup(entry, Function), f"int {ENTRY}")
    return emitter.source


class Emitter:
    """All entries that it is given share one `source`."""

    def __init__(self, expressions: Expressions, namespace: Namespace) -> None:
        self.c = expressions
        self.namespace = namespace
        self.source = CSource()
        self.block_names: dict[str, str] = {}
        """By their text, with the names of variables left out."""
        self.helper_names: dict[str, str] = {}
        """Likewise."""
        self.function_names: dict[Op, str] = {}
        self.lines: list[str] = []
        self.indent = ""
        self.in_task = False
        self.result_buffers: set[Value] = set()

    # Text.

    def line(self, text: str) -> None:
        self.lines.append(self.indent + text)

    @contextmanager
    def block(self, head: str, tail: str = "}") -> Iterator[None]:
        self.line(f"{head} {{".lstrip())
        self.indent += "  "
        yield
        self.indent = self.indent[:-2]
        self.line(tail)

    @contextmanager
    def definition(self, section: list[str]) -> Iterator[None]:
        """What is written inside goes to the top level, as one more item of `section`."""
        outer = self.lines, self.indent
        self.lines, self.indent = [], ""
        with self.namespace.scope():
            yield
        section.append("\n".join(self.lines) + "\n")
        self.lines, self.indent = outer

    def name(self, value: Value) -> str:
        self.c.names[value] = self.namespace.variable(value.name)
        return self.c.names[value]

    def declarator(self, value: Value, name: str) -> str:
        if not isinstance(value.type, MemRefType):
            return f"{self.c.type(value.type)} {name}"
        buffer = loop.underlying_buffer(value)
        is_writable = buffer in self.result_buffers or isinstance(buffer.op, loop.Alloc)
        return f"{'' if is_writable else 'const '}{self.c.type(value.type)} *{name}"

    def define(self, value: Value, expression: str, qualifier: str = "const ") -> None:
        qualifier = "" if isinstance(value.type, MemRefType) else qualifier
        self.line(f"{qualifier}{self.declarator(value, self.name(value))} = {expression};")
        if not value.uses:
            self.may_be_unused(self.c(value))

    def may_be_unused(self, *names: str) -> None:
        if names:
            self.line(f"{', '.join(f'(void){name}' for name in names)};")

    # Functions.

    def entry(self, function: Function, head: str) -> None:
        self.helpers(function)
        pairs = list(zip(function.parameters, function.parameter_attributes, strict=True))
        self.result_buffers = {value for value, attributes in pairs if RESULT in attributes}
        with self.definition(self.source.rest):
            self.c.size_names = {n: self.namespace.variable(n) for n in function.size_names}
            self.line(comment(f"@{function.sym_name}"))
            with self.block(f"{head}(irc_call *call, void *const *buffers)"):
                self.define_sizes("buffers")
                ordered = sorted(pairs, key=lambda pair: RESULT in pair[1])
                for position, (parameter, attributes) in enumerate(ordered):
                    if parameter.uses:
                        self.define(parameter, f"buffers[{plain(attributes.get(TIED, position))}]")
                        self.lines[-1] += f"  {comment(str(parameter.type))}"
                self.region(function.body)
                self.line("return 0;")
        self.source.vector_types = self.c.vector_definitions()

    def define_sizes(self, *parameters: str) -> None:
        for position, name in enumerate(self.c.size_names.values()):
            self.line(f"const i64 {name} = call->sizes[{position}];")
        self.may_be_unused("call", *parameters, *self.c.size_names.values())

    def helpers(self, caller: Function) -> None:
        for function in (op.function for op in caller.walk() if isinstance(op, loop.Call)):
            if function not in self.function_names:
                self.helpers(function)
                self.function_names[function] = self.helper(function)

    def helper(self, function: Function) -> str:
        written: list[str] = []
        with self.definition(written):
            parameters = (self.declarator(x, self.name(x)) for x in function.parameters)
            with self.block(f"({', '.join(parameters) or 'void'})"):
                self.may_be_unused(*(self.c(x) for x in function.parameters if not x.uses))
                self.region(function.body)
                self.line(f"return {self.c(function.returned[0])};")
        type_ = self.c.type(function.returned[0].type)
        key = self.namespace.anonymous(type_ + written[0])
        if key not in self.helper_names:
            self.helper_names[key] = f"fn_{len(self.helper_names)}_{identifier(function.sym_name)}"
            self.source.helpers.append(f"INLINE {type_} {self.helper_names[key]}{written[0]}")
        return self.helper_names[key]

    def captured(self, op: Op) -> list[tuple[str, Value]]:
        values = (value for value in op.inputs() if not isinstance(value.op, ScalarConstant))
        return list({self.c(value): value for value in values}.items())

    def outlined(self, op: loop.Block) -> None:
        variables, written = self.captured(op), list[str]()
        sizes = list(self.c.size_names.values())
        declared = [self.declarator(value, name) for name, value in variables]
        parameters = ", ".join([*declared, *(f"i64 {name}" for name in sizes)]) or "void"
        with self.definition(written), self.block(""):
            self.may_be_unused(*sizes)
            self.region(op.body)
        key = self.namespace.anonymous(parameters + written[0])
        if key not in self.block_names:
            self.block_names[key] = f"block_{len(self.block_names)}"
            head = (
                f"BLOCK {'INTERLEAVED ' * op.interleave}void {self.block_names[key]}({parameters})"
            )
            self.source.blocks[head] = "\n".join([*_heading(op), f"{head} {written[0]}"])
        self.line(f"{self.block_names[key]}({', '.join([*dict(variables), *sizes])});")

    def task(self, op: loop.Parallel) -> None:
        """A parallel loop becomes a function of a range of steps, and of what its body captures."""
        variables = self.captured(op)
        name, (start, stop) = f"kernel_{len(self.source.kernels)}", op.indices
        with self.definition(self.source.rest):
            self.lines += _heading(op)
            if variables:
                with self.block(f"struct {name}", "};"):
                    for member, value in variables:
                        self.line(f"{self.declarator(value, member)};")
            first, last = self.namespace.fresh("first"), self.namespace.fresh("last")
            parameters = f"irc_call *call, const void *captured, i64 {first}, i64 {last}"
            with self.block(f"static void {name}({parameters}, char *scratch)"):
                for member, value in variables:
                    source = f"((const struct {name} *)captured)->{member}"
                    self.line(f"{self.declarator(value, member)} = {source};")
                self.define_sizes("captured", first, last, "scratch")
                self.in_task = True
                self.steps(op, first, last)
                self.in_task = False
        count = (stop - start + op.step - 1) // op.step
        arguments = f"&(struct {name}){{{', '.join(dict(variables))}}}" if variables else "0"
        sizes = ", ".join(map(self.c.size, (count, op.most // op.step if op.most else count)))
        self.line(
            f"call->parallel(call, {len(self.source.kernels)}, {name}, {arguments}, {sizes});"
        )
        self.source.kernels.append(op)
        if any(isinstance(inner, loop.Check) for inner in op.walk()):
            self.line("if (call->failed_check) return call->failed_check;")

    def steps(self, op: loop.Parallel, first: str, last: str) -> None:
        start, stop = map(self.c.size, op.indices)
        if (start, op.step) != ("0", 1):
            first = f"{start} + {op.step} * {first}"
            last = f"min_index({start} + {op.step} * {last}, {stop})"
        if len(op.body.arguments) == 1:
            return self.counted(op, first, last, op.step)
        for bound, expression in zip(op.body.arguments, (first, last), strict=True):
            if expression.isidentifier():
                self.c.names[bound] = expression
            else:
                self.define(bound, expression)
        self.region(op.body)

    # Statements.

    def region(self, region: Region, results: Sequence[Value] = ()) -> None:
        for op in region:
            if not (op.is_terminator or isinstance(op, ScalarConstant)):
                self.statement(op)
        values = list(map(self.c, region.yielded[: len(results)]))
        if set(region.yielded) & set(results):  # One may be assigned before it is read.
            for position, value in enumerate(region.yielded):
                copy = self.namespace.variable("next")
                self.line(f"const {self.declarator(value, copy)} = {values[position]};")
                values[position] = copy
        for result, text in zip(results, values, strict=True):
            self.line(f"{self.c(result)} = {text};")

    def counted(self, op: loop.For | loop.Parallel, start: str, stop: str, step: int) -> None:
        with self.namespace.scope():
            i, *rest = op.body.arguments
            name = self.name(i)
            advance = f"{name}++" if step == 1 else f"{name} += {step}"
            with self.block(f"for (i64 {name} = {start}; {name} < {stop}; {advance})"):
                if isinstance(op, loop.Parallel) and rest:
                    self.define(rest[0], f"min_index({name} + {step}, {stop})")
                self.region(op.body, rest if isinstance(op, loop.For) else ())

    def constant(self, op: Op, content: Array | int) -> None:
        self.define(op.result, f"call->constants[{len(self.source.constants)}]")
        self.source.constants.append(content)

    def statement(self, op: Op) -> None:
        c = self.c
        match op:
            case loop.Store() if isinstance(op.value.type, VectorType):
                self.line(f"{c.vector_access('store', op, c(op.value))};")
            case loop.Store():
                self.line(f"{c.element(op)} = {c(op.value)};")
            case loop.Prefetch():
                element = f"{c(op.buffer)}[{c.size(op.indices[0])}]"
                self.line(f"PREFETCH(&{element}, {int(op.for_writing)});")
            case loop.For():
                for carry, result, initial in zip(
                    op.carries, op.results, op.initial_values, strict=True
                ):
                    self.define(result, c(initial), qualifier="")
                    c.names[carry] = c(result)
                start, stop = map(c.size, op.indices)
                self.counted(op, start, stop, op.step)
            case loop.Parallel() if self.in_task:
                start, stop = map(c.size, op.indices)
                self.counted(op, start, stop, op.step)
            case loop.Parallel():
                self.task(op)
            case loop.Block() if any(isinstance(each, _NEEDS_CALL) for each in op.walk()):
                with self.namespace.scope(), self.block(""):
                    self.region(op.body)
            case loop.Block():
                self.outlined(op)
            case loop.If():
                for result in op.results:
                    self.line(f"{self.declarator(result, self.name(result))};")
                for head, region in zip(
                    (f"if ({c(op.condition)})", "else"), op.regions, strict=False
                ):
                    with self.namespace.scope(), self.block(head):
                        self.region(region, op.results)
                self.may_be_unused(*(c(result) for result in op.results if not result.uses))
            case loop.While():
                with self.namespace.scope(), self.block("for (;;)"):
                    self.region(op.condition)
                    self.line(f"if (!{c(op.condition.yielded[0])}) break;")
                    self.region(op.body)
            case loop.Check():
                self.source.checks.append(op)
                value, number = c.size(op.indices[0]), len(self.source.checks)
                low, high = c.size(op.low), c.size(op.high)
                leave = "return;" if self.in_task else f"return {number};"
                self.line(f"if (fails(call, {number}, {value}, {low}, {high})) {leave}")
            case loop.Ahead():
                with self.namespace.scope(), self.block("if (call->is_ahead)"):
                    self.region(op.body)
                    self.line("return 0;")
            case loop.Alloc() if op.kept:
                self.constant(
                    op, math.prod(op.result.shaped.static_shape) * op.result.element.bytes
                )
            case loop.Alloc():
                if op.offset is None:
                    op.fail("has no offset; --plan-memory gives it one")
                memory = "scratch" if self.in_task else "call->workspace"
                self.define(op.result, f"BUFFER_AT({memory}, {c.size(op.offset)})")
            case loop.View():
                c.names[op.result] = c(op.buffer)
            case Data():
                self.constant(op, op.dense.array)
            case loop.Call():
                arguments = ", ".join(map(c, op.arguments))
                self.define(op.result, f"{self.function_names[op.function]}({arguments})")
            case _:
                expression = c.of(op)
                self.define(op.result, expression)


def _heading(op: Op) -> list[str]:
    return list(map(comment, source_lines(op)[:_MOST_SOURCE_LINES]))


def short_name(file: str) -> str:
    """Without its folders. An ONNX node's name, after a colon, keeps its slashes."""
    return re.sub("^[^:]*/", "", file)


def source_lines(op: Op) -> list[str]:
    """The lines that an op and those inside it came from."""
    places = {(each.location.file, each.location.line): each.location for each in op.walk()}
    return [
        f"{short_name(file)}:{line}: {place.source_line.strip()}" if line else short_name(file)
        for (file, line), place in sorted(places.items())
        if file
    ]
