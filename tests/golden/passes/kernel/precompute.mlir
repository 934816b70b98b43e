// RUN: irc opt %s --lower-to-kernel --fuse --precompute | filecheck %s
// RUN: irc opt %s --compile | filecheck %s --check-prefix LOOP

graph.variable @variance : tensor<64xf32>

// The factors depend on a frozen parameter alone, so they are kept from call to call.
// CHECK:       %factor = kernel.tiles with {ahead = true, rows = 64}
// CHECK:         loop.rsqrt
// CHECK:       kernel.generic %i, %j in [32, 64]
// CHECK-NOT:     loop.rsqrt

// LOOP:        %factor = loop.alloc {kept = true} : memref<64xf32>
// LOOP-NEXT:   loop.ahead {
func.func @main(%x: tensor<32x64xf32>,
                %variance: tensor<64xf32> {irc.frozen, irc.variable = @variance}) {
  %factor = graph.rsqrt %variance
  %y = graph.multiply %x, %factor
  return %y
}
