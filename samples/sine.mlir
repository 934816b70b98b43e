// Ten hidden units fit two thirds of a sine wave.
//
//   irc train samples/sine.mlir
//   irc run samples/sine.mlir --entry predict --weights weights.safetensors \
//       --input 2x1xf32=1.57,3.14

module attributes {
  irc.train = {learning_rate = 0.2, batch_size = 50, steps = 2700, shuffle = false},
  irc.data = @data
} {
  graph.variable @w1 {trainable, init = #graph.uniform<fan_in>} : tensor<1x10xf32>
  graph.variable @b1 {trainable, init = 0.1} : tensor<10xf32>
  graph.variable @w2 {trainable, init = #graph.uniform<fan_in>} : tensor<10x1xf32>
  graph.variable @b2 {trainable, init = 0.1} : tensor<1xf32>

  func.func @predict(%x: tensor<?x1xf32>) -> tensor<?x1xf32> {
    %w1 = graph.read @w1
    %b1 = graph.read @b1
    %w2 = graph.read @w2
    %b2 = graph.read @b2
    %z1 = nn.dense %x, %w1, %b1
    %h1 = nn.sigmoid %z1
    %y = nn.dense %h1, %w2, %b2
    return %y
  }

  func.func @loss(%x: tensor<?x1xf32>, %target: tensor<?x1xf32>) -> tensor<f32> {
    %y = call @predict(%x)
    %each = nn.squared_error %y, %target
    %loss = nn.mean %each
    return %loss
  }

  // (sin x + 1) / 2 at 50 evenly spaced points in [0, 4).
  func.func @data() {
    %i = graph.iota : tensor<50x1xf32>
    %x = graph.multiply %i, 0.08
    %sine = graph.sin %x
    %target = graph.fma %sine, 0.5, 0.5
    return %x, %target
  }
}
