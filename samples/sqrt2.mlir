// The smallest thing that learns: gradient descent finds the number whose square is 2.
//
//   irc train samples/sqrt2.mlir
//   irc run samples/sqrt2.mlir --entry predict --weights weights.safetensors

module attributes {
  irc.train = {learning_rate = 0.03, steps = 100},
  irc.data = [dense<2.0> : tensor<f32>]
} {
  graph.variable @a {trainable, init = 1.0} : tensor<f32>

  func.func @predict() -> tensor<f32> {
    %a = graph.read @a
    return %a
  }

  // No parameter starts with `?`, so the data is passed whole.
  func.func @loss(%target: tensor<f32>) -> tensor<f32> {
    %a = graph.read @a
    %square = graph.multiply %a, %a
    %loss = nn.squared_error %square, %target
    return %loss
  }
}
