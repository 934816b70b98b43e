"""Variables: arrays that keep their value between calls."""

from __future__ import annotations

import threading
from collections.abc import Hashable
from dataclasses import replace
from itertools import count
from typing import Any, NoReturn

import numpy as np

from irc.dialects.graph import variables as ops
from irc.frontend.arrays.array import Array
from irc.frontend.arrays.conversion import ArrayLike, DTypeLike, as_array, element_type, fitted
from irc.frontend.arrays.locations import fail, user_location
from irc.frontend.arrays.operators import Tensor
from irc.frontend.arrays.scope import IDLE, SCOPE, within
from irc.frontend.tracing.trace import Draft, active_trace
from irc.ir.attributes import UNIT, DenseElements, SymbolRef
from irc.ir.module import rename_symbols
from irc.ir.types import TensorType, f32, type_of
from irc.system import locks

_SERIALS = count()


class Variable(Tensor):
    """A value of one type that `assign` replaces. It can stand wherever an array can.

    Without a `value` it has `shape` and `dtype`, and cannot be read until it is assigned. Tapes
    watch it, and `irc.train` changes it, if it is `trainable` and holds floats.
    """

    guards_variables, lock = True, threading.RLock()
    """Held by jitted calls that use variables, because they overwrite the values in place."""

    def __init__(
        self,
        value: ArrayLike = None,
        *,
        shape: tuple[int, ...] = (),
        dtype: DTypeLike = None,
        name: str = "variable",
        trainable: bool = True,
    ) -> None:
        trace = SCOPE.get().trace
        if trace and not trace.draft.is_exported:
            fail("a variable made here would be made only once, while tracing; make it outside")
        element = None if dtype is None else element_type(dtype)
        with within(IDLE):
            contents = None if value is None else as_array(value, element)._contents()
        shape = tuple(np.atleast_1d(shape).tolist())
        if contents is None:
            if not all(type(size) is int and size >= 0 for size in shape):
                fail(f"a variable cannot have the shape {shape}")
            self.type = TensorType(shape, element or f32)
        else:
            self.type = type_of(contents)
            if shape not in ((), contents.shape):
                fail(f"a variable of shape {shape} cannot start as a {self.type}")
        self._describe(name or "variable", trainable)
        self._array = None if contents is None else Array.of_data(contents)

    def _describe(self, name: str, trainable: bool) -> None:
        self.name = str(name)
        """Its name in traced modules. It gains a suffix if another variable there has it."""
        self.trainable = trainable and self.type.element.is_float
        self._location = replace(user_location())
        self._serial, self._is_name_public, self._is_destroyed = next(_SERIALS), False, False

    def read(self) -> Array:
        """The value now. Later assignments do not change what this gives."""
        return self._read(is_needed=True)

    def _read(self, is_needed: bool) -> Array:
        if trace := SCOPE.get().trace:
            return trace.emit(ops.Read, (), variable=self._symbol(trace.draft))[0]
        with Variable.lock:
            array = Array.of_data(self._current(is_needed)._contents())
        for tape in SCOPE.get().tapes:
            tape.note_read(self, array)
        return array

    def assign(self, value: ArrayLike) -> None:
        """No gradient flows through an assignment."""
        self._check_exists()
        array = fitted(value, self.type, f"the variable '{self.name}'")
        if trace := active_trace([array]):
            trace.emit(ops.Assign, [array], variable=self._symbol(trace.draft))
        else:
            with Variable.lock:
                self._array = Array.of_data(array._contents())

    def assign_add(self, value: ArrayLike) -> None:
        with Variable.lock:
            self.assign(self + value)

    def assign_sub(self, value: ArrayLike) -> None:
        with Variable.lock:
            self.assign(self - value)

    def destroy(self) -> None:
        """Frees the value. Any later use raises."""
        if SCOPE.get().trace:
            fail(f"the variable '{self.name}' cannot be destroyed inside a traced function")
        with Variable.lock:
            self._check_exists()
            self._array, self._is_destroyed = None, True

    def _as_array(self) -> Array:
        return self.read()

    def _check_exists(self) -> None:
        if self._is_destroyed:
            fail(f"the variable '{self.name}' has been destroyed")

    @property
    def _home(self) -> Hashable:
        """What is equal for objects that stand for the same value."""
        return id(self)

    def _current(self, is_needed: bool = True) -> Array:
        """The stored array, or a stand-in for a call that only assigns."""
        if (array := self._array) is not None:
            return array
        self._check_exists()
        if is_needed:
            fail(f"the variable '{self.name}' has no value yet; assign it first")
        return Array.of_data(np.zeros(self.shape, self.dtype))

    def _symbol(self, draft: Draft) -> SymbolRef:
        self._check_exists()
        if self not in draft.variables:
            name = draft.module.unused_name(self.name)
            attributes = {"sym_name": name, "type": self.type}
            if self.trainable:
                attributes["trainable"] = UNIT
            declaration = ops.Variable((), attributes, location=self._location)
            draft.module.body.insert(declaration, before=draft.function)
            draft.variables[self] = SymbolRef(name)
        return draft.variables[self]

    def _refuse_update(self, other: Any) -> NoReturn:
        fail("this would put an array in the variable's place; use .assign")

    __iadd__ = __isub__ = __imul__ = __itruediv__ = _refuse_update
    __hash__ = object.__hash__

    def __repr__(self) -> str:
        state = "destroyed" if self._is_destroyed else self._array is None and "no value"
        return f"Variable({self.name!r}, {self.type}, {state or self._array})"


def publish_variables(draft: Draft) -> None:
    """Gives the draft's variables their values and their lasting names. Of two with one name, it
    goes to the one that an earlier module has under that name, or else to the older."""
    module, names = draft.module, {}
    declarations = {v: module.lookup(name, ops.Variable) for v, name in draft.variables.items()}
    for declaration in declarations.values():
        declaration.detach()
    first = module.body.first
    for variable in sorted(declarations, key=lambda v: (not v._is_name_public, v._serial)):
        declaration = declarations[variable]
        variable.name, variable._is_name_public = module.unused_name(variable.name), True
        names[declaration.sym_name] = variable.name
        declaration.sym_name = variable.name
        with Variable.lock:
            if (array := variable._array) is not None:
                declaration.init = DenseElements(array._contents())
        module.body.insert(declaration, before=first)
    rename_symbols(module.walk(), lambda name: names.get(name, name))


locks.register(Variable)
