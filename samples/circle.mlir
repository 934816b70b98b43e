// Tells the points inside a circle (class 1) from those in the ring around it (class 0).
//
//   irc train samples/circle.mlir
//   irc run samples/circle.mlir --entry predict --weights weights.safetensors \
//       --input 2x2xf32=0,0,1,1

module attributes {
  irc.train = {learning_rate = 0.01, momentum = 0.9, batch_size = 11, steps = 4000, shuffle = false},
  irc.data = @data
} {
  graph.variable @w1 {trainable, init = #graph.uniform<fan_in>} : tensor<2x8xf32>
  graph.variable @b1 {trainable, init = 0.1} : tensor<8xf32>
  graph.variable @w2 {trainable, init = #graph.uniform<fan_in>} : tensor<8x2xf32>
  graph.variable @b2 {trainable, init = 0.1} : tensor<2xf32>

  func.func @predict(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
    %w1 = graph.read @w1
    %b1 = graph.read @b1
    %w2 = graph.read @w2
    %b2 = graph.read @b2
    %z1 = nn.dense %x, %w1, %b1
    %h1 = nn.tanh %z1
    %scores = nn.dense %h1, %w2, %b2
    return %scores
  }

  func.func @loss(%x: tensor<?x2xf32>, %label: tensor<?x1xi64>) -> tensor<f32> {
    %scores = call @predict(%x)
    %each = nn.softmax_cross_entropy %scores, %label
    %loss = nn.mean %each
    return %loss
  }

  // 230 points, by turns within a radius of 0.4, and between 0.4 and 1.2.
  func.func @data() {
    %angle_key = graph.constant dense<[0, 1]> : tensor<2xui32>
    %radius_key = graph.constant dense<[0, 2]> : tensor<2xui32>
    %angle = graph.random_uniform %angle_key {high = 6.2831853} : tensor<230x1xf32>
    %inner = graph.random_uniform %radius_key {high = 0.4} : tensor<230x1xf32>
    %outer = graph.random_uniform %radius_key {low = 0.4, high = 1.2} : tensor<230x1xf32>
    %row = graph.iota : tensor<230x1xi64>
    %parity = graph.remainder %row, 2
    %is_inside = graph.equal %parity, 0
    %radius = graph.where %is_inside, %inner, %outer
    %cos = graph.cos %angle
    %sin = graph.sin %angle
    %direction = graph.concat %cos, %sin {axis = 1}
    %x = graph.multiply %direction, %radius
    %label = graph.astype %is_inside : tensor<230x1xi64>
    return %x, %label
  }
}
