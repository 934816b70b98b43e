"""The names that `irc` offers for arrays and for functions of them."""

import typing as _typing

from irc.frontend.arrays.array import Array as Array
from irc.frontend.arrays.pytree import tree_leaves as tree_leaves
from irc.frontend.arrays.pytree import tree_map as tree_map
from irc.frontend.arrays.variable import Variable as Variable
from irc.frontend.jit import jit as jit
from irc.frontend.namespace.creation import *  # noqa: F403
from irc.frontend.namespace.dtypes import *  # noqa: F403
from irc.frontend.namespace.elementwise import *  # noqa: F403
from irc.frontend.namespace.linalg import *  # noqa: F403
from irc.frontend.namespace.manipulation import *  # noqa: F403
from irc.frontend.namespace.numpy_names import *  # noqa: F403
from irc.frontend.namespace.searching import *  # noqa: F403
from irc.frontend.namespace.statistics import *  # noqa: F403
from irc.frontend.tracing.exporting import trace as trace
from irc.frontend.tracing.function_builder import FunctionBuilder as FunctionBuilder
from irc.frontend.tracing.function_builder import op as op
from irc.frontend.transforms.control import cond as cond
from irc.frontend.transforms.control import scan as scan
from irc.frontend.transforms.control import while_loop as while_loop
from irc.frontend.transforms.custom import custom_vjp as custom_vjp
from irc.frontend.transforms.grad import grad as grad
from irc.frontend.transforms.grad import stop_gradient as stop_gradient
from irc.frontend.transforms.grad import value_and_grad as value_and_grad
from irc.frontend.transforms.grad import vjp as vjp
from irc.frontend.transforms.tape import GradientTape as GradientTape
from irc.frontend.transforms.vmap import vmap as vmap

if not _typing.TYPE_CHECKING:
    from irc.frontend.namespace.elementwise import function_of_record as __getattr__  # noqa: F401
