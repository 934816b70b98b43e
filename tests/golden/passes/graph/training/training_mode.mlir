// RUN: irc opt %s --training-mode="seed=7" --split-input-file --verify-diagnostics | filecheck %s

// Dropout takes its key from a new variable, and advances it.
// CHECK:       graph.variable @irc.dropout_key {init = dense<[7, 0]> : tensor<2xui32>}
// CHECK-LABEL: func.func @dropout
// CHECK-NEXT:    %key = graph.read @irc.dropout_key
// CHECK:         %[[NEXT:.*]] = graph.add %key,
// CHECK-NEXT:    graph.assign @irc.dropout_key, %[[NEXT]]
// CHECK-NEXT:    nn.dropout %x, %key {rate = 0.1}
func.func @dropout(%x: tensor<8xf32>) {
  %y = nn.dropout %x {rate = 0.1}
  return %y
}

// -----

// A batch norm assigns its running statistics to the variables that they came from.
// CHECK-LABEL: func.func @norm
// CHECK:         %y, %[[MEAN:.*]], %[[VARIANCE:.*]] = nn.batch_norm {{.*}} {training = true}
// CHECK-NEXT:    graph.assign @mean, %[[MEAN]]
// CHECK-NEXT:    graph.assign @variance, %[[VARIANCE]]
graph.variable @mean {init = 0.0} : tensor<4xf32>
graph.variable @variance {init = 1.0} : tensor<4xf32>
func.func @norm(%x: tensor<8x4xf32>, %scale: tensor<4xf32>, %bias: tensor<4xf32>) {
  %mean = graph.read @mean
  %variance = graph.read @variance
  %y = nn.batch_norm %x, %scale, %bias, %mean, %variance
  return %y
}

// -----

func.func @nowhere_to_keep_them(%x: tensor<8x4xf32>, %v: tensor<4xf32>) {
  // expected-error @below {{must read its running mean from a variable that is not trainable}}
  %y = nn.batch_norm %x, %v, %v, %v, %v
  return %y
}
