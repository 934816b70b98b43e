"""What JAX prints gives what JAX computes."""

import shutil
import subprocess
from functools import cache

import numpy as np
import pytest
from safetensors.numpy import load_file

import irc

jax = pytest.importorskip("jax")

from tests.stablehlo import jax_programs  # noqa: E402
from tests.stablehlo.jax_programs import PROGRAMS, SYMBOLIC, normal  # noqa: E402

MLIR_OPT = shutil.which("mlir-opt-19") or shutil.which("mlir-opt")

SAMPLED = [
    pytest.param(name, marks=pytest.mark.slow if position % 4 and name != "mask" else [])
    for position, name in enumerate(PROGRAMS)
]


@cache
def lowered(name):
    """The program as JAX lowers it, its arguments, and its results."""
    function, *arguments = PROGRAMS[name]
    program = jax.jit(function).lower(*arguments)
    return program, arguments, jax.tree.leaves(program.compile()(*arguments))


def generic_form(program):
    return program.compiler_ir().operation.get_asm(print_generic_op_form=True)


def run(text, arguments, backend="interpreter"):
    return irc.compile(irc.parse(text), backend=backend).main(*arguments)


@pytest.mark.parametrize("name", PROGRAMS)
def test_results(name, assert_agree):
    program, arguments, expected = lowered(name)
    assert_agree(run(program.as_text(), arguments, "c"), expected)


@pytest.mark.parametrize("name", SAMPLED)
def test_other_spellings(name, assert_agree):
    program, arguments, expected = lowered(name)
    printed = str(irc.parse(program.as_text(debug_info=True)))
    assert str(irc.parse(printed)) == printed
    for text in (printed, generic_form(program)):
        assert_agree(run(text, arguments), expected)


@pytest.mark.skipif(not MLIR_OPT, reason="mlir-opt is not installed")
@pytest.mark.parametrize("name", SAMPLED)
def test_through_mlir_opt(name, cli, assert_agree):
    program, arguments, expected = lowered(name)
    ours = cli("opt", "--mlir-print-op-generic", stdin=program.as_text()).stdout
    # JAX's own text will not do where it has hexadecimal i1, which mlir-opt 19 wants packed.
    for text in [ours] if name == "mask" else [ours, generic_form(program)]:
        command = [MLIR_OPT, "--allow-unregistered-dialect"]
        result = subprocess.run(command, input=text, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        assert_agree(run(result.stdout, arguments), expected)


@pytest.mark.parametrize("backend", ["interpreter", pytest.param("c", marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", SYMBOLIC)
def test_symbolic_shapes(name, backend, assert_agree):
    function, shapes, make = SYMBOLIC[name]
    types = jax.export.symbolic_args_specs(make(2), shapes)
    text = jax.export.export(jax.jit(function))(*types).mlir_module()
    compiled = irc.compile(irc.parse(text), backend=backend)
    for size in (2, 3, 5, 6):
        arguments = make(size)
        assert_agree(compiled.main(*arguments), jax.tree.leaves(jax.jit(function)(*arguments)))


DIFFERENTIABLE = {
    "scan": (jax_programs.recurrent, normal(4, 4), normal(5, 2, 4)),
    "cond": (jax_programs.branch, normal(3), normal(3)),
    "pool_ties": (
        jax_programs.pool(-np.inf, jax.lax.max, (1, 1, 2, 2), (1, 1, 2, 1), "SAME"),
        normal(2, 3, 5, 4).round(),
    ),
    "conv": (
        lambda x, w: jax.lax.conv_general_dilated(x, w, (2, 1), "SAME"),
        normal(2, 3, 5, 4),
        normal(4, 3, 3, 3),
    ),
    "saturated_sigmoid": (jax.nn.sigmoid, np.array([-200, 0, 200], np.float32)),
    "gather_and_sort": (lambda x: jax.numpy.sort(x[np.array([2, 2, 0])]).cumsum(1), normal(3, 4)),
    "normal_quantile": (jax.lax.erf_inv, np.array([-0.99, 0, 0.3, 0.9], np.float32)),
    "layers": (lambda x: jax.nn.softmax(jax.nn.gelu(x, False)), normal(3, 8)),
}


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_irc_differentiates_what_was_imported(name, assert_agree):
    function, *arguments = DIFFERENTIABLE[name]
    imported = irc.compile(irc.parse(jax.jit(function).lower(*arguments).as_text())).main
    positions = tuple(range(len(arguments)))
    gradient = irc.grad(lambda *xs: irc.sum(irc.sin(imported(*xs))), positions)
    _, expected = jax.jit(jax_programs.gradients(function, len(arguments)))(*arguments)
    assert_agree(irc.jit(gradient, backend="interpreter")(*arguments), expected)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: abs(jax.numpy.fft.fft(x)), "complex numbers are not supported"),
        (jax.numpy.linalg.cholesky, "linear solvers are not supported"),
        (jax.lax.lgamma, "gamma and Bessel functions are not supported"),
        (jax.lax.bessel_i1e, "gamma and Bessel functions are not supported"),
        (lambda x: jax.debug.print("{}", x), "that target is not supported"),
    ],
)
def test_what_is_out_of_scope(function, message):
    with pytest.raises(irc.Error, match=rf"<string>:\d+:\d+: error: .*{message}"):
        irc.parse(jax.jit(function).lower(normal(3, 3)).as_text())


def test_training_through_an_imported_loss(cli, tmp_path):
    def loss(x, y, w):
        return ((x @ w - y) ** 2).mean()

    x, truth = normal(32, 3), normal(3)
    types = jax.export.symbolic_args_specs((x, x @ truth, truth), ["b, 3", "b", None])
    module = irc.parse(jax.export.export(jax.jit(loss))(*types).mlir_module())
    head, _, _ = str(module).rpartition("}")
    text = f"""{head}
      graph.variable @w {{trainable, init = 0.0}} : tensor<3xf32>
      func.func @loss(%x: tensor<?x3xf32>, %y: tensor<?xf32>) {{
        %w = graph.read @w
        %loss = call @main(%x, %y, %w)
        return %loss
      }}
    }}"""
    np.savez(tmp_path / "data.npz", x=x, y=x @ truth)
    options = ["--steps", 300, "--batch-size", 8, "--optimizer", "sgd", "--learning-rate", 0.1]
    files = ["--input", tmp_path / "data.npz", "-o", tmp_path / "w.safetensors"]
    result = cli("train", "-", *options, *files, stdin=text)
    assert result.returncode == 0, result.stderr
    np.testing.assert_allclose(load_file(tmp_path / "w.safetensors")["w"], truth, atol=1e-3)
