// RUN: irc opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<?x784xf32>, %w: tensor<128x10xf32>) {
  // expected-error @below {{cannot multiply tensor<?x784xf32> by the weights tensor<128x10xf32>: they need 784 rows, not 128}}
  %y = nn.dense %x, %w
  return
}

// -----

func.func @f(%x: tensor<?x28x28xf32>, %w: tensor<128x10xf32>) {
  // expected-error @below {{cannot multiply tensor<?x28x28xf32> by the weights tensor<128x10xf32>: they need 784 or 28 rows, not 128}}
  %y = nn.dense %x, %w
  return
}

// -----

func.func @f(%x: tensor<?x4xf32>, %w: tensor<4x2xf32>, %b: tensor<1xf32>) {
  // expected-error @below {{needs a bias of shape [2] for tensor<4x2xf32>, not tensor<1xf32>}}
  %y = nn.dense %x, %w, %b
  return
}

// -----

func.func @f(%x: tensor<?x4xui8>, %w: tensor<4x2xf32>) {
  // expected-error @below {{takes floats, not tensor<?x4xui8>; convert it with graph.astype}}
  %y = nn.dense %x, %w
  return
}

// -----

func.func @f(%x: tensor<?x4xf32>) {
  // expected-error @below {{takes 2 or 3 operands (x, weights, bias), not 1}}
  %y = nn.dense %x
  return
}

// -----

func.func @f(%x: tensor<?x28x28xf32>, %w: tensor<5x5x1x8xf32>) {
  // expected-error @below {{needs images of [batch, height, width, channels] and filters of [height, width, channels, outputs], not tensor<?x28x28xf32> and tensor<5x5x1x8xf32>}}
  %y = nn.conv2d %x, %w
  return
}

// -----

func.func @f(%x: tensor<?x3x28x28xf32>, %w: tensor<3x3x3x8xf32>) {
  // expected-error @below {{cannot convolve tensor<?x3x28x28xf32> with tensor<3x3x3x8xf32>: the filters take 3 channels, not 28}}
  %y = nn.conv2d %x, %w
  return
}

// -----

func.func @f(%x: tensor<?x4x4x1xf32>, %w: tensor<5x5x1x8xf32>) {
  // expected-error @below {{cannot fit a window of [5, 5] in tensor<?x4x4x1xf32>}}
  %y = nn.conv2d %x, %w
  return
}

// -----

func.func @f(%x: tensor<?x8x8x1xf32>, %w: tensor<5x5x1x8xf32>) {
  // expected-error @below {{needs "same", "valid", an integer, or a list with an integer or [before, after] for each axis for 'padding'}}
  %y = nn.conv2d %x, %w {padding = "full"}
  return
}

// -----

func.func @f(%x: tensor<?x8x8x1xf32>, %w: tensor<5x5x1x8xf32>) {
  // expected-error @below {{needs a 'stride' for each of 2 axes, but has 4}}
  %y = nn.conv2d %x, %w {stride = [1, 2, 2, 1]}
  return
}

// -----

func.func @f(%x: tensor<?x8x8x1xf32>) {
  // expected-error @below {{needs the attribute 'size', a positive integer, or a list with one for each axis}}
  %y = nn.max_pool2d %x
  return
}

// -----

func.func @f(%x: tensor<?x8x8x1xf32>) {
  // expected-error @below {{needs padding smaller than its windows of [2, 2]}}
  %y = nn.avg_pool2d %x {size = 2, padding = 2}
  return
}

// -----

func.func @f(%x: tensor<f32>) {
  // expected-error @below {{has no axis -1 in an operand of rank 0}}
  %y = nn.softmax %x
  return
}

// -----

func.func @f(%y: tensor<8x2xf32>, %t: tensor<8x1xf32>) {
  // expected-error @below {{needs a target shaped like tensor<8x2xf32>, not tensor<8x1xf32>}}
  %loss = nn.squared_error %y, %t
  return
}

// -----

func.func @f(%z: tensor<8x10xf32>, %y: tensor<8x10xf32>) {
  // expected-error @below {{needs labels of shape [8] or [8, 1] for tensor<8x10xf32>, not tensor<8x10xf32>}}
  %loss = nn.softmax_cross_entropy %z, %y
  return
}

// -----

func.func @f(%z: tensor<8x10xf32>, %y: tensor<1xi32>) {
  // expected-error @below {{needs labels of shape [8] or [8, 1] for tensor<8x10xf32>, not tensor<1xi32>}}
  %loss = nn.softmax_cross_entropy %z, %y
  return
}

// -----

func.func @f(%z: tensor<8x10xf32>, %y: tensor<8xf32>) {
  // expected-error @below {{needs an integer for each label, not tensor<8xf32>}}
  %loss = nn.softmax_cross_entropy %z, %y
  return
}

// -----

func.func @f(%x: tensor<8x4xf32>, %scale: tensor<8xf32>) {
  // expected-error @below {{needs a scale of shape [4] for tensor<8x4xf32>, not tensor<8xf32>}}
  %y = nn.layer_norm %x, %scale
  return
}

// -----

func.func @f(%x: tensor<8x4xf32>, %a: tensor<4xf32>, %b: tensor<f32>) {
  // expected-error @below {{needs a mean of shape [4] for tensor<8x4xf32>, not tensor<f32>}}
  %y = nn.batch_norm %x, %a, %a, %b, %a
  return
}

// -----

func.func @f(%x: tensor<8xf32>) {
  // expected-error @below {{needs a number from 0 to 1 for 'rate'}}
  %y = nn.dropout %x {rate = 20}
  return
}

// -----

func.func @f(%q: tensor<5x8xf32>, %k: tensor<6x4xf32>) {
  // expected-error @below {{needs queries of [..., L, D], keys of [..., S, D] and values of [..., S, E], not tensor<5x8xf32>, tensor<6x4xf32> and tensor<6x4xf32>}}
  %y = nn.attention %q, %k, %k
  return
}

// -----

func.func @f(%q: tensor<5x8xf32>, %mask: tensor<2x5x5xi1>) {
  // expected-error @below {{cannot broadcast the mask tensor<2x5x5xi1> to [5, 5]}}
  %y = nn.attention %q, %q, %q, %mask
  return
}

// -----

func.func @f(%table: tensor<9x4xf32>, %ids: tensor<3xf32>) {
  // expected-error @below {{needs a table and integer ids, not tensor<9x4xf32> and tensor<3xf32>}}
  %y = nn.embedding %table, %ids
  return
}

// -----

func.func @f(%table: tensor<9xf32>, %ids: tensor<3xi64>) {
  // expected-error @below {{needs weights of shape [3] for tensor<3xi64>, not tensor<9xf32>}}
  %y = nn.bag_sum %table, %ids, %ids, %table
  return
}

// -----

func.func @f(%x: tensor<1x4xf32>, %h: tensor<1x5xf32>, %w: tensor<4x5xf32>) {
  // expected-error @below {{needs input weights of shape [4, 15] for tensor<1x4xf32>, not tensor<4x5xf32>}}
  %y = nn.gru_cell %x, %h, %w, %w
  return
}
