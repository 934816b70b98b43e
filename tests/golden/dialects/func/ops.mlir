// RUN: irc opt %s | filecheck %s
// RUN: irc opt %s --mlir-print-op-generic | irc opt - | filecheck %s

// Result types may be left to the returned values.
// CHECK-LABEL: func.func @inferred(%a: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xi1>) {
func.func @inferred(%a: tensor<2xf32>) {
  %is_positive = graph.greater %a, 0
  return %a, %is_positive
}

// A value that only fits its declared type is cast to it.
// CHECK-LABEL: func.func private @loose
// CHECK-NEXT:    %[[CAST:.*]] = graph.cast %x : tensor<*xf32>
// CHECK-NEXT:    return %[[CAST]]
func.func private @loose(%x: tensor<?xf32>) -> tensor<*xf32> {
  return %x
}

// A named size carries through a call, even to a function further down.
// CHECK-LABEL: func.func @caller
// CHECK-NEXT:    call @"twice as long"(%x) : tensor<6xf32>
func.func @caller(%x: tensor<3xf32>) {
  %y = call @"twice as long"(%x)
  return %y
}

// CHECK-LABEL: func.func @"twice as long"(%x: tensor<?xf32, "n">) -> tensor<?xf32, "2 * n">
func.func @"twice as long"(%x: tensor<?xf32, "n">) {
  %y = graph.concat %x, %x
  return %y
}

// A tied result takes the buffer of a parameter.
// CHECK-LABEL: func.func @in_place(%x: tensor<4xf32>) -> (tensor<4xf32> {irc.tied = 0})
func.func @in_place(%x: tensor<4xf32>) -> (tensor<4xf32> {irc.tied = 0}) {
  %y = graph.negative %x
  return %y
}
