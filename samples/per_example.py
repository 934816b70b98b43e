"""Finds a mislabelled sequence: its gradient through a recurrent net is the largest."""

import irc


def loss(weights, sequence, target):
    def step(state, x):
        return weights["keep"] * state + weights["take"] * x, None

    last, _ = irc.scan(step, 0.0, sequence)
    return (last - target) ** 2


sequences = irc.random.uniform(irc.random.key(1), (8, 5))
targets = irc.sum(sequences, axis=1).at[5].add(3.0)

gradient_of_each = irc.jit(irc.vmap(irc.grad(loss), in_axes=(None, 0, 0)))
gradients = gradient_of_each({"keep": 0.98, "take": 1.0}, sequences, targets)
print("suspect:", irc.argmax(irc.hypot(gradients["keep"], gradients["take"])))
