// Logistic regression on raw numbers: tells two kinds of athlete apart by height in inches and
// weight in pounds.
//
//   irc train samples/sport.mlir
//   irc run samples/sport.mlir --entry predict --weights weights.safetensors \
//       --input 2x2xf32=86,260,63,155

module attributes {
  irc.train = {learning_rate = 0.05, batch_size = 200, steps = 2000, shuffle = false},
  irc.data = @data
} {
  graph.variable @w {trainable, init = #graph.uniform<fan_in>} : tensor<2x2xf32>
  graph.variable @b {trainable, init = 0.1} : tensor<2xf32>

  func.func @predict(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
    %w = graph.read @w
    %b = graph.read @b
    %scores = nn.dense %x, %w, %b
    return %scores
  }

  func.func @loss(%x: tensor<?x2xf32>, %label: tensor<?x1xi64>) -> tensor<f32> {
    %scores = call @predict(%x)
    %each = nn.softmax_cross_entropy %scores, %label
    %loss = nn.mean %each
    return %loss
  }

  // 100 of class 0, then 100 of class 1.
  func.func @data() {
    %key0 = graph.constant dense<[0, 1]> : tensor<2xui32>
    %key1 = graph.constant dense<[0, 2]> : tensor<2xui32>
    %key2 = graph.constant dense<[0, 3]> : tensor<2xui32>
    %key3 = graph.constant dense<[0, 4]> : tensor<2xui32>
    %tall = graph.random_uniform %key0 {low = 70, high = 88} : tensor<100x1xf32>
    %less = graph.random_uniform %key1 {low = -85, high = -55} : tensor<100x1xf32>
    %short = graph.random_uniform %key2 {low = 60, high = 76} : tensor<100x1xf32>
    %more = graph.random_uniform %key3 {low = 20, high = 50} : tensor<100x1xf32>
    %heavy = graph.fma %tall, 4, %less
    %light = graph.fma %short, 2, %more
    %height = graph.concat %tall, %short
    %weight = graph.concat %heavy, %light
    %x = graph.concat %height, %weight {axis = 1}
    %row = graph.iota : tensor<200x1xi64>
    %label = graph.floor_divide %row, 100
    return %x, %label
  }
}
