import numpy as np
import pytest

from irc.ir import PassManager
from irc.passes.pipeline import Compile
from irc.runtime import Buffer, build
from irc.runtime.machine_code import MachineCode
from irc.runtime.native import NativeExecutable
from irc.target import TARGETS
from tests.backends.random_programs import Program


def results(executable, inputs):
    buffers = [Buffer.copy_of(each) for each in inputs]
    ties = [port.tied for port in executable.outputs]
    outputs = [
        Buffer.for_type(port.type) if port.tied is None else buffers[port.tied]
        for port in executable.outputs
    ]
    executable.run(buffers + outputs)
    for position, (buffer, original) in enumerate(zip(buffers, inputs, strict=True)):
        assert position in ties or np.array_equal(buffer.array, original)
    return [output.array for output in outputs]


def check(seed):
    """Any target's schedule runs on any machine, since the C compiler splits wide vectors."""
    program = Program(seed)
    expected = results(build(program.module.copy(), "main", "interpreter"), program.inputs)
    target = list(TARGETS)[seed % len(TARGETS)]
    PassManager(verify_each=True).run(program.module, [Compile(target)])
    code = MachineCode.of(program.module, "main")
    executable = NativeExecutable(program.module.find("main"), code)
    actual = results(executable, program.inputs)
    for ours, theirs in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("seed", range(60))
def test_compiled_code_equals_the_interpreter(seed):
    check(seed)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(60, 1500))
def test_many_more_programs(seed):
    check(seed)
