// Exclusive or, which no single layer can learn. The data is the four pairs of bits, repeated to
// fill ten rows.
//
//   irc train samples/xor.mlir
//   irc run samples/xor.mlir --entry predict --weights weights.safetensors \
//       --input 4x2xf32=0,0,0,1,1,0,1,1

module attributes {
  irc.train = {learning_rate = 0.05, batch_size = 10, steps = 2500, shuffle = false},
  irc.data = [
    dense<[[0, 0], [0, 1], [1, 0], [1, 1], [0, 0],
           [0, 1], [1, 0], [1, 1], [0, 0], [0, 1]]> : tensor<10x2xf32>,
    dense<[0, 1, 1, 0, 0, 1, 1, 0, 0, 1]> : tensor<10xf32>
  ]
} {
  graph.variable @w1 {trainable, init = #graph.uniform<fan_in>} : tensor<2x6xf32>
  graph.variable @b1 {trainable, init = 0.1} : tensor<6xf32>
  graph.variable @w2 {trainable, init = #graph.uniform<fan_in>} : tensor<6x1xf32>
  graph.variable @b2 {trainable, init = 0.1} : tensor<1xf32>

  func.func @predict(%x: tensor<?x2xf32>) -> tensor<?x1xf32> {
    %w1 = graph.read @w1
    %b1 = graph.read @b1
    %w2 = graph.read @w2
    %b2 = graph.read @b2
    %z1 = nn.dense %x, %w1, %b1
    %h1 = nn.tanh %z1
    %y = nn.dense %h1, %w2, %b2
    return %y
  }

  func.func @loss(%x: tensor<?x2xf32>, %target: tensor<?x1xf32>) -> tensor<f32> {
    %y = call @predict(%x)
    %each = nn.squared_error %y, %target
    %loss = nn.mean %each
    return %loss
  }
}
