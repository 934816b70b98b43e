"""Which values a bundle stores, and in which form."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterator

from irc.codegen.bundle.model import variables_read
from irc.dialects.constant import TensorConstant
from irc.dialects.func import VARIABLE, Function
from irc.dialects.graph.initializers import initial_value
from irc.dialects.graph.variables import Variable
from irc.frontend.compiled.variables import check_variable_ports
from irc.ir import Value, builder
from irc.ir.attributes import SymbolRef
from irc.ir.module import module_of
from irc.ir.types import Array
from irc.passes.kernel.fold_ahead import SOURCE

_NEGLIGIBLE_BYTES = 256
_FEWEST_WEIGHTS = 1024


def lift_constants(function: Function) -> None:
    """Makes large constants variables, so that they too are stored once, by their content."""
    lifted: dict[str, Value] = {}
    for op in function.body.walk():
        is_large = isinstance(op, TensorConstant) and op.dense.array.size >= _FEWEST_WEIGHTS
        if isinstance(op, TensorConstant) and is_large and op.dense.splat is None:
            type_ = op.result.type
            name = f"irc.constant.{type_}.{hashlib.sha256(op.dense.array.tobytes()).hexdigest()}"
            if name not in lifted:
                with builder.before(function):
                    Variable.create(sym_name=name, type=type_, init=op.dense)
                marks = {VARIABLE: SymbolRef(name)}
                lifted[name] = function.add_parameter(type_, op.result.name or "constant", marks)
            op.replace([lifted[name]])


def values_of(function: Function, assigned: Collection[str]) -> dict[str, Array]:
    """Those of its variables. One that is declared without a value starts as zeros."""
    values, inputs = {}, function.input_ports
    check_variable_ports(function, inputs, function.output_ports, assigned)
    for port in inputs:
        if name := port.variable:
            variable = module_of(function).lookup(name, Variable)
            variable.init = 0 if variable.init is None else variable.init
            values[str(name)] = initial_value(variable)
    return values


def enlarged_variables(functions: list[Function], values: dict[str, Array]) -> Iterator[str]:
    """The variables that would be stored in several forms, or in a far larger one. Code for which
    they are not frozen reads them as they are."""
    forms: dict[str, dict[int, int]] = defaultdict(dict)
    for function in functions:
        arrays = [(name, values[name]) for name in variables_read(function)]
        for op in function.walk():
            if isinstance(op, TensorConstant) and SOURCE in op.attributes:
                arrays.append((op.attributes[SOURCE], op.dense.array))
        for name, array in arrays:
            forms[name][hash(array.tobytes())] = array.nbytes
    for name, sizes in forms.items():
        own = values[name].nbytes
        if sum(sizes.values()) - own > max(own // 2, _NEGLIGIBLE_BYTES):
            yield name
