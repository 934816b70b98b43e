// RUN: irc opt %s --specialize="func=named types=3xf32,3xf32" | filecheck %s
// RUN: irc opt %s --specialize="func=unranked types=2x5xf32" | filecheck %s --check-prefix=RANK
// RUN: irc opt %s --specialize="func=buffers types=8xf32" | filecheck %s --check-prefix=BUFFER
// RUN: not irc opt %s --specialize="func=named types=3xf32,4xf32" 2>&1 | filecheck %s --check-prefix=AGREE
// RUN: not irc opt %s --specialize="func=named types=3x1xf32,3xf32" 2>&1 | filecheck %s --check-prefix=FIT
// RUN: not irc opt %s --specialize="func=named types=3xf32" 2>&1 | filecheck %s --check-prefix=COUNT
// RUN: not irc opt %s --specialize="func=outer types=2xf32,3xf32" 2>&1 | filecheck %s --check-prefix=INNER

// Names give way to sizes, in types and in attributes.
// CHECK-LABEL: func.func @named(%x: tensor<3xf32>, %y: tensor<3xf32>) -> tensor<6xi32>
// CHECK-NEXT:    graph.iota : tensor<6xi32>
// AGREE: specialize.mlir:{{.*}} error: @named needs tensor<3xf32> for 'y', but is given tensor<4xf32>: 'x' is tensor<3xf32>, so n = 3
// FIT: error: @named needs tensor<?xf32, "n"> for 'x', but is given tensor<3x1xf32>
// COUNT: error: @named takes 2 arguments, not 1
func.func @named(%x: tensor<?xf32, "n">, %y: tensor<?xf32, "n">) {
  %i = graph.iota {shape = [#irc.size<2 * n>]}
  return %i
}

// A callee is specialised as a private copy.
// RANK-LABEL: func.func @unranked(%x: tensor<2x5xf32>) -> tensor<2x5xf32>
// RANK-NEXT:    call @plus_1(%x, %x) : tensor<2x5xf32>
// RANK:       func.func private @plus_1(%a: tensor<2x5xf32>, %b: tensor<2x5xf32>) -> tensor<2x5xf32>
func.func @unranked(%x: tensor<*xf32>) -> tensor<*xf32> {
  %y = call @plus(%x, %x)
  return %y
}

// INNER: error: 'graph.add' cannot broadcast tensor<2xf32> with tensor<3xf32>
// INNER: note: @plus is called here
func.func @plus(%a: tensor<*xf32>, %b: tensor<*xf32>) -> tensor<*xf32> {
  %sum = graph.add %a, %b
  return %sum
}

func.func @outer(%x: tensor<?xf32>, %y: tensor<?xf32>) {
  %z = call @plus(%x, %y)
  return %z
}

// BUFFER-LABEL: func.func @buffers(%x: memref<8xf32>, %y: memref<8xf32> {irc.result})
// BUFFER-NEXT:    loop.for %i = 0 to 8
// BUFFER-NEXT:      loop.load %x[-%i + 7]
func.func @buffers(%x: memref<?xf32, "n">, %y: memref<?xf32, "n"> {irc.result}) {
  loop.for %i = 0 to n {
    %v = loop.load %x[n - 1 - %i]
    loop.store %v, %y[%i]
  }
  return
}
