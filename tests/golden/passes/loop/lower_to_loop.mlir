// RUN: irc opt %s --lower-to-loop | filecheck %s

// Without a schedule, the loops are plain.
// CHECK-LABEL: func.func @plain(%x: memref<8xf32>, %y: memref<8xf32> {irc.result})
// CHECK:         loop.for %i = 0 to 8 {
// CHECK-NEXT:      loop.load %x[%i] : f32
// CHECK-NEXT:      loop.exp
// CHECK-NEXT:      loop.store %{{.*}}, %y[%i]
func.func @plain(%x: tensor<8xf32>) {
  %y = graph.exp %x
  return %y
}

// Each op is built once for each row, each vector or each pair, as it depends on them. The last
// vector reaches back by one column.
// CHECK-LABEL: func.func @tiled
// CHECK:         loop.for %k = 0 to 5 carry(
// CHECK-NEXT:      loop.load %{{.*}}[%k] : f32
// CHECK-NEXT:      loop.load %{{.*}}[7 * %k] : vector<4xf32>
// CHECK-NEXT:      loop.broadcast
// CHECK-NEXT:      loop.fma
// CHECK-NEXT:      loop.load %{{.*}}[7 * %k + 3] : vector<4xf32>
// CHECK-NEXT:      loop.fma
// CHECK-NEXT:      loop.load %{{.*}}[%k + 5] : f32
// CHECK-NEXT:      loop.broadcast
// CHECK-NEXT:      loop.fma
// CHECK-NEXT:      loop.fma
// CHECK-NEXT:      loop.yield
func.func @tiled(%a: tensor<2x5xf32>, %b: tensor<5x7xf32>) {
  %e = kernel.empty : tensor<2x7xf32>
  %c = kernel.generic %i, %j in [2, 7] with {lanes = 4, tile = [2, 8], vector_axis = 1} {
    %sum = kernel.reduce %k in [5] with {combine = "add"} {
      %left = kernel.load %a[5 * %i + %k]
      %right = kernel.load %b[7 * %k + %j]
      %term = loop.multiply %left, %right
      kernel.yield %term
    }
    kernel.store %sum, %e[7 * %i + %j]
  }
  return %c
}

// What stays inside the loop needs room for one range of rows only.
// CHECK-LABEL: func.func @rows
// CHECK:         loop.parallel %begin, %end = 0 to 32 with {irc.flops = 128, most = 4} {
// CHECK-NEXT:      %inner = loop.alloc : memref<8xf32>
// CHECK:             loop.store %{{.*}}, %inner[%i - 2 * %begin]
func.func @rows(%x: tensor<64xf32>) {
  %e = kernel.empty : tensor<64xf32>
  %y = kernel.tiles with {most = 8, rows = 64, step = 2} {
    %inner = kernel.generic %i in [64] {
      %v = kernel.load %x[%i]
      %w = loop.exp %v
      kernel.store %w, %e[%i]
    }
    %outer = kernel.generic %i in [64] {
      %v = kernel.load %inner[%i]
      %w = loop.exp %v
      kernel.store %w, %e[%i]
    }
    kernel.yield %outer
  }
  return %y
}

// A tied result is read and written through the result's buffer.
// CHECK-LABEL: func.func @tied(%w: memref<8xf32>, %w_new: memref<8xf32> {irc.result, irc.tied = 0})
// CHECK:           loop.load %w_new[%i]
// CHECK:           loop.store %{{.*}}, %w_new[%i]
func.func @tied(%w: tensor<8xf32>) -> (tensor<8xf32> {irc.tied = 0}) {
  %new = graph.negative %w
  return %new
}
