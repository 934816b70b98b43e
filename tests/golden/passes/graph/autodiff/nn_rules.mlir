// RUN: irc opt %s --inline --autodiff --lower-to-graph --cse --dce | filecheck %s

// The loss and its gradient share one exponential and one check of the labels.
// CHECK-LABEL: func.func @loss_and_gradient
// CHECK:         graph.check_range %labels {high = 10, what = "label"}
// CHECK-NOT:     graph.check_range
// CHECK:         graph.exp
// CHECK-NOT:     graph.exp
// CHECK-NOT:     graph.check_range
// CHECK:         return
func.func @loss_and_gradient(%z: tensor<8x10xf32>, %labels: tensor<8xi64>) {
  %loss = call @loss(%z, %labels)
  %dz = graph.grad @loss(%z, %labels)
  return %loss, %dz
}

func.func private @loss(%z: tensor<8x10xf32>, %labels: tensor<8xi64>) {
  %each = nn.softmax_cross_entropy %z, %labels
  return %each
}

// The gradient of relu looks at its result, so that its operand need not be kept.
// CHECK-LABEL: func.func @relu_gradient
// CHECK:         %y = graph.where
// CHECK:         graph.less_equal %y,
func.func @relu_gradient(%x: tensor<8xf32>) {
  %dx = graph.grad @relu(%x)
  return %dx
}

func.func private @relu(%x: tensor<8xf32>) {
  %y = nn.relu %x
  return %y
}
