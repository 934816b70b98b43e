"""Profiling: the range and the histogram of each value of a float function, on sample data."""

from __future__ import annotations

import json
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from irc.dialects.func import Function
from irc.dialects.graph.control import Scan, While
from irc.ir import Error, Location, Module, Pass, PassManager, Value
from irc.ir.files import PathLike, check_output, read_text, replacing
from irc.ir.files.arrays import read_arrays
from irc.ir.types import Array, type_of
from irc.passes.graph.prepare import Prepare
from irc.passes.graph.quantize.dependence import Dependence
from irc.passes.graph.quantize.normalize import Normalized, kind_of, normalize
from irc.passes.graph.quantize.observing import Runner
from irc.passes.graph.quantize.primitives import VIEWS, ops_of
from irc.passes.graph.quantize.statistics import Statistics
from irc.passes.graph.shapes.specialize import keep_only

FORMAT, VERSION = "irc-profile", 1


@dataclass(frozen=True)
class ProfileRanges(Pass, name="profile-ranges"):
    """Runs the function `func` on `samples`, and writes what its values were to the file `output`,
    for `--quantize`. The samples are a .npy file for each parameter, or `@name` for the results of
    a function. The module stays as it is.

        %h = nn.relu %z

    gives the line

        "h": {"min": 0.0, "max": 5.9, "bin_exponent": -7, "first_bin": 0, "counts": [12, ...]},
    """

    samples: tuple[str, ...]
    output: str
    func: str = ""

    def run(self, module: Module) -> None:
        check_output(self.output, self.samples)
        batch = [array for source in self.samples for array in _arrays(module, source)]
        normalized = normalize(module.copy(), self.func)
        ports = normalized.function.input_ports
        for position, (array, port) in enumerate(zip(batch, ports, strict=False)):
            if port.type.element.is_float or not type_of(array).element.is_float:
                batch[position] = array.astype(port.type.element.dtype)
        Profile.measure(normalized, [batch]).save(self.output)


def _arrays(module: Module, source: str) -> list[Array]:
    if source.startswith("@"):
        keep_only(module := module.copy(), source[1:])
        PassManager().run(module, [Prepare()])
        return Runner(module, module.lookup(source[1:], Function))([], lambda value, array: None)
    return list(read_arrays(Path(source)).values())


def profiled_values(function: Function) -> dict[Value, str]:
    """The floats that depend on the inputs and are no mere views, each under a name of its own."""
    dependence, found = Dependence(function), [(x, "argument") for x in function.parameters]
    for op in ops_of(function.body):
        dependence.note(op)
        is_loop = isinstance(op, Scan | While)
        found += [(x, "argument") for inner in op.regions if is_loop for x in inner.arguments]
        if not isinstance(op, VIEWS):
            found += [(x, kind_of(op)) for x in op.results if not dependence.is_fixed(x)]
    names, seen = {}, Counter[str]()
    for value, kind in found:
        if value.element.is_float and not value.element.is_half:
            seen[name := (value.name or kind).replace("#", "_")] += 1
            names[value] = name if seen[name] == 1 else f"{name}#{seen[name]}"
    return names


@dataclass(frozen=True)
class Profile:
    function: str
    fingerprint: str | None
    values: dict[str, Statistics]
    file: str = ""

    @staticmethod
    def measure(normalized: Normalized, batches: Iterable[Sequence[Array]]) -> Profile:
        function, names = normalized.function, profiled_values(normalized.function)
        values = {name: Statistics() for name in names.values()}
        run, has_samples = Runner(normalized.module, function), False

        def observe(value: Value, array: Array) -> None:
            if value in names:
                values[names[value]].add(array)

        for count, batch in enumerate(batches):
            for parameter, array in zip(function.parameters, batch, strict=False):
                if parameter.element.is_float and not np.isfinite(array).all():
                    name = f"%{parameter.name}" if parameter.name else "a parameter"
                    problem = f"batch {count} of the samples gives NaN or infinity for {name}"
                    raise Error(f"{problem}, and integers have neither", function.location)
            if all(array.size for array in batch):
                run(batch, observe)
                has_samples = True
        if not has_samples:
            raise Error(f"there are no samples to profile @{function.sym_name} on")
        return Profile(function.sym_name, normalized.fingerprint, values)

    def of_values(self, normalized: Normalized) -> dict[Value, Statistics]:
        """For the values that were seen, and were finite."""
        names, place = profiled_values(normalized.function), Location(self.file)
        advice = f"profile @{normalized.function.sym_name} again"
        if self.fingerprint not in (None, normalized.fingerprint):
            raise Error(f"this profile was made with other weights; {advice}", place)
        for name in sorted(set(names.values()) ^ self.values.keys()):
            verb = "has" if name in self.values else "lacks"
            raise Error(f"this profile is of another function: it {verb} '{name}'; {advice}", place)
        return {x: self.values[name] for x, name in names.items() if self.values[name].is_usable}

    def save(self, path: PathLike) -> None:
        head = {"format": FORMAT, "version": VERSION}
        head |= {"function": self.function, "weights": self.fingerprint}
        lines = (f"  {json.dumps(n)}: {json.dumps(_entry(x))}" for n, x in self.values.items())
        text = json.dumps(head)[:-1] + ', "values": {\n' + ",\n".join(lines) + "\n}}\n"
        with replacing(path) as draft:
            draft.write_text(text, encoding="utf-8")

    @staticmethod
    def load(path: PathLike) -> Profile:
        place = Location(str(path))
        try:
            data = json.loads(read_text(path))
            if not isinstance(data, dict) or data.get("format") != FORMAT:
                raise Error(f'this is no profile: it lacks "format": "{FORMAT}"', place)
            if data["version"] != VERSION:
                problem = f"this profile has the format version {data['version']}"
                raise Error(f"{problem}, but this irc reads version {VERSION}", place)
            values = {name: _statistics(name, entry) for name, entry in data["values"].items()}
            return Profile(data["function"], data.get("weights"), values, str(path))
        except json.JSONDecodeError as error:
            at = Location(str(path), error.lineno, error.colno)
            raise Error(f"this profile is not JSON: {error.msg.lower()}", at) from None
        except RecursionError:
            raise Error("this is no profile: its lists are nested too deep", place) from None
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
            problem = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
            raise Error(f"this profile is damaged: {problem}", place) from None


def _entry(statistics: Statistics) -> dict[str, Any] | str:
    if not statistics.is_usable:
        return "not finite" if math.isnan(statistics.low) else "not reached"
    ends = {"min": statistics.low, "max": statistics.high}
    bins = {"bin_exponent": statistics.exponent, "first_bin": statistics.first}
    return ends | bins | {"counts": statistics.counts.tolist()}


def _statistics(name: str, entry: Any) -> Statistics:
    if entry in ("not finite", "not reached"):
        return Statistics(math.nan, math.nan) if entry == "not finite" else Statistics()
    counts = np.array(entry.get("counts", []), np.int64)
    exponent, first = (int(entry.get(key, 0)) for key in ("bin_exponent", "first_bin"))
    found = Statistics(float(entry["min"]), float(entry["max"]), exponent, first, counts)
    if not -3.5e38 < found.low <= found.high < 3.5e38:
        raise ValueError(f"'{name}' needs finite numbers with min <= max")
    if counts.ndim != 1 or (counts < 0).any() or abs(exponent) > 128 or abs(first) > 2**31:
        raise ValueError(f"'{name}' has no valid histogram")
    return found
