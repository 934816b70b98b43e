// RUN: irc opt %s --validation-step="batch-size=8" | filecheck %s

// Accuracy comes from the operands of the cross-entropy.
// CHECK-LABEL: func.func @validation_step
// CHECK:         %guess = graph.argmax %z_batch
// CHECK:         %is_right = graph.equal %guess
// CHECK:         %labelled = graph.constant 8 : tensor<i32>
// CHECK-NEXT:    return %loss, %right, %labelled
func.func @loss(%z: tensor<?x3xf32>, %y: tensor<?x1xi64>) -> tensor<f32> {
  %each = nn.softmax_cross_entropy %z, %y
  %loss = nn.mean %each
  return %loss
}
