"""Ways to damage a text: blindly, or knowing what attributes, types and operands look like."""

import re
from contextlib import suppress
from functools import cache

from irc.ir import OPS, Error
from irc.ir.declaration import plain
from irc.ir.parser import parse
from irc.ir.types import SCALAR_TYPES

TOKEN = r"[%@#^]?[\w.]+\s*|\S\s*"
INTEGER = r"(?<![\w%.#])-?\d+(?![.\d])|(?<=x)\d+(?=x)"
ELEMENT = r"(?:\b|(?<=x))(?:u?i\d+|b?f\d+|index)\b"
TYPE = rf"(?:tensor|memref|vector)<[^<>]*>|(?<=[ (]){ELEMENT}"
VALUE = r"%[\w.#]+"
ATTRIBUTE_VALUE = r' = (?:\[(?:[^\[\]]|\[[^\]]*\])*\]|"[^"]*"|[-\w.]+)(?=[,}])'
OP_NAME = r"\b(?:graph|nn|kernel|loop|stablehlo|chlo|func)\.[a-z_0-9]+\b(?!<)"

CHARACTERS = [*'{}[]()<>%@#^!?*"\\,:=-+.x019 \t\r\n\0é٣²\u2028\ufeff', "//", "->", "9" * 5000]
INTEGERS = [-2, -1, 0, 0, 1, 1, 2, 3, 4, 5, 7, 8, 16, 17, 33, 64, 257]
HUGE = [2**20, 2**31, 2**32, 2**40, 2**62, 2**63, 2**64, -(2**63), 10**30, 10**400]
TYPES = [
    *("tensor<f32>", "tensor<i1>", "tensor<i32>", "tensor<0xf32>", "tensor<*xf32>"),
    *("tensor<?xf32>", 'tensor<?x?xf32, "n, n">', 'tensor<?xi32, "2 * n">', "tensor<2xindex>"),
    *("memref<4xf32>", "memref<f32>", "memref<?xf32>", "memref<*xf32>", "vector<4xf32>", "f32"),
    *("vector<3xi8>", "vector<f32>", "vector<?xf32>", "vector<2x2xf32>", "vector<4xi1>", "i1"),
    *("index", "bf16", "!other.type", "() -> ()", "tensor<" + "1x" * 32 + "f32>"),
]  # fmt: skip
ATTRIBUTES = [
    *("true", "false", "unit", "0.5", "-1.0", "1e999", "nan", '""', '"add"', '"maximum"', "same"),
    *("[]", "[0]", "[1]", "[-1]", "[0, 0]", "[1, 0]", "[2, 2]", "[[0, 1]]", "[1.5]", "{}"),
    *("[{}]", "{n = 2}", "@main", "@nothing", "[@main]", "1 : i8", "1 : f32", "[1 : i32]", "f16"),
    *("#irc.size<n>", "#irc.size<?>", "#irc.size<d0>", "#irc.size<%x0>", "[#irc.size<n>]", "index"),
    *("#irc.map<(d0) -> (d0)>", "#irc.map<() -> ()>", "#graph.normal<0, 1>", "#other<1> : f32"),
    *("dense<1> : tensor<2xi32>", "dense<0.5> : tensor<f32>", "array<i64>", "array<i64: 0, 1>"),
    *("dense_resource<a> : tensor<2xf32>", '#irc.stored<"a", "b"> : tensor<2xf32>'),
]  # fmt: skip
MARKS = [
    *("irc.result", "irc.tied", "irc.variable", "irc.static", "irc.frozen", "irc.assumed"),
    *("irc.typical", "irc.checked", "irc.workspace", "irc.sparse", "irc.flops"),
]  # fmt: skip


def _one(random, text, pattern, new):
    """Replaces one match, or now and then all that are spelled alike, which keeps types in step."""
    if not (matches := list(re.finditer(pattern, text))):
        return text
    match = random.choice(matches)
    replacement = str(new(match[0]))
    if random.random() < 0.3:
        return re.sub(pattern, lambda each: replacement if each[0] == match[0] else each[0], text)
    return text[: match.start()] + replacement + text[match.end() :]


def _shuffled(random, pieces, new):
    at, other = random.randrange(len(pieces)), random.choice(pieces)
    pieces[at : at + 1] = random.choice([[], [other], [pieces[at]] * 2, [new, pieces[at]], [new]])
    return "".join(pieces)


def _integer(random):
    return random.choice(HUGE if random.random() < 0.1 else INTEGERS)


@cache
def _fitting(field):
    """The spellings that have the kind which an op declares for an attribute."""
    spellings = [*ATTRIBUTES, *TYPES, *SCALAR_TYPES, *map(str, INTEGERS + HUGE[:5])]
    spellings += [str([first, second]) for first in INTEGERS[1::3] for second in INTEGERS[2::3]]
    spellings += [f'"{word}"' for word in re.findall(r"'(\w+)'", field.kind.description)]
    fitting = []
    for spelling in spellings:
        with suppress(Error):
            value = parse(f"module attributes {{my.a = {spelling}}} {{}}").attributes["my.a"]
            fitting += [spelling] * field.kind.accepts(plain(value))
    return fitting or spellings


