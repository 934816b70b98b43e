// A function that uses gradients as values: one step of Newton's method towards the lowest point
// of x⁴ - 8x². From 3 it goes to 2.348, and the minimum is at 2.
//
//   irc run samples/own_gradient.mlir --input 1xf32=3
//   irc opt samples/own_gradient.mlir --autodiff --inline --canonicalize

func.func private @height(%x: tensor<?xf32>) -> tensor<?xf32> {
  %square = graph.multiply %x, %x
  %shifted = graph.subtract %square, 8
  %height = graph.multiply %square, %shifted
  return %height
}

// `graph.grad` differentiates the sum of a function's first result.
func.func private @slope(%x: tensor<?xf32>) -> tensor<?xf32> {
  %slope = graph.grad @height(%x)
  return %slope
}

func.func @main(%x: tensor<?xf32>) -> (tensor<?xf32>, tensor<?xf32>) {
  %slope = call @slope(%x)
  // A gradient is ordinary IR, so it has a gradient too.
  %curvature = graph.grad @slope(%x)
  %step = graph.divide %slope, %curvature
  %next = graph.subtract %x, %step
  return %slope, %next
}
