from irc.ir.rewriter import Patterns

IDIOMS = Patterns()
