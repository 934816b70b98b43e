// RUN: irc opt %s --lower-to-graph | filecheck %s

// CHECK-LABEL: func.func @layer
// CHECK-NEXT:    graph.contract %x, %w {spec = "ik,kj->ij"}
// CHECK-NEXT:    %z = graph.add %{{.*}}, %b
// CHECK-NEXT:    return %z
func.func @layer(%x: tensor<2x3xf32>, %w: tensor<3x4xf32>, %b: tensor<4xf32>) {
  %z = nn.dense %x, %w, %b
  return %z
}

// An expansion may need a size, so each gets a name.
// CHECK-LABEL: func.func @average(%x: tensor<?xf32, "x_0">)
// CHECK:         graph.size {dtype = f32, value = #irc.size<x_0>}
func.func @average(%x: tensor<?xf32>) {
  %mean = graph.mean %x
  return %mean
}

// An op with a gradient rule of its own waits until that has been used.
// CHECK-LABEL: func.func @differentiated
// CHECK-NEXT:    graph.contract
// CHECK-NEXT:    nn.relu
func.func @differentiated(%x: tensor<2x2xf32>) {
  %y = graph.matmul %x, %x
  %z = nn.relu %y
  return %z
}

func.func @gradient(%x: tensor<2x2xf32>) {
  %dx = graph.grad @differentiated(%x)
  return %dx
}

// CHECK-LABEL: func.func @custom
// CHECK-NEXT:    %rounded = graph.round %x
// CHECK-NEXT:    return %rounded
func.func @custom(%x: tensor<f32>) {
  %y = graph.custom_gradient %x ({
  ^bb0(%a):
    %rounded = graph.round %a
    graph.yield %rounded
  }, {
  ^bb0(%result, %gradient):
    graph.yield %gradient
  })
  return %y
}
