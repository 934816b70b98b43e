"""Decides which ops run on integers, and which values are rounded to 8 bits."""

from __future__ import annotations

from collections.abc import Mapping
from enum import Enum, auto

from irc.dialects import functions
from irc.dialects.elementwise import function_of_result
from irc.dialects.func import Function
from irc.dialects.graph.contraction import Contract
from irc.dialects.graph.indexing import Gather
from irc.dialects.graph.reduction import Reduce
from irc.dialects.graph.shape import Concat, Pad, Slice
from irc.dialects.graph.statistics import count_along
from irc.ir import Op, Value
from irc.ir.expr import product
from irc.passes.graph.common.constants import is_finite, number
from irc.passes.graph.common.matching import is_used_only_by
from irc.passes.graph.quantize.dependence import Dependence
from irc.passes.graph.quantize.fold_affine import Layer
from irc.passes.graph.quantize.normalize import kind_of
from irc.passes.graph.quantize.primitives import VIEWS, ops_of
from irc.passes.graph.quantize.rescaling import is_clamp, is_linear
from irc.passes.graph.quantize.scales import Settings
from irc.passes.graph.quantize.sinking import LARGEST_STEP, LARGEST_SUM, padding_of_extremum
from irc.passes.graph.quantize.statistics import Statistics

_WIDEST_SCORES = 1000
"""The input of a softmax with a wider range has a mask in it, which 8 bits would not survive."""


class Role(Enum):
    PRODUCT = auto()
    """Takes 8 bits, and gives a wider sum or product."""
    BIAS = auto()
    EMBEDDING = auto()
    MOVE = auto()
    """Hands on some of its operand's integers."""
    JOIN = auto()
    LINEAR = auto()
    CLAMP = auto()
    CURVE = auto()
    """A function of one value, for which there will be a table."""


_EXACT = (Role.PRODUCT, Role.BIAS, Role.EMBEDDING)
"""Their results are integers as they are, so ops in float can have them without more rounding."""
_ABSORBED = {
    Role.LINEAR: (*_EXACT, Role.LINEAR),
    Role.CLAMP: (*_EXACT, Role.LINEAR, Role.CLAMP),
    Role.JOIN: (*_EXACT, Role.LINEAR, Role.CLAMP, Role.CURVE, Role.JOIN),
}
"""For each role, those of the ops before it that it can do in the same step."""


