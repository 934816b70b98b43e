// RUN: irc opt %s --allow-unregistered-dialect | filecheck %s
// RUN: not irc opt %s 2>&1 | filecheck %s --check-prefix=REFUSED

// CHECK: "other.op"(%x) : (tensor<f32>) -> tensor<f32>
// REFUSED: note: --allow-unregistered-dialect accepts ops of other dialects
func.func @f(%x: tensor<f32>) {
  %y = "other.op"(%x) : (tensor<f32>) -> tensor<f32>
  return %y
}
