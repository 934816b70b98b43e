// RUN: irc opt %s --lower-to-kernel --fuse --split-reductions | filecheck %s

// CHECK-LABEL: func.func @long
// CHECK:         %partial = kernel.generic %i in [16] {
// CHECK-NEXT:      kernel.reduce %k in [4096]
// CHECK:         kernel.generic in [] {
// CHECK-NEXT:      kernel.reduce %k in [16]
func.func @long(%x: tensor<65536xf32>) {
  %total = graph.sum %x
  return %total
}

// What no chunk covers is added at the end.
// CHECK-LABEL: func.func @prime
// CHECK:           kernel.load %partial[%k]
// CHECK:           kernel.load %x[65536]
func.func @prime(%x: tensor<65537xf32>) {
  %total = graph.sum %x
  return %total
}

// CHECK-LABEL: func.func @rows
// CHECK-NOT:     %partial
func.func @rows(%x: tensor<512x4096xf32>) {
  %totals = graph.sum %x {axes = [1]}
  return %totals
}
