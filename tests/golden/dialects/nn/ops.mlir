// RUN: irc opt %s | filecheck %s
// RUN: irc opt %s --mlir-print-op-generic | irc opt - | filecheck %s

// A dense layer flattens each example if its weights ask for that, and else takes the last axis.
// CHECK-LABEL: func.func @dense
func.func @dense(%x: tensor<?x28x28xf32>, %all: tensor<784x10xf32>, %row: tensor<28x10xf32>) {
  // CHECK-NEXT: nn.dense %x, %all : tensor<?x10xf32>
  %flat = nn.dense %x, %all
  // CHECK-NEXT: nn.dense %x, %row : tensor<?x28x10xf32>
  %each = nn.dense %x, %row
  return
}

// CHECK-LABEL: func.func @images
func.func @images(%x: tensor<?x28x28x4xf32>, %w: tensor<5x5x4x8xf32>, %g: tensor<3x3x1x8xf32>) {
  // CHECK-NEXT: nn.conv2d %x, %w : tensor<?x24x24x8xf32>
  %valid = nn.conv2d %x, %w
  // CHECK-NEXT: nn.conv2d %x, %w {padding = "same", stride = 3} : tensor<?x10x10x8xf32>
  %same = nn.conv2d %x, %w {padding = same, stride = 3}
  // CHECK-NEXT: nn.conv2d {{.*}} : tensor<?x25x28x8xf32>
  %depthwise = nn.conv2d %x, %g {groups = 4, dilation = 2, padding = [[0, 1], 2]}
  // CHECK-NEXT: nn.max_pool2d %x {size = 2} : tensor<?x14x14x4xf32>
  %halved = nn.max_pool2d %x {size = 2}
  // CHECK-NEXT: nn.avg_pool2d {{.*}} : tensor<?x26x28x4xf32>
  %blurred = nn.avg_pool2d %x {size = [3, 1], stride = 1}
  return
}

// A loss has one value a row.
// CHECK-LABEL: func.func @losses
func.func @losses(%z: tensor<?x10xf16, "n">, %labels: tensor<?x1xui8, "n">) {
  // CHECK-NEXT: nn.softmax_cross_entropy %z, %labels : tensor<?xf16, "n">
  %each = nn.softmax_cross_entropy %z, %labels
  // CHECK-NEXT: nn.squared_error %z, %z : tensor<?xf16, "n">
  %errors = nn.squared_error %z, %z
  // CHECK-NEXT: nn.mean %each : tensor<f16>
  %loss = nn.mean %each
  return
}

// In training, a batch norm also gives its new running mean and variance.
// CHECK-LABEL: func.func @norms
func.func @norms(%x: tensor<?x4xf32>, %v: tensor<4xf32>) {
  // CHECK-NEXT: nn.layer_norm %x, %v, %v : tensor<?x4xf32>
  %rows = nn.layer_norm %x, %v, %v
  // CHECK-NEXT: nn.batch_norm {{.*}} : tensor<?x4xf32>, tensor<4xf32>, tensor<4xf32>
  %y, %mean, %variance = nn.batch_norm %x, %v, %v, %v, %v {training}
  return
}

// CHECK-LABEL: func.func @sequences
func.func @sequences(%table: tensor<100x8xf32>, %ids: tensor<?xi64, "n">, %lengths: tensor<3xi32>) {
  // CHECK-NEXT: nn.embedding %table, %ids : tensor<?x8xf32, "n">
  %words = nn.embedding %table, %ids
  // CHECK-NEXT: nn.bag_sum %table, %ids, %lengths : tensor<3x8xf32>
  %bags = nn.bag_sum %table, %ids, %lengths
  // CHECK-NEXT: nn.attention %bags, %words, %words {causal} : tensor<3x8xf32>
  %mixed = nn.attention %bags, %words, %words {causal}
  return
}

// CHECK-LABEL: func.func @unknown_rank
func.func @unknown_rank(%x: tensor<*xf32>, %w: tensor<5x20xf32>) {
  // CHECK-NEXT: nn.lstm_cell {{.*}} : tensor<*xf32>, tensor<*xf32>
  %hidden, %cell = nn.lstm_cell %x, %x, %x, %w, %w
  return
}
