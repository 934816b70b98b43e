"""Users' arrays on their way to a module's parameters and variables, and back into files."""
