// RUN: irc opt %s --lower-to-kernel --fuse --parallelize --parallelize-loops | filecheck %s

// Each row of the state depends on that row alone.
// CHECK-LABEL: func.func @batch
// CHECK:         }) {irc.by_rows}
func.func @batch(%start: tensor<32x96xf32>, %w: tensor<96x96xf32>) {
  %last, %all = graph.scan %start ({
  ^bb0(%h: tensor<32x96xf32>):
    %z = graph.matmul %h, %w
    %next = graph.tanh %z
    graph.yield %next, %next
  }) {length = 10}
  return %all
}

// Here each row needs all the others.
// CHECK-LABEL: func.func @mixing
// CHECK-NOT:     irc.by_rows
func.func @mixing(%start: tensor<96x32xf32>, %w: tensor<96x96xf32>) {
  %last, %all = graph.scan %start ({
  ^bb0(%h: tensor<96x32xf32>):
    %z = graph.matmul %w, %h
    %next = graph.tanh %z
    graph.yield %next, %next
  }) {length = 10}
  return %all
}
