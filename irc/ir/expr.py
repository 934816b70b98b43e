"""Integer expressions. They serve as symbolic sizes and as the addresses of loads and stores.

An expression is a sum of atoms with integer coefficients, so equal sums compare equal. Arithmetic
returns a plain `int` whenever the result is constant.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from numbers import Integral
from typing import Any, TypeAlias

from irc.ir.caching import cached_property

Size: TypeAlias = "int | Expr"
Bounds: TypeAlias = tuple[float, float]
Leaf: TypeAlias = Any
"""A named size (`str`), an operand's position (`int`), or anything with a `bounds()` method. One
that runs up to a named size also has `ends()`."""

Ends: TypeAlias = "tuple[Size | float, Size | float]"

UNBOUNDED: Bounds = (-math.inf, math.inf)


@dataclass(frozen=True)
class Apply:
    """An atom that is not linear: `floordiv`, `mod`, `min`, `max`, or `mul` of other atoms."""

    function: str
    arguments: tuple[Size, ...]

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash((self.function, self.arguments))

    @cached_property
    def leaves(self) -> list[Leaf]:
        return leaves(*self.arguments)

    @cached_property
    def is_fixed(self) -> bool:
        return all(isinstance(leaf, str) for leaf in self.leaves)

    def bounds(self) -> Bounds:
        (low, high), *others = map(bounds, self.arguments)
        other_low, other_high = others[0]
        if self.function == "min":
            return min(low, other_low), min(high, other_high)
        if self.function == "max":
            return max(low, other_low), max(high, other_high)
        if self.function == "mod":
            return (0, other_high - 1) if other_low > 0 else UNBOUNDED
        if self.function == "floordiv":
            if other_low != other_high:
                return (0, high) if min(low, other_low) >= 0 else UNBOUNDED
            low, high = (end if math.isinf(end) else end // other_low for end in (low, high))
            return low, high
        for other in others:
            corners = [a * b if a and b else 0 for a in (low, high) for b in other]
            low, high = min(corners), max(corners)
        return low, high


class Expr:
    __slots__ = ("_hash", "constant", "terms")

    def __init__(self, terms: dict[Hashable, int], constant: int = 0) -> None:
        self.terms = terms
        self.constant = constant
        self._hash: int | None = None

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Expr)
            and self.constant == other.constant
            and self.terms == other.terms
        )

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash((frozenset(self.terms.items()), self.constant))
        return self._hash

    def __add__(self, other: Size) -> Size:
        if not isinstance(other, Expr):
            is_integer = type(other) is int or isinstance(other, Integral)
            return Expr(self.terms, self.constant + other) if is_integer else NotImplemented
        terms = dict(self.terms)
        for atom, factor in other.terms.items():
            if total := terms.get(atom, 0) + factor:
                terms[atom] = total
            else:
                del terms[atom]
        return _from_terms(terms, self.constant + other.constant)

    def __mul__(self, other: Size) -> Size:
        if not isinstance(other, Expr):
            if type(other) is not int and not isinstance(other, Integral):
                return NotImplemented
            if other == 1:
                return self
            terms = {atom: factor * other for atom, factor in self.terms.items()}
            return Expr(terms, self.constant * other) if other else 0
        total: Size = self * other.constant if other.constant else 0
        total += Expr(other.terms) * self.constant if self.constant else 0
        for left, left_factor in self.terms.items():
            for right, right_factor in other.terms.items():
                total += _product(factors(left) + factors(right)) * (left_factor * right_factor)
        return total

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Size:
        return self * -1

    def __sub__(self, other: Size) -> Size:
        return self + -other

    def __rsub__(self, other: int) -> Size:
        return -self + other

    def __floordiv__(self, divisor: Size) -> Size:
        return _divide(self, divisor)[0]

    def __rfloordiv__(self, dividend: int) -> Size:
        return _divide(dividend, self)[0]

    def __mod__(self, divisor: Size) -> Size:
        return _divide(self, divisor)[1]

    def __rmod__(self, dividend: int) -> Size:
        return _divide(dividend, self)[1]

    def __divmod__(self, divisor: Size) -> tuple[Size, Size]:
        return _divide(self, divisor)

    def __repr__(self) -> str:
        return format_size(self)


def variable(leaf: Leaf) -> Expr:
    return Expr({leaf: 1})


def _from_terms(terms: dict[Hashable, int], constant: int) -> Size:
    return Expr(terms, constant) if terms else constant


def factors(atom: Hashable) -> list[Size]:
    """Those of a product; any other atom is its own."""
    is_product = isinstance(atom, Apply) and atom.function == "mul"
    return list(atom.arguments) if isinstance(atom, Apply) and is_product else [variable(atom)]


def _product(parts: list[Size]) -> Size:
    if len(parts) < 2:
        return parts[0] if parts else 1
    return variable(Apply("mul", tuple(sorted(parts, key=str))))


def _without(atom: Hashable, parts: list[Size]) -> Size | None:
    """The product that is left of `atom` without these factors, if it has them."""
    remaining = factors(atom)
    for each in parts:
        if each not in remaining:
            return None
        remaining.remove(each)
    return _product(remaining)


def _long_division(size: Size, divisor: Expr) -> tuple[Size, Size]:
    leading = max(divisor.terms, key=lambda atom: (len(factors(atom)), [*map(str, factors(atom))]))
    scale, parts = divisor.terms[leading], factors(leading)
    whole: Size = 0
    while isinstance(size, Expr):
        multiples = ((_without(atom, parts), f) for atom, f in size.terms.items() if f % scale == 0)
        step = sum(part * (f // scale) for part, f in multiples if part is not None)
        if step == 0:
            break
        whole, size = whole + step, size - step * divisor
    return whole, size


def divide_terms(size: Size, divisor: Size) -> tuple[Size, Size]:
    """`size` as `divisor * whole + rest`, taking the terms that `divisor` divides exactly."""
    if isinstance(divisor, Expr):
        return _long_division(size, divisor)
    if not isinstance(size, Expr):
        return divmod(size, divisor)
    quotient, remainder = divmod(size.constant, divisor)
    exact = {atom: f // divisor for atom, f in size.terms.items() if f % divisor == 0}
    others = {atom: f for atom, f in size.terms.items() if f % divisor}
    return _from_terms(exact, quotient), _from_terms(others, remainder)


def _divide(size: Size, divisor: Size) -> tuple[Size, Size]:
    """Floor quotient and remainder, simplified by what is known of each leaf's range."""
    if isinstance(divisor, int) and divisor < 0:
        quotient, remainder = _divide(-size, -divisor)
        return quotient, -remainder
    whole, rest = divide_terms(size, divisor)
    if rest == 0:
        return whole, 0
    if isinstance(divisor, int):
        low, high = bounds(rest)
        if math.isfinite(high - low) and low // divisor == high // divisor:
            return whole + int(low // divisor), rest - int(low // divisor) * divisor
        assert isinstance(rest, Expr)
        # (8a + b) / 16 is a / 2 when b stays under 8.
        for common in sorted({math.gcd(f, divisor) for f in rest.terms.values()} - {1})[::-1]:
            coarse, fine = divide_terms(rest, common)
            low, high = bounds(fine)
            if math.isfinite(high - low) and low // common == high // common:
                carry = int(low // common)
                quotient, remainder = _divide(coarse + carry, divisor // common)
                return whole + quotient, remainder * common + fine - carry * common
    elif is_fixed(divisor) and not is_fixed(rest):
        from irc.ir.ranges import constant_factor, proves

        if (number := constant_factor(divisor)) > 1:  # (n a + b) / 8n is a / 8 if b stays under n.
            coarse, fine = divide_terms(rest, unit := divisor // number)
            if coarse != 0 and proves(fine) and proves(unit - 1 - fine):
                return whole + coarse // number, coarse % number * unit + fine
        for carry in (0, -1):
            if proves(rest - carry * divisor) and proves((carry + 1) * divisor - 1 - rest):
                return whole + carry, rest - carry * divisor
    quotient, remainder = (variable(Apply(name, (rest, divisor))) for name in ("floordiv", "mod"))
    return whole + quotient, remainder


def minimum(left: Size, right: Size) -> Size:
    low, high = bounds(left - right)
    return left if high <= 0 else right if low >= 0 else variable(Apply("min", (left, right)))


def maximum(left: Size, right: Size) -> Size:
    low, high = bounds(left - right)
    return right if high <= 0 else left if low >= 0 else variable(Apply("max", (left, right)))


def product(sizes: Iterable[Size]) -> Size:
    return reduce(operator.mul, sizes, 1)


def bounds(size: Size) -> Bounds:
    """An inclusive range that holds every value of `size`."""
    if not isinstance(size, Expr):
        return size, size
    low: float = size.constant
    high: float = size.constant
    atom: Leaf
    for atom, factor in size.terms.items():
        if isinstance(atom, str):
            ends: Bounds = (0, math.inf)
        else:
            ends = UNBOUNDED if isinstance(atom, int) else atom.bounds()
        low += factor * ends[factor < 0]
        high += factor * ends[factor > 0]
    return low, high


def atoms(size: Size) -> Iterator[Any]:
    """Every atom of `size`, nested ones first."""
    if isinstance(size, Expr):
        for atom in size.terms:
            if isinstance(atom, Apply):
                for argument in atom.arguments:
                    yield from atoms(argument)
            yield atom


def leaves(*sizes: Size) -> list[Leaf]:
    """The distinct leaves of `sizes`, in order of appearance."""
    found: dict[Leaf, None] = {}
    for size in sizes:
        for atom in size.terms if isinstance(size, Expr) else ():
            if isinstance(atom, Apply):
                found.update(dict.fromkeys(atom.leaves))
            else:
                found[atom] = None
    return list(found)


def is_fixed(size: Size) -> bool:
    """Whether it holds nothing but numbers and named sizes, and so stays the same during a call."""
    terms = size.terms if isinstance(size, Expr) else ()
    return all(
        atom.is_fixed if isinstance(atom, Apply) else isinstance(atom, str) for atom in terms
    )


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "floordiv": operator.floordiv,
    "mod": operator.mod,
    "mul": lambda *parts: product(parts),
    "min": minimum,
    "max": maximum,
}


def evaluate(size: Size, value_of: Callable[[Leaf], Any], functions: Mapping[str, Any]) -> Any:
    """The value of `size` in any arithmetic, such as that of arrays."""
    if not isinstance(size, Expr):
        return size
    total: Any = size.constant
    for atom, factor in size.terms.items():
        if isinstance(atom, Apply):
            arguments = (evaluate(each, value_of, functions) for each in atom.arguments)
            term = functions[atom.function](*arguments)
        else:
            term = value_of(atom)
        total = total + (term if factor == 1 else term * factor)
    return total


def substitute(size: Size, replacements: Mapping[Leaf, Size]) -> Size:
    if not isinstance(size, Expr):
        return size
    terms: dict[Hashable, int] = {}
    constant = size.constant
    for atom, factor in size.terms.items():
        if isinstance(atom, Apply) and not (
            atom.is_fixed and replacements.keys().isdisjoint(atom.leaves)
        ):
            arguments = (substitute(each, replacements) for each in atom.arguments)
            new: Size = FUNCTIONS[atom.function](*arguments)
        elif atom in replacements:
            new = replacements[atom]
        else:
            terms[atom] = terms.get(atom, 0) + factor
            continue
        if isinstance(new, Expr):
            for each, scale in new.terms.items():
                terms[each] = terms.get(each, 0) + scale * factor
        constant += factor * (new.constant if isinstance(new, Expr) else new)
    return _from_terms({atom: factor for atom, factor in terms.items() if factor}, constant)


def stride(size: Size, leaf: Leaf) -> Size | None:
    """How far `size` moves when `leaf` grows by one; None unless that is a fixed size."""
    if not isinstance(size, Expr):
        return 0
    step: Size = size.terms.get(leaf, 0)
    for atom, factor in size.terms.items():
        if isinstance(atom, Apply) and leaf in atom.leaves:
            others = _without(atom, [variable(leaf)])
            if others is None or not is_fixed(others):
                return None
            step += others * factor
    return step


def as_function(sizes: Iterable[Size], names: Sequence[str]) -> Callable[..., tuple[int, ...]]:
    """From the values of the `names` to those of the `sizes`, as quickly as Python can."""
    spelling = {**IR_SPELLING, "floordiv": "({} // {})", "mod": "({} % {})"}
    variables = {name: f"s{position}" for position, name in enumerate(names)}
    texts = (format_size(x, variables.__getitem__, lambda a: spelling[a.function]) for x in sizes)
    source = f"lambda {', '.join(variables.values())}: ({''.join(f'{x}, ' for x in texts)})"
    function: Callable[..., tuple[int, ...]] = eval(source)
    return function


IR_SPELLING = {
    "floordiv": "({} floordiv {})",
    "mod": "({} mod {})",
    "min": "min({}, {})",
    "max": "max({}, {})",
}


def format_size(
    size: Size,
    name_of: Callable[[Leaf], str] = lambda leaf: f"d{leaf}" if type(leaf) is int else str(leaf),
    spelling: Callable[[Apply], str] = lambda atom: IR_SPELLING[atom.function],
) -> str:
    def format_atom(atom: Hashable) -> str:
        if not isinstance(atom, Apply):
            return name_of(atom)
        parts = [format_size(argument, name_of, spelling) for argument in atom.arguments]
        if atom.function == "mul":
            return " * ".join(parts)
        if atom.function in ("floordiv", "mod"):
            parts = [f"({part})" if " " in part else part for part in parts]
        return spelling(atom).format(*parts)

    if not isinstance(size, Expr):
        return str(size)
    text = ""
    for atom, factor in size.terms.items():
        scale = "" if abs(factor) == 1 else f"{abs(factor)} * "
        text += f" {'-' if factor < 0 else '+'} {scale}{format_atom(atom)}"
    if size.constant:
        text += f" {'-' if size.constant < 0 else '+'} {abs(size.constant)}"
    return text[3:] if text[1] == "+" else f"-{text[3:]}"
