"""A graph that cannot be converted until a call gives its sizes, or the values of its arguments."""

from __future__ import annotations

from contextlib import nullcontext, suppress
from functools import lru_cache

from irc.dialects.deferred import Deferred
from irc.frontend.onnx.converter import Converter
from irc.frontend.onnx.folding import Folder, Undetermined
from irc.frontend.onnx.messages import proto
from irc.ir import Effect, Error, Value
from irc.ir.conditions import is_collecting
from irc.ir.declaration import COUNTS, STRING, Attribute, Operands
from irc.ir.types import Array
from irc.passes.graph.common.matching import has_exact_shapes


class Graph(Deferred, name="onnx.graph"):
    """`model`, in protobuf's text form and without weights, applied to its inputs and then its
    weights. It is converted once their sizes are known, and so are the operands at `static`."""

    arguments = Operands()
    model = Attribute(STRING)
    static = Attribute(COUNTS, ())
    effect = Effect.FAIL

    @staticmethod
    def text_of(model: proto.ModelProto) -> str:
        from google.protobuf import text_format

        return text_format.MessageToString(model, as_one_line=True)

    def resolved(self) -> list[Value] | None:
        is_static = all(each.shaped.is_static for each in self.operands)
        # Symbolic code has conditions that each call is checked against, so more can be assumed.
        if not (is_static or (is_collecting() and has_exact_shapes(*self.operands))):
            return None
        converter = Converter(self._message(), self.location.file, Folder(may_assume=True))
        static = [each for at, each in enumerate(self.operands) if at in self.static]
        if any(converter.folder.known(each) is None for each in static):
            return None
        with nullcontext() if is_static else suppress(Undetermined):
            return converter.run(self.operands)
        return None

    def _message(self) -> proto.ModelProto:
        model = _parsed(self.model)
        graph = model.graph
        if len(graph.input) != len(self.operands) or len(graph.output) != len(self.results):
            self.fail("needs an operand for each input of its model, and a result for each output")
        return model

    def evaluate(self, *operands: Array) -> Array:
        self.fail("needs the sizes of its operands, and constants for those that determine shapes")


@lru_cache(maxsize=8)
def _parsed(text: str) -> proto.ModelProto:
    from google.protobuf import text_format

    try:
        text_format.Parse(text, model := proto.ModelProto())
    except text_format.ParseError as error:
        raise Error(f"'onnx.graph' holds no ONNX model: {str(error)[:200]}") from None
    return model
