"""A program that calls each function of a bundle, and a Makefile for it."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

from irc.codegen.bundle.model import Bundle, Interface, c_type

_PROGRAM = """\
// Calls each function on zeros, and prints the first element of each output.

#include <stdio.h>

#include "{name}.h"

static unsigned char memory[{name}_WORKSPACE_BYTES + 63];
{state}
{functions}
int main(void) {{
  void *workspace = memory + (-(uintptr_t)memory & 63);
  int failed = 0;
{calls}  return failed;
}}
"""
_MAKEFILE = """\
# `make` builds the example of each bundle in this folder. For another machine, set CC.

CFLAGS ?= -O2 -Wall -Wextra

all:

{bundles}
%_example: %_example.c %.c %.h
\t$(CC) $(CFLAGS) $(FLAGS) $(LDFLAGS) -o $@ $*_example.c $*.c -lm

.PHONY: all
"""


def example(bundle: Bundle) -> str:
    name, has_state = bundle.name, bool(bundle.members)
    functions = ["\n".join(_trial(each, number)) for number, each in enumerate(bundle.interfaces)]
    calls = [f"{name}_init(&state);"] * has_state
    calls += [f"failed |= try{number}(workspace);" for number in range(len(functions))]
    return _PROGRAM.format(
        name=name,
        state=f"static {name}_state state;\n" * has_state,
        functions="\n".join(functions),
        calls="".join(f"  {call}\n" for call in calls),
    )


def _trial(interface: Interface, number: int) -> Iterator[str]:
    entry, arrays = interface.entry, [*interface.inputs.values(), *interface.outputs.values()]
    yield f"static int try{number}(void *workspace) {{"
    for name, port in arrays:
        count = max(entry.largest(port.type.count), 1)
        yield f"  static {c_type(port.type.element)} {name}[{count}];"
    arguments = ["&state"] * bool(interface.state) + ["workspace"]
    arguments += [*(str(entry.example[size]) for size in interface.sizes), *dict(arrays)]
    yield f"  const int status = {interface.name}({', '.join(arguments)});"
    yield f'  printf("{interface.name} returned %d\\n", status);'
    for name, _ in interface.outputs.values():
        yield f'  if (!status) printf("  {name}[0] = %g\\n", (double){name}[0]);'
    yield "  return status != 0;\n}\n"


def makefile(bundle: Bundle, earlier: str, files: Collection[str]) -> str:
    """It goes on serving the other bundles of an `earlier` one, if they are among the `files`."""
    found = re.findall(r"^(\w+)_example: FLAGS =(.*)", earlier, re.MULTILINE)
    flags = {name: text for name, text in found if f"{name}_example.c" in files}
    own = [*bundle.target.flags, *["-pthread"] * (bundle.threads > 1)]
    flags[bundle.name] = "".join(f" {flag}" for flag in own)
    rules = (f"all: {x}_example\n{x}_example: FLAGS ={flags[x]}\n" for x in sorted(flags))
    return _MAKEFILE.format(bundles="\n".join(rules))