class Placement:
    """Layers with weights always run on integers. Another op does if it stands between two such,
    or, in strict mode, whenever it can."""

    def __init__(
        self, function: Function, statistics: Mapping[Value, Statistics], settings: Settings
    ) -> None:
        self.settings, self.dependence = settings, Dependence(function)
        ops = [op for op in ops_of(function.body) if len(op.results) == 1]
        self.converted: dict[Op, Role] = {}
        self._near_softmax = _near_softmax(ops)
        self._ranged = {
            x
            for x, seen in statistics.items()
            if x not in self._near_softmax or seen.high - seen.low < _WIDEST_SCORES
        }
        self._roles: dict[Value, Role] = {}
        self._from_layers: set[Value] = set()
        for op in ops:
            self._classify(op)
        self._narrow: dict[Value, None] = {}
        self._absorbed: set[Value] = set()
        for op in reversed(ops):
            self._decide(op)
        self.points = [x for x in self._narrow if self._role_of(x) is not Role.MOVE]
        """The values to round."""

    def _role_of(self, value: Value) -> Role | None:
        return self.converted.get(value.op) if value.op else None

    def takes_rounded(self, user: Op, value: Value) -> bool:
        """Whether `user` gets `value` in 8 bits, rather than as it was computed."""
        role, source = self.converted.get(user), self._role_of(value)
        if role is Role.CURVE:
            return self.dependence.root(user.result) is value
        return role is not None or source not in (None, *_EXACT)

    def _inputs(self, op: Op) -> list[Value]:
        """The floats that it needs as integers."""
        pad = isinstance(op, Reduce) and padding_of_extremum(op)
        return [x for x in self.dependence.varying(pad or op) if x.element.is_float]

    def _classify(self, op: Op) -> None:
        is_open = not self.settings.keeps(kind_of(op))
        # A table's input is what the layer gives with its bias, even if that is one number.
        self.dependence.note(op, may_chain=is_open and not Layer.giving(op.result))
        varying = self._inputs(op)
        if isinstance(op, VIEWS) and self._ranged.issuperset(varying) and varying:
            self._ranged.add(op.result)
        elif not is_open or not op.result.element.is_float or op.result.element.is_half:
            return
        if role := self._role(op, varying):
            self._roles[op.result] = role
            if isinstance(op, Contract) or role in _EXACT[1:] or self._from_layers & set(varying):
                self._from_layers.add(op.result)

    def _role(self, op: Op, varying: list[Value]) -> Role | None:
        result, root = op.result, self.dependence.root(op.result)
        if isinstance(op, Gather) and op.x.rank > 1 and op.x.shaped.is_static and is_finite(op.x):
            return Role.EMBEDDING
        if not varying or any(x.element is not result.element for x in (root, *varying)):
            return None
        if isinstance(op, Contract) or Layer.giving(result):
            return self._product_role(op, varying)
        if result not in self._ranged:
            return None
        if root is not result and not self._continues_line(op, varying):
            return Role.CURVE if root in self._ranged else None
        if not self._ranged.issuperset(varying):
            return None
        if isinstance(op, Reduce) and op.combine == "add":
            count = count_along(op.xs[0], op.reduced_axes)
            return Role.PRODUCT if _fits(LARGEST_STEP * count) else None
        if _is_move(op):
            return Role.MOVE
        if isinstance(op, Concat):
            return Role.JOIN if len(varying) == len(op.parts) else None
        if function_of_result(result) is functions.multiply and len(varying) == 2:
            return Role.PRODUCT
        if is_clamp(op):
            return Role.CLAMP
        return Role.LINEAR if is_linear(op, self.dependence) else None

    def _product_role(self, op: Op, varying: list[Value]) -> Role | None:
        if not isinstance(op, Contract):
            return Role.BIAS if op.operands[0] in self._roles else None
        if not self._ranged.issuperset(varying):
            return None
        if Layer.giving(op.result):
            return Role.PRODUCT
        summed = (size for letter, size in op.letter_sizes().items() if letter not in op.letters[2])
        # Attention loses more by rounding than it gains.
        is_attention = not self._near_softmax.isdisjoint((*op.operands, op.result))
        is_wanted = len(varying) == 2 and (self.settings.strict or not is_attention)
        return Role.PRODUCT if is_wanted and _fits(LARGEST_STEP**2 * product(summed)) else None

    def _continues_line(self, op: Op, varying: list[Value]) -> bool:
        """Whether a function of one value is still no more than a factor, an offset and a clamp."""
        (x, *others), root = varying, self.dependence.root(op.result)
        before = Role.LINEAR if x is root else self._roles.get(x)
        if is_clamp(op):
            return before in (Role.LINEAR, Role.CLAMP)
        return not others and before is Role.LINEAR and is_linear(op, self.dependence)

    def _decide(self, op: Op) -> None:
        result, role = op.result, self._roles.get(op.result)
        is_wanted = result in self._narrow or result in self._absorbed
        is_view = isinstance(op, (*VIEWS, Pad))
        is_in_table = all(self.converted.get(x) is Role.CURVE for x in (op, *result.uses))
        if role is None or (is_in_table and not is_wanted):
            return
        if not (isinstance(op, Contract) or role in _EXACT[1:]):
            is_between = is_wanted and (is_view or result in self._from_layers)
            if not (is_between or (self.settings.strict and not is_view)):
                return
        role = self.converted.setdefault(op, role)
        if role not in (*_EXACT, Role.MOVE) and result not in self._absorbed:
            self._narrow[result] = None
        if role is Role.CURVE:
            self.converted.update(dict.fromkeys(self.dependence.chain(result), role))
            self._narrow[self.dependence.root(result)] = None
        elif role is not Role.BIAS:
            if isinstance(op, Reduce) and (pad := padding_of_extremum(op)):
                self.converted.update(dict.fromkeys(filter(None, (pad, op.xs[0].op)), role))
            for x in self._inputs(op):
                if self._can_absorb(op, role, x):
                    self._absorbed.add(x)
                else:
                    self._narrow[x] = None

    def _can_absorb(self, user: Op, role: Role, x: Value) -> bool:
        """Steps that one rescale can do are not rounded in between."""
        is_own = is_used_only_by(x, user)
        is_integer = x in self._from_layers or self.settings.strict
        return is_own and is_integer and self._roles.get(x) in _ABSORBED.get(role, ())


def _fits(reach: object) -> bool:
    return isinstance(reach, int) and reach <= LARGEST_SUM


def _is_move(op: Op) -> bool:
    if isinstance(op, Reduce):
        return op.combine in ("maximum", "minimum")
    if isinstance(op, Pad):
        return number(op.fill) == 0
    return isinstance(op, (*VIEWS, Slice)) or (isinstance(op, Gather) and op.out_of_range != "skip")


def _near_softmax(ops: list[Op]) -> set[Value]:
    """The values between a softmax and the products on either side of it."""
    seeds = [op.result for op in ops if op.name in ("nn.softmax", "nn.log_softmax", "graph.exp")]
    before, after = set(seeds), set(seeds)
    for op in reversed(ops):
        if op.result in before and not isinstance(op, Contract):
            before.update(op.operands)
    for op in ops:
        if not isinstance(op, Contract) and not after.isdisjoint(op.operands):
            after.add(op.result)
    return before | after
