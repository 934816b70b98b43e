// RUN: irc opt %s --canonicalize --dce | filecheck %s

// CHECK-LABEL: func.func @decided
// CHECK-NEXT:    %s = graph.sin %x
// CHECK-NEXT:    return %s
func.func @decided(%x: tensor<f32>) {
  %no = graph.constant false
  %y = graph.cond %no ({
    graph.yield %x
  }, {
    %s = graph.sin %x
    graph.yield %s
  })
  return %y
}

// A carry that never changes is no carry.
// CHECK-LABEL: func.func @unchanging
// CHECK-NEXT:    %power = graph.scan %x ({
// CHECK:           graph.multiply %p, %y
// CHECK:         return %power, %y
func.func @unchanging(%x: tensor<f32>, %y: tensor<f32>) {
  %power, %same = graph.scan %x, %y ({
  ^bb0(%p, %factor):
    %next = graph.multiply %p, %factor
    graph.yield %next, %factor
  }) {carry_count = 2, length = 3}
  return %power, %same
}
