"""ONNX models as modules. Importing this package registers `onnx.graph`."""

from irc.frontend.onnx.importer import import_model, load_model

__all__ = ["import_model", "load_model"]
