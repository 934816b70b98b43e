// Learns the weights of the entries in bags. The table is not trainable, so it stays as it is.
//
//   irc train samples/bag_weights.mlir
//   irc run samples/bag_weights.mlir --entry predict --weights weights.safetensors \
//       --input 10xi64=9,8,7,6,5,4,3,2,1,0 5xi32=2

module attributes {
  irc.train = {learning_rate = 0.001, steps = 1000},
  irc.data = [
    dense<[9, 8, 7, 6, 5, 4, 3, 2, 1, 0]> : tensor<10xi64>,
    dense<2> : tensor<5xi32>,
    dense<[10, 7, 6, 3, 2]> : tensor<5xf32>
  ]
} {
  graph.variable @table {init = dense<[1, 2, 3, 4, 5, 6, 7, 8, 9, 10]> : tensor<10xf32>}
      : tensor<10xf32>
  graph.variable @weights {trainable, init = #graph.uniform<-1, 1>} : tensor<10xf32>

  func.func @predict(%ids: tensor<10xi64>, %lengths: tensor<5xi32>) {
    %table = graph.read @table
    %weights = graph.read @weights
    %sums = nn.bag_sum %table, %ids, %lengths, %weights
    return %sums
  }

  func.func @loss(%ids: tensor<10xi64>, %lengths: tensor<5xi32>, %target: tensor<5xf32>) {
    %sums = call @predict(%ids, %lengths)
    %each = nn.squared_error %sums, %target
    %loss = graph.sum %each
    return %loss
  }
}
