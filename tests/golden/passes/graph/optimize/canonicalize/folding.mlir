// RUN: irc opt %s --canonicalize | filecheck %s

// CHECK-LABEL: func.func @remainder
// CHECK-NEXT:    %r = graph.constant 1 : tensor<i32>
// CHECK-NEXT:    return %r
func.func @remainder() {
  %a = graph.constant -7
  %r = graph.remainder %a, 4
  return %r
}

// Splats and iotas are never written out.
// CHECK-LABEL: func.func @large
// CHECK-NEXT:    graph.constant 6.0 : tensor<f32>
// CHECK-NEXT:    graph.broadcast_to %{{.*}} : tensor<1000x1000xf32>
// CHECK-NEXT:    graph.iota
func.func @large() {
  %twos = graph.constant 2.0 : tensor<1000x1000xf32>
  %sixes = graph.multiply %twos, 3.0
  %i = graph.iota : tensor<1000xi32>
  return %sixes, %i
}

// A check that passes goes. One that fails is left to fail if the program gets there.
// CHECK-LABEL: func.func @checks
// CHECK-NEXT:    graph.constant
// CHECK-NEXT:    graph.check_range %i {high = 2}
// CHECK-NEXT:    return
func.func @checks() {
  %i = graph.constant dense<[0, 2]> : tensor<2xi32>
  graph.check_range %i {high = 3}
  graph.check_range %i {high = 2}
  return
}
