// One 3x3 filter tells images of a line (class 0) from images of a cross (class 1).
//
//   irc train samples/line_or_cross.mlir

module attributes {
  irc.train = {learning_rate = 0.01, momentum = 0.9, batch_size = 7, steps = 500, shuffle = false},
  irc.data = @data
} {
  graph.variable @w1 {trainable, init = #graph.uniform<fan_in>} : tensor<3x3x1x1xf32>
  graph.variable @b1 {trainable, init = 0.1} : tensor<1xf32>
  graph.variable @w2 {trainable, init = #graph.uniform<fan_in>} : tensor<36x2xf32>
  graph.variable @b2 {trainable, init = 0.1} : tensor<2xf32>

  func.func @predict(%x: tensor<?x8x8x1xf32>) -> tensor<?x2xf32> {
    %w1 = graph.read @w1
    %b1 = graph.read @b1
    %w2 = graph.read @w2
    %b2 = graph.read @b2
    %z = nn.conv2d %x, %w1, %b1
    %h = nn.tanh %z
    %scores = nn.dense %h, %w2, %b2
    return %scores
  }

  func.func @loss(%x: tensor<?x8x8x1xf32>, %label: tensor<?x1xi64>) -> tensor<f32> {
    %scores = call @predict(%x)
    %each = nn.softmax_cross_entropy %scores, %label
    %loss = nn.mean %each
    return %loss
  }

  // 500 images with row k lit, and by the toss of a coin column k too, for k from 1 to 6.
  func.func @data() {
    %place_key = graph.constant dense<[0, 1]> : tensor<2xui32>
    %coin_key = graph.constant dense<[0, 2]> : tensor<2xui32>
    %place = graph.random_uniform %place_key {low = 1, high = 7} : tensor<500x1x1x1xf32>
    %k = graph.floor %place
    %coin = graph.random_uniform %coin_key : tensor<500x1x1x1xf32>
    %is_cross = graph.less %coin, 0.5
    %row = graph.iota {axis = 0} : tensor<8x8x1xf32>
    %column = graph.iota {axis = 1} : tensor<8x8x1xf32>
    %in_row = graph.equal %row, %k
    %in_column = graph.equal %column, %k
    %in_upright = graph.logical_and %in_column, %is_cross
    %is_lit = graph.logical_or %in_row, %in_upright
    // Training fits rows to their parameters, and converts them.
    return %is_lit, %is_cross
  }
}
