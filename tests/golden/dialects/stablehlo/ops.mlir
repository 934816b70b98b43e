// RUN: irc opt %s | irc opt | filecheck %s
// RUN: irc opt %s --mlir-print-op-generic | irc opt | filecheck %s

// CHECK: "sdy.mesh"() {mesh = #sdy.mesh<["x"=1]>, sym_name = "mesh"}
sdy.mesh @mesh = <["x"=1]>

// Ops with one type and constants print in the pretty form, and the rest in the generic one.
// CHECK-LABEL: func.func @elementwise
// CHECK-SAME:    {mhlo.layout_mode = "default"}
// CHECK-NEXT:    %c = stablehlo.constant dense<[1.0, 0xFF800000]> : tensor<2xf32>
// CHECK-NEXT:    "stablehlo.constant"() {my.note, value = dense<[true, false]> : tensor<2xi1>}
// CHECK-NEXT:    %s = stablehlo.add %x, %c : tensor<2xf32>
// CHECK-NEXT:    "chlo.erf"(%s)
// CHECK-NEXT:    {compare_type = #stablehlo<comparison_type FLOAT>, comparison_direction = #stablehlo<comparison_direction GT>}
// CHECK-NEXT:    "stablehlo.select"(%p, %e, %x) : (tensor<2xi1>, tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
// CHECK-NEXT:    {exponent_bits = 5 : i32, mantissa_bits = 10 : i32}
// CHECK-NEXT:    {sharding = #sdy.sharding<@mesh, [{"x"}]>}
func.func @elementwise(%x: tensor<2xf32> {mhlo.layout_mode = "default"}) -> tensor<2xf32> {
  %c = stablehlo.constant dense<"0x0000803F000080FF"> : tensor<2xf32>
  %m = stablehlo.constant {my.note} dense<"0x0100"> : tensor<2xi1>
  %s = stablehlo.add %x, %c : tensor<2xf32>
  %e = chlo.erf %s : tensor<2xf32> -> tensor<2xf32>
  %p = stablehlo.compare GT, %e, %x, FLOAT : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xi1>
  %y = stablehlo.select %p, %e, %x : tensor<2xi1>, tensor<2xf32>
  %r = stablehlo.reduce_precision %y, format = e5m10 : tensor<2xf32>
  %z = sdy.sharding_constraint %r <@mesh, [{"x"}]> : tensor<2xf32>
  return %z : tensor<2xf32>
}

// CHECK-LABEL: func.func @attributes
// CHECK-NEXT:    {limit_indices = array<i64: 1, 7, 2>, start_indices = array<i64: 0, 1, 0>, strides = array<i64: 1, 2, 1>}
// CHECK-NEXT:    dimension_numbers = #stablehlo.conv<[b, 0, f]x[0, i, o]->[b, 0, f]>
// CHECK-SAME:    padding = dense<{{\[\[}}1, 0]]> : tensor<1x2xi64>, window_reversal = array<i1: true>, window_strides = array<i64: 2>}
// CHECK-NEXT:    #stablehlo.dot<lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [1]>
func.func @attributes(%x: tensor<1x8x2xf32>, %w: tensor<2x2x4xf32>) {
  %s = stablehlo.slice %x [0:1, 1:7:2, 0:2] : (tensor<1x8x2xf32>) -> tensor<1x3x2xf32>
  %y = stablehlo.convolution(%s, %w)
    dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f],
    window = {stride = [2], pad = [[1, 0]], reverse = [true]}
    {batch_group_count = 1 : i64, feature_group_count = 1 : i64}
    : (tensor<1x3x2xf32>, tensor<2x2x4xf32>) -> tensor<1x2x4xf32>
  %z = stablehlo.dot_general %y, %w, contracting_dims = [1] x [1]
    : (tensor<1x2x4xf32>, tensor<2x2x4xf32>) -> tensor<1x4x2x4xf32>
  return %z
}

// A reducer lists its arguments by operand, and a region lists them by side.
// CHECK-LABEL: func.func @regions
// CHECK-NEXT:    "stablehlo.reduce"(%x, %x, %zero, %zero) ({
// CHECK-NEXT:    ^bb0(%a: tensor<f32>, %c: tensor<f32>, %b: tensor<f32>, %d: tensor<f32>):
// CHECK:         "stablehlo.while"(%r_0) ({
// CHECK-NEXT:    ^bb0(%v: tensor<f32>):
func.func @regions(%x: tensor<4xf32>, %zero: tensor<f32>) {
  %r:2 = stablehlo.reduce(%x init: %zero), (%x init: %zero) across dimensions = [0]
    : (tensor<4xf32>, tensor<4xf32>, tensor<f32>, tensor<f32>) -> (tensor<f32>, tensor<f32>)
    reducer(%a: tensor<f32>, %b: tensor<f32>) (%c: tensor<f32>, %d: tensor<f32>) {
      stablehlo.return %a, %d : tensor<f32>, tensor<f32>
    }
  %w = stablehlo.while(%v = %r#0) : tensor<f32> cond {
    %p = stablehlo.is_finite %v : (tensor<f32>) -> tensor<i1>
    stablehlo.return %p : tensor<i1>
  } do {
    %e = stablehlo.exponential %v : tensor<f32>
    stablehlo.return %e : tensor<f32>
  }
  return %w
}
