// RUN: irc opt %s --add-head=outputs=10 --split-input-file --verify-diagnostics | filecheck %s

// A row of known size is flattened.
// CHECK:       graph.variable @head.weight {init = #graph.uniform<fan_in>, trainable} : tensor<12x10xf32>
// CHECK-NEXT:  graph.variable @head.bias {init = 0.0, trainable} : tensor<10xf32>
// CHECK:       %head = nn.dense %maps, %weight, %bias {flatten = true} : tensor<?x10xf32>
// CHECK-NEXT:  return %head
func.func @main(%maps: tensor<?x3x2x2xf32>) {
  return %maps
}

// -----

// A sequence keeps its length, and other results stay.
// CHECK:       %head = nn.dense %states, %weight, %bias {flatten = false} : tensor<?x?x10xf32>
// CHECK-NEXT:  return %head, %states
func.func @main(%states: tensor<?x?x4xf32>) {
  return %states, %states
}

// -----

// expected-error @+1 {{a head needs floats in rows of known size, not tensor<?x?xf32>}}
func.func @main(%x: tensor<?x?xf32>) {
  return %x
}
