// RUN: irc opt %s --inline --split-input-file --verify-diagnostics

func.func @even(%x: tensor<f32>) -> tensor<f32> {
  %y = call @odd(%x)
  return %y
}

func.func @odd(%x: tensor<f32>) -> tensor<f32> {
  // expected-error@+1 {{recursion is not supported: @even calls @odd calls @even}}
  %y = call @even(%x)
  return %y
}

// -----

func.func private @square(%x: tensor<*xf32>) -> tensor<*xf32> {
  // expected-error@+1 {{cannot multiply tensor<2x3xf32> by tensor<2x3xf32>}}
  %y = graph.matmul %x, %x
  return %y
}

func.func @main(%x: tensor<2x3xf32>) {
  %y = call @square(%x)
  return %y
}
