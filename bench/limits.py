"""What this machine can do at best, measured with loops that do nothing else."""

import json

import numpy as np
from lap import microseconds

import irc
from irc.runtime import host_target

CHAINS, TRIPS, TASKS = 12, 20_000, 256
STREAM_BYTES = 2 << 20
"""About what the rows that wait for memory move, so that it comes from the same cache."""


def best_microseconds(step):
    return min(microseconds(step, 0.4) for _ in range(5))


def gigaflops():
    lanes = host_target().vector_bits // 32
    vector, chains = f"vector<{lanes}xf32>", range(CHAINS)

    def each(line, separator="\n"):
        return separator.join(line.format(n=n, at=n * lanes) for n in chains)

    peak = irc.compile(
        irc.parse(f"""
    func.func @main(%x: memref<256xf32>, %y: memref<{TASKS}x256xf32> {{irc.result}}) {{
      loop.parallel %task = 0 to {TASKS} {{
        {each("%x{n} = loop.load %x[{at}] : " + vector)}
        {each("%r{n}", ", ")} = loop.for %k = 0 to {TRIPS} carry({each("%a{n} = %x{n}", ", ")}) {{
          {each("%b{n} = loop.fma %x0, %x1, %a{n}")}
          loop.yield {each("%b{n}", ", ")}
        }}
        {each("loop.store %r{n}, %y[%task, {at}]")}
      }}
      return
    }}""")
    )
    x = np.ones(256, np.float32)
    return 2 * lanes * CHAINS * TRIPS * TASKS / best_microseconds(lambda: peak.main(x)) / 1e3


def gigabytes():
    negate, x = irc.jit(irc.negative), irc.ones(STREAM_BYTES // 4)
    return 2 * STREAM_BYTES / best_microseconds(lambda: negate(x)) / 1e3


if __name__ == "__main__":
    print(json.dumps({"gigaflops": gigaflops(), "gigabytes": gigabytes()}))
