// Linear regression: finds the slope 3 and the offset 6 in noisy points.
//
//   irc train samples/line.mlir
//   irc run samples/line.mlir --entry predict --weights weights.safetensors --input 2x1xf32=0,1

module attributes {
  irc.train = {learning_rate = 0.1, batch_size = 500, steps = 100, shuffle = false},
  irc.data = @data
} {
  graph.variable @w {trainable, init = #graph.uniform<fan_in>} : tensor<1x1xf32>
  graph.variable @b {trainable, init = 0.1} : tensor<1xf32>

  func.func @predict(%x: tensor<?x1xf32>) -> tensor<?x1xf32> {
    %w = graph.read @w
    %b = graph.read @b
    %y = nn.dense %x, %w, %b
    return %y
  }

  func.func @loss(%x: tensor<?x1xf32>, %target: tensor<?x1xf32>) -> tensor<f32> {
    %y = call @predict(%x)
    %each = nn.squared_error %y, %target
    %loss = nn.mean %each
    return %loss
  }

  // 500 evenly spaced points in [-2, 2).
  func.func @data() {
    %key = graph.constant dense<[0, 1]> : tensor<2xui32>
    %noise = graph.random_uniform %key {low = -0.1, high = 0.1} : tensor<500x1xf32>
    %i = graph.iota : tensor<500x1xf32>
    %offset = graph.multiply %i, 0.008
    %x = graph.subtract %offset, 2
    %exact = graph.fma %x, 3, 6
    %target = graph.add %exact, %noise
    return %x, %target
  }
}
