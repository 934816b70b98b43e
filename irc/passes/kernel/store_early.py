"""Hiding the cache misses of a large result behind arithmetic."""

from __future__ import annotations

from dataclasses import dataclass

from irc.dialects import kernel
from irc.ir import Module, Pass, Value
from irc.ir.rewriter import erase_dead
from irc.passes.kernel.analysis import is_fresh, overwrites_all, store_of, work
from irc.passes.kernel.place_results import reads_before_writing, set_destination

_HEAVIER = 3


@dataclass(frozen=True)
class StoreEarly(Pass, name="store-early"):
    """Where a light kernel turns a heavy one's result into a result of their `kernel.tiles`, it
    works in place. So the one that waits for memory has other work to do meanwhile.

        %e = kernel.generic { ... loop.exp ... }
        %p = kernel.generic { ... kernel.load %e[%i] ... kernel.store %v, %empty[%i] }

    becomes

        %p = kernel.generic { ... kernel.load %e[%i] ... kernel.store %v, %e[%i] }
    """

    def run(self, module: Module) -> None:
        for tiles in module.walk():
            if isinstance(tiles, kernel.Tiles) and tiles.rows and not tiles.ahead:
                for result in tiles.body.yielded:
                    if source := _source_to_overwrite(result, tiles):
                        set_destination(result, source)
        erase_dead(module.body)


def _source_to_overwrite(result: Value, tiles: kernel.Tiles) -> Value | None:
    light = result.op
    if not isinstance(light, kernel.Generic) or len(light.results) > 1 or not _is_new(result):
        return None
    kernels = tiles.kernels
    earlier = kernels[: kernels.index(light) + 1]
    for source in (load.tensor for load in light.loads):
        heavy = source.op
        if isinstance(heavy, kernel.Generic) and heavy in earlier and source.type == result.type:
            is_last = all(user.ancestor_in(tiles.body) in earlier for user in source.uses)
            is_safe = is_last and _is_new(source) and reads_before_writing(result, source)
            is_only_read = all(isinstance(user, kernel.Load) for user in source.uses)
            if is_safe and is_only_read and work(heavy) >= _HEAVIER * work(light):
                return source
    return None


def _is_new(result: Value) -> bool:
    store = store_of(result)
    return all(map(is_fresh, store.destinations)) and overwrites_all(store)
