"""Ops that can only say what they mean once a call has settled their operands."""

from irc.ir import Op, Value


class Deferred(Op):
    """Shape inference puts `resolved` in its place as soon as there is an answer."""

    def resolved(self) -> list[Value] | None:
        """Builds the op's meaning, or builds nothing while too little is known of the operands."""
        raise NotImplementedError
