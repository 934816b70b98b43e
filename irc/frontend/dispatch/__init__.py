"""From a call to the code that serves it. Compiled modules and `irc.jit` share this."""
