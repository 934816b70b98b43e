"""The copy that a packed load reads from."""

from __future__ import annotations

from collections.abc import Sequence

from irc.dialects import kernel
from irc.ir import Value
from irc.ir.expr import Size, product, stride
from irc.passes.graph.common.typical import typical
from irc.passes.kernel.analysis import size_of
from irc.passes.kernel.building import address
from irc.passes.loop.building import Storage, allocate, for_range
from irc.passes.loop.register_tile import Place, RegisterTile, Unit, units


class Panel:
    """A load's vectors for one tile and its whole reduction, in the order of their use."""

    def __init__(self, tile: RegisterTile, load: kernel.Load) -> None:
        self.load = load
        self.reduced, self.tiled = (
            [axis for axis in nest.axes if axis in tile.dependence[load]]
            for nest in kernel.nests_around(load)
        )
        self.shape = [
            *map(size_of, self.reduced),
            *(len(tile.units[a]) for a in self.tiled),
            tile.lanes,
        ]
        self.storage = Storage(allocate(product(self.shape), load.tensor.element, "panel"))

    def _position(self, tile: RegisterTile, place: Place) -> Size:
        point = [place[axis].start for axis in self.reduced]
        point += [tile.units[axis].index(place[axis]) for axis in self.tiled]
        return address(self.shape, [*point, 0])

    def read(self, tile: RegisterTile, place: Place) -> Value:
        return self.storage.load(self._position(tile, place), tile.type_for(self.load.result, True))

    def copy(self, tile: RegisterTile, place: Place) -> Value:
        """Reads a vector from the load's own tensor, and keeps it."""
        vector = tile.read(self.load.tensor, self.load.address, place, True)
        self.storage.store(vector.named(self.load.result.name), self._position(tile, place))
        return vector

    def fill(self, tile: RegisterTile) -> None:
        is_large = typical(product(self.shape), self.load) >= 4 * tile.lanes**2
        if self.reduced and is_large and stride(self.load.address, self.reduced[-1]) == 1:
            tile.sweep(self.reduced[:-1], self._copy_squares)
        else:
            tile.sweep(self.reduced, self._copy_all)

    def _copy_all(self, tile: RegisterTile, carried: Sequence[Value] = ()) -> None:
        for place in tile.places(self.reduced + self.tiled):
            self.copy(tile, place)

    def _copy_squares(self, tile: RegisterTile, carried: Sequence[Value]) -> None:
        """Takes as many steps at once as there are lanes, to transpose them in registers."""
        axis, side = self.reduced[-1], tile.lanes
        whole = size_of(axis) // side

        def copy_along(along: list[Unit]) -> None:
            self._copy_all(tile.inner({axis: along}))

        for_range(0, whole, lambda number, _: copy_along(units(number * side, side, 1)), name="k")
        for_range(whole * side, size_of(axis), lambda k, _: copy_along([Unit(k)]), name="k")
