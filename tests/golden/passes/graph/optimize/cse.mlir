// RUN: irc opt %s --cse | filecheck %s

graph.variable @v : tensor<f32>

// CHECK-LABEL: func.func @commutative
// CHECK:         return %sum, %sum, %difference, %other_difference
func.func @commutative(%x: tensor<f32>, %y: tensor<f32>) {
  %sum = graph.add %x, %y
  %other_sum = graph.add %y, %x
  %difference = graph.subtract %x, %y
  %other_difference = graph.subtract %y, %x
  return %sum, %other_sum, %difference, %other_difference
}

// CHECK-LABEL: func.func @zeros
// CHECK:         return %plus, %minus, %plus
func.func @zeros() {
  %plus = graph.constant 0.0
  %minus = graph.constant -0.0
  %again = graph.constant 0.0
  return %plus, %minus, %again
}

// Reads agree until an assignment, which in a loop may come later in the text.
// CHECK-LABEL: func.func @reads
// CHECK:         %inside = graph.read @v
// CHECK:         return %first, %first, %after
func.func @reads() {
  %first = graph.read @v
  %second = graph.read @v
  graph.scan ({
    %inside = graph.read @v
    %more = graph.add %inside, 1.0
    graph.assign @v, %more
    graph.yield
  }) {carry_count = 0, length = 2}
  %after = graph.read @v
  return %first, %second, %after
}

// A branch may use what came before it, but not the other way round.
// CHECK-LABEL: func.func @scopes
// CHECK:         graph.yield %before
// CHECK:         graph.yield %inside
// CHECK:         %after = graph.sin %x
func.func @scopes(%p: tensor<i1>, %x: tensor<f32>) {
  %before = graph.exp %x
  %r = graph.cond %p ({
    %again = graph.exp %x
    graph.yield %again
  }, {
    %inside = graph.sin %x
    graph.yield %inside
  })
  %after = graph.sin %x
  return %r, %after
}

// Ops with regions merge if those are alike.
// CHECK-LABEL: func.func @regions
// CHECK:         return %left, %left, %right
func.func @regions(%x: tensor<4xf32>) {
  %left = graph.cumulative %x ({ ^bb0(%a, %b): graph.yield %a })
  %same = graph.cumulative %x ({ ^bb0(%c, %d): graph.yield %c })
  %right = graph.cumulative %x ({ ^bb0(%a, %b): graph.yield %b })
  return %left, %same, %right
}

// CHECK-LABEL: func.func @checks
// CHECK-NEXT:    graph.check_range %i {high = 4}
// CHECK-NEXT:    graph.check_range %i {high = 3}
// CHECK-NEXT:    return
func.func @checks(%i: tensor<i32>) {
  graph.check_range %i {high = 4}
  graph.check_range %i {high = 4}
  graph.check_range %i {high = 3}
  return
}

// Each of these is memory of its own.
// CHECK-LABEL: func.func @empties
// CHECK:         return %a, %b
func.func @empties() {
  %a = kernel.empty : tensor<4xf32>
  %b = kernel.empty : tensor<4xf32>
  return %a, %b
}

// CHECK-LABEL: func.func @buffers
// CHECK-NEXT:    %a = loop.alloc
// CHECK-NEXT:    %b = loop.alloc
// CHECK:         %again = loop.load %y[0]
func.func @buffers(%y: memref<1xf32> {irc.result}) {
  %a = loop.alloc : memref<1xf32>
  %b = loop.alloc : memref<1xf32>
  %v = loop.load %y[0]
  %twice = loop.add %v, %v
  loop.store %twice, %y[0]
  %again = loop.load %y[0]
  loop.store %again, %b[0]
  return
}

// Training gives each its own mask.
// CHECK-LABEL: func.func @dropouts
// CHECK:         return %a, %b
func.func @dropouts(%x: tensor<4xf32>) {
  %a = nn.dropout %x {rate = 0.5}
  %b = nn.dropout %x {rate = 0.5}
  return %a, %b
}
