// RUN: irc opt %s --split-input-file --verify-diagnostics | filecheck %s
// RUN: not irc opt %s --split-input-file 2>&1 | filecheck %s --check-prefix=PLAIN

// Each piece is read on its own, and keeps its line numbers.
// PLAIN: verify_diagnostics.mlir:8:20: error: use of undefined value %inptu
func.func @typo(%input: tensor<f32>) {
  // expected-error @+1 {{did you mean '%input'?}}
  %y = graph.exp   %inptu
  return %y
}

// -----

// expected-note @below {{first defined here}}
graph.variable @w : tensor<f32>
graph.variable @w : tensor<f32>
// expected-error-re @above {{@{{[a-z]+}} is defined twice}}

// -----

// A piece without errors is printed.
// CHECK: func.func @fine
func.func @fine(%x: tensor<f32>) {
  return %x
}
