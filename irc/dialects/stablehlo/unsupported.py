"""The ops that irc knows by name only, in order to say why it refuses them."""

from typing import Any, ClassVar

from irc.dialects.stablehlo.base import Pretty, StableHlo
from irc.ir import Error
from irc.ir.syntax import OpSyntax, blame

_REASONS = {
    "complex numbers": "stablehlo.complex chlo.conj",
    "Fourier transforms": "stablehlo.fft",
    "linear solvers": "stablehlo.cholesky stablehlo.triangular_solve",
    "gamma and Bessel functions": (
        "chlo.lgamma chlo.digamma chlo.polygamma chlo.zeta chlo.bessel_i1e"
    ),
    "collectives": (
        "stablehlo.all_gather stablehlo.all_reduce stablehlo.all_to_all stablehlo.reduce_scatter "
        "stablehlo.collective_broadcast stablehlo.collective_permute stablehlo.partition_id "
        "stablehlo.replica_id stablehlo.cross_replica_sum"
    ),
    "transfers to and from the host": (
        "stablehlo.infeed stablehlo.outfeed stablehlo.send stablehlo.recv stablehlo.after_all "
        "stablehlo.create_token"
    ),
    "shapes that depend on computed data": "stablehlo.set_dimension_size",
    "quantised types": "stablehlo.uniform_quantize stablehlo.uniform_dequantize",
    "random numbers without a key": "stablehlo.rng",
    "tuples": "stablehlo.tuple stablehlo.get_tuple_element",
}


class _Unsupported(StableHlo):
    reason: ClassVar[str]

    @classmethod
    def read(cls, syntax: OpSyntax, pretty: Pretty) -> None:
        cls.desugar(syntax)

    @classmethod
    def desugar(cls, syntax: OpSyntax) -> None:
        raise Error(f"'{cls.name}' cannot be imported: {cls.reason} are not supported")


class ManualComputation(_Unsupported, name="sdy.manual_computation"):
    reason = "collectives"
    grammar = '"sdy.manual_computation" /[(].*/'

    @classmethod
    def from_grammar(cls, syntax: OpSyntax, *children: Any) -> None:
        with blame(syntax.token):
            cls.desugar(syntax)


for _reason, _names in _REASONS.items():
    for _name in _names.split():
        type(
            _name,
            (_Unsupported,),
            {"reason": _reason, "__doc__": f"Refused: {_reason} are not supported."},
            name=_name,
        )
