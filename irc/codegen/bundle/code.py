"""NAME.c: the emitter's code between a preamble and the functions that the header declares."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from irc.codegen.bundle.model import Bundle, Interface, variables_read
from irc.codegen.bundle.spelling import Portable, Standalone
from irc.codegen.bundle.weights import Weights
from irc.codegen.emitter import Emitter
from irc.codegen.names import Namespace
from irc.codegen.source import header_text
from irc.dialects import loop
from irc.dialects.func import ASSUMED, Function
from irc.ir.types import Array, VectorType, scalar_type
from irc.passes.loop.plan_memory import SCRATCH, WORKSPACE
from irc.target import Target

_POSIX = "#ifndef _POSIX_C_SOURCE\n#define _POSIX_C_SOURCE 200809L\n#endif\n"
_PREAMBLE = """\
#include <string.h>

#if defined __FAST_MATH__ || __FINITE_MATH_ONLY__
#error "this code counts on rounding, NaN and infinity; compile it without -ffast-math"
#endif
#if __FLT_EVAL_METHOD__ == 2 && !defined __STRICT_ANSI__
#error "x87 floats must be rounded as ISO C says; compile this with -std=c99"
#endif
"""
_FOR_GCC_AND_CLANG = """\
#ifdef __clang__
#pragma STDC FP_CONTRACT OFF
#else
// The compiler's own fma would make x * s - max(x * s) non-zero, and the vectors are chosen.
#pragma GCC optimize("fp-contract=off", "no-tree-vectorize")
#endif
#pragma GCC diagnostic ignored "-Wpsabi"  // No vector crosses a call.
#define LINKAGE static
"""
_FOR_ITS_CPU = """\
// These instructions are used whatever the compiler's flags are.
#if {is_lacking}
#ifdef __clang__
#pragma clang attribute push(__attribute__((target("{features}"))), apply_to = function)
#define IRC_PUSHED
{macros}#else
#pragma GCC target("{features}")
#endif
#endif
"""
_AFTER_ITS_CPU = "#ifdef IRC_PUSHED\n#pragma clang attribute pop\n#endif\n"
_BEFORE_POOL = """\
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
static void irc_parallel(irc_call *, int, irc_task *, const void *, int64_t, int64_t);
static __attribute__((unused)) int64_t irc_repeat(irc_function *, irc_call *, char **,
                                                  const int64_t *, int64_t, int64_t);
