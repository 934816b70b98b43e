// RUN: irc opt %s --lower-to-graph --sink-transposes | filecheck %s

// Between two convolutions, a bias, an activation and a pooling all keep the channels last.
// CHECK-LABEL: func.func @channels_first
// CHECK:         graph.contract
// CHECK-NOT:     graph.transpose {{.*}}x8x8
// CHECK:         graph.tanh {{.*}} : tensor<2x8x8x4xf32>
// CHECK-NEXT:    graph.windows {{.*}} {axes = [1, 2],
// CHECK-NEXT:    graph.reduce {{.*}} : tensor<2x4x4x4xf32>
// CHECK-NEXT:    graph.windows
// CHECK-NEXT:    graph.contract
func.func @channels_first(%x: tensor<2x8x8x4xf32>, %w: tensor<1x1x4x4xf32>, %b: tensor<4x1x1xf32>) {
  %y = nn.conv2d %x, %w
  %first = graph.transpose %y {permutation = [0, 3, 1, 2]}
  %shifted = graph.add %first, %b
  %h = graph.tanh %shifted
  %pooled = graph.reduce_window %h {axes = [2, 3], combine = "maximum", size = 2, stride = 2}
  %last = graph.transpose %pooled {permutation = [0, 2, 3, 1]}
  %z = nn.conv2d %last, %w
  return %z
}

// It would only move to the other operand.
// CHECK-LABEL: func.func @one_side
// CHECK-NEXT:    %t = graph.transpose %x
// CHECK-NEXT:    %sum = graph.add %t, %y
func.func @one_side(%x: tensor<3x4xf32>, %y: tensor<4x3xf32>) {
  %t = graph.transpose %x
  %sum = graph.add %t, %y
  return %sum
}
