// RUN: irc opt %s | filecheck %s
// RUN: irc opt %s --mlir-print-op-generic | irc opt - | filecheck %s

// A matrix product. Addresses count elements in row-major order.
// CHECK-LABEL: func.func @matmul
// CHECK:         kernel.generic %i, %j in [4, 16] with {lanes = 8, tile = [2, 16], vector_axis = 1} {
// CHECK-NEXT:      kernel.reduce %k in [3] with {combine = "add"} {
// CHECK-NEXT:        kernel.load %x[3 * %i + %k] : f32
// CHECK:           } : f32
// CHECK-NEXT:      kernel.store %sum, %empty[16 * %i + %j]
// CHECK-NEXT:    } : tensor<4x16xf32>
func.func @matmul(%x: tensor<4x3xf32>, %w: tensor<3x16xf32>) {
  %empty = kernel.empty : tensor<4x16xf32>
  %y = kernel.generic %i, %j in [4, 16] with {vector_axis = 1, lanes = 8, tile = [2, 16]} {
    %sum = kernel.reduce %k in [3] with {combine = "add"} {
      %a = kernel.load %x[%i * 3 + %k]
      %b = kernel.load %w[%k * 16 + %j]
      %product = loop.multiply %a, %b
      kernel.yield %product
    }
    kernel.store %sum, %empty[%i * 16 + %j]
  }
  return %y
}

// A reduction may bring its own way to combine, and a store may combine with what is there.
// CHECK-LABEL: func.func @combiners
// CHECK:         kernel.reduce %k in [8] init %zero {
// CHECK:         } combine {
// CHECK-NEXT:    ^bb0(%left: f32, %right: f32):
// CHECK:         kernel.store %length, %total[0] {combine = "add"}
func.func @combiners(%x: tensor<8xf32>, %total: tensor<f32>) {
  %y = kernel.generic in [] {
    %zero = loop.constant 0.0
    %length = kernel.reduce %k in [8] init %zero {
      %a = kernel.load %x[%k]
      kernel.yield %a
    } combine {
    ^bb0(%left, %right):
      %both = loop.hypot %left, %right
      kernel.yield %both
    }
    kernel.store %length, %total[0] {combine = "add"}
  }
  return %y
}

// Tiles run their kernels a few rows at a time.
// CHECK-LABEL: func.func @tiles
// CHECK:         kernel.tiles with {rows = 8, step = 2} {
// CHECK:           kernel.yield %counted
// CHECK-NEXT:    } : tensor<8xi32>
func.func @tiles() {
  %empty = kernel.empty : tensor<8xi32>
  %y = kernel.tiles with {rows = 8, step = 2} {
    %counted = kernel.generic %i in [8] {
      %position = loop.index [%i] : i32
      kernel.store %position, %empty[%i]
    }
    kernel.yield %counted
  }
  return %y
}
