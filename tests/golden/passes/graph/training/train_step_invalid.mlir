// RUN: irc opt %s --train-step --split-input-file --verify-diagnostics

graph.variable @w {trainable, init = 0.0} : tensor<f32>
// expected-error @below {{must return one float, not tensor<64xf32>}}
func.func @loss(%x: tensor<?xf32>) {
  %w = graph.read @w
  %each = graph.multiply %x, %w
  return %each
}

// -----

graph.variable @w {init = 0.0} : tensor<f32>
// expected-error @below {{the loss reads no variable that is marked}}
func.func @loss() {
  %w = graph.read @w
  return %w
}

// -----

graph.variable @w {trainable, init = 0.0} : tensor<f32>
func.func @loss(%x: tensor<f32>) {
  // expected-error @below {{changes @w, which is being trained}}
  graph.assign @w, %x
  %w = graph.read @w
  return %w
}
