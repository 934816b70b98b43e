// RUN: irc opt %s --check-sizes --split-input-file --verify-diagnostics | filecheck %s

// A size that follows from the inputs is filled in.
// CHECK-LABEL: func.func @follows
// CHECK-NEXT:    graph.exp %x : tensor<?xf32, "n">
func.func @follows(%x: tensor<?xf32, "n">) {
  %y = graph.exp %x : tensor<*xf32>
  return %y
}

// -----

// expected-error @below {{the sizes of tensor<*xf32> must be known here}}
func.func @unranked(%x: tensor<*xf32>) {
  return %x
}

// -----

func.func @misspelt(%x: memref<?xf32, "n">) {
  // expected-error @below {{no input of @misspelt has the size m}}
  loop.for %i = 0 to m {
  }
  return
}
