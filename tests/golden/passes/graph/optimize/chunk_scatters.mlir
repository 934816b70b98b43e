// RUN: irc opt %s --chunk-scatters | filecheck %s

// Each of 16 chunks has its own histogram, and the 5 indices left over follow.
// CHECK-LABEL: func.func @histogram
// CHECK:         %partial = graph.scatter {{.*}} : tensor<16x256xf32>
// CHECK-NEXT:    graph.reduce %partial
// CHECK:         graph.slice %ids {start = [40000], stop = [40005]}
// CHECK-NEXT:    graph.scatter {{.*}} : tensor<256xf32>
func.func @histogram(%x: tensor<256xf32>, %weights: tensor<40005xf32>, %ids: tensor<40005xi32>) {
  %y = graph.scatter %x, %weights, %ids {combine = "add"}
  return %y
}

// Copies of a large target would cost more than the updates.
// CHECK-LABEL: func.func @sparse
// CHECK-NEXT:    graph.scatter %x
func.func @sparse(%x: tensor<90000xf32>, %weights: tensor<40005xf32>, %ids: tensor<40005xi32>) {
  %y = graph.scatter %x, %weights, %ids {combine = "add"}
  return %y
}