def _attribute(random, field=None):
    if field and random.random() < 0.8:
        return random.choice(_fitting(field))
    return _integer(random) if random.random() < 0.3 else random.choice(ATTRIBUTES + TYPES[::4])


def character(random, text, donor):
    if random.random() < 0.1:
        return text[: random.randrange(len(text))]
    return _shuffled(random, list(text), random.choice(CHARACTERS))


def token(random, text, donor):
    return _shuffled(random, re.findall(TOKEN, text), random.choice(re.findall(TOKEN, donor)))


def line(random, text, donor):
    lines = text.splitlines(keepends=True)
    if random.random() < 0.3:
        lines.insert(random.randrange(len(lines)), lines.pop(random.randrange(len(lines))))
        return "".join(lines)
    return _shuffled(random, lines, random.choice(donor.splitlines()) + "\n")


def integer(random, text, donor):
    return _one(random, text, INTEGER, lambda old: _integer(random))


def element(random, text, donor):
    return _one(random, text, ELEMENT, lambda old: random.choice(list(SCALAR_TYPES)))


def whole_type(random, text, donor):
    return _one(random, text, TYPE, lambda old: random.choice(TYPES + re.findall(TYPE, text)))


def axis(random, text, donor):
    return _one(random, text, r"(?<=[<x])\d+x", lambda old: random.choice(["", "?x", old * 2]))


def operand(random, text, donor):
    def new(old):
        other = random.choice(re.findall(VALUE, text))
        return random.choice([other, other, other, f"{old}, {other}", "1", "0.5"])

    return _one(random, text, rf"{VALUE}(?![\w.#]*(?::| =))", new)


def attribute_value(random, text, donor):
    return _one(random, text, ATTRIBUTE_VALUE, lambda old: f" = {_attribute(random)}")


def dropped_part(random, text, donor):
    parts = [
        r"\w[\w.]* = [^,{}\[\]]*, ",
        r" \{\w[^{}\n]*\}",
        r", [^,\n\])}]+",
        r" : [^{}\n]+(?=\n)",
    ]
    return _one(random, text, random.choice(parts), lambda old: "")


def added_attribute(random, text, donor):
    """One that the op declares, or one of those that passes leave for each other."""

    def new(old):
        fields = getattr(OPS.get(re.search(OP_NAME, old)[0]), "attribute_fields", {})
        name = random.choice(MARKS if "func.func" in old or not fields else list(fields))
        entry = f"{name} = {_attribute(random, fields.get(name))}"
        if re.search(given := rf"\b{name}{ATTRIBUTE_VALUE}", old):
            return re.sub(given, lambda _: entry, old, count=1)
        if "func.func " in old:
            places = [(">)", f"> {{{entry}}})"), (" {\n", f" attributes {{{entry}}} {{\n")]
            return old.replace(*random.choice(places), 1)
        if re.search(r"\{[\w}]", old):
            return re.sub(r"\{(?=[\w}])", f"{{{entry}, ", old, count=1).replace(", }", "}")
        end = " with {%s}" if old.endswith(" {\n") else " {%s}"
        return re.sub(r"(?= : | \{\n|\n)", end % entry, old, count=1)

    return _one(random, text, rf"{OP_NAME}.*\n", new)


def graft(random, text, donor):
    """An op of the donor, on this text's values, beside or in place of one of this text's."""
    ops = re.findall(rf"({OP_NAME}[^\n]*?)(?: : [^{{}}\n]*)?(?<!{{)\n", donor)
    values = re.findall(VALUE, text) or ["%x"]
    op = re.sub(VALUE, lambda _: random.choice(values), random.choice(ops or ["graph.iota"]))
    if random.random() < 0.5:
        return _one(random, text, rf"(?<== ){OP_NAME}.*(?<!{{)\n", lambda old: f"{op}\n")
    return _one(random, text, r"(?m)^ +(?=[%a-z])", lambda old: f"{old}{op}\n{old}")


def op_name(random, text, donor):
    def new(old):
        dialect = old.partition(".")[0] if random.random() < 0.8 else ""
        return random.choice(sorted([name for name in OPS if name.startswith(dialect)] or OPS))

    return _one(random, text, rf"(?!func\.func){OP_NAME}", new)


WEIGHTS = {
    character: 3, token: 3, line: 3, integer: 3, element: 1, whole_type: 2, axis: 1, operand: 2,
    attribute_value: 2, dropped_part: 2, added_attribute: 5, op_name: 2, graft: 3,
}  # fmt: skip


def mutated(random, text, donor):
    """A text that differs from `text`. Some mutations take their new part from `donor`."""
    new, count = text, random.choice([1, 1, 1, 2, 3])
    while count > 0 or new == text:
        (mutation,) = random.choices(list(WEIGHTS), WEIGHTS.values())
        changed = mutation(random, new, donor) if new.strip() else donor
        new, count = changed, count - (changed != new)
    return new
