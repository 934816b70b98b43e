"""From Python to IR: running a function on stand-ins for its arrays."""
