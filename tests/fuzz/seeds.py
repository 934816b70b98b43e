"""Small texts to damage, from every level and in every form. Small ones are cheap to compile."""

import re
from functools import cache
from pathlib import Path

import irc
from irc.ir.pass_manager import flatten
from irc.ir.printer import PrintOptions, print_ir
from irc.ir.types import type_of
from irc.passes.pipeline import Compile
from tests.ops import composite_cases, nn_cases, primitive_cases  # noqa: F401
from tests.ops.cases import FAMILIES, Draw, module_of
from tests.stablehlo import test_ops as stablehlo

ROOT = Path(__file__).parents[2]
MOST_LINES = 40
STOPS = ("fuse", "parallelize-loops", "lower-to-loop", "plan-memory")


@cache
def written():
    """Each function of the samples and golden tests, with the symbols that it needs."""
    texts = []
    for path in sorted([*ROOT.glob("samples/*.mlir"), *ROOT.glob("tests/golden/**/*.mlir")]):
        for piece in path.read_text(encoding="utf-8").split("// -----"):
            piece = re.sub(r"[ ]*//.*", "", piece)
            found = re.finditer(r"(?m)^( *)(?:func.func|graph.variable|sdy.mesh).*?(@[\w.]+)"
                                r"(?:.*(?:\n\1 .*|\n)*?\n\1\}|.*)", piece)  # fmt: skip
            symbols = {match[2]: re.sub(r"\n+", "\n", match[0]) for match in found}
            texts += [_with_needs(name, symbols) for name in symbols if "func." in symbols[name]]
    return [text for text in texts if text.count("\n") < MOST_LINES]


def _with_needs(name, symbols):
    names = [name]
    for each in names:
        used = dict.fromkeys(re.findall(r"@[\w.]+", symbols[each]))
        names += [other for other in used if other in symbols and other not in names]
    return "\n".join(symbols[each] for each in reversed(names))


@cache
def cases():
    return [each for name, family in FAMILIES.items() for each in family(Draw(name, pool=(2, 3)))]


def one_op(random):
    """Without result types, so that more of its mutants verify."""
    case = random.choice(cases())
    names = [f"%x{position}" for position in range(len(case.operands))]
    types = (type_of(each) for each in case.operands)
    results = ", ".join(f"%y{position}" for position in range(len(case.expected())))
    parameters = ", ".join(f"{name}: {type_}" for name, type_ in zip(names, types, strict=True))
    body = f"  {results} = {case.line(names)}\n  return {results}"
    return f"func.func @main({parameters}) {{\n{body}\n}}"


@cache
def _dumps(position):
    module, dumps = module_of([cases()[position]]), []
    for each in flatten([Compile()]):
        each.run(module)
        if each.name in STOPS:
            dumps.append(str(module))
    return [dump for dump in dumps if dump.count("\n") < MOST_LINES]


def lowered(random, variety):
    """A dump at the kernel or loop level, of one of `variety` ops."""
    while not (dumps := _dumps(random.randrange(variety) * 37 % len(cases()))):
        pass
    return random.choice(dumps)


@cache
def _stablehlo(name):
    return str(stablehlo.program(*stablehlo.CASES[name]))


@cache
def generic(text):
    try:
        return print_ir(irc.parse(text), PrintOptions(generic=True))
    except irc.Error:
        return text


def draw_seed(random, variety):
    kind = random.choices(["written", "op", "lowered", "stablehlo"], [4, 3, 2, 1])[0]
    if kind == "written":
        text = min(random.sample(written(), 2), key=len)
    elif kind == "stablehlo":
        text = _stablehlo(random.choice(list(stablehlo.CASES)))
    else:
        text = one_op(random) if kind == "op" else lowered(random, variety)
    return generic(text) if random.random() < 0.2 else text
