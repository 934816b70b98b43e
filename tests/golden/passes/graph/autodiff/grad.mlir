// RUN: irc opt %s --autodiff --canonicalize --cse --dce | filecheck %s

func.func private @sine(%x: tensor<*xf32>) -> tensor<*xf32> {
  %y = graph.sin %x
  return %y
}

func.func private @slope(%x: tensor<*xf32>) -> tensor<*xf32> {
  %dx = graph.grad @sine(%x)
  return %dx
}

// CHECK-LABEL: func.func @curvature
// CHECK:         graph.sin %x
// CHECK-NEXT:    graph.multiply
// CHECK-NEXT:    return
func.func @curvature(%x: tensor<3xf32>) {
  %ddx = graph.grad @slope(%x)
  return %ddx
}

func.func private @gated(%x: tensor<4xf32>) {
  %gate = graph.slice %x {start = [0], stop = [2]}
  %signal = graph.slice %x {start = [2], stop = [4]}
  %y = graph.multiply %gate, %signal
  return %y
}

// The gradients of slices that lie side by side are joined, not padded and added.
// CHECK-LABEL: func.func @parts
// CHECK:         %dx = graph.concat %signal, %gate
func.func @parts(%x: tensor<4xf32>) {
  %dx = graph.grad @gated(%x)
  return %dx
}

func.func private @recurrence(%start: tensor<2xf32>, %xs: tensor<5x2xf32>, %w: tensor<2xf32>) {
  %last = graph.scan %start, %xs ({
  ^bb0(%h, %x):
    %weight = graph.exp %w
    %sum = graph.fma %h, %weight, %x
    %next = graph.tanh %sum
    graph.yield %next
  })
  return %last
}

// One scan runs forward and stacks the residual, and one runs back. %weight is in no stack.
// CHECK-LABEL: func.func @through_time
// CHECK:         graph.scan %start, %xs
// CHECK:         }) : tensor<2xf32>, tensor<5x2xf32>{{$}}
// CHECK:         graph.scan
// CHECK:         }) {reverse = true} : tensor<2xf32>{{$}}
// CHECK-NEXT:    return
func.func @through_time(%start: tensor<2xf32>, %xs: tensor<5x2xf32>, %w: tensor<2xf32>) {
  %dstart = graph.grad @recurrence(%start, %xs, %w)
  return %dstart
}
