// RUN: irc opt %s --lower-to-graph --sort-by-counting | filecheck %s

// Each element goes to the place that the number of smaller ones gives it.
// CHECK-LABEL: func.func @short
// CHECK:         %place = graph.reduce %{{.*}} {axes = [2], combine = "add"} : tensor<100x10xi32>
// CHECK:         graph.scatter
// CHECK-NOT:     graph.sort_by
func.func @short(%x: tensor<100x10xf32>) {
  %order = graph.argsort %x
  return %order
}

// Comparing all pairs of a long line would be slow, and values alone go through a network.
// CHECK-LABEL:   func.func @others
// CHECK-COUNT-2:   graph.sort_by
func.func @others(%long: tensor<1000xf32>, %short: tensor<10xf32>) {
  %order = graph.argsort %long
  %values = graph.sort %short
  return %order, %values
}
