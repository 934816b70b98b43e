// RUN: irc opt %s --dce | filecheck %s

graph.variable @v : tensor<f32>

// CHECK-NOT: @unused
func.func private @unused() {
  return
}

// Assignments and checks stay.
// CHECK-LABEL: func.func @effects
// CHECK-NEXT:    graph.assign @v, %x
// CHECK-NEXT:    graph.check_range
// CHECK-NEXT:    return
func.func @effects(%x: tensor<f32>, %i: tensor<i32>) {
  %old = graph.read @v
  %sum = graph.add %old, %x
  graph.assign @v, %x
  graph.check_range %i {high = 2}
  return
}

// CHECK-LABEL: func.func @branch
// CHECK-NEXT:    %used = graph.cond %p
// CHECK-NEXT:      graph.yield %x
func.func @branch(%p: tensor<i1>, %x: tensor<f32>, %y: tensor<f32>) {
  %used, %unused = graph.cond %p ({
    %e = graph.exp %x
    graph.yield %x, %e
  }, {
    graph.yield %y, %y
  })
  return %used
}

// A carry that only feeds itself goes, and so do its sequence and an unused stack.
// CHECK-LABEL: func.func @scan
// CHECK-NEXT:    %power = graph.scan %x ({
// CHECK-NEXT:    ^bb0(%p: tensor<f32>):
// CHECK-NEXT:      %square = graph.multiply %p, %p
// CHECK-NEXT:      graph.yield %square
// CHECK-NEXT:    }) {carry_count = 1, length = 3}
func.func @scan(%x: tensor<f32>, %ys: tensor<3xf32>) {
  %sum, %power, %all = graph.scan %x, %x, %ys ({
  ^bb0(%s, %p, %y):
    %more = graph.add %s, %y
    %square = graph.multiply %p, %p
    graph.yield %more, %square, %more
  }) {carry_count = 2}
  return %power
}

// What the condition tests stays, though its result is unused.
// CHECK-LABEL: func.func @while
// CHECK-NEXT:    %count, %power = graph.while %n, %x
// CHECK-NOT:     graph.sin
func.func @while(%n: tensor<i32>, %x: tensor<f32>) {
  %count, %power, %wave = graph.while %n, %x, %x ({
  ^bb0(%k, %p, %w):
    %more = graph.greater %k, 0
    graph.yield %more
  }, {
  ^bb0(%k, %p, %w):
    %fewer = graph.subtract %k, 1
    %square = graph.multiply %p, %p
    %s = graph.sin %w
    graph.yield %fewer, %square, %s
  })
  return %power
}
