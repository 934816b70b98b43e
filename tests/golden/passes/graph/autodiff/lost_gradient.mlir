// RUN: irc opt %s --lower-to-graph -o %t
// RUN: not irc opt %t --autodiff=func=pool 2>&1 | filecheck %s --check-prefix=POOL
// RUN: not irc opt %t --inline --autodiff=func=loss 2>&1 | filecheck %s --check-prefix=POOL
// RUN: not irc opt %t --vmap=func=pool --autodiff=func=pool_vmap 2>&1 | filecheck %s --check-prefix=POOL
// RUN: not irc opt %t --train-step 2>&1 | filecheck %s --check-prefix=POOL
// RUN: not irc opt %t --autodiff=func=custom 2>&1 | filecheck %s --check-prefix=CUSTOM
// RUN: irc opt %t --autodiff=func=relu | irc run - --entry relu_grad --input 3xf32=-1,0,1 --backend interpreter | filecheck %s

graph.variable @w {trainable, init = 1.0} : tensor<1x2x2x1xf32>

// The expansion of max pooling would share the gradient among ties.
// POOL: {{.*}}:{{[0-9]+}}:{{[0-9]+}}: error: {{.*}} dropped the gradient of a 'nn.max_pool2d'
func.func @pool(%x: tensor<1x2x2x1xf32>) {
  %y = nn.max_pool2d %x {size = 2}
  return %y
}

func.func @loss() {
  %w = graph.read @w
  %y = call @pool(%w)
  return %y
}

// CUSTOM: error: {{.*}} 'graph.custom_gradient' in it; differentiate before --lower-to-graph
func.func @custom(%x: tensor<f32>) {
  %y = graph.custom_gradient %x ({
  ^bb0(%a):
    graph.yield %a
  }, {
  ^bb0(%result, %gradient):
    %reversed = graph.negative %gradient
    graph.yield %reversed
  })
  return %y
}

// The other layers have the same gradient either way.
// CHECK: tensor<3xf32> = [0., 0., 1.]
func.func @relu(%x: tensor<3xf32>) {
  %y = nn.relu %x
  return %y
}
