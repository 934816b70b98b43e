"""Reads a model's file, but leaves its weights there.

Protobuf would hold three copies of them at once. So the `raw_data` of each large initialiser is
passed over, and noted as external data in the model's own file.
"""

from __future__ import annotations

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from irc.frontend.onnx.messages import proto
from irc.ir import Error, Location
from irc.ir.files import file_error
from irc.ir.limits import MAX_ONNX_NESTING

LEAST_LARGE_BYTES = 1024
_PATH_TO_DATA = (7, 5, 9)
"""The numbers of the fields `graph`, `initializer` and `raw_data`."""
_VARINT, _DELIMITED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}


def read_model(path: Path) -> proto.ModelProto:
    from google.protobuf.message import DecodeError

    model = proto.ModelProto()
    try:
        with path.open("rb") as file:
            _merge(model, file, 0, file.seek(0, io.SEEK_END), path.name)
        if not model.HasField("graph"):
            raise ValueError("it has no graph")
    except OSError as error:
        raise file_error(error, path) from None
    except (DecodeError, ValueError) as error:
        damaged = f"it is damaged, or its subgraphs are nested more than {MAX_ONNX_NESTING} deep"
        cause = damaged if isinstance(error, DecodeError) else error
        raise Error(f"this is not a whole ONNX model: {cause}", Location(str(path))) from None
    return model


def _merge(message: Any, file: BinaryIO, start: int, end: int, name: str, depth: int = 0) -> None:
    def merge_up_to(stop: int) -> None:
        file.seek(start)
        message.MergeFromString(file.read(stop - start))

    for number, head, body, tail in _fields(file, start, end):
        if number == _PATH_TO_DATA[depth] and tail - body >= LEAST_LARGE_BYTES:
            merge_up_to(head)
            start = tail
            if depth < 2:
                inner = message.initializer.add() if depth else message.graph
                _merge(inner, file, body, tail, name, depth + 1)
            else:
                for key, value in (("location", name), ("offset", body), ("length", tail - body)):
                    message.external_data.add(key=key, value=str(value))
    merge_up_to(end)
    if depth == 2 and message.external_data:
        message.data_location = proto.TensorProto.EXTERNAL


def _fields(file: BinaryIO, head: int, end: int) -> Iterator[tuple[int, int, int, int]]:
    """Each field's number, and where its key starts and its contents start and end."""
    while head < end:
        file.seek(head)
        number, kind = divmod(_varint(file), 8)
        if kind in (_VARINT, _DELIMITED):
            length = _varint(file) * (kind == _DELIMITED)
        elif (length := _FIXED_BYTES.get(kind, 0)) == 0:
            raise ValueError("it is in another format")
        body = file.tell()
        if body + length > end or not number:
            raise ValueError("it is cut short, or in another format")
        yield number, head, body, body + length
        head = body + length


def _varint(file: BinaryIO) -> int:
    value = 0
    for shift in range(0, 70, 7):
        byte = file.read(1)
        value |= (ord(byte or b"\0") & 127) << shift
        if byte and byte < b"\x80":
            return value
    raise ValueError("it is cut short, or in another format")
