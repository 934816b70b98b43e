"""Conversion of a profiled float function to int8."""

from __future__ import annotations

from dataclasses import dataclass

from irc.dialects.constant import TensorConstant
from irc.dialects.elementwise import AsType
from irc.dialects.func import Function
from irc.dialects.graph.control import Cond, Scan, While
from irc.dialects.graph.quantization import Dequantize, Quantize, Rescale
from irc.dialects.graph.shape import Pad
from irc.dialects.graph.variables import Access, Read, Variable
from irc.ir import Error, Module, Op, Pass, Value, builder
from irc.ir.attributes import SymbolRef
from irc.ir.rewriter import erase_dead
from irc.passes.graph.optimize.cse import merge_duplicates
from irc.passes.graph.quantize.dependence import Dependence
from irc.passes.graph.quantize.normalize import Normalized, forget_origins, kind_of, normalize
from irc.passes.graph.quantize.pairs import insert_pairs
from irc.passes.graph.quantize.placement import Placement
from irc.passes.graph.quantize.primitives import VIEWS, ops_of
from irc.passes.graph.quantize.profile import Profile
from irc.passes.graph.quantize.scales import Settings
from irc.passes.graph.quantize.sinking import sink

_NO_ARITHMETIC = (*VIEWS, Pad, AsType, Access, Cond, Scan, While, Quantize, Dequantize, Rescale)
_LEAST_VARIABLE = 17
"""Elements from which a constant that is not of 8 bits becomes a variable."""


@dataclass(frozen=True)
class QuantizeFunction(Settings, Pass, name="quantize"):
    """Converts the function `func` to int8, by the ranges in the file `profile`. Its inputs and
    results stay float, and the module keeps nothing else.

        %z = nn.dense %x, %w, %b
        %h = nn.relu %z

    becomes

        %x.q = graph.quantize %x, %scale, %zero : tensor<?x4xui8>
        %0 = graph.contract %x.q, %w {spec = "ik,kj->ij"} : tensor<?x8xi32>
        %z = graph.add %0, %b : tensor<?x8xi32>
        %h.q = graph.rescale %z, %factor : tensor<?x8xui8>

    Ops of the kinds in `keep-float` stay in float, and with `strict` no other may. With `simulate`
    it only rounds the values, and leaves the rest to `--sink-dequantize`.
    """

    profile: str = ""
    func: str = ""
    simulate: bool = False

    def run(self, module: Module) -> None:
        if not self.profile:
            raise Error('--quantize needs "profile=FILE", which --profile-ranges writes')
        conversion = Conversion(normalize(module, self.func), Profile.load(self.profile), self)
        if self.simulate:
            forget_origins(conversion.function)
        else:
            conversion.finish()


class Conversion:
    """Once it is made, the function rounds its values but still computes in float."""

    def __init__(self, normalized: Normalized, profile: Profile, settings: Settings) -> None:
        settings.check()
        self.module, self.function, self.settings = normalized.module, normalized.function, settings
        self.statistics = profile.of_values(normalized)
        self.placement = Placement(self.function, self.statistics, settings)
        ops = ops_of(self.function.body)
        self.floats = {op for op in ops if op not in self.placement.converted}
        self.rounded = insert_pairs(self.placement, self.statistics)
        erase_dead(self.function.body)

    def finish(self) -> None:
        sink(self.function, self.floats)
        if self.settings.strict:
            self._check_strict()
        merge_duplicates(self.function.body)
        forget_origins(self.function)
        _declare_weights(self.module, self.function)

    def _check_strict(self) -> None:
        dependence, left = Dependence(self.function), dict[str, Op]()
        planned = {*self.floats, *self.placement.converted}
        for op in ops_of(self.function.body):
            dependence.note(op)
            is_float = any(x.element.is_float for x in dependence.varying(op)) or any(
                x.element.is_float and not dependence.is_fixed(x) for x in op.results
            )
            is_work = op in planned and not (op.is_terminator or isinstance(op, _NO_ARITHMETIC))
            if is_float and is_work and not self.settings.keeps(kind_of(op)):
                left.setdefault(kind_of(op), op)
        if left:
            (kind, op), *others = left.items()
            error = Error(f"'{kind}' would stay in float{self._reason(op)}", op.location)
            for other_kind, other in others:
                error.note(f"so would '{other_kind}'", other.location)
            raise error.note(f"strict mode allows that with --keep-float {','.join(left)}")

    def _reason(self, op: Op) -> str:
        element = op.results[0].element
        if element.is_half:
            return f", since of {element} only products are converted"
        is_blind = element.is_float and op.results[0] not in self.statistics
        return ", since the samples give it no finite range" if is_blind else ""


def _declare_weights(module: Module, function: Function) -> None:
    """As variables they are saved by name, and all code for the module shares one copy."""
    for op in function.body.walk():
        if isinstance(op, TensorConstant) and _is_weight(op.result):
            name = module.unused_name(op.result.name or "constant")
            with builder.before(function, op.location):
                Variable.create(sym_name=name, type=op.result.type, init=op.dense)
            with builder.before(op):
                op.replace([Read.emit(variable=SymbolRef(name), types=[op.result.type])])


def _is_weight(value: Value) -> bool:
    count = value.shaped.count
    assert isinstance(count, int)
    return count >= _LEAST_VARIABLE or (value.element.bits == 8 and value.rank > 1)
