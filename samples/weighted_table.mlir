// Learns a table whose entries, each times a given weight and summed in bags, give the targets.
//
//   irc train samples/weighted_table.mlir

module attributes {
  irc.train = {learning_rate = 0.3, steps = 1000},
  irc.data = [
    dense<[9, 8, 7, 6, 5, 4, 3, 2, 1, 0]> : tensor<10xi64>,
    dense<2> : tensor<5xi32>,
    dense<[0.75, 0.25, 0.75, 0.25, 0.75, 0.25, 0.75, 0.25, 0.75, 0.25]> : tensor<10xf32>,
    dense<[1, 2, 3, 4, 5]> : tensor<5xf32>
  ]
} {
  graph.variable @table {trainable, init = #graph.uniform<-5, 5>} : tensor<10xf32>

  func.func @predict(%ids: tensor<10xi64>, %lengths: tensor<5xi32>, %weights: tensor<10xf32>) {
    %table = graph.read @table
    %sums = nn.bag_sum %table, %ids, %lengths, %weights
    return %sums
  }

  func.func @loss(%ids: tensor<10xi64>, %lengths: tensor<5xi32>, %weights: tensor<10xf32>,
                  %target: tensor<5xf32>) {
    %sums = call @predict(%ids, %lengths, %weights)
    %each = nn.squared_error %sums, %target
    %loss = graph.sum %each
    return %loss
  }
}
