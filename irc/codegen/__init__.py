"""The loop dialect to C."""

from irc.codegen.emitter import emit_c
from irc.codegen.source import ENTRY, CSource

__all__ = ["ENTRY", "CSource", "emit_c"]
