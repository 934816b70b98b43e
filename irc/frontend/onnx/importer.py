"""From a model to a module: inputs become parameters of `@main`, and weights become variables."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from irc.dialects.constant import constant
from irc.dialects.func import STATIC, Function
from irc.dialects.graph.variables import Read, Variable
from irc.frontend.onnx import analysis
from irc.frontend.onnx.converter import MISUSE, Converter
from irc.frontend.onnx.deferred import Graph
from irc.frontend.onnx.folding import Undetermined
from irc.frontend.onnx.messages import CODES, array_of, element_type, nested_nodes, proto, subgraphs
from irc.frontend.onnx.reading import LEAST_LARGE_BYTES, read_model
from irc.ir import Error, Location, Module, Value, builder
from irc.ir.attributes import UNIT, DenseElements, SymbolRef
from irc.ir.expr import Size, bounds, variable
from irc.ir.files import PathLike, spill
from irc.ir.rewriter import erase_dead
from irc.ir.types import DYNAMIC, Array, TensorType, type_of

_MOST_STATIC_ELEMENTS = 64
_RESERVED = ("min", "max", "mod", "floordiv")


def load_model(path: PathLike, cut: Sequence[str] = ()) -> Module:
    model = read_model(path := Path(path))
    entries = (entry for each in model.graph.initializer for entry in each.external_data)
    files = {path.parent / str(entry.value) for entry in entries if entry.key == "location"}
    module = import_model(model, path, cut)
    module.data_files = tuple(files)
    return module


def import_model(
    model: proto.ModelProto, path: Path | None = None, cut: Sequence[str] = ()
) -> Module:
    """Uses `model` up. `path` is its file, and `cut` names values to return for its outputs."""
    place = Location(str(path or model.graph.name or "<onnx>"))
    try:
        if cut:
            analysis.cut(model.graph, cut)
        used = analysis.prune(model.graph)
        if not all(isinstance(name, str) for name in (*used, *(x.name for x in model.graph.input))):
            raise Error("the model is damaged: it has a name that is not text")
        analysis.check_supported(model, place.file)
        return _module(model, _take_tensors(model, used, path), place)
    except Error as error:
        error.location = error.location or place
        raise
    except MISUSE as error:
        raise Error(f"the model is damaged: {error}", place) from error


def _take_tensors(
    model: proto.ModelProto, used: set[str], path: Path | None
) -> dict[str, tuple[Array, bool]]:
    """Takes the initialisers and the large constants out of the graph, and tells which is which."""
    graph = model.graph
    if graph.sparse_initializer:
        raise Error("sparse initialisers are not supported")
    tensors = {each.name: each for each in graph.initializer}
    initializers = set(tensors)
    for position, node in reversed(list(enumerate(graph.node))):
        large = [each.t for each in node.attribute if each.t.ByteSize() >= LEAST_LARGE_BYTES]
        if node.op_type == "Constant" and large:
            tensors[node.output[0]] = large[0]
            del graph.node[position]
    names = [name for name in tensors if name in used]
    arrays = spill(array_of(tensors[name], path) for name in names) if names else []
    inputs = [each for each in graph.input if each.name not in tensors]
    del graph.initializer[:], graph.input[:]
    graph.input.extend(inputs)
    for node in nested_nodes([*graph.node, *(n for each in model.functions for n in each.node)]):
        inner = [tensor for each in subgraphs(node) for tensor in each.initializer]
        for tensor in (*inner, *(each.t for each in node.attribute)):
            if tensor.data_location == proto.TensorProto.EXTERNAL:
                tensor.raw_data = array_of(tensor, path).tobytes()
                tensor.ClearField("data_location")
    return {name: (array, name in initializers) for name, array in zip(names, arrays, strict=True)}


def _module(
    model: proto.ModelProto, tensors: Mapping[str, tuple[Array, bool]], place: Location
) -> Module:
    graph, module, main = model.graph, Module.empty(), Function.empty("main", place)
    module.location = place
    types = _input_types(graph)
    data = [name for name, type_ in types.items() if not _may_be_static(type_)]
    shaping, untrained = analysis.Shaping(model).names(graph.node, data), analysis.untrained(graph)
    variables, places = {}, {name: Location(f"{place.file}:{name}") for name in tensors}
    with builder.at_end(module.body, place):
        for name, (array, is_initializer) in tensors.items():
            type_ = type_of(array)
            if is_initializer and type_.element.is_float and type_.rank and name not in shaping:
                variables[name] = Variable.create(
                    sym_name=f"{name}.weight" if name == main.sym_name else name,
                    type=type_,
                    trainable=None if name in untrained else UNIT,
                    init=DenseElements(array),
                )
                variables[name].location = places[name]
    module.body.insert(main)
    arguments = [main.add_parameter(type_, name) for name, type_ in types.items()]
    with builder.at_end(main.body, place):
        for name, (array, _) in tensors.items():
            symbol = SymbolRef(variables[name].sym_name) if name in variables else None
            with builder.located(places[name]):
                value = Read.emit(variable=symbol) if symbol else constant(array)
            arguments.append(value.named(name))
            declared = graph.input.add(name=name).type.tensor_type
            declared.elem_type = CODES[value.element]
            declared.shape.dim.extend(
                proto.TensorShapeProto.Dimension(dim_value=size) for size in array.shape
            )
        static = tuple(at for at, name in enumerate(types) if name in shaping)
        results = _converted(model, arguments, static, place)
    if results and isinstance(results[0].op, Graph) and static:
        main.arg_attrs = tuple({STATIC: UNIT} if at in static else {} for at in range(len(types)))
    for result, output in zip(results, graph.output, strict=True):
        result.name = output.name if result.op else result.name
    main.set_returns(results)
    erase_dead(main.body)
    return module


def _converted(
    model: proto.ModelProto, arguments: list[Value], static: tuple[int, ...], place: Location
) -> list[Value]:
    if all(each.shaped.sizes is not None for each in arguments):
        try:
            return Converter(model, place.file).run(arguments)
        except Undetermined:
            if not static and all(each.shaped.is_static for each in arguments):
                raise
    types = _output_types(model)
    for node in nested_nodes(model.graph.node):
        node.ClearField("doc_string")
        node.ClearField("metadata_props")
    model.graph.ClearField("value_info")
    return Graph.create(*arguments, model=Graph.text_of(model), static=static, types=types).results


def _may_be_static(type_: TensorType) -> bool:
    """Whether it can be a list of sizes or options, rather than data."""
    if type_.sizes is None:
        return not type_.element.is_float
    return type_.rank <= 1 and bounds(type_.count)[type_.element.is_float] <= _MOST_STATIC_ELEMENTS


def _input_types(graph: proto.GraphProto) -> dict[str, TensorType]:
    names: dict[object, str] = {}

    def size_of(dim: proto.TensorShapeProto.Dimension, owner: str, axis: int) -> Size:
        if dim.HasField("dim_value") and dim.dim_value >= 0:
            return dim.dim_value
        # Exporters also write "?", "None" or "-1" for sizes that have nothing in common.
        is_named = re.search("[A-Za-z]", dim.dim_param) and dim.dim_param != "None"
        key = dim.dim_param if is_named else (owner, axis)
        if key not in names:
            name = re.sub("[^A-Za-z0-9]+", "_", dim.dim_param if is_named else f"{owner}_{axis}")
            name = name if name[0].isalpha() else f"n{name}"
            while name in (*names.values(), *_RESERVED):
                name += "_"
            names[key] = name
        return variable(names[key])

    types = {}
    for each in graph.input:
        if not each.type.HasField("tensor_type"):
            raise Error(f"the input '{each.name}' is not a tensor")
        declared = each.type.tensor_type
        sizes = [size_of(dim, each.name, axis) for axis, dim in enumerate(declared.shape.dim)]
        element = element_type(declared.elem_type)
        types[each.name] = TensorType(sizes if declared.HasField("shape") else None, element)
    return types


def _output_types(model: proto.ModelProto) -> list[TensorType]:
    """Only elements and ranks: the sizes that a model declares are often those of an example."""
    if not all(each.type.tensor_type.elem_type for each in model.graph.output):
        from onnx.shape_inference import infer_shapes

        model = infer_shapes(model)
    declared = [each.type.tensor_type for each in model.graph.output]
    return [
        TensorType([DYNAMIC] * len(each.shape.dim) or None, element_type(each.elem_type))
        for each in declared
    ]
