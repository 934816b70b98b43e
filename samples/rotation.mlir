// A network with two inputs learns whether one 3x3 pattern of bits is the other with its outer ring
// turned (class 1).
//
//   irc train samples/rotation.mlir

module attributes {
  irc.train = {learning_rate = 0.15, batch_size = 17, steps = 200, shuffle = false},
  irc.data = @data
} {
  graph.variable @w_a {trainable, init = #graph.uniform<fan_in>} : tensor<9x10xf32>
  graph.variable @b_a {trainable, init = 0.1} : tensor<10xf32>
  graph.variable @w_b {trainable, init = #graph.uniform<fan_in>} : tensor<9x10xf32>
  graph.variable @b_b {trainable, init = 0.1} : tensor<10xf32>
  graph.variable @w1 {trainable, init = #graph.uniform<fan_in>} : tensor<20x30xf32>
  graph.variable @b1 {trainable, init = 0.1} : tensor<30xf32>
  graph.variable @w2 {trainable, init = #graph.uniform<fan_in>} : tensor<30x2xf32>
  graph.variable @b2 {trainable, init = 0.1} : tensor<2xf32>

  func.func @predict(%a: tensor<?x3x3xf32>, %b: tensor<?x3x3xf32>) -> tensor<?x2xf32> {
    %w_a = graph.read @w_a
    %b_a = graph.read @b_a
    %w_b = graph.read @w_b
    %b_b = graph.read @b_b
    %w1 = graph.read @w1
    %b1 = graph.read @b1
    %w2 = graph.read @w2
    %b2 = graph.read @b2
    %z_a = nn.dense %a, %w_a, %b_a
    %z_b = nn.dense %b, %w_b, %b_b
    %h_a = nn.relu %z_a
    %h_b = nn.relu %z_b
    %both = graph.concat %h_a, %h_b {axis = 1}
    %z = nn.dense %both, %w1, %b1
    %h = nn.relu %z
    %scores = nn.dense %h, %w2, %b2
    return %scores
  }

  func.func @loss(%a: tensor<?x3x3xf32>, %b: tensor<?x3x3xf32>, %label: tensor<?x1xi64>) {
    %scores = call @predict(%a, %b)
    %each = nn.softmax_cross_entropy %scores, %label
    %loss = nn.mean %each
    return %loss
  }

  // 50 pairs. A pattern is drawn as its ring of 8 and then its centre, and laid out last.
  func.func @data() {
    %first_key = graph.constant dense<[0, 1]> : tensor<2xui32>
    %other_key = graph.constant dense<[0, 2]> : tensor<2xui32>
    %turn_key = graph.constant dense<[0, 3]> : tensor<2xui32>
    %coin_key = graph.constant dense<[0, 4]> : tensor<2xui32>
    %first = graph.random_bits %first_key : tensor<50x9xui8>
    %other = graph.random_bits %other_key : tensor<50x9xui8>
    %turn = graph.random_bits %turn_key : tensor<50x1xi32>
    %coin = graph.random_uniform %coin_key : tensor<50x1xf32>
    %place = graph.iota : tensor<9xi32>
    %moved = graph.add %place, %turn
    %around = graph.remainder %moved, 8
    %is_ring = graph.less %place, 8
    %source = graph.where %is_ring, %around, %place
    %turned = graph.take_along_axis %first, %source
    %is_turned = graph.less %coin, 0.5
    %second = graph.where %is_turned, %turned, %other
    %grid = graph.constant dense<[[0, 1, 2], [7, 8, 3], [6, 5, 4]]>
    %bytes_a = graph.take %first, %grid {axis = 1}
    %bytes_b = graph.take %second, %grid {axis = 1}
    %a = graph.bitwise_and %bytes_a, 1
    %b = graph.bitwise_and %bytes_b, 1
    return %a, %b, %is_turned
  }
}
