// RUN: not irc opt %s --verify-diagnostics 2>&1 | filecheck %s

// CHECK: :8:8: error: unexpected error: unknown op 'graph.nothing'
// CHECK: :7:6: error: expected error "something else" was not produced

func.func @f(%x: tensor<f32>) {
  // expected-error @below {{something else}}
  %y = graph.nothing %x
  return %y
}
