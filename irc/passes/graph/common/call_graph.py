"""Which functions use which, and the copies and removals that follow from it."""

from collections.abc import Iterable, Iterator

from irc.dialects import loop
from irc.dialects.func import Function
from irc.dialects.graph.control import Cond, Grad, Invocation, Scan, While
from irc.ir import Error, Module, Op
from irc.ir.limits import MAX_EXPANDED_OPS, check_depth
from irc.ir.module import module_of

AnyCall = Invocation | loop.Call


def calls_in(function: Function) -> list[AnyCall]:
    return [op for op in function.body.walk() if isinstance(op, AnyCall)]


def callees_first(roots: Iterable[Function]) -> list[Function]:
    """`roots` and all that they reach, each after those that it calls. Recursion is an error."""
    finished: dict[Function, None] = {}
    for root in roots:
        path: dict[Function, Iterator[AnyCall]] = {root: iter(calls_in(root))}
        while path:
            function = next(reversed(path))
            call = next(path[function], None)
            if call is None:
                finished[path.popitem()[0]] = None
            elif call.function in path:
                cycle = [*list(path)[list(path).index(call.function) :], call.function]
                chain = " calls ".join(f"@{each.sym_name}" for each in cycle)
                message = f"recursion is not supported: {chain}; use graph.while or graph.scan"
                raise Error(message, call.location)
            elif call.function not in finished:
                path[call.function] = iter(calls_in(call.function))
    return list(finished)


def check_expansion(roots: Iterable[Function]) -> None:
    """Refuses calls that would never finish expanding, before any is expanded."""
    depth: dict[Function, int] = {}
    size: dict[Function, int] = {}
    for function in callees_first(roots):
        depth[function] = added = 0
        waiting: list[tuple[Op, int]] = [(op, 0) for op in function.body]
        for op, level in waiting:
            level += isinstance(op, Cond | Scan | While)
            waiting += [(inner, level) for region in op.regions for inner in region]
            if isinstance(op, AnyCall):
                level += depth[op.function] + 1
                added += size[op.function] * (2 if isinstance(op, Grad) else 1)
            if level > depth[function]:
                depth[function] = level
                check_depth(level, "regions and calls", op.location)
            if added > MAX_EXPANDED_OPS:
                op.fail(f"expands @{function.sym_name} to more than {MAX_EXPANDED_OPS:,} ops")
        size[function] = len(waiting) + added


def public_functions(module: Module) -> list[Function]:
    return [function for function in module.all(Function) if not function.is_private]


def drop_unused_functions(module: Module) -> None:
    used = set(waiting := public_functions(module))
    while waiting:
        found = {call.function for call in calls_in(waiting.pop())} - used
        used |= found
        waiting += found
    for function in module.all(Function):
        if function not in used:
            function.erase()


def copy_function(function: Function, name: str, is_private: bool = True) -> Function:
    """Adds a copy to the module, under `name` or else one like it."""
    module, copy = module_of(function), function.clone({})
    copy.sym_name = module.unused_name(name)
    set_private(copy, is_private)
    module.body.insert(copy)
    return copy


def set_private(function: Function, is_private: bool) -> None:
    function.attributes.pop("sym_visibility", None)
    if is_private:
        function.sym_visibility = "private"


def add_derived_function(function: Function, name: str) -> None:
    """Makes a private function public as `name`, unless the very same is there already."""
    existing = module_of(function).find(name)
    function.sym_name = name
    set_private(function, False)
    if existing is not None:
        is_same = str(existing) == str(function)
        function.erase()
        if not is_same:
            raise Error(f"the module already has a symbol @{name}", existing.location)
