// RUN: irc opt %s --infer-shapes | filecheck %s

// Types follow from the parameters, and a cast that adds nothing goes.
// CHECK-LABEL: func.func @sharpen(%x: tensor<4xf32>) -> tensor<4xf32>
// CHECK-NEXT:    %y = graph.exp %x : tensor<4xf32>
// CHECK-NEXT:    return %y
func.func @sharpen(%x: tensor<4xf32>) -> tensor<?xf32> {
  %y = graph.exp %x : tensor<*xf32>
  return %y
}

// Callers learn from their callees, and regions from their ops.
// CHECK-LABEL: func.func @through
// CHECK:         call @sharpen(%x) : tensor<4xf32>
// CHECK:         ^bb0(%h: tensor<4xf32>):
// CHECK:         : tensor<4xf32>, tensor<2x4xf32>
func.func @through(%x: tensor<4xf32>) {
  %y = call @sharpen(%x)
  %last, %all = graph.scan %y ({
  ^bb0(%h):
    graph.yield %h, %h
  }) {length = 2}
  return %all
}

// A cast to a named size is a check that is yet to be made.
// CHECK-LABEL: func.func @check
// CHECK-NEXT:    graph.cast %y : tensor<?xf32, "n">
func.func @check(%x: tensor<?xf32, "n">, %y: tensor<?xf32, "m">) -> tensor<?xf32, "n"> {
  return %y
}
