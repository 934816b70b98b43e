"""IREE, on the StableHLO that JAX gives for the row."""

import jax
import numpy as np
from iree import compiler, runtime

from contestants.functional import step_function
from contestants.with_jax import OPS

FLAGS = ["--iree-llvmcpu-target-cpu=host", "--iree-opt-level=O3"]


def prepare(row, weights, inputs):
    step = step_function(jax, OPS, row, list(map(OPS.array, weights)))
    text = jax.jit(step).lower(*([weights] if row.classes else []), *inputs).as_text()
    binary = compiler.compile_str(
        text, target_backends=["llvm-cpu"], input_type="stablehlo", extra_args=FLAGS
    )
    config = runtime.Config("local-task")
    main = runtime.load_vm_module(
        runtime.VmModule.copy_buffer(config.vm_instance, binary), config
    ).main
    inputs = [runtime.asdevicearray(config.device, x) for x in inputs]
    state = [runtime.asdevicearray(config.device, x) for x in weights]

    def run():
        nonlocal state
        state = main(*state, *inputs) if row.classes else [main(*inputs)]

    return run, lambda: [np.array(each.to_host()) for each in state]
