"""What the parser says about text that it cannot read."""

import re

from lark import Lark, Token

from irc.ir.diagnostics import suggestion
from irc.ir.op import OPS

LIST_ADVICE = "a list of numbers is written dense<[1, 2]>"

_TOKEN_DESCRIPTIONS = {
    "RESULTS": "an op",
    "NAME": "a name",
    "VALUE": "a value such as %x",
    "SYMBOL": "a symbol such as @f",
    "TYPE": "a type",
    "NUMBER": "a number",
    "INTEGER": "an integer",
    "STRING": "a string",
    "$END": "the end of the file",
}

_HABITS = (
    (r"", r"#\s|/\*", "a comment starts with //"),
    (r"", "\ufffd|\0", "the file must be text in UTF-8"),
    (r"", r"![\w$.]+\s*=", "a type cannot have an alias; write it out"),
    (r"", r";", "an op needs no ';' after it"),
    (r"", r'"[^"]*$', "this string has no closing quote"),
    (r"", r"(tensor|memref|vector|dense)<[^>]*$", "its '<' has no closing '>'"),
    (r"\w\(\s*", r"%", "operands follow an op's name without parentheses"),
    (r"%[\w$.]+\s+", r"%", "operands are separated by commas"),
    (r"^\s*\w+\s*", r"=", "the name of a value starts with %"),
    (r"constant\s*\[.*", r"", LIST_ADVICE),
)
"""Patterns for the line before and after a syntax error, and advice for when both match."""


def describe_syntax_error(token: Token, line: str, expected: set[str], lark: Lark) -> str:
    found, column = repr(token[:40]) if token else "end of file", (token.column or 1) - 1
    for before, after, advice in _HABITS if token else ():
        if re.match(after, line[column:]) and re.search(f"{before}$", line[:column][-200:]):
            return f"unexpected {found}; {advice}"
    terminals = {each.name: each.pattern for each in lark.terminals}
    if "RESULTS" in expected and "NAME" in expected:
        expected = {name for name in expected if name not in ("NAME", "STRING")}
    words = {
        _TOKEN_DESCRIPTIONS.get(name) or f"'{terminals[name].value}'"
        for name in expected
        if name in _TOKEN_DESCRIPTIONS
        or (terminals[name].type == "str" and not name.startswith("SPECIAL"))
    }
    hint = f"; expected {' or '.join(sorted(words))}" if 0 < len(words) <= 5 else ""
    return f"unexpected {found}{hint}"


def op_suggestion(name: str) -> str:
    """Prefers an op of that very name in another dialect, then one that `name` abbreviates, and
    only then one that is spelled much like it."""
    dialect, _, stem = name.rpartition(".")

    def likelihood(known: str) -> tuple[bool, bool, bool, int]:
        home, _, own = known.rpartition(".")
        return own == stem, home == dialect, home in ("graph", "nn"), -len(own)

    names = [*OPS, *(op.short_name for op in OPS.values() if op.short_name)]
    if completions := [each for each in names if stem and each.split(".")[-1].startswith(stem)]:
        return f"; did you mean '{max(completions, key=likelihood)}'?"
    # Left in, the dialect would make all of its ops look alike.
    stems = [each.partition(".")[2] for each in names if each.startswith(f"{dialect}.")]
    return suggestion(stem, stems, f"{dialect}.") if stems else suggestion(name, names)
