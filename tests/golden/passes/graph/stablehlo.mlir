// RUN: irc opt %s --lower-stablehlo | filecheck %s

// A region that is one function becomes its name, and an initial value that is its identity goes.
// CHECK-LABEL: func.func @row_sums
// CHECK-NEXT:    %y = graph.contract %x, %w {spec = "ab,bd->ad"}
// CHECK-NEXT:    %s = graph.reduce %y {axes = [1], combine = "add"}
// CHECK-NEXT:    return %s
func.func @row_sums(%x: tensor<2x3xf32>, %w: tensor<3x4xf32>) -> tensor<2xf32> {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %y = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0]
    : (tensor<2x3xf32>, tensor<3x4xf32>) -> tensor<2x4xf32>
  %s = stablehlo.reduce(%y init: %zero) applies stablehlo.add across dimensions = [1]
    : (tensor<2x4xf32>, tensor<f32>) -> tensor<2xf32>
  return %s : tensor<2xf32>
}

// Axes that are taken whole need no index.
// CHECK-LABEL: func.func @rows
// CHECK-NEXT:    %[[IDS:.*]] = graph.reshape %ids : tensor<5xi32>
// CHECK-NEXT:    graph.gather %table, %[[IDS]] {out_of_range = "clamp"}
func.func @rows(%table: tensor<9x4xf32>, %ids: tensor<5x1xi32>) -> tensor<5x4xf32> {
  %y = "stablehlo.gather"(%table, %ids) <{slice_sizes = array<i64: 1, 4>, dimension_numbers =
    #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>
  }> : (tensor<9x4xf32>, tensor<5x1xi32>) -> tensor<5x4xf32>
  return %y : tensor<5x4xf32>
}

// Windows as long as their axis are a running total.
// CHECK-LABEL: func.func @running
// CHECK-NEXT:    graph.cumulative %x {axis = 0, combine = "add"}
func.func @running(%x: tensor<4xi32>) -> tensor<4xi32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %y = "stablehlo.reduce_window"(%x, %zero) <{window_dimensions = array<i64: 4>, padding = dense<[[3, 0]]> : tensor<1x2xi64>}> ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %c = stablehlo.add %a, %b : tensor<i32>
    stablehlo.return %c : tensor<i32>
  }) : (tensor<4xi32>, tensor<i32>) -> tensor<4xi32>
  return %y : tensor<4xi32>
}

// The gradients of a convolution multiply no padding, and leave the images as they lie.
// CHECK-LABEL: func.func @convolution_gradients
// CHECK:         graph.contract %g, %{{.*}} {spec = "nAi,aio->nAoa"}
// CHECK-NEXT:    graph.overlap_add
// CHECK-NEXT:    %[[WINDOWS:.*]] = graph.windows %x {axes = [1], sizes = [3]}
// CHECK-NEXT:    graph.contract %[[WINDOWS]], %g {spec = "nAia,nAo->aio"}
func.func @convolution_gradients(%x: tensor<2x8x4xf32>, %w: tensor<3x4x5xf32>, %g: tensor<2x6x5xf32>) {
  %r = stablehlo.reverse %w, dims = [0] : tensor<3x4x5xf32>
  %dx = stablehlo.convolution(%g, %r) dim_numbers = [b, 0, f]x[0, o, i]->[b, 0, f], window = {pad = [[2, 2]]}
    {batch_group_count = 1, feature_group_count = 1} : (tensor<2x6x5xf32>, tensor<3x4x5xf32>) -> tensor<2x8x4xf32>
  %dw = stablehlo.convolution(%x, %g) dim_numbers = [f, 0, b]x[i, 0, o]->[0, b, f], window = {}
    {batch_group_count = 1, feature_group_count = 1} : (tensor<2x8x4xf32>, tensor<2x6x5xf32>) -> tensor<3x4x5xf32>
  return %dx, %dw
}

// A loop that counts, and takes and writes one row a step, is a scan.
// CHECK-LABEL: func.func @counted
// CHECK:         graph.scan %{{.*}}, %xs ({
// CHECK-NOT:       slice
// CHECK:         }) {reverse = true} : tensor<i32>, tensor<3xf32>
func.func @counted(%xs: tensor<3xf32>, %old: tensor<3xf32>) -> tensor<3xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %two = stablehlo.constant dense<2> : tensor<i32>
  %three = stablehlo.constant dense<3> : tensor<i32>
  %r:3 = stablehlo.while(%i = %zero, %in = %xs, %out = %old) : tensor<i32>, tensor<3xf32>, tensor<3xf32>
  cond {
    %more = stablehlo.compare LT, %i, %three : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %at = stablehlo.subtract %two, %i : tensor<i32>
    %x = stablehlo.dynamic_slice %in, %at, sizes = [1] : (tensor<3xf32>, tensor<i32>) -> tensor<1xf32>
    %y = stablehlo.tanh %x : tensor<1xf32>
    %new = stablehlo.dynamic_update_slice %out, %y, %at : (tensor<3xf32>, tensor<1xf32>, tensor<i32>) -> tensor<3xf32>
    %next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %next, %in, %new : tensor<i32>, tensor<3xf32>, tensor<3xf32>
  }
  return %r#2 : tensor<3xf32>
}

// erfc stays where its tail may matter, and gives way to erf in a gelu.
// CHECK-LABEL: func.func @gelu
// CHECK-NOT:     graph.erfc
// CHECK:         graph.erf
// CHECK-NOT:     graph.erfc
// CHECK:         %y = graph.multiply
// CHECK-NEXT:    %tail = graph.erfc %x
func.func @gelu(%x: tensor<f32>) {
  %half = stablehlo.constant dense<0.5> : tensor<f32>
  %root = stablehlo.constant dense<0.707106769> : tensor<f32>
  %h = stablehlo.multiply %half, %x : tensor<f32>
  %n = stablehlo.negate %x : tensor<f32>
  %z = stablehlo.multiply %n, %root : tensor<f32>
  %e = chlo.erfc %z : tensor<f32> -> tensor<f32>
  %y = stablehlo.multiply %h, %e : tensor<f32>
  %tail = chlo.erfc %x : tensor<f32> -> tensor<f32>
  return %y, %tail
}

// Sizes that are operands become expressions.
// CHECK-LABEL: func.func @flat
// CHECK-NEXT:    graph.reshape %x : tensor<?xf32, "4 * n">
func.func @flat(%x: tensor<?x4xf32, "n">) -> tensor<?xf32> {
  %four = stablehlo.constant dense<4> : tensor<i32>
  %n = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?x4xf32>) -> tensor<i32>
  %count = stablehlo.multiply %n, %four : tensor<i32>
  %sizes = stablehlo.reshape %count : (tensor<i32>) -> tensor<1xi32>
  %y = stablehlo.dynamic_reshape %x, %sizes : (tensor<?x4xf32>, tensor<1xi32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}
