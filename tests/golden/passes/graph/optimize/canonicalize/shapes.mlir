// RUN: irc opt %s --canonicalize | filecheck %s

// CHECK-LABEL: func.func @round_trips
// CHECK-NEXT:    return %x
func.func @round_trips(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %a = graph.transpose %x
  %b = graph.transpose %a {permutation = [1, 0]}
  %c = graph.reshape %b : tensor<6xf32>
  %d = graph.reshape %c : tensor<2x3xf32>
  %e = graph.reverse %d
  %f = graph.reverse %e {axes = [1, 0]}
  %g = graph.cast %f : tensor<*xf32>
  return %g
}

// CHECK-LABEL: func.func @product
// CHECK-NEXT:    %z = graph.contract %x, %w {spec = "ki,jk->ji"}
// CHECK-NEXT:    return %z
func.func @product(%x: tensor<3x2xf32>, %w: tensor<4x3xf32>) {
  %xt = graph.transpose %x
  %wt = graph.transpose %w
  %y = graph.contract %xt, %wt {spec = "ik,kj->ij"}
  %z = graph.transpose %y
  return %z
}

// CHECK-LABEL: func.func @slices
// CHECK-NEXT:    graph.slice %x {start = [3], step = [6], stop = [17]} : tensor<3xf32>
// CHECK-NEXT:    return
func.func @slices(%x: tensor<20xf32>) {
  %a = graph.slice %x {start = [1], stop = [19], step = [2]}
  %b = graph.slice %a {start = [1], stop = [8], step = [3]}
  return %b
}

// CHECK-LABEL: func.func @part
// CHECK-NEXT:    return %y
func.func @part(%x: tensor<2xf32>, %y: tensor<3xf32>) {
  %both = graph.concat %x, %y
  %second = graph.slice %both {start = [2], stop = [5]}
  return %second
}

// Parts may be empty or symbolic. A slice across two of them stays.
// CHECK-LABEL: func.func @parts
// CHECK:         %across = graph.slice %all
// CHECK-NEXT:    return %x, %y, %z, %across
func.func @parts(%x: tensor<2xf32>, %none: tensor<0xf32>, %y: tensor<?xf32, "n">, %z: tensor<3xf32>) {
  %all = graph.concat %none, %x, %none, %y, %z, %none
  %first = graph.slice %all {start = [0], stop = [2]}
  %middle = graph.slice %all {start = [2], stop = [#irc.size<n + 2>]}
  %last = graph.slice %all {start = [#irc.size<n + 2>], stop = [#irc.size<n + 5>]}
  %across = graph.slice %all {start = [1], stop = [3]}
  return %first, %middle, %last, %across
}

// CHECK-LABEL: func.func @sum_of_one
// CHECK-NEXT:    graph.reshape %x : tensor<3xf32>
func.func @sum_of_one(%x: tensor<3x1xf32>) {
  %sum = graph.reduce %x {combine = "add", axes = [1]}
  return %sum
}

// Two unknown sizes need not be the same.
// CHECK-LABEL: func.func @unknown
// CHECK:         graph.concat %x, %x
func.func @unknown(%x: tensor<?xf32>) {
  %twice = graph.concat %x, %x
  return %twice
}

// Rows that are copies of one are multiplied once.
// CHECK-LABEL: func.func @repeated_rows
// CHECK-NEXT:    graph.contract %x, %w {{.*}} : tensor<8x1x5xf32>
// CHECK-NEXT:    graph.broadcast_to {{.*}} : tensor<8x64x5xf32>
func.func @repeated_rows(%x: tensor<8x1x4xf32>, %w: tensor<4x5xf32>) {
  %wide = graph.broadcast_to %x : tensor<8x64x4xf32>
  %y = graph.contract %wide, %w {spec = "bti,io->bto"}
  return %y
}