"""


class Code:
    """`pool` is the thread pool's C, for a bundle with threads."""

    def __init__(self, bundle: Bundle, pool: str) -> None:
        self.bundle, self.pool = bundle, pool
        self.is_iso = not bundle.target.has_vectors
        self.c = Portable() if self.is_iso else Standalone()
        names = [*(Portable.LIBM if self.is_iso else ()), *bundle.own_names]
        self.emitter, self.weights = Emitter(self.c, Namespace(names)), Weights()
        self.heads: dict[Function, str] = {}
        for function in (variant for entry in bundle.entries for variant in entry.variants):
            _check(function, bundle.target)
            self.heads[function] = f"irc_entry_{len(self.heads)}"
            self.emitter.entry(function, f"static int {self.heads[function]}")
        self.exports: list[str] = []
        self._constants()
        if bundle.members:
            self._init()
        for interface in bundle.interfaces:
            self._export(interface)

    def chunks(self, header: str, with_weights: bool = True) -> Iterator[bytes]:
        """`header` is the C that brings in the declarations."""
        source, target = self.emitter.source, self.bundle.target
        before = [_POSIX, header, _PREAMBLE] if self.pool else [header, _PREAMBLE]
        if self.bundle.needs_exact_fma:
            before.append("#define EXACT_FMA\n")
        if not self.is_iso:
            before += [_FOR_GCC_AND_CLANG, _for_its_cpu(target)]
        runner = _BEFORE_POOL if self.pool else header_text("serial.h")
        definitions = [runner, *source.blocks.values(), *source.rest]
        text = source.unit(definitions, "portable.h" if self.is_iso else "prelude.h")
        yield "\n".join([*before, text, ""]).encode()
        if with_weights:
            yield from self.weights.definitions(self.c, self.is_iso)
        else:
            yield self.weights.declarations().encode()
        after = [*self.exports, "" if self.is_iso else _AFTER_ITS_CPU, self.pool]
        yield "\n".join(["", *filter(None, after)]).encode()

    def _constants(self) -> None:
        addresses = [self.weights.address(np.asarray(x)) for x in self.emitter.source.constants]
        body = "".join(f"  {address},\n" for address in addresses or ["0"])
        self.exports.append(f"static void *const irc_constants[] = {{\n{body}}};\n")

    def _init(self) -> None:
        name, out = self.bundle.name, self.emitter
        head = f"void {name}_init({name}_state *state)"
        with out.definition(self.exports), out.block(head):
            for variable, member in self.bundle.members.items():
                out.line(self._filling(f"state->{member}", np.ravel(self.bundle.values[variable])))

    def _filling(self, member: str, value: Array) -> str:
        if not value.view(np.uint8).any():
            return f"memset({member}, 0, sizeof {member});"
        is_uniform = value.tobytes() == value[:1].tobytes() * value.size
        if is_uniform and not np.isnan(value[0]):
            number = self.c.literal(value[0], scalar_type(value.dtype))
            return f"for (i64 i = 0; i < {value.size}; i++) {member}[i] = {number};"
        return f"memcpy({member}, {self.weights.address(value)}, sizeof {member});"

    def _export(self, interface: Interface) -> None:
        out, entry = self.emitter, interface.entry
        self.c.size_names = {name: f"sizes[{at}]" for at, name in enumerate(entry.maxima)}
        refusal = f"return {self.bundle.name}_BAD_SIZE;"
        with out.definition(self.exports), out.block(interface.prototype):
            for size, name in interface.sizes.items():
                out.line(f"if ({name} < 1 || {name} > {entry.maxima[size]}) {refusal}")
            fields = [".parallel = irc_parallel", ".constants = irc_constants"]
            if interface.sizes:
                values = ", ".join(f"(i64){name}" for name in interface.sizes.values())
                out.line(f"const i64 sizes[] = {{{values}}};")
                fields.append(".sizes = sizes")
            for gap in entry.doubtful(entry.conditions):
                out.line(f"if ({self.c.size(gap)} < 0) {refusal}")
            with out.block("irc_call call =", "};"):
                out.line(f"{', '.join(fields)}, .threads = {self.bundle.threads},")
                scratch = f"(char *)workspace + {entry.bytes_of(WORKSPACE)}"
                out.line(f".workspace = workspace, .scratch = {scratch},")
                out.line(f".scratch_bytes = {entry.bytes_of(SCRATCH)}")
            for variant in entry.variants:
                assumed = entry.doubtful(variant.attributes.get(ASSUMED, ()))
                gaps = [f"{self.c.size(x)} >= 0" for x in assumed if x not in entry.conditions]
                with out.block(f"if ({' && '.join(gaps)})" if gaps else ""):
                    self._call(interface, variant)
            if gaps:  # Not even the last variant takes every size.
                out.line(refusal)

    def _call(self, interface: Interface, variant: Function) -> None:
        out, members = self.emitter, self.bundle.members
        buffers = ["0"] * len(variant.input_ports)
        for position, (name, _) in interface.inputs.items():
            buffers[position] = f"(void *){name}"
        read = variables_read(variant)
        for position, port in enumerate(variant.input_ports):
            if port.variable in members:
                buffers[position] = f"(void *)state->{members[port.variable]}"
            elif port.variable in read:
                buffers[position] = self.weights.address(self.bundle.values[port.variable])
        for position, port in enumerate(variant.output_ports):
            name = interface.outputs[position][0] if position in interface.outputs else "0"
            if port.tied is not None and not port.variable:  # The caller's input stays as it is.
                size = self.c.size(port.type.count * port.type.element.bytes)
                out.line(f"memmove({name}, {buffers[port.tied]}, (size_t)({size}));")
                buffers[port.tied] = name
            buffers.append(name)
        out.line(f"void *const buffers[] = {{{', '.join(buffers) or '0'}}};")
        out.line(f"return {self.heads[variant]}(&call, buffers);")


def _check(function: Function, target: Target) -> None:
    for op in function.region.walk():
        if isinstance(op, loop.Ahead):
            op.fail("cannot be in a bundle, whose weights are prepared as it is built")
        if not target.has_vectors and any(isinstance(x.type, VectorType) for x in op.results):
            op.fail(f"makes a vector, and the target '{target.name}' has none")


def _for_its_cpu(target: Target) -> str:
    if not target.flags:
        return ""
    is_arm = "__aarch64__" in target.macros
    has_all = " && ".join(f"defined {macro}" for macro in target.macros)
    return _FOR_ITS_CPU.format(
        is_lacking=f"defined {'__aarch64__' if is_arm else '__x86_64__'} && !({has_all})",
        features=",".join(flag.removeprefix("-m") for flag in target.flags),
        macros="".join(f"#ifndef {macro}\n#define {macro} 1\n#endif\n" for macro in target.macros),
    )
