"""Importing this package fills `cases.FAMILIES`."""

from tests.ops import composite_cases, nn_cases, primitive_cases

__all__ = ["composite_cases", "nn_cases", "primitive_cases"]
