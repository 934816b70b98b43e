"""A module's data flow in Graphviz's language."""

from __future__ import annotations

import html
from collections.abc import Iterator

from irc.ir import Module
from irc.ir.printer import Printer, PrintOptions
from irc.views.dataflow import Node, dataflow

_FILLS = {"nn": "#f3e3fb", "graph": "#ddebfd", "kernel": "#d8f3e4", "loop": "#fde9d2"}


def graphviz(module: Module) -> str:
    printer = Printer(PrintOptions(elide_larger_than=0))
    printer.op(module)  # Values then have the names that they have in the text.
    head = [
        'graph [compound = true, style = rounded, color = gray60, fontname = "monospace"]',
        'node [shape = box, style = "rounded,filled", fontname = "monospace", fontsize = 10]',
    ]
    statements = [*head, *_statements(dataflow(module, printer.value), {})]
    return "\n  ".join(["digraph G {", *statements]) + "\n}"


def _statements(nodes: list[Node], numbers: dict[Node, int]) -> Iterator[str]:
    for node in nodes:
        number = numbers[node] = len(numbers)
        label = r"\n".join(map(_escaped, node.label))
        if node.inner:
            yield f'subgraph cluster_{number} {{ label = "{label}"'
            for region in node.regions:
                yield from (f"  {line}" for line in _statements(region, numbers))
            yield "}"
        else:
            yield f'n{number} [label = "{label}", fillcolor = "{_FILLS.get(node.kind, "#f1f2f4")}"]'
        for source in node.inputs:
            # Arrows can only join boxes, so they aim at one inside a frame and stop at its edge.
            ends = {"ltail": source, "lhead": node}.items()
            frames = ", ".join(f"{end} = cluster_{numbers[x]}" for end, x in ends if x.inner)
            tail, head = numbers[_innermost(source, -1)], numbers[_innermost(node, 0)]
            yield f"n{tail} -> n{head}{frames and f' [{frames}]'}"


def _innermost(node: Node, position: int) -> Node:
    return _innermost(node.inner[position], position) if node.inner else node


def _escaped(text: str) -> str:
    """Graphviz reads backslashes and HTML's entities in a label."""
    return html.escape("".join(c if c.isprintable() else " " for c in text)).replace("\\", r"\\")
