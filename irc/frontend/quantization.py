"""`irc.quantize`: profiles a float function on samples, and converts it to int8."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any

from irc.dialects.func import STATIC, entry_function
from irc.dialects.graph.initializers import initial_value, is_random
from irc.dialects.graph.variables import Variable
from irc.frontend.compiled import Compiled, isolate, verified_copy
from irc.frontend.data.fitting import Parameters, numpy_array, with_fitted_rows
from irc.frontend.data.weights import Weights, embed_weights
from irc.ir import Error, Module, Value, verify
from irc.ir.attributes import DenseElements
from irc.ir.files import PathLike, check_output
from irc.ir.types import DYNAMIC, Array, type_of
from irc.passes.graph.quantize.convert import Conversion
from irc.passes.graph.quantize.normalize import Normalized, OpenShapesError, normalize
from irc.passes.graph.quantize.profile import Profile, profiled_values
from irc.passes.graph.quantize.report import Report, layer_errors, weight_bytes
from irc.passes.graph.quantize.scales import Calibration, Granularity, Scheme, Settings
from irc.passes.graph.shapes.specialize import fix_arguments

_REPORTED_BATCHES = 4


def quantize(
    module: Module | Compiled,
    batches: Iterable[Any] = (),
    *,
    entry: str | None = None,
    weights: Weights | None = None,
    seed: int | None = None,
    scheme: Scheme = "asymmetric",
    granularity: Granularity = "per-channel",
    calibration: Calibration = "min-max",
    keep_float: str | Iterable[str] = (),
    strict: bool = False,
    profile: PathLike | None = None,
    save_profile: PathLike | None = None,
    report: Callable[[Report], object] | None = None,
) -> Module:
    """A new module with the function `entry` in int8. Its inputs and results stay float.

    `batches` yields the function's arguments, as tuples or by name. A saved `profile` stands in for
    them. `report` is called with each layer's error on the first few. The other options are the
    flags of `irc quantize`. A compiled module is quantised with the weights that it has now.
    """
    kinds = keep_float.split(",") if isinstance(keep_float, str) else keep_float
    settings = Settings(scheme, granularity, calibration, tuple(kinds), strict)
    settings.check()
    if save_profile:
        check_output(save_profile, [])
    module = _with_weights(module, weights, seed)
    parameters = Parameters(entry_function(module, entry))
    samples = _fitted(batches, parameters)
    first = list(islice(samples, _REPORTED_BATCHES if report else 1))
    normalized = _normalized(module, parameters, first)
    ranges = (
        Profile.load(profile) if profile else Profile.measure(normalized, chain(first, samples))
    )
    if save_profile:
        ranges.save(save_profile)
    twins: dict[Value, Value] = {}
    original, names = normalized.module.clone(twins), profiled_values(normalized.function)
    conversion = Conversion(normalized, ranges, settings)
    errors = layer_errors(conversion, original, twins, names, first) if report and first else []
    conversion.finish()
    verify(normalized.module)
    if report:
        report(Report(errors, weight_bytes(original), weight_bytes(normalized.module)))
    return normalized.module


def _with_weights(source: Module | Compiled, weights: Weights | None, seed: int | None) -> Module:
    if isinstance(source, Compiled):
        weights = source._weights() if weights is None else weights
        source = source._module
    module = verified_copy(source)
    if weights is not None:
        embed_weights(module, weights)
    if seed is not None:
        for variable in filter(is_random, module.all(Variable)):
            variable.init = DenseElements(initial_value(variable, seed))
    return module


def _fitted(batches: Iterable[Any], parameters: Parameters) -> Iterator[list[Array]]:
    if (
        not isinstance(batches, Iterable)
        or isinstance(batches, str | Mapping)
        or hasattr(batches, "shape")
    ):
        given = type(batches).__name__
        raise Error(f"batches must yield tuples of arguments, as [(x,)] does, not be a {given}")
    for batch in batches:
        if isinstance(batch, Mapping):
            arranged = parameters.arrange([], batch)
        else:
            arranged = parameters.arrange(batch if isinstance(batch, tuple | list) else [batch], {})
        values = parameters.require(arranged)
        arrays = [numpy_array(x, parameters.describe(k)) for k, x in enumerate(values)]
        yield [
            parameters.fit(position, with_fitted_rows(array, port.type))
            for position, (array, port) in enumerate(zip(arrays, parameters.ports, strict=True))
        ]


def _normalized(
    module: Module, parameters: Parameters, batches: Sequence[list[Array]]
) -> Normalized:
    """It leaves as many sizes open as it can: all, or those of known rank, or none."""
    name, ports = parameters.function.sym_name, parameters.ports
    try:
        return normalize(module.copy(), name)
    except OpenShapesError:
        if not batches:
            raise
    types = list(map(type_of, batches[0]))
    if any(port.type.sizes is None for port in ports):
        for position, (port, type_) in enumerate(zip(ports, types, strict=True)):
            rows = (DYNAMIC, *type_.shape[1:]) if type_.rank else ()
            types[position] = type_.with_shape(rows) if port.type.sizes is None else port.type
    static = {at: batches[0][at] for at, port in enumerate(ports) if STATIC in port.attributes}
    fix_arguments(module, parameters.function, static)
    isolate(module, name, types)
    return normalize(module, name)
