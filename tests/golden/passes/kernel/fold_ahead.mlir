// RUN: irc opt %s --lift-variables --freeze --precompute --fold-ahead | filecheck %s

graph.variable @scale {init = dense<[1.0, 4.0, 9.0]> : tensor<3xf32>} : tensor<3xf32>

// The roots are taken now, and the variable is no longer read.
// CHECK-LABEL: func.func @main
// CHECK-NOT:     loop.sqrt
// CHECK:         graph.constant dense<[1.0, 2.0, 3.0]> {irc.made_from = @scale}
// CHECK-NOT:     %scale[
func.func @main(%x: tensor<5x3xf32>) {
  %scale = graph.read @scale
  %root = graph.sqrt %scale
  %y = graph.multiply %x, %root
  return %y
}
