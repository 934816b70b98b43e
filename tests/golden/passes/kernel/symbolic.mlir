// RUN: irc opt %s --lower-to-kernel --fuse --split-reductions | filecheck %s
// RUN: irc opt %s --compile | irc opt - | filecheck %s --check-prefix LOOP

// A reshape is free whatever the sizes, and a sum that is left whole limits its length.
// CHECK-LABEL: func.func @main
// CHECK-SAME:    irc.assumed = [{{.*}}#irc.size<-t + 8192>]
// CHECK:         kernel.generic %i, %j in [n, 32]
// CHECK-NEXT:      kernel.reduce %k in [t]
// CHECK-NEXT:        kernel.load %x[32 * %i * t + 32 * %k + %j]

// LOOP:          loop.for %k = 0 to t
func.func @main(%x: tensor<?x?x4x8xf32, "n, t">) {
  %flat = graph.reshape %x : tensor<?x?x32xf32, "n, t">
  %sums = graph.sum %flat {axis = 1}
  return %sums
}
