// RUN: irc opt %s --hoist-scan | filecheck %s

// The input's product goes in front of the loop, and the output's behind it. The state's has to stay.
// CHECK-LABEL: func.func @rnn
// CHECK:         graph.contract %xs, %u {spec = "abi,io->abo"} : tensor<20x1x8xf32>
// CHECK:         graph.scan
// CHECK-NEXT:    ^bb0
// CHECK-NEXT:      graph.contract %h, %w
// CHECK-NEXT:      graph.add
// CHECK-NEXT:      graph.tanh
// CHECK-NEXT:      graph.yield
// CHECK:         graph.contract %next, %v {spec = "abi,io->abo"} : tensor<20x1x3xf32>
func.func @rnn(%xs: tensor<20x1x4xf32>, %start: tensor<1x8xf32>, %u: tensor<4x8xf32>,
               %w: tensor<8x8xf32>, %v: tensor<8x3xf32>) {
  %last, %ys = graph.scan %start, %xs ({
  ^bb0(%h, %x):
    %from_input = graph.contract %x, %u {spec = "bi,io->bo"}
    %from_state = graph.contract %h, %w {spec = "bi,io->bo"}
    %z = graph.add %from_input, %from_state
    %next = graph.tanh %z
    %y = graph.contract %next, %v {spec = "bi,io->bo"}
    graph.yield %next, %y
  })
  return %ys
}

// A sum of products over the steps is one product over all of them.
// CHECK-LABEL: func.func @weight_gradient
// CHECK:         graph.contract %hs, %dz {spec = "abi,abo->io"}
func.func @weight_gradient(%hs: tensor<20x2x8xf32>, %g: tensor<2x8xf32>, %zero: tensor<8x8xf32>) {
  %last, %dw = graph.scan %g, %zero, %hs ({
  ^bb0(%dh, %sum, %h):
    %dz = graph.multiply %dh, %h
    %term = graph.contract %h, %dz {spec = "bi,bo->io"}
    %next = graph.add %sum, %term
    graph.yield %dz, %next
  }) {carry_count = 2}
  return %dw
}

// With a batch this large the product is efficient where it is.
// CHECK-LABEL: func.func @wide
// CHECK-NEXT:    graph.scan
func.func @wide(%xs: tensor<20x32x32xf32>, %start: tensor<32x32xf32>, %u: tensor<32x32xf32>) {
  %last = graph.scan %start, %xs ({
  ^bb0(%h, %x):
    %z = graph.contract %x, %u {spec = "bi,io->bo"}
    %next = graph.maximum %z, %h
    graph.yield %next
  })
  return %last
}

// The second scan squares the rows that it gets anyway, so the squares need no stack.
// CHECK-LABEL: func.func @trifles
// CHECK:         graph.yield %s, %s{{$}}
// CHECK:         ^bb0(%total: tensor<4xf32>, %a: tensor<4xf32>):
// CHECK-NEXT:      graph.multiply %a, %a
func.func @trifles(%xs: tensor<20x4xf32>, %start: tensor<4xf32>) {
  %last, %values, %squares = graph.scan %start, %xs ({
  ^bb0(%h, %x):
    %z = graph.add %h, %x
    %s = graph.tanh %z
    %square = graph.multiply %s, %s
    graph.yield %s, %s, %square
  })
  %result = graph.scan %last, %values, %squares ({
  ^bb0(%total, %a, %b):
    %next = graph.fma %total, %a, %b
    graph.yield %next
  }) {reverse}
  return %result
}

// Named sizes are judged by their typical values.
// CHECK-LABEL: func.func @named_sizes
// CHECK:         graph.contract %xs, %u {spec = "abi,io->abo"} : tensor<?x?x32xf32, "t, n">
// CHECK-NEXT:    graph.scan
func.func @named_sizes(%xs: tensor<?x?x32xf32, "t, n">, %start: tensor<?x32xf32, "n">,
                       %u: tensor<32x32xf32>) attributes {irc.typical = {n = 2, t = 20}} {
  %last = graph.scan %start, %xs ({
  ^bb0(%h, %x):
    %z = graph.contract %x, %u {spec = "bi,io->bo"}
    %next = graph.maximum %z, %h
    graph.yield %next
  })
  return %last
}
