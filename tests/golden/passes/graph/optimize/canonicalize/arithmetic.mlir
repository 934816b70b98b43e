// RUN: irc opt %s --canonicalize | filecheck %s

// CHECK-LABEL: func.func @identities
// CHECK-NEXT:    return %x, %i
func.func @identities(%x: tensor<3xf32>, %i: tensor<3xi32>) {
  %a = graph.multiply 1.0, %x
  %b = graph.divide %a, 1.0
  %c = graph.subtract %b, 0.0
  %d = graph.add %c, -0.0
  %e = graph.negative %d
  %f = graph.negative %e
  %j = graph.add %i, 0
  return %f, %j
}

// These would change -0.0, NaN or the rounding.
// CHECK-LABEL: func.func @not_identities
// CHECK:         graph.add
// CHECK:         graph.subtract
// CHECK:         graph.multiply
// CHECK:         graph.divide
func.func @not_identities(%x: tensor<3xf32>) {
  %a = graph.add %x, 0.0
  %b = graph.subtract %a, -0.0
  %c = graph.multiply %b, 0.0
  %d = graph.divide %c, 3.0
  return %d
}

// CHECK-LABEL: func.func @cheaper
// CHECK-NEXT:    %[[QUARTER:.*]] = graph.constant 0.25
// CHECK-NEXT:    %a = graph.multiply %x, %[[QUARTER]]
// CHECK-NEXT:    %b = graph.multiply %a, %a
func.func @cheaper(%x: tensor<3xf32>) {
  %a = graph.divide %x, 4.0
  %b = graph.pow %a, 2.0
  return %b
}

// Scalars stay scalars for as long as they can.
// CHECK-LABEL: func.func @broadcasts
// CHECK-NEXT:    %[[E:.*]] = graph.exp %s : tensor<f32>
// CHECK-NEXT:    %y = graph.multiply %[[E]], %x
func.func @broadcasts(%s: tensor<f32>, %x: tensor<3xf32>) {
  %wide = graph.broadcast_to %s : tensor<3xf32>
  %e = graph.exp %wide
  %y = graph.multiply %e, %x
  return %y
}

// The total of a softmax is at least 1, so one reciprocal serves its row. Any other may be tiny.
// CHECK-LABEL: func.func @softmax
// CHECK-NOT:     graph.maximum
// CHECK:         %[[SCALE:.*]] = graph.divide %{{.*}}, %total
// CHECK-NEXT:    %y = graph.multiply %e, %[[SCALE]]
// CHECK:         %z = graph.divide %x, %other
func.func @softmax(%x: tensor<4x8xf32>) {
  %top = graph.reduce %x {axes = [1], combine = "maximum", keepdims}
  %same = graph.maximum %top, -inf
  %shifted = graph.subtract %x, %same
  %e = graph.exp %shifted
  %total = graph.reduce %e {axes = [1], combine = "add", keepdims}
  %y = graph.divide %e, %total
  %other = graph.reduce %x {axes = [1], combine = "add", keepdims}
  %z = graph.divide %x, %other
  return %y, %z
}
