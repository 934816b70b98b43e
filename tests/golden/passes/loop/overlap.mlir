// RUN: irc opt %s --compile=target=x86-64-v3 | filecheck %s

// The last vector reaches back, so that it needs no mask.
// CHECK-LABEL: func.func @fresh
// CHECK-NOT:     count
// CHECK:         loop.store %{{.*}}[11]
func.func @fresh(%x: tensor<19xf32>) {
  %y = graph.negative %x
  return %y
}

// In place, that would negate five elements twice.
// CHECK-LABEL: func.func @in_place
// CHECK:         loop.store %{{.*}}[16] {count = 3}
func.func @in_place(%x: tensor<19xf32>) -> (tensor<19xf32> {irc.tied = 0}) {
  %y = graph.negative %x
  return %y
}
