"""Tools for those who write passes: golden tests, and shrinking a module that fails.

Pytest imports this package as it starts, in any project, so it must stay empty.
"""
