"""Feeds a Lark parser the terminals of its grammar.

Like Lark's contextual lexer, it tries only those that the parser can take next. It is three times
as fast, because one match takes a token and the space before it.
"""

import re
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

from lark import Lark, Token, UnexpectedToken
from lark.lexer import TerminalDef

from irc.ir.limits import MAX_BRACKETS, check_depth
from irc.ir.parser.hints import describe_syntax_error
from irc.ir.syntax import TokenError, blame

_SPACE = r"\s*+(?://[^\n]*+\s*+)*+"
_END = "_END"
_DEPTH_CHANGES = dict.fromkeys("([{", 1) | dict.fromkeys(")]}", -1)

Matcher = Callable[[str, int], Any]


class _Token(Token):
    __slots__ = ()
    start_pos = end_pos = end_line = end_column = None
    value = property(str)


class Lexer:
    def __init__(self, lark: Lark) -> None:
        self.lark = lark
        self.terminals = sorted(lark.terminals, key=_precedence)
        self.by_state: dict[int, Matcher] = {}

    def matcher(self, names: Iterable[str]) -> Matcher:
        return _matcher(tuple(each for each in self.terminals if each.name in names))

    def parse(self, text: str, rule: str) -> Any:
        parser: Any = self.lark.parse_interactive("", rule)
        states, feed = parser.parser_state.state_stack, parser.parser_state.feed_token
        by_state, new = self.by_state, str.__new__
        position = depth = deepest = 0
        line, line_start, line_end = 0, -1, -1
        token: Token = Token("", "", line=1, column=1)
        while True:
            if states[-1] not in by_state:
                by_state[states[-1]] = self.matcher(parser.choices())
            match = by_state[states[-1]](text, position) or self.stray(text, position)
            kind = match.lastgroup
            start, position = match.span(kind)
            while start > line_end and kind != _END:
                line, line_start = line + 1, line_end
                line_end = text.find("\n", line_start + 1) % (len(text) + 1)
            try:
                if kind == _END:
                    return feed(token := token.update("$END", ""), True)
                word = text[start:position]
                token = new(_Token, word)
                token.type, token.line, token.column = kind, line, start - line_start
                feed(token)
            except UnexpectedToken:
                source = text[line_start + 1 : line_end]
                message = describe_syntax_error(token, source, parser.accepts(), self.lark)
                raise TokenError(message, token) from None
            if word in _DEPTH_CHANGES and (depth := depth + _DEPTH_CHANGES[word]) > deepest:
                with blame(token):
                    check_depth(deepest := depth, "brackets", most=MAX_BRACKETS)

    @staticmethod
    def stray(text: str, position: int) -> Any:
        """A word or a character that fits nowhere, for the parser to refuse."""
        stray = r'[%@#^]?[\w$.]+(<[^>\n]*>)?|"[^"\n]*"|->|\S'
        return re.compile(f"{_SPACE}(?P<_STRAY>{stray})").match(text, position)


def _is_keyword(terminal: TerminalDef) -> bool:
    return terminal.pattern.type == "str" and terminal.pattern.value[-1].isalpha()


def _precedence(terminal: TerminalDef) -> tuple[int, bool, bool, int]:
    pattern = terminal.pattern
    return -terminal.priority, not _is_keyword(terminal), pattern.type == "str", -len(pattern.value)


@cache
def _matcher(terminals: tuple[TerminalDef, ...]) -> Matcher:
    word_end = r"(?![\w$.])"
    choices = "".join(
        f"(?P<{each.name}>{each.pattern.to_regexp()}{word_end * _is_keyword(each)})|"
        for each in terminals
    )
    return re.compile(rf"{_SPACE}(?:{choices}(?P<{_END}>\Z))").match
