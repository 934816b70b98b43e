// Two layers read the same input, and the gradient flows back to both through a concatenation.
//
//   irc train samples/two_branches.mlir
//   irc run samples/two_branches.mlir --entry predict --weights weights.safetensors \
//       --input 1x6xf32=0.15

module attributes {
  irc.train = {learning_rate = 0.01, momentum = 0.9, batch_size = 1, steps = 1000, shuffle = false},
  irc.data = [dense<0.15> : tensor<1x6xf32>, dense<0.9> : tensor<1x12xf32>]
} {
  graph.variable @w1 {trainable, init = #graph.uniform<fan_in>} : tensor<6x6xf32>
  graph.variable @b1 {trainable, init = 0.1} : tensor<6xf32>
  graph.variable @w2 {trainable, init = #graph.uniform<fan_in>} : tensor<6x6xf32>
  graph.variable @b2 {trainable, init = 0.1} : tensor<6xf32>

  func.func @predict(%x: tensor<?x6xf32>) -> tensor<?x12xf32> {
    %w1 = graph.read @w1
    %b1 = graph.read @b1
    %w2 = graph.read @w2
    %b2 = graph.read @b2
    %z1 = nn.dense %x, %w1, %b1
    %z2 = nn.dense %x, %w2, %b2
    %left = nn.sigmoid %z1
    %right = nn.sigmoid %z2
    %y = graph.concat %left, %right {axis = 1}
    return %y
  }

  func.func @loss(%x: tensor<?x6xf32>, %target: tensor<?x12xf32>) -> tensor<f32> {
    %y = call @predict(%x)
    %each = nn.squared_error %y, %target
    %loss = nn.mean %each
    return %loss
  }
}
