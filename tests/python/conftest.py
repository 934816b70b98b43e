from functools import partial

import pytest

import irc


@pytest.fixture
def jit(backend):
    return partial(irc.jit, backend=backend)


@pytest.fixture(params=["eager", "c", "interpreter"])
def run(request):
    """Leaves a function as it is, or compiles it."""
    return (lambda f: f) if request.param == "eager" else partial(irc.jit, backend=request.param)
