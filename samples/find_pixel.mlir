// Learns the row and the column of the one lit pixel in an image.
//
//   irc train samples/find_pixel.mlir

module attributes {
  irc.train = {learning_rate = 0.01, momentum = 0.9, batch_size = 10, steps = 400, shuffle = false},
  irc.data = @data
} {
  graph.variable @w1 {trainable, init = #graph.uniform<fan_in>} : tensor<100x6xf32>
  graph.variable @b1 {trainable, init = 0.1} : tensor<6xf32>
  graph.variable @w2 {trainable, init = #graph.uniform<fan_in>} : tensor<6x2xf32>
  graph.variable @b2 {trainable, init = 0.1} : tensor<2xf32>

  func.func @predict(%x: tensor<?x10x10x1xf32>) -> tensor<?x2xf32> {
    %w1 = graph.read @w1
    %b1 = graph.read @b1
    %w2 = graph.read @w2
    %b2 = graph.read @b2
    %z1 = nn.dense %x, %w1, %b1
    %h1 = nn.relu %z1
    %y = nn.dense %h1, %w2, %b2
    return %y
  }

  func.func @loss(%x: tensor<?x10x10x1xf32>, %target: tensor<?x2xf32>) -> tensor<f32> {
    %y = call @predict(%x)
    %each = nn.squared_error %y, %target
    %loss = nn.mean %each
    return %loss
  }

  func.func @data() {
    %key = graph.constant dense<[0, 1]> : tensor<2xui32>
    %place = graph.random_uniform %key {high = 100} : tensor<1000x1xf32>
    %pixel = graph.floor %place
    %every = graph.iota : tensor<100xf32>
    %is_lit = graph.equal %every, %pixel
    %x = graph.reshape %is_lit : tensor<1000x10x10x1xi1>
    %row = graph.floor_divide %pixel, 10
    %column = graph.remainder %pixel, 10
    %target = graph.concat %row, %column {axis = 1}
    return %x, %target
  }
}
