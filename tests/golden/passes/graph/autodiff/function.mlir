// RUN: irc opt %s --autodiff="func=layer" | filecheck %s
// RUN: irc opt %s --autodiff="func=layer" --autodiff="func=layer" | filecheck %s
// RUN: irc opt %s --autodiff="func=layer wrt=x,b" | filecheck %s --check-prefix=WRT
// RUN: not irc opt %s --autodiff="func=layer wrt=xx" 2>&1 | filecheck %s --check-prefix=TYPO
// RUN: not irc opt %s --autodiff="func=layer" --autodiff="func=layer wrt=0" 2>&1 | filecheck %s --check-prefix=TAKEN

graph.variable @w {trainable} : tensor<4x3xf32>
graph.variable @b {trainable} : tensor<3xf32>

// By default the trainable variables get gradients, and nothing is built for %x.
// CHECK-LABEL: func.func @layer_grad(%x: tensor<?x4xf32, "x_0">)
// CHECK:         %y = graph.exp %z
// CHECK-NEXT:    graph.constant 1.0
// CHECK-NEXT:    %dy = graph.broadcast_to
// CHECK-NEXT:    %dz = graph.multiply %dy, %y
// CHECK-NEXT:    %db = graph.reduce %dz {axes = [0], combine = "add"}
// CHECK-NEXT:    %dw = graph.contract %x, %dz {spec = "ik,ij->kj"}
// CHECK-NEXT:    return %y, %dw, %db
// WRT:           %dx = graph.contract %dz, %w {spec = "ij,kj->ik"}
// WRT-NEXT:      return %y, %dx, %db
// TYPO: error: @layer has no parameter or variable 'xx'; did you mean 'x'?
// TAKEN: error: the module already has a symbol @layer_grad
func.func @layer(%x: tensor<?x4xf32>) {
  %w = graph.read @w
  %b = graph.read @b
  %z = nn.dense %x, %w, %b
  %y = graph.exp %z
  return %y
}
