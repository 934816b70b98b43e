"""Strings, numbers and dense elements, to text and back, spelled as MLIR spells them."""

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from irc.ir.attributes import DenseElements
from irc.ir.diagnostics import Error
from irc.ir.types import Array, ScalarType, TensorType, Type, f32, f64, format_shape, i1, i32

_LARGEST_DECIMAL_COUNT = 100
_INTEGER = re.compile(r"[-+]?(\d+|0x\w+)")
_ESCAPED = re.compile(r'["\\\x00-\x1f\x7f]')
_ESCAPES = {b"n": b"\n", b"t": b"\t"}


@dataclass(frozen=True)
class DenseText:
    """What stands inside `dense<...>`. It takes a type to read it."""

    text: str


class Hexadecimal(int):
    """An integer that keeps its spelling, because a constant of floats reads that as bits."""

    def __str__(self) -> str:
        return hex(self)


def quote(text: str) -> str:
    return '"' + _ESCAPED.sub(lambda match: f"\\{ord(match[0]):02X}", text) + '"'


def unquote(quoted: str) -> str:
    def unescape(match: re.Match[bytes]) -> bytes:
        code = match[1]
        return bytes.fromhex(code.decode()) if len(code) == 2 else _ESCAPES.get(code, code)

    return re.sub(rb"\\([0-9A-Fa-f]{2}|.)", unescape, quoted[1:-1].encode(errors="replace")).decode(
        errors="replace"
    )


def parse_number(text: str, element: ScalarType | None = None) -> int | float:
    """A number, as the type `element` holds it. Hexadecimal gives the bits of a float."""
    try:
        if text in ("true", "false"):
            value: int | float = text == "true"
        elif "0x" in text:
            value = int(text, 16)
            if element and element.is_float:
                return float(np.array(value, f"u{element.bytes}").view(element.dtype))
        else:
            value = int(text) if text.lstrip("+-").isdigit() else float(text)
        if element is None:
            return value if -(2**63) <= value < 2**64 else float(value)
        if element.is_float:
            return float(text if text == "-0" else value)
    except (ValueError, OverflowError):
        raise Error(f"'{text[:40]}' is not a number{f' of {element}' if element else ''}") from None
    low, high = element.limits
    if not low <= value <= high or value != int(value):
        raise Error(f"{text} does not fit in {element}")
    return int(value)


def format_number(value: Any, element: ScalarType = f64) -> str:
    """The shortest text that reads back to the same number."""
    if element is i1:
        return "true" if value else "false"
    if not element.is_float:
        return str(int(value))
    if not math.isfinite(value):
        bits = np.array(value, element.dtype).view(f"u{element.bytes}")
        return f"0x{int(bits):0{element.bytes * 2}X}"
    text = repr(float(value)) if element is f64 else str(np.float32(value))
    return text if "." in text else text.replace("e", ".0e")


def parse_dense(literal: DenseText, type_: Type | None) -> DenseElements:
    """Without a type, the nesting gives the shape, and the elements are i1, i32 or f32."""
    text = literal.text.strip()
    if type_ is not None and not (isinstance(type_, TensorType) and type_.is_static):
        raise Error(f"dense elements need a tensor type with known sizes, not {type_}")
    if type_ and text.startswith('"0x'):
        return DenseElements(_from_hex(text[3:-1], type_))
    words = re.findall(r"[^\s,\[\]]+", text)
    if type_:
        element = type_.element
    elif all(word in ("true", "false") for word in words):
        element = i1
    else:
        element = i32 if all(_INTEGER.fullmatch(word) for word in words) else f32
    with np.errstate(over="ignore"):
        flat = np.array([parse_number(word, element) for word in words], element.dtype)
    shape = _nested_shape(text)
    if type_ is None or shape == type_.shape:
        return DenseElements(flat.reshape(shape))
    if not words and type_.count == 0:
        return DenseElements(flat.reshape(type_.static_shape))
    if shape == ():
        return DenseElements(np.broadcast_to(flat.reshape(()), type_.static_shape))
    raise Error(f"the elements have the shape {format_shape(shape)}, but the type is {type_}")


def _nested_shape(text: str) -> tuple[int, ...]:
    import json

    try:
        return tuple(np.shape(json.loads(re.sub(r"[^\s,\[\]]+", "0", text) or "[]")))
    except (ValueError, RecursionError):
        raise Error("dense elements must be one number, or nested lists of equal lengths") from None


def _from_hex(digits: str, type_: TensorType) -> Array:
    shape, count = type_.static_shape, math.prod(type_.static_shape)
    try:
        data = bytes.fromhex(digits)
        if type_.element is i1:
            flat: Array = np.frombuffer(data, np.uint8)
            if len(data) != count and len(data) == -(-count // 8):
                flat = np.unpackbits(flat, count=count, bitorder="little")
            flat = flat != 0
        else:
            flat = np.frombuffer(data, type_.element.dtype)
        return np.broadcast_to(flat[0], shape) if flat.size == 1 else flat.reshape(shape)
    except ValueError:
        raise Error(f"the hexadecimal data does not fill a {type_}") from None


def format_dense(dense: DenseElements) -> str:
    """`dense<...>`, without the type."""
    element = dense.type.element

    def nested(array: Array) -> str:
        if array.ndim == 0:
            return format_number(array, element)
        return f"[{', '.join(nested(row) for row in array)}]"

    if dense.splat is not None:
        return f"dense<{nested(dense.splat)}>"
    # Tools disagree on how i1 is packed in hexadecimal.
    if dense.array.size > _LARGEST_DECIMAL_COUNT and element is not i1:
        return f'dense<"0x{dense.array.tobytes().hex().upper()}">'
    return f"dense<{nested(dense.array) if dense.array.size else ''}>"
