"""IR text to a module, in two steps.

`lexer` feeds Lark the tokens of `grammar.lark`, and `rules` makes an `OpSyntax` of each op. Then
`reader` builds the IR from those. `hints` words the errors.
"""

from __future__ import annotations

import importlib
import sys
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any

import lark

from irc.ir.collector import collector_paused
from irc.ir.diagnostics import Error, ParseError
from irc.ir.module import Module
from irc.ir.op import OPS
from irc.ir.parser.lexer import Lexer
from irc.ir.parser.reader import Reader
from irc.ir.parser.rules import Callbacks, special_rule
from irc.ir.syntax import LAZY_DIALECTS, TokenError
from irc.ir.verifier import verify
from irc.system import cache_folder


def parse(text: str, file: str = "<string>", allow_unregistered: bool = False) -> Module:
    """Reads and verifies a module. `file` is the name that locations will carry."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    for prefix, module_name in LAZY_DIALECTS.items():
        if prefix in text:
            importlib.import_module(module_name)
    reader = Reader(file, text.split("\n"), allow_unregistered)
    with collector_paused():
        try:
            items = _lexer(_special_forms()).parse(text, "file")
        except TokenError as error:
            raise ParseError(error.message, reader.locate(error.token)) from None
        module = reader.read(items)
        verify(module, reader.settled)
    return module


def parse_fragment(text: str, rule: str) -> Any:
    """Reads text that stands inside a token."""
    try:
        return _lexer(_special_forms()).parse(text, rule)
    except TokenError as error:
        raise Error(f"cannot read '{text[:60]}' as {rule}: {error.message}") from None


def _special_forms() -> tuple[tuple[str, str], ...]:
    """Each grammar, under the name of the first op that has it."""
    names = {op.grammar: name for name, op in reversed(OPS.items()) if op.grammar}
    return tuple(sorted((name, form) for form, name in names.items()))


@cache
def _lexer(special_forms: tuple[tuple[str, str], ...]) -> Lexer:
    grammar = Path(__file__).with_name("grammar.lark").read_text(encoding="utf-8")
    grammar += f"?special: {' | '.join(special_rule(name) for name, _ in special_forms)}\n"
    for name, form in special_forms:
        # A named keyword stays among the rule's children, and gives the op its position.
        keyword, rest = form.split(" ", 1)
        rule = special_rule(name)
        priority = ".2" if keyword.startswith("/") else ""  # A pattern has to outrank NAME.
        grammar += f"{rule}: {rule.upper()} {rest}\n{rule.upper()}{priority}: {keyword}\n"
    options: dict[str, Any] = {"parser": "lalr", "lexer": "basic", "start": ["file", "sizes"]}
    tables = cache_folder.name_for(
        grammar, options, Callbacks, lark.__version__, sys.version, suffix=".tables"
    )
    if saved := cache_folder.read(tables):
        return Lexer(lark.Lark.load(BytesIO(saved)))
    parser = lark.Lark(grammar, transformer=Callbacks(), **options)
    parser.save(stream := BytesIO())
    cache_folder.write(tables, stream.getvalue())
    return Lexer(parser)
