// RUN: irc opt %s --lower-to-graph --winograd | filecheck %s

// The relu goes into both branches, where it fuses.
// CHECK-LABEL: func.func @constant_filters
// CHECK:         graph.contract {{.*}} {spec = "nhxywi,xyio->nhxywo"} : tensor<1x4x6x6x4x32xf32>
// CHECK:         graph.isfinite
// CHECK-NEXT:    graph.cond
// CHECK:           graph.where
// CHECK:         }, {
// CHECK:           graph.contract {{.*}} {irc.direct,
// CHECK:           graph.where
func.func @constant_filters(%x: tensor<1x18x18x32xf32>) {
  %w = graph.constant 0.5 : tensor<3x3x32x32xf32>
  %y = nn.conv2d %x, %w
  %z = nn.relu %y
  return %z
}

// With few channels, the transforms would cost more than they save.
// CHECK-LABEL: func.func @narrow
// CHECK-NOT:     graph.cond
func.func @narrow(%x: tensor<1x18x18x3xf32>) {
  %w = graph.constant 0.5 : tensor<3x3x3x32xf32>
  %y = nn.conv2d %x, %w
  return %y
}
