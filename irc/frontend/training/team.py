"""The processes that train together: this one alone, or the ranks that `mpiexec` started."""

from __future__ import annotations

import os
import pickle
import platform
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import numpy as np

from irc.ir import Error
from irc.ir.types import Array
from irc.runtime import threads
from irc.system.interrupts import interrupts_deferred

T = TypeVar("T")

ALONE = "with --no-mpi (in Python, mpi=False) each trains on its own"

_SIZE_VARIABLES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE")
"""Open MPI sets the first, and MPICH and its relatives the second."""


class Team:
    """A process on its own. With several, all must call the same methods in the same order."""

    rank, size = 0, 1

    def gather(self, value: T) -> list[T]:
        """Each rank's value."""
        return [value]

    def add_up(self, arrays: Sequence[Array]) -> None:
        """Replaces each array by its sum over the ranks."""

    def spread(self, arrays: Sequence[Array]) -> None:
        """Replaces each array by that of rank 0."""

    @contextmanager
    def together(self) -> Iterator[None]:
        """If the block raises on one rank, it raises the same on all."""
        yield


class MpiTeam(Team):
    """Every exchange begins by asking whether a rank has failed. One that has goes straight to
    that question, so the others never wait for it in vain."""

    def __init__(self, communicator: Any) -> None:
        self._mpi, self.rank, self.size = communicator, communicator.rank, communicator.size
        self._has_agreed = False
        """Whether all ranks know of the failure that this one is raising."""

    def gather(self, value: T) -> list[T]:
        with interrupts_deferred():
            self._agree()
            return list(self._mpi.allgather(value))

    def add_up(self, arrays: Sequence[Array]) -> None:
        from mpi4py.MPI import IN_PLACE

        self._agree()
        for array in arrays:
            self._mpi.Allreduce(IN_PLACE, array)

    def spread(self, arrays: Sequence[Array]) -> None:
        with interrupts_deferred():
            self._agree()
            for array in arrays:
                self._mpi.Bcast(array.reshape(-1).view(np.uint8))

    @contextmanager
    def together(self) -> Iterator[None]:
        self.gather(None)
        try:
            yield
            self.gather(None)
        except BaseException as error:
            try:
                if not self._has_agreed:
                    self._agree(error)
            finally:
                self._has_agreed = False
            raise

    def _agree(self, own: BaseException | None = None) -> None:
        """Raises the failure of the first rank that has one, unless that is this rank."""
        failed = np.array([own is not None], np.int32)
        self._mpi.Allreduce(failed.copy(), failed)
        if failed[0]:
            failures = self._mpi.allgather(own and _packed(own, self.rank))
            self._has_agreed = True
            rank, (kind, arguments, fields) = next(x for x in enumerate(failures) if x[1])
            if rank != self.rank:
                vars(error := kind.__new__(kind, *arguments)).update(fields)
                error.args = arguments
                raise error from None


def _packed(error: BaseException, rank: int) -> tuple[Any, ...]:
    """Pickle would call the class with `args`, which many do not take."""
    try:
        pickle.dumps(parts := (type(error), error.args, vars(error)))
    except Exception:
        return _packed(Error(f"rank {rank} failed with {type(error).__name__}: {error}"), rank)
    return parts


def find_team(uses_mpi: bool = True) -> Team:
    size = next(filter(None, map(os.environ.get, _SIZE_VARIABLES)), "1")
    return _mpi_team(size) if uses_mpi and size != "1" else Team()


@cache
def _mpi_team(size: str) -> Team:
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        problem = f"{size} processes were started to train together, which needs mpi4py: {error}"
        raise Error(problem).note(f"pip install 'irc-compiler[mpi]' adds it; {ALONE}") from None
    if str(MPI.COMM_WORLD.size) != size:
        problem = f"{size} processes were started, but mpi4py sees {MPI.COMM_WORLD.size}"
        raise Error(problem).note(f"it may be built for another MPI than this mpiexec's; {ALONE}")
    team, host, cores = MpiTeam(MPI.COMM_WORLD.Dup()), platform.node(), threads.usable_cores()
    places = team.gather((host, cores))
    threads.share_cores(sum(other == host and bool(cores & theirs) for other, theirs in places))
    return team
