"""Writes a golden test's CHECK lines from what its commands print now."""

from __future__ import annotations

import re
import shlex
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from irc.ir import Error, Location
from irc.ir.files import replacing
from irc.testing.run_lines import RunLine, run_lines

_SEPARATOR = re.compile(r"\s*// -----\s*")
_SYMBOL = re.compile(r'\s*(?:func\.func(?: \w+)?|[\w.]+\.variable) (@[\w$.]+|@"(?:\\.|[^"\\])*")')
_NUMBERED = r"%(?P<value>(?:[\w$.]+_)?\d+)(?![\w$.])"
"""A value whose name has a number from the printer."""
_DIRECTIVE_LIKE = (
    r"[\[{]*(?:\[\[|\{\{)[\[{]*|(?<=[A-Z]):|(?<=RU)N|(?<=CO)M|(?<=END)\.|(?<=expected)-"
)
"""What filecheck, lit or `--verify-diagnostics` would take for their own."""


@dataclass(frozen=True)
class _Block:
    """The checks for a function, or other output, and the line of the test that they precede."""

    anchor: int
    checks: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class _Output:
    prefixes: list[str]
    text: str
    location: Location


def update_checks(path: Path) -> bool:
    """Tells whether the file has changed. Only lines with the prefixes of its RUN lines do."""
    with run_lines(path) as (commands, temporary):
        outputs = [output for command in commands if (output := _output_of(command, path))]
    prefixes = "|".join(re.escape(prefix) for output in outputs for prefix in output.prefixes)
    if not outputs:
        return False
    old = path.read_bytes().decode(errors="surrogateescape")
    directive = rf"[ \t]*//\s*(?:{prefixes})(?:-[A-Z]+(?:-\d+)?)?(?:\{{LITERAL\}})?:[^\r\n]*"
    bare = re.sub(rf"(?m)^{directive}\r?\n?|{directive}", "", old)
    lines, ending = bare.split("\n"), "\r" * ("\r\n" in old)
    folders = [temporary.parent, path.absolute().parent]
    blocks = [_blocks(output.text, lines, path.name, folders) for output in outputs]
    for prefix, block in reversed(_assign_prefixes(outputs, blocks)):
        following = lines[block.anchor]
        indent = following[: len(following) - len(following.lstrip(" \t"))]
        width = len(prefix) + 1 + max(len(suffix) for suffix, _ in block.checks)
        lines[block.anchor : block.anchor] = [
            f"{indent}// {f'{prefix}{suffix}:':{width}} {text}{ending}"
            for suffix, text in block.checks
        ]
    if (new := "\n".join(lines)) != old:
        with replacing(path) as draft:
            draft.write_bytes(new.encode(errors="surrogateescape"))
    return new != old


def _output_of(line: RunLine, path: Path) -> _Output | None:
    """What the line gives to filecheck. One that checks nothing may prepare a file for the next."""
    *producers, last = line.stages
    words = shlex.split(last) if re.match(r"(?i)\s*filecheck\b", last) else []
    if not producers or str(path.absolute()) not in words:
        line.run()
        return None
    named = re.findall(r"-check-prefix(?:es)?[= ]([\w,-]+)", " ".join(words))
    text = RunLine("|".join(producers), line.location).run()
    if not text.strip():
        raise Error("this prints nothing to check", line.location)
    return _Output(",".join(named or ["CHECK"]).split(","), text, line.location)


