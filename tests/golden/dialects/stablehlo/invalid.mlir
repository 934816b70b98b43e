// RUN: irc opt %s --lower-stablehlo --split-input-file --verify-diagnostics

func.func @f(%x: tensor<4xf32>) {
  // expected-error @below {{'stablehlo.fft' cannot be imported: Fourier transforms are not supported}}
  %y = stablehlo.fft %x, type = RFFT, length = [4] : (tensor<4xf32>) -> tensor<4xf32>
  return %y
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @below {{complex numbers are not supported}}
  %y = stablehlo.convert %x : (tensor<4xf32>) -> tensor<4xcomplex<f32>>
  return %y
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @below {{collectives are not supported}}
  %y = "stablehlo.all_gather"(%x) {all_gather_dim = 0} : (tensor<4xf32>) -> tensor<8xf32>
  return %y
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @below {{collectives are not supported}}
  %y = sdy.manual_computation(%x) in_shardings=[<@m, [{"x"}]>] manual_axes={"x"} (%a: tensor<2xf32>) {
    sdy.return %a : tensor<2xf32>
  } : (tensor<4xf32>) -> tensor<4xf32>
  return %y
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @below {{calls @mine, but that target is not supported}}
  %y = stablehlo.custom_call @mine(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %y
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @below {{did you mean 'stablehlo.exponential'?}}
  %y = stablehlo.exponent %x : tensor<4xf32>
  return %y
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @below {{takes 2 operands (x, y), not 1}}
  %y = stablehlo.add %x : tensor<4xf32>
  return %y
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @below {{needs the attribute 'permutation'}}
  %y = stablehlo.transpose %x : (tensor<4xf32>) -> tensor<4xf32>
  return %y
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @below {{needs one of EQ, NE, LT, LE, GT, GE for 'comparison_direction'}}
  %y = stablehlo.compare LESS, %x, %x : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xi1>
  return %y
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @below {{gives (tensor<2xf32>), not (tensor<3xf32>)}}
  %y = stablehlo.slice %x [0:2] : (tensor<4xf32>) -> tensor<3xf32>
  return %y
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @below {{has attributes that do not fit (tensor<4xf32>, tensor<4xf32>) -> (tensor<f32>)}}
  %y = stablehlo.dot_general %x, %x, contracting_dims = [0] x [1] : (tensor<4xf32>, tensor<4xf32>) -> tensor<f32>
  return %y
}

// -----

func.func @f(%n: tensor<1xi32>) {
  // expected-error @below {{shapes that depend on computed data are not supported}}
  %y = stablehlo.dynamic_iota %n, dim = 0 : (tensor<1xi32>) -> tensor<?xf32>
  return %y
}
