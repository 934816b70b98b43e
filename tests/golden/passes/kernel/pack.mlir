// RUN: irc opt %s --lower-to-kernel --vectorize=target=x86-64-v3 --tile=target=x86-64-v3 --pack=target=x86-64-v3 | filecheck %s
// RUN: irc opt %s --lower-to-kernel --parallelize --vectorize --tile --pack | filecheck %s --check-prefix TILES

// The columns become the outer loop, so that each panel is copied once.
// CHECK-LABEL: func.func @large
// CHECK:         kernel.generic %i, %j in [384, 1024] with {lanes = 8, order = [1, 0],
// CHECK:           kernel.load %b[1024 * %k + %j] {pack = true}
func.func @large(%a: tensor<384x512xf32>, %b: tensor<512x1024xf32>) {
  %c = graph.matmul %a, %b
  return %c
}

// CHECK-LABEL: func.func @small
// CHECK-NOT:     pack
func.func @small(%a: tensor<384x32xf32>, %b: tensor<32x32xf32>) {
  %c = graph.matmul %a, %b
  return %c
}

// CHECK-LABEL: func.func @constant
// CHECK:         %b_packed = graph.constant {{.*}} : tensor<128x512x8xf32>
// CHECK:           kernel.load %b_packed[4096 * (%j floordiv 8) + 8 * %k + (%j mod 8)]
func.func @constant(%a: tensor<384x512xf32>) {
  %e = kernel.empty : tensor<384x1024xf32>
  %b = graph.constant 1.0 : tensor<512x1024xf32>
  %c = kernel.generic %i, %j in [384, 1024] {
    %sum = kernel.reduce %k in [512] with {combine = "add"} {
      %left = kernel.load %a[512 * %i + %k]
      %right = kernel.load %b[1024 * %k + %j]
      %term = loop.multiply %left, %right
      kernel.yield %term
    }
    kernel.store %sum, %e[1024 * %i + %j]
  }
  return %c
}

// CHECK-LABEL: func.func @in_a_loop
// CHECK:         %w_packed = kernel.generic
// CHECK:         graph.while
// CHECK:           kernel.load %w_packed[
func.func @in_a_loop(%start: tensor<12x256xf32>, %w: tensor<256x256xf32>) {
  %last = graph.scan %start ({
  ^bb0(%h):
    %next = graph.matmul %h, %w
    graph.yield %next
  }) {length = 10}
  return %last
}

// With few columns the vectors run along the sum, so the narrow operand is transposed first.
// TILES-LABEL: func.func @narrow
// TILES:         %w_packed{{.*}} in [3, 75, 8]
// TILES:         kernel.reduce %k in [600] with {{.*}}vector_axis = 0
// TILES:         kernel.load %w_packed
func.func @narrow(%x: tensor<900x600xf32>, %w: tensor<600x3xf32>) {
  %y = graph.matmul %x, %w
  return %y
}
