// RUN: irc opt %s --inline | filecheck %s
// RUN: irc opt %s --inline --inline | filecheck %s

// Private functions go once nothing calls them.
// CHECK-NOT: @twice
func.func private @twice(%x: tensor<*xf32>) -> tensor<*xf32> {
  %doubled = graph.add %x, %x
  return %doubled
}

func.func private @count(%x: tensor<?xf32, "n">) {
  %i = graph.iota {shape = [#irc.size<n>]}
  return %i
}

func.func private @copy(%x: memref<?xf32, "n">, %y: memref<?xf32, "n"> {irc.result}) {
  loop.for %i = 0 to n {
    %v = loop.load %x[%i]
    loop.store %v, %y[%i]
  }
  return
}

// Each call brings its own rank.
// CHECK-LABEL: func.func @ranks
// CHECK-NEXT:    %doubled = graph.add %scalar, %scalar : tensor<f32>
// CHECK-NEXT:    %doubled_1 = graph.add %matrix, %matrix : tensor<2x2xf32>
// CHECK-NEXT:    return %doubled, %doubled_1
func.func @ranks(%scalar: tensor<f32>, %matrix: tensor<2x2xf32>) {
  %a = call @twice(%scalar)
  %b = call @twice(%matrix)
  return %a, %b
}

// The caller's size gets a name, since the callee refers to it.
// CHECK-LABEL: func.func @anonymous(%rows: tensor<?xf32, "rows_0">)
// CHECK-NEXT:    graph.iota : tensor<?xi32, "rows_0">
func.func @anonymous(%rows: tensor<?xf32>) {
  %i = call @count(%rows)
  return %i
}

// A function on buffers is only specialised.
// CHECK-LABEL: func.func @buffers
// CHECK-NEXT:    call @copy_1(%x) : tensor<8xf32>
// CHECK:       func.func private @copy_1(%x: memref<8xf32>, %y: memref<8xf32> {irc.result})
func.func @buffers(%x: tensor<8xf32>) {
  %y = call @copy(%x)
  return %y
}
