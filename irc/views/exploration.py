"""The record of a module's way through the passes, and the page that shows it.

The page links everything by *places*: source lines, or whatever else locations name. Each line of
IR or C, each box and each kernel has an *origin*, which is a set of places.
"""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import asdict
from pathlib import Path
from string import Template
from typing import Any, Generic, TypeVar

from irc.dialects import loop
from irc.dialects.func import Function
from irc.ir import Location, Module
from irc.ir.attributes import SymbolRef
from irc.ir.printer import PrintOptions
from irc.views import tokens
from irc.views.c_listing import c_listing
from irc.views.dataflow import Node, dataflow
from irc.views.diff import compare
from irc.views.listing import Line, Listing

Key = TypeVar("Key", bound=Hashable)

_FILES = Path(__file__).with_name("page")
_SCRIPTS = ("dom", "listing", "rows", "layout", "picture", "tables", "main")
_LONGEST_SOURCE_LINE = 2000
"""A longer one holds weights."""


class _Numbering(dict[Key, int], Generic[Key]):
    def __missing__(self, key: Key) -> int:
        return self.setdefault(key, len(self))


class Exploration:
    def __init__(self, module: Module, file: str, text: str, options: PrintOptions) -> None:
        self.module, self.options = module, options
        self._texts = _Numbering[str]()
        self._places = _Numbering[tuple[str, int]]()
        self._origins = _Numbering[frozenset[int]]({frozenset(): 0})
        self._graphs = _Numbering[str]()
        self._lines: list[Line] = []
        self.stages: list[dict[str, Any]] = []
        self.data: dict[str, Any] = {"file": file, "stages": self.stages}
        self.add_stage("input", "The module as irc read it.")
        self.data |= {"source": self._source(file, text), "uses": self._uses()}

    def add_stage(self, name: str, about: str, seconds: float | None = None) -> None:
        """Notes what the module is like now."""
        listing = Listing(self.module, self.options)
        lines, diff = listing.lines, compare(self._lines or listing.lines, listing.lines)
        graph = json.dumps(self._graph(dataflow(self.module, listing.value)), separators=(",", ":"))
        stage = {
            "name": name,
            "about": about,
            "seconds": seconds,
            "ops": Counter(op.name for op in self.module.body.walk()),
            "graph": self._graphs[graph],
            "diff": vars(diff),
        }
        if [(x.text, x.place) for x in lines] != [(x.text, x.place) for x in self._lines]:
            stage["listing"] = self._listing([x.text for x in lines], ([x.place] for x in lines))
        self.stages.append(stage)
        self._lines = lines

    def add_failure(self, name: str, about: str, error: str) -> None:
        try:
            self.add_stage(name, about)
        except Exception:  # What a failed pass leaves may be past printing.
            empty = {"seconds": None, "diff": vars(compare((), ()))}
            self.stages.append(self.stages[-1] | empty | {"name": name, "about": about})
        self.stages[-1]["error"] = error

    def add_c(self, function: Function) -> None:
        c = c_listing(function)
        self.data["c"] = self._listing(c.lines, c.places) | {"prelude": c.prelude}
        self.data["kernels"] = [
            {
                "line": line,
                "origin": self._origin(each.location for each in op.walk()),
                "ahead": any(isinstance(each, loop.Ahead) for each in op.ancestors()),
            }
            for line, op in c.kernels
        ]

    def page(self) -> str:
        data = self.data | {
            "texts": list(self._texts),
            "places": list(self._places),
            "origins": list(map(sorted, self._origins)),
            "graphs": list(map(json.loads, self._graphs)),
            "tokens": {"ir": tokens.IR, "c": tokens.C},
        }
        return Template(_read("page.html")).substitute(
            style=_read("page.css"),
            script="\n".join(_read(f"{name}.js") for name in _SCRIPTS),
            # Without `<`, no text of the user's can end the element that holds it.
            data=json.dumps(data, separators=(",", ":"), default=asdict).replace("<", r"\u003c"),
        )

    def _origin(self, places: Iterable[Location]) -> int:
        return self._origins[frozenset(self._places[at.file, at.line] for at in places if at)]

    def _listing(self, texts: list[str], places: Iterable[Iterable[Location]]) -> dict[str, Any]:
        return {
            "texts": [self._texts[x] for x in texts],
            "origins": list(map(self._origin, places)),
        }

    def _source(self, file: str, text: str) -> dict[str, Any] | None:
        """None if the text is not what the locations name, so that the first stage must serve."""
        if not text or any(line.place.file not in (file, "") for line in self._lines):
            return None
        places = {line.place.line: [line.place] for line in self._lines}
        texts = [line.rstrip() for line in text.removesuffix("\n").split("\n")]
        texts = [x[:_LONGEST_SOURCE_LINE] + "…" * (len(x) > _LONGEST_SOURCE_LINE) for x in texts]
        return self._listing(texts, (places.get(at + 1, ()) for at in range(len(texts))))

    def _uses(self) -> list[tuple[int, int]]:
        """Pairs of origins: a call or a read, and the function or variable that it leads to."""
        symbols = {
            op.attributes.get("sym_name"): self._origin(each.location for each in op.walk())
            for op in self.module.body
        }
        return [
            (self._origin([op.location]), symbols[value])
            for op in self.module.body.walk()
            for value in op.attributes.values()
            if isinstance(value, SymbolRef) and value in symbols
        ]

    def _graph(self, nodes: list[Node]) -> list[Any]:
        positions = {node: position for position, node in enumerate(nodes)}
        return [
            [
                node.kind,
                [self._texts[line] for line in node.label],
                self._origin(node.places),
                [positions[source] for source in node.inputs],
                [self._graph(region) for region in node.regions if region],
            ]
            for node in nodes
        ]


def _read(name: str) -> str:
    return (_FILES / name).read_text(encoding="utf-8")
