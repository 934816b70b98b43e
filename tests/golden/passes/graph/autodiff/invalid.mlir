// RUN: irc opt %s --autodiff=func=f --split-input-file --verify-diagnostics

func.func @f(%x: tensor<f32>) {
  // expected-error@+1 {{'graph.while' cannot be differentiated}}
  %y = graph.while %x ({
  ^bb0(%v):
    %small = graph.less %v, 10.0
    graph.yield %small
  }, {
  ^bb0(%v):
    %twice = graph.add %v, %v
    graph.yield %twice
  })
  return %y
}

// -----

func.func @f(%x: tensor<f16>) {
  // expected-error@+1 {{'graph.bitcast' has no gradient rule}}
  %y = graph.bitcast %x : tensor<bf16>
  return %y
}

// -----

// expected-error@+1 {{only a first result that holds floats has a gradient}}
func.func @f(%x: tensor<i32>) {
  return %x
}

// -----

// expected-error@+1 {{the rank of tensor<*xf32> must be known}}
func.func @f(%x: tensor<*xf32>) {
  return %x
}
