"""Fits a line with variables and a gradient tape, and prints the fitted model as IR."""

import irc

slope, offset = irc.Variable(0.0, name="slope"), irc.Variable(0.0, name="offset")


def predict(x):
    return slope * x + offset


@irc.jit
def step(x, y):
    with irc.GradientTape() as tape:
        loss = irc.mean((predict(x) - y) ** 2)
    variables = [slope, offset]
    for variable, gradient in zip(variables, tape.gradient(loss, variables), strict=True):
        variable.assign_sub(0.1 * gradient)


x = irc.linspace(-2, 2, 100)
for _ in range(100):
    step(x, 3 * x + 6)

print(irc.trace(predict, "?xf32", name="predict"))
print(f"y = {slope:.2f} x + {offset:.2f}")
