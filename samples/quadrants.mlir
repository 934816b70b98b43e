// Two hidden layers learn whether a point's coordinates differ in sign.
//
//   irc train samples/quadrants.mlir
//   irc run samples/quadrants.mlir --entry predict --weights weights.safetensors \
//       --input 2x2xf32=0.8,0.8,0.8,-0.8

module attributes {
  irc.train = {learning_rate = 0.01, momentum = 0.9, batch_size = 46, steps = 500, shuffle = false},
  irc.data = @data
} {
  graph.variable @w1 {trainable, init = #graph.uniform<fan_in>} : tensor<2x8xf32>
  graph.variable @b1 {trainable, init = 0.1} : tensor<8xf32>
  graph.variable @w2 {trainable, init = #graph.uniform<fan_in>} : tensor<8x8xf32>
  graph.variable @b2 {trainable, init = 0.1} : tensor<8xf32>
  graph.variable @w3 {trainable, init = #graph.uniform<fan_in>} : tensor<8x2xf32>
  graph.variable @b3 {trainable, init = 0.1} : tensor<2xf32>

  func.func @predict(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
    %w1 = graph.read @w1
    %b1 = graph.read @b1
    %w2 = graph.read @w2
    %b2 = graph.read @b2
    %w3 = graph.read @w3
    %b3 = graph.read @b3
    %z1 = nn.dense %x, %w1, %b1
    %h1 = nn.tanh %z1
    %z2 = nn.dense %h1, %w2, %b2
    %h2 = nn.tanh %z2
    %scores = nn.dense %h2, %w3, %b3
    return %scores
  }

  func.func @loss(%x: tensor<?x2xf32>, %label: tensor<?x1xi64>) -> tensor<f32> {
    %scores = call @predict(%x)
    %each = nn.softmax_cross_entropy %scores, %label
    %loss = nn.mean %each
    return %loss
  }

  func.func @data() {
    %key = graph.constant dense<[0, 1]> : tensor<2xui32>
    %x = graph.random_uniform %key {low = -1, high = 1} : tensor<230x2xf32>
    %product = graph.prod %x {axis = 1, keepdims}
    %differ = graph.less %product, 0
    %label = graph.astype %differ : tensor<230x1xi64>
    return %x, %label
  }
}
