// RUN: irc opt %s --lower-to-kernel --fuse | filecheck %s

// A view goes into the product's loads, and the bias and the activation follow its sum.
// CHECK-LABEL: func.func @dense
// CHECK:         kernel.generic %i, %j in [4, 6] {
// CHECK-NEXT:      kernel.reduce %k in [8]
// CHECK-NEXT:        kernel.load %x[8 * %i + %k]
// CHECK-NEXT:        kernel.load %w[8 * %j + %k]
// CHECK:           kernel.load %b[%j]
// CHECK:           loop.tanh
// CHECK-NOT:     kernel.generic
// CHECK:         return
func.func @dense(%x: tensor<4x8xf32>, %w: tensor<6x8xf32>, %b: tensor<6xf32>) {
  %t = graph.transpose %w
  %z = nn.dense %x, %t, %b
  %y = graph.tanh %z
  return %y
}

// A value that is needed twice is stored by the kernel that first needs it.
// CHECK-LABEL: func.func @both
// CHECK:         %{{.*}}, %{{.*}} = kernel.generic %i in [8]
// CHECK-NOT:     kernel.generic
// CHECK:         return
func.func @both(%x: tensor<8xf32>) {
  %e = graph.exp %x
  %y = graph.add %e, %x
  return %e, %y
}

// What a product would compute again for each column is stored instead.
// CHECK-LABEL: func.func @reused
// CHECK:           loop.exp
// CHECK-NEXT:      kernel.store
// CHECK:           kernel.reduce
func.func @reused(%x: tensor<4x8xf32>, %w: tensor<8x6xf32>) {
  %e = graph.exp %x
  %y = graph.matmul %e, %w
  return %y
}

// Windows are only addresses, so a convolution is one kernel.
// CHECK-LABEL: func.func @convolution
// CHECK:         kernel.generic %i, %j, %l in [6, 6, 4] {
// CHECK-NEXT:      kernel.reduce %k, %p in [3, 6]
// CHECK-NOT:     kernel.generic
// CHECK:         return
func.func @convolution(%x: tensor<1x8x8x2xf32>, %w: tensor<3x3x2x4xf32>) {
  %y = nn.conv2d %x, %w
  return %y
}

// An axis is split rather than divided.
// CHECK-LABEL: func.func @reshaped
// CHECK-NOT:     floordiv
// CHECK:         return
func.func @reshaped(%x: tensor<4x6xf32>, %b: tensor<6xf32>) {
  %z = graph.add %x, %b
  %flat = graph.reshape %z : tensor<24xf32>
  %y = graph.exp %flat
  return %y
}

// A polynomial overlaps its chains only where a product's sums do not take all the registers.
// CHECK-LABEL: func.func @polynomial
// CHECK:         kernel.reduce
// CHECK:         kernel.generic
// CHECK:           loop.tanh
func.func @polynomial(%x: tensor<16x8xf32>, %w: tensor<8x32xf32>) {
  %z = graph.matmul %x, %w
  %h = graph.tanh %z
  return %h
}

// A scatter of single elements goes one by one, so a polynomial stays in front of it.
// CHECK-LABEL: func.func @scattered
// CHECK:         loop.exp
// CHECK:         kernel.generic
// CHECK:         {combine = "add"}
func.func @scattered(%x: tensor<50xf32>, %u: tensor<900xf32>, %at: tensor<900xi32>) {
  %e = graph.exp %u
  %y = graph.scatter %x, %e, %at {combine = "add", out_of_range = "clamp"}
  return %y
}