def _blocks(output: str, lines: list[str], name: str, folders: list[Path]) -> list[_Block]:
    """Each function's checks go above the function of that name, as far as their order allows."""
    starts = [0, *(at + 1 for at, line in enumerate(lines) if _SEPARATOR.fullmatch(line))]
    pieces = re.split(r"(?m)^// -----\n", output)
    if len(pieces) != len(starts):
        pieces, starts = [output], [0]
    blocks = []
    for piece, start, stop in zip(pieces, starts, [*starts[1:], len(lines)], strict=True):
        code = [at for at in range(start, stop) if not re.match(r"\ufeff?\s*(//|$)", lines[at])]
        places: dict[str, list[int]] = {}
        for at in code:
            if symbol := _SYMBOL.match(lines[at]):
                places.setdefault(symbol[1], []).append(at)
        anchor = code[0] if code else stop - 1
        for group in _groups(piece):
            symbol = _SYMBOL.match(group[0])
            later = (at for at in places.get(symbol[1] if symbol else "", ()) if at >= anchor)
            anchor = above = next(later, anchor)
            while above > start and re.search(r"expected-\w+.*@(\+|below)", lines[above - 1]):
                above -= 1  # Those count lines.
            blocks.append(_Block(above, _checks(group, name, folders)))
    return blocks


def _groups(text: str) -> list[list[str]]:
    """The lines of the output, cut before each function and variable."""
    lines = text.strip("\n").split("\n")
    if lines[0] == "module {" and lines[-1] == "}" and len(lines) > 2 and lines.count("}") == 1:
        lines = [line.removeprefix("  ") for line in lines[1:-1]]
    groups: list[list[str]] = []
    for line in lines:
        if not groups or _SYMBOL.match(line):
            groups.append([])
        groups[-1].append(line)
    return [group for group in groups if any(group)]


def _checks(group: list[str], name: str, folders: list[Path]) -> tuple[tuple[str, str], ...]:
    variables: dict[str, str] = {}
    places = "|".join(re.escape(str(folder)) for folder in folders if folder.name)
    position = rf'(?P<file>{re.escape(name)}"?):\d+'
    pattern = re.compile(rf"{_NUMBERED}|{position}|(?P<folder>{places})|{_DIRECTIVE_LIKE}")

    def loosen(match: re.Match[str]) -> str:
        if value := match["value"]:
            if value in variables:
                return f"%[[{variables[value]}]]"
            variables[value] = f"V{len(variables)}"
            return f"%[[{variables[value]}:.+]]"
        if match["file"]:
            return match["file"] + ":{{[0-9]+}}"  # These very lines move it.
        return "{{.*}}" if match["folder"] else "{{" + re.escape(match[0]) + "}}"

    checks, suffix = [], ""
    for line in group:
        if line.strip():
            checks.append((suffix, pattern.sub(loosen, line.rstrip())))
        suffix = "-NEXT" if line.strip() else ""
    if (symbol := _SYMBOL.match(group[0])) and group[0][symbol.end() :].startswith("("):
        head, whole = pattern.sub(loosen, f"{symbol[0]}("), checks[0][1]
        # A label can hold no variable.
        parts = [("-LABEL", head), ("-SAME", whole.removeprefix(head))]
        checks[:1] = parts if "%[[" in whole else [("-LABEL", whole)]
    return tuple(checks)


def _assign_prefixes(outputs: list[_Output], found: list[list[_Block]]) -> list[tuple[str, _Block]]:
    """A block gets the prefix that the most RUN lines have, of those whose lines all print it."""
    users: dict[str, set[int]] = {}
    for number, output in enumerate(outputs):
        for prefix in output.prefixes:
            users.setdefault(prefix, set()).add(number)
    unchecked = list(map(Counter, found))
    assigned = []
    for number, blocks in enumerate(found):
        for position, block in enumerate(blocks):
            if unchecked[number][block]:
                prefixes = sorted(outputs[number].prefixes, key=lambda x: -len(users[x]))
                fitting = [x for x in prefixes if all(unchecked[n][block] for n in users[x])]
                if not fitting:
                    message = "this prints something else than a RUN line with the same prefix"
                    raise Error(f"{message}; give it a --check-prefix", outputs[number].location)
                for each in users[fitting[0]]:
                    unchecked[each][block] -= 1
                earlier = sum(other.anchor == block.anchor for other in blocks[:position])
                assigned.append(((block.anchor, earlier, number), fitting[0], block))
    return [(prefix, block) for _, prefix, block in sorted(assigned, key=lambda each: each[0])]
