// RUN: irc opt %s --split-input-file --verify-diagnostics

func.func @f(%a: tensor<2x3xf32>, %b: tensor<4xf32>) {
  // expected-error @below {{cannot broadcast tensor<2x3xf32> with tensor<4xf32>}}
  %c = graph.add %a, %b
  return
}

// -----

func.func @f(%a: tensor<2xf32>, %b: tensor<2xi32>) {
  // expected-error @below {{needs one element type, but has tensor<2xf32> and tensor<2xi32>; convert one with graph.astype}}
  %c = graph.add %a, %b
  return
}

// -----

func.func @f(%a: tensor<2xi32>) {
  // expected-error @below {{takes floats, not i32}}
  %b = graph.exp %a
  return
}

// -----

func.func @f(%a: tensor<2xi8>) {
  // expected-error @below {{300 does not fit in i8}}
  %b = graph.add %a, 300
  return
}

// -----

func.func @f(%a: tensor<2xf32>) {
  // expected-error @below {{gives tensor<2xf32>, but its result is declared as tensor<3xf32>}}
  %b = graph.exp %a : tensor<3xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>) {
  // expected-error @below {{unknown op 'graph.ad'; did you mean 'graph.add'?}}
  %b = graph.ad %a, %a
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>) {
  // expected-error @below {{cannot give tensor<2x3xf32> the shape [4, 2]}}
  %b = graph.reshape %a : tensor<4x2xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>) {
  // expected-error @below {{names an axis twice in [0, 0]}}
  %b = graph.transpose %a {permutation = [0, 0]}
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>) {
  // expected-error @below {{cannot take 0:4 from an axis of 3 in tensor<2x3xf32>}}
  %b = graph.slice %a {start = [0, 0], stop = [2, 4]}
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>, %b: tensor<2x4xf32>) {
  // expected-error @below {{cannot join tensor<2x3xf32> and tensor<2x4xf32> along axis 0}}
  %c = graph.concat %a, %b
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>) {
  // expected-error @below {{cannot multiply tensor<2x3xf32> by tensor<2x3xf32>: the sizes 3 and 2 must be equal}}
  %b = graph.contract %a, %a {spec = "ik,kj->ij"}
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>) {
  // expected-error @below {{cannot multiply tensor<2x3xf32> by tensor<2x3xf32>: the sizes 3 and 2 must be equal}}
  %b = graph.matmul %a, %a
  return
}

// -----

func.func @f(%a: tensor<2x3x3xf32>, %b: tensor<4x3x3xf32>) {
  // expected-error @below {{cannot multiply tensor<2x3x3xf32> by tensor<4x3x3xf32>: the axes before the last two do not broadcast}}
  %c = graph.matmul %a, %b
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>, %b: tensor<3xf64>) {
  // expected-error @below {{in 'graph.matmul': 'graph.contract' needs one element type, not tensor<2x3xf32> and tensor<3xf64>}}
  %c = graph.matmul %a, %b
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>) {
  // expected-error @below {{has no axis 2 in an operand of rank 2}}
  %b = graph.sum %a {axis = 2}
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>) {
  // expected-error @below {{takes 'axis' or 'axes', not both}}
  %b = graph.sum %a {axis = 0, axes = [1]}
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>) {
  // expected-error @below {{has no attribute 'keepdim'; did you mean 'keepdims'?}}
  %b = graph.sum %a {keepdim}
  return
}

// -----

func.func @f(%a: tensor<2x0xf32>) {
  // expected-error @below {{has no elements to choose from in tensor<2x0xf32>}}
  %b = graph.max %a {axis = 1}
  return
}

// -----

func.func @f(%a: tensor<300xf32>) {
  // expected-error @below {{cannot give the positions in tensor<300xf32> as i8}}
  %b = graph.argmax %a : tensor<i8>
  return
}

// -----

func.func @f(%a: tensor<2xf32>) {
  // expected-error @below {{cannot combine by 'max'; did you mean 'maximum'?}}
  %b = graph.reduce %a {combine = "max"}
  return
}

