// RUN: irc opt %s --compile=target=x86-64-v3 | filecheck %s
// RUN: irc opt %s --compile=target=x86-64-v4 | filecheck %s
// RUN: irc opt %s --compile=target=x86-64-v3 | irc opt - --compile=target=x86-64-v3 | filecheck %s

// CHECK-LABEL: func.func @softmax
// CHECK:         loop.parallel
// CHECK-NOT:     loop.parallel
func.func @softmax(%x: tensor<512x1024xf32>) {
  %y = nn.softmax %x
  return %y
}

// CHECK-LABEL: func.func @two_layers
// CHECK:         loop.parallel
// CHECK-NOT:     loop.parallel
func.func @two_layers(%x: tensor<64x784xf32>, %w1: tensor<784x128xf32>, %b1: tensor<128xf32>,
                      %w2: tensor<128x10xf32>, %b2: tensor<10xf32>) {
  %z = nn.dense %x, %w1, %b1
  %h = nn.relu %z
  %y = nn.dense %h, %w2, %b2
  return %y
}
