"""The module: the outermost op, which holds functions and variables by name."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TypeVar

from irc.ir.attributes import SymbolRef, map_attribute
from irc.ir.caching import cached_property
from irc.ir.declaration import SYMBOL_NAME, Body, optional
from irc.ir.diagnostics import Error, VerificationError, suggestion
from irc.ir.op import Op
from irc.ir.values import Region

if TYPE_CHECKING:
    from irc.ir.printer import Printer
    from irc.ir.syntax import OpSyntax

AnyOp = TypeVar("AnyOp", bound=Op)


def symbol_name(op: Op) -> str | None:
    name = op.attributes.get("sym_name")
    return name if isinstance(name, str) else None


class Module(Op, name="builtin.module"):
    """Holds functions and variables. Text may leave it out."""

    sym_name = optional(SYMBOL_NAME)
    body = Body()
    is_isolated = True
    grammar = '"module" [SYMBOL] ["attributes" dictionary] region'
    data_files: tuple[os.PathLike[str], ...] = ()
    """The files beside its own that it was read from. A copy has none."""

    @cached_property
    def _last_suffixes(self) -> dict[str, int]:
        return {}

    @staticmethod
    def empty() -> Module:
        return Module(regions=[Region()])

    def find(self, name: str) -> Op | None:
        body = self.body
        if body.symbols is not None:
            found = body.symbols.get(name)
            if found and found.parent is body and symbol_name(found) == name:
                return found
        body.symbols = {symbol_name(op): op for op in reversed(list(body))}
        return body.symbols.get(name)

    def _holder(self, name: str) -> Op | None:
        """`find`, which does not go through the module to be sure of a miss."""
        return self.find(name) if self.body.symbols is None or name in self.body.symbols else None

    def all(self, kind: type[AnyOp]) -> list[AnyOp]:
        return [op for op in self.body if isinstance(op, kind)]

    def lookup(self, name: str, kind: type[AnyOp]) -> AnyOp:
        found = self.find(name)
        if not isinstance(found, kind):
            names = [symbol_name(op) or "" for op in self.all(kind)]
            noun = kind.__name__.lower()
            raise VerificationError(f"there is no {noun} @{name}{suggestion(name, names, '@')}")
        return found

    def unused_name(self, wanted: str) -> str:
        if not self._holder(wanted):
            return wanted
        suffix = self._last_suffixes.get(wanted, 1)
        if not self._holder(f"{wanted}_{suffix}"):
            suffix = 1
        while self._holder(f"{wanted}_{suffix}"):
            suffix += 1
        self._last_suffixes[wanted] = suffix
        return f"{wanted}_{suffix}"

    def add(self, op: Op) -> None:
        """Adds a function, a variable, or a copy of all that another module holds."""
        if isinstance(op, Module):
            return self._merge(op)
        self._check_unused(op)
        self.body.insert(op)

    def _check_unused(self, op: Op) -> None:
        name = symbol_name(op)
        if name is not None and self._holder(name):
            raise Error(f"the module already has a symbol @{name}", op.location)

    def _merge(self, other: Module) -> None:
        """Public functions keep their names. Other symbols are renamed where they would clash."""
        ops = list(other.copy().body)
        public = {
            op for op in ops if op.regions and op.attributes.get("sym_visibility") != "private"
        }
        for op in public:
            self._check_unused(op)
        names: dict[str, str] = {}
        added: list[Op] = []
        for op in sorted(ops, key=lambda op: op not in public):
            name = symbol_name(op) or ""
            known = self._holder(name)
            # Copies of one declaration share the very `Location` object.
            if not (known and known.location and known.location is op.location):
                names[name] = op.attributes["sym_name"] = self.unused_name(name)
                self.body.insert(op)
                added += op.walk()
        rename_symbols(added, lambda name: names.get(name, name))

    def copy(self) -> Module:
        return self.clone({})

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the text to `path`, and large constants to a safetensors file beside it."""
        from irc.ir.storage import save_module

        save_module(self, path)

    def verify(self) -> None:
        seen: dict[str, Op] = {}
        for op in self.body:
            name = symbol_name(op)
            if name is not None and seen.setdefault(name, op) is not op:
                error = VerificationError(f"@{name} is defined twice", op.location)
                raise error.note("it was first defined here", seen[name].location)

    @classmethod
    def from_grammar(cls, syntax: OpSyntax, *children: Any) -> None:
        syntax.symbol, attributes, body = children
        syntax.attributes, syntax.regions = attributes or {}, [body]

    def print(self, printer: Printer) -> None:
        printer.write("module")
        if self.sym_name is not None:
            printer.write(f" {printer.symbol(self.sym_name)}")
        printer.attributes(self, omit=("sym_name",), prefix=" attributes")
        printer.region(self.body, prefix=" ")


def rename_symbols(ops: Iterable[Op], new_name: Callable[[str], str]) -> None:
    """Changes the references to symbols in the attributes of `ops`."""

    def renamed(value: Any) -> Any:
        return SymbolRef(new_name(value)) if isinstance(value, SymbolRef) else value

    for op in ops:
        op.attributes = map_attribute(renamed, op.attributes)


def module_of(op: Op) -> Module:
    for ancestor in op.ancestors():
        if isinstance(ancestor, Module):
            return ancestor
    op.fail("must be in a module")
