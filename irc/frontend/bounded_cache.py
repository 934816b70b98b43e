"""Dictionaries that do not grow for ever. A look-up in them needs no lock and no bookkeeping."""

from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")


def cached(cache: dict[Any, T], key: object, make: Callable[[], T], limit: int) -> T:
    """The entry for `key`, made if need be. A full cache loses its oldest."""
    if (found := cache.get(key)) is None:
        found = cache.setdefault(key, make())
        for oldest in list(cache)[:-limit]:
            cache.pop(oldest, None)
    return found
