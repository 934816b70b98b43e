// RUN: irc opt %s --lower-to-kernel --fuse --parallelize=target=x86-64-v3 --vectorize=target=x86-64-v3 --tile=target=x86-64-v3 | filecheck %s

// Twelve sums, two operands and a broadcast fill the sixteen registers. A step is whole tiles.
// CHECK-LABEL: func.func @product
// CHECK:         kernel.tiles with {most = {{[0-9]+}}, rows = 384, step = 6} {
// CHECK-NEXT:      kernel.generic %i, %j in [384, 64] with {lanes = 8, order = [0, 1], tile = [6, 16],
func.func @product(%a: tensor<384x64xf32>, %b: tensor<64x64xf32>) {
  %c = graph.matmul %a, %b
  return %c
}

// A thread takes only as many rows of a chain as stay in its first cache.
// CHECK-LABEL: func.func @softmax
// CHECK:         kernel.tiles with {most = 4, rows = 512, step = 4} {
func.func @softmax(%x: tensor<512x1024xf32>) {
  %y = nn.softmax %x
  return %y
}