// -----

func.func @f(%a: tensor<2xf32>) {
  // expected-error @below {{needs an integer for each index, not tensor<2xf32>}}
  %b = graph.take %a, %a
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>, %i: tensor<4x1xi32>) {
  // expected-error @below {{cannot index tensor<2x3xf32> with tensor<4x1xi32> along axis 1}}
  %b = graph.take_along_axis %a, %i
  return
}

// -----

func.func @f(%x: tensor<1x8x3xf32>, %w: tensor<3x2x4xf32>) {
  // expected-error @below {{cannot convolve tensor<1x8x3xf32> with tensor<3x2x4xf32>: the filters take 2 channels, not 3}}
  %y = graph.convolution %x, %w
  return
}

// -----

func.func @f(%x: tensor<1x8x4xf32>, %w: tensor<3x2x5xf32>) {
  // expected-error @below {{cannot convolve tensor<1x8x4xf32> with tensor<3x2x5xf32>: 5 outputs do not divide into 2 groups}}
  %y = graph.convolution %x, %w {groups = 2}
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @below {{cannot fit a window of [5] in tensor<4xf32>}}
  %y = graph.reduce_window %x {combine = "add", size = 5}
  return
}

// -----

func.func @f(%seed: tensor<i32>) {
  // expected-error @below {{needs a key of tensor<2xui32>, not tensor<i32>}}
  %y = graph.random_uniform %seed : tensor<4xf32>
  return
}

// -----

func.func @f(%key: tensor<2xui32>) {
  // expected-error @below {{draws floats, not i32}}
  %y = graph.random_normal %key : tensor<4xi32>
  return
}

// -----

func.func @f(%c: tensor<i1>, %a: tensor<f32>) {
  // expected-error @below {{needs its if_false to yield (tensor<f32>), not (tensor<i1>)}}
  %b = graph.cond %c ({ graph.yield %a }, { graph.yield %c })
  return
}

// -----

func.func @f(%a: tensor<2xf32>, %b: tensor<3xf32>) {
  // expected-error @below {{has 2 steps, but is given tensor<3xf32>}}
  graph.scan %a, %b ({ ^bb0(%x, %y): graph.yield }) {carry_count = 0}
  return
}

// -----

// expected-error @below {{needs a tensor type with known sizes, not tensor<?xf32>}}
graph.variable @w : tensor<?xf32>

// -----

// expected-error @below {{cannot be trainable with elements of i32}}
graph.variable @w {trainable} : tensor<2xi32>

// -----

// expected-error @below {{0.5 does not fit in i32}}
graph.variable @w {init = 0.5} : tensor<2xi32>

// -----

// expected-error @below {{is a tensor<2xf32>, but its 'init' is a tensor<3xf32>}}
graph.variable @w {init = dense<1.0> : tensor<3xf32>} : tensor<2xf32>

// -----

// expected-error @below {{needs a number, dense<...> elements, #graph.uniform<...> or #graph.normal<...> for 'init'; did you mean '#graph.uniform'?}}
graph.variable @w {init = #graph.unifrom<fan_in>} : tensor<2xf32>

// -----

// expected-error @below {{needs #graph.uniform<fan_in> or #graph.uniform<low, high>}}
graph.variable @w {init = #graph.uniform<fan_out>} : tensor<2xf32>

// -----

// expected-error @below {{needs finite numbers with low <= high in #graph.uniform<1, -1>}}
graph.variable @w {init = #graph.uniform<1, -1>} : tensor<2xf32>

// -----

// expected-error @below {{cannot draw elements of i32 from #graph.normal}}
graph.variable @w {init = #graph.normal<0, 1>} : tensor<2xi32>

// -----

graph.variable @w : tensor<2xf32>
func.func @f(%x: tensor<3xf32>) {
  // expected-error @below {{gives tensor<3xf32> to @w, a tensor<2xf32>}}
  graph.assign @w, %x
  return
}
