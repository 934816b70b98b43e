// Four hidden units fit the natural logarithm near 1. How close they get depends on where they
// start: with this seed, to within 0.01 between 0.85 and 1.45.
//
//   irc train samples/log.mlir
//   irc run samples/log.mlir --entry predict --weights weights.safetensors --input 2x1xf32=1,1.2

module attributes {
  irc.train = {learning_rate = 0.07, batch_size = 5, steps = 1000, shuffle = false, seed = 11},
  irc.data = @data
} {
  graph.variable @w1 {trainable, init = #graph.uniform<fan_in>} : tensor<1x4xf32>
  graph.variable @b1 {trainable, init = 0.1} : tensor<4xf32>
  graph.variable @w2 {trainable, init = #graph.uniform<fan_in>} : tensor<4x1xf32>
  graph.variable @b2 {trainable, init = 0.1} : tensor<1xf32>

  func.func @predict(%x: tensor<?x1xf32>) -> tensor<?x1xf32> {
    %w1 = graph.read @w1
    %b1 = graph.read @b1
    %w2 = graph.read @w2
    %b2 = graph.read @b2
    %z1 = nn.dense %x, %w1, %b1
    %h1 = nn.tanh %z1
    %y = nn.dense %h1, %w2, %b2
    return %y
  }

  func.func @loss(%x: tensor<?x1xf32>, %target: tensor<?x1xf32>) -> tensor<f32> {
    %y = call @predict(%x)
    %each = nn.squared_error %y, %target
    %loss = nn.mean %each
    return %loss
  }

  // 50 evenly spaced points in [0.75, 1.5).
  func.func @data() {
    %i = graph.iota : tensor<50x1xf32>
    %offset = graph.multiply %i, 0.015
    %x = graph.add %offset, 0.75
    %target = graph.log %x
    return %x, %target
  }
}
