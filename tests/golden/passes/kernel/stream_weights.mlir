// RUN: irc opt %s --lower-to-kernel --vectorize=target=x86-64-v3 --tile=target=x86-64-v3 --pack=target=x86-64-v3 --stream-weights=target=x86-64-v3 | filecheck %s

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
