// RUN: irc opt %s | filecheck %s
// RUN: irc opt %s --mlir-print-op-generic | irc opt - | filecheck %s

// CHECK: graph.variable @w {init = #graph.uniform<fan_in>, trainable} : tensor<3x4xf32>
graph.variable @w {trainable, init = #graph.uniform<fan_in>} : tensor<3x4xf32>

// CHECK-LABEL: func.func @constants
func.func @constants() {
  // CHECK-NEXT: graph.constant 0.5 : tensor<f32>
  %half = graph.constant 0.5
  // CHECK-NEXT: graph.constant dense<[1, 2]> : tensor<2xi32>
  %pair = graph.constant dense<[1, 2]>
  // CHECK-NEXT: graph.constant 1.0 : tensor<2x3xbf16>
  %ones = graph.constant 1 : tensor<2x3xbf16>
  // CHECK-NEXT: graph.constant dense<0xFF800000> : tensor<f32>
  %lowest = graph.constant -inf
  // CHECK-NEXT: graph.iota {axis = 1} : tensor<2x3xi32>
  %columns = graph.iota {axis = 1} : tensor<2x3xi32>
  return
}

// Operands broadcast, and a number takes the type of the value that it meets.
// CHECK-LABEL: func.func @elementwise
func.func @elementwise(%column: tensor<?x1xf64>, %row: tensor<3xf64>) {
  // CHECK-NEXT: graph.add %column, %row : tensor<?x3xf64>
  %grid = graph.add %column, %row
  // CHECK-NEXT: graph.constant 0.0 : tensor<f64>
  // CHECK-NEXT: graph.less {{.*}} : tensor<?x3xi1>
  %is_negative = graph.less %grid, 0
  // CHECK-NEXT: graph.astype %row : tensor<3xui8>
  %bytes = graph.astype %row {dtype = ui8}
  return
}

// CHECK-LABEL: func.func @shapes
func.func @shapes(%x: tensor<?x6xf32, "n">) {
  // CHECK-NEXT: graph.reshape {{.*}} : tensor<?x2xf32, "3 * n">
  %pairs = graph.reshape %x {shape = [-1, 2]}
  // CHECK-NEXT: graph.transpose %x : tensor<6x?xf32, "n">
  %turned = graph.transpose %x
  // CHECK: graph.pad {{.*}} : tensor<?x8xf32, "n + 1">
  %padded = graph.pad %x {low = [1, 1], high = [0, 1]}
  // CHECK-NEXT: graph.windows {{.*}} : tensor<?x2x3xf32, "n">
  %windows = graph.windows %x {axes = [1], sizes = [3], strides = [2]}
  return
}

// CHECK-LABEL: func.func @products
func.func @products(%a: tensor<5x1x2x3xf32>, %b: tensor<7x3x4xf32>, %q: tensor<3xi8>) {
  // CHECK-NEXT: graph.matmul %a, %b : tensor<5x7x2x4xf32>
  %batched = graph.matmul %a, %b
  // CHECK-NEXT: graph.contract %q, %q {spec = "k,k->"} : tensor<i32>
  %dot = graph.contract %q, %q {spec = "k,k->"}
  return
}

// CHECK-LABEL: func.func @reductions
func.func @reductions(%x: tensor<2x3xui8>, %any: tensor<*xf32>) {
  // CHECK-NEXT: graph.sum %x {axis = 1} : tensor<2xui32>
  %sum = graph.sum %x {axis = 1}
  // CHECK-NEXT: graph.mean %x {axes = [0], keepdims} : tensor<1x3xf32>
  %mean = graph.mean %x {axes = [0], keepdims}
  // CHECK-NEXT: graph.argmax %any : tensor<*xi32>
  %best = graph.argmax %any
  // CHECK-NEXT: graph.argsort %x : tensor<2x3xi64>
  %order = graph.argsort %x : tensor<2x3xi64>
  return
}

// CHECK-LABEL: func.func @indexing
func.func @indexing(%x: tensor<5x6x7xf32>, %i: tensor<2x3xi64>) {
  // CHECK-NEXT: graph.take %x, %i {axis = 1} : tensor<5x2x3x7xf32>
  %taken = graph.take %x, %i {axis = 1}
  // CHECK-NEXT: graph.gather %x, %i, %i : tensor<2x3x7xf32>
  %picked = graph.gather %x, %i, %i
  // CHECK-NEXT: graph.scatter {{.*}} : tensor<5x6x7xf32>
  %added = graph.scatter %x, %picked, %i, %i {combine = "add"}
  return
}

// CHECK-LABEL: func.func @random
func.func @random(%key: tensor<2xui32>) {
  // CHECK-NEXT: graph.random_split %key {count = 3} : tensor<3x2xui32>
  %keys = graph.random_split %key {count = 3}
  // CHECK-NEXT: graph.random_normal %key {dtype = f64, shape = [4]} : tensor<4xf64>
  %noise = graph.random_normal %key : tensor<4xf64>
  return
}

// The types of a region's arguments follow from the operands.
// CHECK-LABEL: func.func @control
func.func @control(%start: tensor<3xf32>, %rows: tensor<8x3xf32>, %flag: tensor<i1>) {
  // CHECK:      ^bb0(%total: tensor<3xf32>, %row: tensor<3xf32>):
  // CHECK:      }) : tensor<3xf32>, tensor<8x3xf32>
  %last, %all = graph.scan %start, %rows ({
  ^bb0(%total, %row):
    %next = graph.add %total, %row
    graph.yield %next, %next
  })
  // CHECK:      graph.cond %flag
  // CHECK:      }) : tensor<3xf32>
  %either = graph.cond %flag ({ graph.yield %start }, { graph.yield %last })
  return %either
}

// CHECK-LABEL: func.func @gradient
func.func @gradient(%start: tensor<3xf32>, %rows: tensor<8x3xf32>, %flag: tensor<i1>) {
  // CHECK-NEXT: graph.grad {{.*}} {wrt = [1, @w]} : tensor<8x3xf32>, tensor<3x4xf32>
  %drows, %dw = graph.grad @control(%start, %rows, %flag) {wrt = [1, @w]}
  // CHECK-NEXT: graph.assign @w, %dw
  graph.assign @w, %dw
  return
}

// As in a constant, hexadecimal beside a float gives its bits. A size takes the written type.
// CHECK-LABEL: func.func @literals
// CHECK-NEXT:    graph.constant dense<0xFF800000> : tensor<f32>
// CHECK:         graph.size {dtype = i64, value = 3} : tensor<i64>
func.func @literals(%x: tensor<2xf32>) {
  %padded = graph.pad %x, 0xFF800000 {low = [1], high = [0]}
  %three = graph.size {value = 3} : tensor<i64>
  return %padded, %three
}
