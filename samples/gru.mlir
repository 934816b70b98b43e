// A gated recurrent unit with 5 hidden units reads [0, t, 0, 0] at each of 3 steps, and learns to
// answer t.
//
//   irc train samples/gru.mlir
//   irc run samples/gru.mlir --entry predict --weights weights.safetensors \
//       --input 3x4xf32=0,0,0,0,0,1,0,0,0,2,0,0

module attributes {
  irc.train = {learning_rate = 0.05, steps = 1000},
  irc.data = [
    dense<[[0, 0, 0, 0], [0, 1, 0, 0], [0, 2, 0, 0]]> : tensor<3x4xf32>,
    dense<[[0], [1], [2]]> : tensor<3x1xf32>
  ]
} {
  graph.variable @w_input {trainable, init = #graph.uniform<fan_in>} : tensor<4x15xf32>
  graph.variable @w_hidden {trainable, init = #graph.uniform<fan_in>} : tensor<5x15xf32>
  graph.variable @bias {trainable, init = 0.1} : tensor<15xf32>
  graph.variable @w_out {trainable, init = #graph.uniform<fan_in>} : tensor<5x1xf32>
  graph.variable @b_out {trainable, init = 0.1} : tensor<1xf32>

  func.func @predict(%steps: tensor<3x4xf32>) -> tensor<3x1xf32> {
    %w_input = graph.read @w_input
    %w_hidden = graph.read @w_hidden
    %bias = graph.read @bias
    %zero = graph.constant 0.0 : tensor<5xf32>
    // The loop carries the state from step to step, and stacks what it yields after that.
    %last, %states = graph.scan %zero, %steps ({
    ^bb0(%hidden, %x):
      %next = nn.gru_cell %x, %hidden, %w_input, %w_hidden, %bias
      graph.yield %next, %next
    })
    %w_out = graph.read @w_out
    %b_out = graph.read @b_out
    %y = nn.dense %states, %w_out, %b_out
    return %y
  }

  // No parameter starts with `?`, so the sequence is passed whole.
  func.func @loss(%steps: tensor<3x4xf32>, %target: tensor<3x1xf32>) -> tensor<f32> {
    %y = call @predict(%steps)
    %each = nn.squared_error %y, %target
    %loss = graph.sum %each
    return %loss
  }
}
