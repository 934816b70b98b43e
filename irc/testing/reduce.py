"""Shrinks a module for as long as a test finds it interesting."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator, Sequence

from irc.ir import Module, verify
from irc.ir.printer import PrintOptions, print_ir
from irc.testing.edits import EDITS, FINER_EDITS, Edit, weight


def smaller_modules(module: Module, is_interesting: Callable[[Module], bool]) -> Iterator[Module]:
    """Ever smaller modules, all valid and interesting. `module` stays as it is."""
    search = _Search(module, is_interesting)
    settled = None
    while search.best is not settled:
        settled = search.best
        yield from search.by_halves(EDITS)
        if search.best is settled:
            for edit in FINER_EDITS:
                before = None
                while search.best is not before:
                    before = search.best
                    yield from search.by_halves([edit])


class _Search:
    def __init__(self, module: Module, is_interesting: Callable[[Module], bool]) -> None:
        self.best, self.weight, self.is_interesting = module, weight(module), is_interesting
        self.tried: set[bytes] = set()

    def by_halves(self, edits: Sequence[Edit]) -> Iterator[Module]:
        """Tries each edit on all its sites, then on halves, and so on. They take turns, so that
        one that gets nowhere only comes to single sites once the others have left few."""
        lengths = {edit: len(edit.sites(self.best)) for edit in edits}
        while lengths:
            for edit, length in list(lengths.items()):
                stop = len(edit.sites(self.best))
                length = max(1, min(length, stop))
                # From the end, so that the sites yet to be tried keep their places.
                for end in range(stop, 0, -length):
                    if self.attempt(edit, slice(max(0, end - length), end)):
                        yield self.best
                lengths[edit] = (length + 1) // 2
                if length == 1:
                    del lengths[edit]

    def attempt(self, edit: Edit, sites: slice) -> bool:
        module = self.best.copy()
        try:
            edit.apply(module, edit.sites(module)[sites])
            if (new_weight := weight(module)) >= self.weight:
                return False
            verify(module)
        except Exception:  # An op need not fail politely on IR that no parser would build.
            return False
        digest = hashlib.sha256(print_ir(module, PrintOptions(elide_larger_than=64)).encode())
        if digest.digest() in self.tried:
            return False
        self.tried.add(digest.digest())
        if not self.is_interesting(module):
            return False
        self.best, self.weight = module, new_weight
        return True
