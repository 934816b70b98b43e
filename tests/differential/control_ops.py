"""Steps that hold other steps: branches, loops, calls, gradients and batches. And variables."""

from irc.dialects.constant import constant
from irc.dialects.elementwise import astype
from irc.dialects.func import Function
from irc.dialects.graph.control import Yield
from irc.dialects.graph.shape import broadcast_to, full, reshape
from irc.dialects.graph.variables import Variable
from irc.ir import Region, builder
from irc.ir.attributes import SymbolRef
from irc.ir.types import TensorType, i1, i32
from irc.passes.graph.vmap import Vmap
from tests.differential.graph_ops import SOME_AXES, maker
from tests.differential.program import emit, require

MOST_STEPS = 13


def _region(p, kind, types, yields):
    """A few steps on arguments of `types`. Then `yields` takes those, and gives the results."""
    require(len(p.within) < 2)
    region = Region(types)
    with p.inside(region, kind):
        for _ in range(p.choose.one_of(1, 2, 2, 3, 0)):
            p.step()
        Yield.create(*yields(*region.arguments))
    return region


def _successor(p, old):
    """A value of the type of `old`, which the latest step feeds if it can."""
    last = p.values[-1]
    if last.shape == old.shape and not p.choose.one_in(4):
        return astype(last, old.element)
    if p.choose.one_in(3):
        return p.like(old.shape, old.element)
    (total,) = emit("graph.reduce", last, combine="maximum" if p.choose.one_in(2) else "add")
    return old + astype(total, old.element)


@maker(2)
def cond(p):
    xs = [p.operand() for _ in range(p.choose.one_of(1, 2))]
    regions = [_region(p, "cond", [], lambda: [_successor(p, x) for x in xs]) for _ in range(2)]
    return emit("graph.cond", p.like((), i1), regions=regions)


@maker()
def while_loop(p):
    require("gradient" not in p.within)
    xs = [p.fresh((), i32, (0, 4)), *(p.operand() for _ in range(p.choose.one_of(1, 2)))]
    types = [x.type for x in xs]
    body = _region(p, "while", types, lambda n, *xs: [n - 1, *(_successor(p, x) for x in xs)])
    with builder.at_end(condition := Region(types)):
        Yield.create(condition.arguments[0] > 0)
    return emit("graph.while", *xs, regions=[condition, body])


@maker(3)
def scan(p):
    x = p.operand(ranks=SOME_AXES)
    if p.at(x.shape[0]) > MOST_STEPS:
        require(p.count(x.shape) <= p.most)
        x = p.like([p.size(x.shape, MOST_STEPS), *x.shape], x.element)
    row, count = x.shaped.with_shape(x.shape[1:]), p.choose.one_of(1, 1, 2, 0)
    carries = [p.like(row.shape, x.element) for _ in range(count)]
    sequences = [x] * (not count or not p.choose.one_in(5))

    def yields(*arguments):
        stacked = [p.operand(ranks=range(6)) for _ in range(p.choose.one_of(1, not count, 2))]
        return [*(_successor(p, carry) for carry in arguments[:count]), *stacked]

    body = _region(p, "scan", [row] * (count + len(sequences)), yields)
    options = {"reverse": p.choose.one_in(2), "length": None if sequences else x.shape[0]}
    return emit("graph.scan", *carries, *sequences, regions=[body], carry_count=count, **options)


@maker()
def recurrence(p):
    """The loop that `hoist-scan` and `stream-operands` look for, at times differentiated."""
    units = p.size(most=p.most**0.5)
    state = p.fresh([p.size([units, 4]), units], element := p.any_element("f"))
    steps = p.fresh([p.size(state.shape, MOST_STEPS), state.shape[0], p.size(most=40)], element)
    weights = [p.fresh([n, units], element, known_ahead=True) for n in (steps.shape[2], units)]
    activation = p.choose.one_of("nn.relu", "nn.tanh")

    def run(*weights):
        with builder.at_end(body := Region([state.type, steps.shaped.with_shape(steps.shape[1:])])):
            pairs = zip(body.arguments[::-1], weights, strict=True)
            terms = [emit("graph.matmul", x, w)[0] for x, w in pairs]
            Yield.create(*emit(activation, terms[0] + terms[1]) * 2)
        return emit("graph.scan", state, steps, regions=[body], reverse=p.choose.one_in(2))[::-1]

    if not p.choose.one_in(2):
        return run(*weights)
    with builder.at_end(region := Region(each.type for each in weights)):
        Yield.create(*run(*region.arguments))
    callee, around = _outlined(p, region)
    return emit("graph.grad", *weights, *around, callee=callee, wrt=(0, 1))


