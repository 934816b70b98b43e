// One rectified layer learns to move a number to the next column and add 1 to it.
//
//   irc train samples/plus_one.mlir
//   irc run samples/plus_one.mlir --entry predict --weights weights.safetensors \
//       --input 1x4xf32=3,0,0,0

module attributes {
  irc.train = {learning_rate = 0.05, batch_size = 1, steps = 1000, shuffle = false},
  irc.data = @data
} {
  graph.variable @w {trainable, init = #graph.uniform<fan_in>} : tensor<4x4xf32>
  graph.variable @b {trainable, init = 0.1} : tensor<4xf32>

  func.func @predict(%x: tensor<?x4xf32>) -> tensor<?x4xf32> {
    %w = graph.read @w
    %b = graph.read @b
    %z = nn.dense %x, %w, %b
    %y = nn.relu %z
    return %y
  }

  func.func @loss(%x: tensor<?x4xf32>, %target: tensor<?x4xf32>) -> tensor<f32> {
    %y = call @predict(%x)
    %each = nn.squared_error %y, %target
    %loss = nn.mean %each
    return %loss
  }

  // [t, 0, 0, 0] and [0, t + 1, 0, 0], for t from 0 to 8.
  func.func @data() {
    %t = graph.iota : tensor<9x1xf32>
    %next = graph.add %t, 1
    %x = graph.pad %t {low = [0, 0], high = [0, 3]}
    %target = graph.pad %next {low = [0, 1], high = [0, 2]}
    return %x, %target
  }
}
