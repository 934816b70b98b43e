// RUN: irc opt %s --split-input-file --verify-diagnostics

// expected-error @below {{the parameter %x needs a type}}
func.func @f(%x) {
  return %x
}

// -----

// expected-error @below {{%x is already defined}}
func.func @f(%x: tensor<f32>, %x: tensor<f32>) {
  return %x
}

// -----

// expected-error @below {{must end with 'return'}}
func.func @f(%x: tensor<f32>) {
  %y = graph.exp %x
}

// -----

func.func @f(%x: tensor<2xf32>) -> tensor<3xf32> {
  // expected-error @below {{gives (tensor<2xf32>), but @f returns (tensor<3xf32>)}}
  return %x
}

// -----

func.func @f(%x: tensor<f32>) -> tensor<f32> {
  // expected-error @below {{gives 2 values, but @f has 1 result}}
  return %x, %x
}

// -----

func.func @f(%x: tensor<f32>) {
  // expected-error @below {{must be the last op of its region}}
  return %x
  %y = graph.exp %x
  return %y
}

// -----

// expected-error @below {{marks %x as a result, but only a memref can be one}}
func.func @f(%x: tensor<f32> {irc.result}) {
  return
}

// -----

// expected-error @below {{has the unknown attribute 'irc.reslt' in its signature; did you mean 'irc.result'?}}
func.func @f(%x: memref<2xf32> {irc.reslt}) {
  return
}

// -----

// expected-error @below {{must tie its tensor<f32> result to a parameter of that type}}
func.func @f(%x: tensor<2xf32>, %y: tensor<f32>) -> (tensor<f32> {irc.tied = 0}) {
  return %y
}

// -----

func.func @outer() {
  // expected-error @below {{must be at the top of the module}}
  func.func @inner() {
    return
  }
  return
}

// -----

func.func @square(%x: tensor<f32>) {
  // expected-error @below {{there is no function @sqare; did you mean '@square'?}}
  %y = call @sqare(%x)
  return %y
}

// -----

func.func @f(%x: tensor<2xf32>) -> tensor<2xf32> {
  // expected-error @below {{gives 2 arguments to @f, which takes 1}}
  %y = call @f(%x, %x)
  return %y
}

// -----

func.func @f(%x: tensor<2xf32>, %y: tensor<3xf32>) -> tensor<2xf32> {
  // expected-error @below {{gives tensor<3xf32> to @f, whose parameter 0 is tensor<2xf32>}}
  %z = call @f(%y, %y)
  return %z
}

// -----

// expected-error @below {{marks %x 'irc.tied', but only a result can be}}
func.func @f(%x: tensor<f32> {irc.tied = 0}) {
  return %x
}

// -----

// expected-error @below {{names the variable @missing, which is not declared}}
func.func @f(%x: tensor<f32> {irc.variable = @missing}) {
  return %x
}
