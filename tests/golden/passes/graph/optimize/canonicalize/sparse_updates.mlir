// RUN: irc opt %s --canonicalize | filecheck %s

// A step of an embedding table touches only the rows that were looked up, and still checks them.
// CHECK-LABEL: func.func @step
// CHECK-NEXT:    %[[MINUS:.*]] = graph.negative %rate
// CHECK-NEXT:    %[[STEP:.*]] = graph.multiply %[[MINUS]], %rows
// CHECK-NEXT:    %new = graph.scatter %table, %[[STEP]], %ids {combine = "add"}
// CHECK-NEXT:    return %new
func.func @step(%table: tensor<100x4xf32>, %ids: tensor<2xi32>, %rows: tensor<2x4xf32>, %rate: tensor<f32>) {
  %zeros = graph.constant 0.0 : tensor<100x4xf32>
  %gradient = graph.scatter %zeros, %rows, %ids {combine = "add"}
  %change = graph.multiply %gradient, %rate
  %new = graph.subtract %table, %change
  return %new
}

// CHECK-LABEL: func.func @two_lookups
// CHECK-NOT:     graph.broadcast_to
// CHECK-COUNT-2: graph.scatter
// CHECK-NEXT:    return
func.func @two_lookups(%table: tensor<100xf32>, %i: tensor<2xi32>, %j: tensor<2xi32>, %rows: tensor<2xf32>) {
  %zeros = graph.constant 0.0 : tensor<100xf32>
  %first = graph.scatter %zeros, %rows, %i {combine = "add"}
  %second = graph.scatter %zeros, %rows, %j {combine = "add"}
  %gradient = graph.add %first, %second
  %new = graph.add %table, %gradient
  return %new
}

// A gradient that is needed whole is made once.
// CHECK-LABEL: func.func @also_returned
// CHECK:         graph.subtract %table, %gradient
func.func @also_returned(%table: tensor<100xf32>, %ids: tensor<2xi32>, %rows: tensor<2xf32>) {
  %zeros = graph.constant 0.0 : tensor<100xf32>
  %gradient = graph.scatter %zeros, %rows, %ids {combine = "add"}
  %new = graph.subtract %table, %gradient
  return %new, %gradient
}
