// RUN: irc opt %s --lower-to-kernel --fuse --vectorize=target=x86-64-v3 | filecheck %s
// RUN: irc opt %s --lower-to-kernel --fuse --vectorize=target=x86-64-v4 | filecheck %s --check-prefix WIDE

// CHECK-LABEL: func.func @product
// CHECK:         kernel.generic %i, %j in [64, 64] with {lanes = 8, vector_axis = 1}
// WIDE:          kernel.generic %i, %j in [64, 64] with {lanes = 16, vector_axis = 1}
func.func @product(%a: tensor<64x64xf32>, %b: tensor<64x64xf32>) {
  %c = graph.matmul %a, %b
  return %c
}

// Along a row, the lanes go to the reduction.
// CHECK-LABEL: func.func @row_sums
// CHECK:         kernel.generic %i in [64] {
// CHECK-NEXT:      kernel.reduce %k in [256] with {combine = "add", lanes = 8, vector_axis = 0}
func.func @row_sums(%x: tensor<64x256xf32>) {
  %totals = graph.sum %x {axes = [1]}
  return %totals
}

// The widest element sets the number of lanes.
// CHECK-LABEL: func.func @doubles
// CHECK:         kernel.generic %i in [64] with {lanes = 4, vector_axis = 0}
func.func @doubles(%x: tensor<64xf32>) {
  %y = graph.astype %x {dtype = f64}
  return %y
}

// Running sums down the columns go side by side, as many as fit in f64.
// CHECK-LABEL: func.func @columns
// CHECK:         graph.cumulative %x {{.*}}irc.lanes = 4
func.func @columns(%x: tensor<100x37xf32>) {
  %y = graph.cumulative %x {axis = 0, combine = "add"}
  return %y
}
