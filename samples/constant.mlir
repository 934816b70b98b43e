// A 4-10-4 network learns to answer 0.9 to an input of 0.15.
//
//   irc train samples/constant.mlir
//   irc run samples/constant.mlir --entry predict --weights weights.safetensors \
//       --input 1x4xf32=0.15

module attributes {
  irc.train = {learning_rate = 0.05, batch_size = 1, steps = 1000, shuffle = false},
  irc.data = [dense<0.15> : tensor<1x4xf32>, dense<0.9> : tensor<1x4xf32>]
} {
  graph.variable @w1 {trainable, init = #graph.uniform<fan_in>} : tensor<4x10xf32>
  graph.variable @b1 {trainable, init = 0.1} : tensor<10xf32>
  graph.variable @w2 {trainable, init = #graph.uniform<fan_in>} : tensor<10x4xf32>
  graph.variable @b2 {trainable, init = 0.1} : tensor<4xf32>

  func.func @predict(%x: tensor<?x4xf32>) -> tensor<?x4xf32> {
    %w1 = graph.read @w1
    %b1 = graph.read @b1
    %w2 = graph.read @w2
    %b2 = graph.read @b2
    %z1 = nn.dense %x, %w1, %b1
    %h1 = nn.sigmoid %z1
    %y = nn.dense %h1, %w2, %b2
    return %y
  }

  func.func @loss(%x: tensor<?x4xf32>, %target: tensor<?x4xf32>) -> tensor<f32> {
    %y = call @predict(%x)
    %each = nn.squared_error %y, %target
    %loss = nn.mean %each
    return %loss
  }
}
