// RUN: irc opt %s --lower-to-graph --winograd | filecheck %s

// The relu follows either way, and fuses with it.
// CHECK-LABEL: func.func @constant_filters
// CHECK:         graph.contract {{.*}} {spec = "nhxywi,xyio->nhxywo"} : tensor<1x6x6x6x6x32xf32>
// CHECK:         %z = graph.where
// CHECK:         graph.isfinite
// CHECK-NEXT:    graph.cond
// CHECK-NEXT:      graph.yield %z
// CHECK-NEXT:    }, {
// CHECK:           graph.contract {{.*}} {irc.direct,
// CHECK:           graph.where
func.func @constant_filters(%x: tensor<1x26x26x32xf32>) {
  %w = graph.constant 0.5 : tensor<3x3x32x32xf32>
  %y = nn.conv2d %x, %w
  %z = nn.relu %y
  return %z
}

graph.variable @w : tensor<32x32x3x3xf32>

// Frozen filters are transformed by an op, which runs ahead of the calls. Padding is gathered.
// This image is too small for tiles of 4×4.
// CHECK-LABEL: func.func @frozen_filters
// CHECK:         graph.gather %x, %row, %column
// CHECK:         graph.contract %taps, %w {spec = "xyab,oiab->xyio"} : tensor<4x4x32x32xf32>
func.func @frozen_filters(%x: tensor<1x16x16x32xf32>,
                          %w: tensor<32x32x3x3xf32> {irc.frozen, irc.variable = @w}) {
  %padded = graph.pad %x {low = [0, 1, 1, 0], high = [0, 1, 1, 0]}
  %windows = graph.windows %padded {axes = [1, 2], sizes = [3, 3]}
  %y = graph.contract %windows, %w {spec = "nhwiab,oiab->nhwo"}
  return %y
}

// With few channels, the transforms would cost more than they save.
// CHECK-LABEL: func.func @narrow
// CHECK-NOT:     graph.cond
func.func @narrow(%x: tensor<1x18x18x3xf32>) {
  %w = graph.constant 0.5 : tensor<3x3x3x32xf32>
  %y = nn.conv2d %x, %w
  return %y
}

// Integers need no check: the result is exactly four times too large.
// CHECK-LABEL: func.func @integers
// CHECK:         graph.contract {{.*}} {spec = "nhxywi,xyio->nhxywo"} : tensor<1x8x4x4x8x32xi32>
// CHECK:         graph.bitwise_right_shift
// CHECK-NOT:     graph.cond
func.func @integers(%x: tensor<1x18x18x32xui8>) {
  %w = graph.constant 3 : tensor<3x3x32x32xi8>
  %windows = graph.windows %x {axes = [1, 2], sizes = [3, 3]}
  %y = graph.contract %windows, %w {spec = "nhwiab,abio->nhwo"}
  return %y
}

// Filters that change are worth transforming for a large image, and so are both gradients.
// CHECK-LABEL: func.func @gradients
// CHECK:         graph.reverse %w
// CHECK:         graph.contract {{.*}} {spec = "nhxywi,xyio->nhxywo"} : tensor<8x4x6x6x4x24xf32>
// CHECK:         graph.contract {{.*}} {spec = "nhxywi,nhxywo->xyio"} : tensor<6x6x24x32xf32>
// CHECK-NOT:     graph.overlap_add
func.func @gradients(%x: tensor<8x16x16x24xf32>, %w: tensor<3x3x24x32xf32>,
                     %g: tensor<8x14x14x32xf32>) {
  %spread = graph.contract %g, %w {spec = "nhwo,abio->nhwiab"}
  %dx = graph.overlap_add %spread {axes = [1, 2], extents = [16, 16]}
  %windows = graph.windows %x {axes = [1, 2], sizes = [3, 3]}
  %dw = graph.contract %windows, %g {spec = "nhwiab,nhwo->abio"}
  return %dx, %dw
}
