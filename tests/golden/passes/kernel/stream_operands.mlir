// RUN: irc opt %s --lower-to-kernel --vectorize=target=x86-64-v3 --tile=target=x86-64-v3 --pack=target=x86-64-v3 --stream-operands=target=x86-64-v3 | filecheck %s

graph.variable @w : tensor<384x1024xf32>

// The weights are packed ahead of the calls, and four tiles each fetch a quarter of the next panel.
// CHECK:       %w_packed = kernel.tiles with {ahead = true, rows = 128}
// CHECK:       kernel.generic %i, %j in [24, 1024] with {lanes = 8, order = [1, 0], tile = [6, 16],
// CHECK:         kernel.load %w_packed[3072 * (%j floordiv 8) + 8 * %k + (%j mod 8)]
// CHECK-NEXT:    kernel.prefetch %w_packed[6144 * (%j floordiv 16) + 1536 * (%i floordiv 6) + 4 * %k + 6144]
func.func @main(%x: tensor<24x384xf32>, %w: tensor<384x1024xf32> {irc.frozen, irc.variable = @w}) {
  %y = graph.matmul %x, %w
  return %y
}

// A tile that walks down the columns of %x asks for the row 24 further down, one tile to the side.
// CHECK-LABEL: func.func @columns
// CHECK:         %a = kernel.load %x[700 * %k + %i]
// CHECK-NEXT:    kernel.prefetch %x[700 * %k + %i + 16804]
// CHECK-NOT:     kernel.prefetch
func.func @columns(%x: tensor<500x700xf32>, %y: tensor<500x48xf32>) {
  %empty = kernel.empty : tensor<700x48xf32>
  %z = kernel.generic %i, %j in [700, 48] with {lanes = 8, tile = [4, 24], vector_axis = 1} {
    %sum = kernel.reduce %k in [500] with {combine = "add"} {
      %a = kernel.load %x[700 * %k + %i]
      %b = kernel.load %y[48 * %k + %j]
      %term = loop.multiply %a, %b
      kernel.yield %term
    }
    kernel.store %sum, %empty[48 * %i + %j]
  }
  return %z
}
