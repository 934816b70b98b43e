// RUN: irc opt %s --lower-to-kernel | filecheck %s

// A broadcast is an address that ignores an axis.
// CHECK-LABEL: func.func @bias
// CHECK:         kernel.generic %i, %j in [2, 3] {
// CHECK-NEXT:      kernel.load %x[3 * %i + %j]
// CHECK-NEXT:      kernel.load %b[%j]
// CHECK-NEXT:      loop.add
// CHECK-NEXT:      kernel.store
func.func @bias(%x: tensor<2x3xf32>, %b: tensor<3xf32>) {
  %y = graph.add %x, %b
  return %y
}

// Axes that move together become one.
// CHECK-LABEL: func.func @flat
// CHECK:         kernel.generic %i in [24] {
func.func @flat(%x: tensor<2x3x4xf32>) {
  %y = graph.exp %x
  return %y
}

// CHECK-LABEL: func.func @product
// CHECK:         kernel.generic %i, %j in [2, 4] {
// CHECK-NEXT:      kernel.reduce %k in [3] with {combine = "add"} {
// CHECK-NEXT:        kernel.load %a[3 * %i + %k]
// CHECK-NEXT:        kernel.load %b[4 * %k + %j]
// CHECK-NEXT:        loop.multiply
func.func @product(%a: tensor<2x3xf32>, %b: tensor<3x4xf32>) {
  %c = graph.matmul %a, %b
  return %c
}

// Each part goes straight to its place.
// CHECK-LABEL: func.func @concat
// CHECK:         %[[FIRST:.*]] = kernel.generic %i in [2]
// CHECK:           kernel.store {{.*}}, %[[FIRST]][%i + 2]
func.func @concat(%a: tensor<2xf32>, %b: tensor<3xf32>) {
  %c = graph.concat %a, %b
  return %c
}

// The check is an op of its own, and the address is in range whatever the index.
// CHECK-LABEL: func.func @gather
// CHECK-NEXT:    graph.check_range %ids {high = 10}
// CHECK:           kernel.load %table[4 * min(max(%{{.*}}, 0), 9) + %j]
func.func @gather(%table: tensor<10x4xf32>, %ids: tensor<3xi32>) {
  %rows = graph.gather %table, %ids
  return %rows
}

// CHECK-LABEL: func.func @scan
// CHECK-NOT:     graph.scan
// CHECK:         graph.while
func.func @scan(%start: tensor<f32>, %xs: tensor<5xf32>) {
  %last = graph.scan %start, %xs ({
  ^bb0(%total, %x):
    %next = graph.add %total, %x
    graph.yield %next
  })
  return %last
}

// What is less its own maximum is never positive, which a later pass can tell from this form.
// CHECK-LABEL: func.func @softmax
// CHECK:         loop.abs
// CHECK:         loop.negative
// CHECK:         loop.exp
func.func @softmax(%x: tensor<4x8xf32>) {
  %y = nn.softmax %x
  return %y
}

// Here each row meets the maxima of the columns.
// CHECK-LABEL: func.func @other_maximum
// CHECK-NOT:     loop.abs
func.func @other_maximum(%x: tensor<4x4xf32>) {
  %largest = graph.reduce %x {axes = [1], combine = "maximum"}
  %shifted = graph.subtract %x, %largest
  %y = graph.exp %shifted
  return %y
}

// The parts of a concat go straight into the shape that it is then given.
// CHECK-LABEL: func.func @reshaped_concat
// CHECK-NEXT:    kernel.empty : tensor<20xf32>
// CHECK-COUNT-2: kernel.generic
// CHECK-NOT:     kernel.generic
func.func @reshaped_concat(%a: tensor<4x2xf32>, %b: tensor<4x3xf32>) {
  %c = graph.concat %a, %b {axis = 1}
  %y = graph.reshape %c : tensor<20xf32>
  return %y
}

// Updates with a counter of their own meet too few others to need f64.
// CHECK-LABEL: func.func @chunks
// CHECK-NOT:     f64
// CHECK:         return
func.func @chunks(%x: tensor<4x9xf32>, %u: tensor<4x5000xf32>, %at: tensor<4x5000xi32>) {
  %chunk = graph.iota : tensor<4x1xi32>
  %y = graph.scatter %x, %u, %chunk, %at {combine = "add", out_of_range = "clamp"}
  return %y
}
