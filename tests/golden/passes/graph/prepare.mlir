// RUN: irc opt %s --prepare | filecheck %s

// Calls are inlined, gradients are spelled out, and variables become parameters. Layers stay.
// CHECK-LABEL: func.func @f(%x: tensor<f32>, %w: tensor<f32> {irc.variable = @w})
// CHECK-NOT:     {{call|graph.grad|graph.read}}
// CHECK:         %y = nn.relu
// CHECK-NEXT:    return %y
// CHECK-NOT:   func.func
graph.variable @w {trainable, init = 2.0} : tensor<f32>

func.func @f(%x: tensor<f32>) {
  %w = graph.read @w
  %product = call @times(%x, %w)
  %slope = graph.grad @times(%product, %w) {wrt = [1]}
  %y = nn.relu %slope
  return %y
}

func.func private @times(%a: tensor<f32>, %b: tensor<f32>) -> tensor<f32> {
  %c = graph.multiply %a, %b
  return %c
}