def _outlined(p, region):
    """The region as a private function, and what that takes after the region's arguments."""
    own = {region, *(owner for op in region.walk() for owner in (op, *op.regions))}
    used = (x for op in region.walk() for x in op.operands if x.owner not in own)
    around = list(dict.fromkeys([*p.rulers, *used]))
    function = Function.empty(p.module.unused_name("f"))
    function.attributes["sym_visibility"] = "private"
    values = {x: function.add_parameter(x.type) for x in [*region.arguments, *around]}
    for op in list(region)[:-1]:
        function.body.insert(op.clone(values))
    function.set_returns(values[x] for x in region.yielded)
    p.module.body.insert(function, p.function)
    return SymbolRef(function.sym_name), around


@maker()
def call(p):
    x = p.operand()
    callee, around = _outlined(p, _region(p, "call", [x.type], lambda _: [p.operand()]))
    return emit("graph.call", x, *around, callee=callee)


@maker(6)
def gradient(p):
    def weighted(_):
        y = p.operand("f")
        return [y * p.fresh(y.shape, y.element) if not p.choose.one_in(3) else y]

    x = p.operand("f")
    callee, around = _outlined(p, region := _region(p, "gradient", [x.type], weighted))
    sources = [at for at, each in enumerate(around, 1) if each.element.is_float]
    reads = (op for op in region.walk() if op.name == "graph.read" and op.result.element.is_float)
    sources += dict.fromkeys(op.variable for op in reads)
    wrt = (0, *p.choose.shuffled(sources)[: p.choose.below(3)])
    return emit("graph.grad", x, *around, callee=callee, wrt=wrt)


@maker()
def custom_gradient(p):
    x = p.operand("f")
    forward = _region(p, "forward", [x.type], lambda x: [_successor(p, x), x])
    with builder.at_end(backward := Region([x.type] * 3)):
        _, residual, gradient = backward.arguments
        Yield.create(gradient * residual + constant(1, x.element))
    return emit("graph.custom_gradient", x, regions=[forward, backward])[:1]


@maker(3)
def batch(p):
    x = p.operand(ranks=SOME_AXES)
    axis = p.axis(x)
    size, example = x.shape[axis], x.shape[:axis] + x.shape[axis + 1 :]
    require(p.at(size) <= 2 * MOST_STEPS)
    # What the body makes is as many times larger.
    most, values = p.most, p.values
    p.most = max(most // p.count([size]), 8)
    p.values = [each for each in values if p.count(each.shape) <= p.most]
    try:
        region = _region(p, "batch", [TensorType(example, x.element)], lambda _: [p.operand()])
    finally:
        p.most, p.values = most, values
    callee, around = _outlined(p, region)
    axes = [str(axis)] + ["none"] * len(around)
    for at, each in enumerate(around):
        if each not in p.rulers and p.choose.one_in(3):
            axes[at + 1], around[at] = "0", _varied(p, each, size)
    Vmap(callee, tuple(axes), size if isinstance(size, int) else None).run(p.module)
    p.module.lookup(f"{callee}_vmap", Function).attributes["sym_visibility"] = "private"
    return emit("graph.call", x, *around, callee=SymbolRef(f"{callee}_vmap"))


def _varied(p, x, size):
    """A batch of values like `x`. Integers may be indices, so they only ever become 0."""
    if not x.element.is_integer:
        return p.fresh((size, *x.shape), x.element)
    keeps = reshape(p.fresh([size], i1), (size, *[1] * x.rank))
    return broadcast_to(emit("graph.where", keeps, x, full(x.shaped, 0))[0], (size, *x.shape))


@maker(3)
def assignment(p):
    x = p.operand()
    require(x.shaped.is_static and not {"batch", "forward"} & set(p.within))
    known = [SymbolRef(each.sym_name) for each in p.module.all(Variable) if each.type == x.type]
    name = (
        p.choose.one_of(*known) if known and p.choose.one_in(2) else p.variable(x.shape, x.element)
    )
    (old,) = emit("graph.read", variable=name)
    emit("graph.assign", x if p.choose.one_in(3) else old + x, variable=name)
    return [old, *emit("graph.read", variable=name)][: p.choose.one_of(1, 2, 0)]
