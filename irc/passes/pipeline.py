"""The default pipeline, from any level down to what the C emitter takes."""

from collections.abc import Sequence
from dataclasses import dataclass

from irc.ir import Pass, Pipeline
from irc.ir.pass_manager import joined
from irc.passes.graph.lower_to_graph import LowerToGraph
from irc.passes.graph.optimize.canonicalize import Canonicalize
from irc.passes.graph.optimize.chunk_scatters import ChunkScatters
from irc.passes.graph.optimize.cse import Cse
from irc.passes.graph.optimize.dce import Dce
from irc.passes.graph.optimize.hoist_scan import HoistScan
from irc.passes.graph.optimize.sink_transposes import SinkTransposes
from irc.passes.graph.optimize.sort_by_counting import SortByCounting
from irc.passes.graph.optimize.winograd import Winograd
from irc.passes.graph.prepare import Prepare
from irc.passes.graph.shapes.assume_sizes import AssumeSizes
from irc.passes.graph.shapes.check_sizes import CheckSizes
from irc.passes.kernel.dot_products import DotProducts
from irc.passes.kernel.fuse import Fuse
from irc.passes.kernel.lower_to_kernel import LowerToKernel
from irc.passes.kernel.pack import Pack
from irc.passes.kernel.parallelize import Parallelize
from irc.passes.kernel.parallelize_loops import ParallelizeLoops
from irc.passes.kernel.place_results import PlaceResults
from irc.passes.kernel.precompute import Precompute
from irc.passes.kernel.split_reductions import SplitReductions
from irc.passes.kernel.store_early import StoreEarly
from irc.passes.kernel.stream_operands import StreamOperands
from irc.passes.kernel.tile import Tile
from irc.passes.kernel.vectorize import Vectorize
from irc.passes.loop.check_bounds import CheckBounds
from irc.passes.loop.expand_math import ExpandMath
from irc.passes.loop.hoist import Hoist
from irc.passes.loop.lower_to_loop import LowerToLoop
from irc.passes.loop.plan_memory import PlanMemory
from irc.passes.loop.prefetch import Prefetch
from irc.target import DEFAULT_TARGET


@dataclass(frozen=True)
class Compile(Pipeline, name="compile"):
    """Runs the whole pipeline. Its input may be at any level."""

    target: str = DEFAULT_TARGET
    requires = (AssumeSizes(), Prepare(), LowerToGraph())

    def passes(self) -> Sequence[Pass]:
        return [
            CheckSizes(),
            SortByCounting(),
            SinkTransposes(),
            Canonicalize(),
            Cse(),
            Dce(),
            *joined("graph", LowerToGraph(), Canonicalize()),
            HoistScan(),
            ChunkScatters(),
            Winograd(self.target),
            Canonicalize(),
            Cse(),
            DotProducts(self.target),
            LowerToKernel(),
            Fuse(),
            *joined("kernel"),
            Precompute(),
            SplitReductions(),
            PlaceResults(),
            Parallelize(self.target),
            StoreEarly(),
            Vectorize(self.target),
            Tile(self.target),
            Pack(self.target),
            StreamOperands(self.target),
            ParallelizeLoops(),
            CheckBounds(),
            LowerToLoop(),
            *joined("loop"),
            ExpandMath(self.target),
            Hoist(),
            Prefetch(),
            PlanMemory(),
        ]
