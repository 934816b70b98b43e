"""The loop dialect to C."""

from irc.codegen.emitter import ENTRY, CSource, emit_c

__all__ = ["ENTRY", "CSource", "emit_c"]
