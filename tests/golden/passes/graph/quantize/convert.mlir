// RUN: irc opt %s --profile-ranges="samples=@samples output=%t" --quantize="profile=%t scheme=power-of-two" | filecheck %s
// RUN: irc opt %s --quantize="profile=%t simulate" | filecheck %s --check-prefix=PAIRS
// RUN: not irc opt %s --quantize="profile=%t strict" 2>&1 | filecheck %s --check-prefix=STRICT

// The batch norm goes into the weights and the bias, and the relu into the rescale.
// CHECK:      graph.variable @w {init = dense<{{.*}}[64, -64], [32, -16]]> : tensor<2x2xi8>}
// CHECK:      func.func @main(%x: tensor<?x2xf32, "x_0">) -> tensor<?x2xf32, "x_0">
// CHECK:        %x.q = graph.quantize %x
// CHECK:        graph.contract %x.q, %w {{.*}} : tensor<?x2xi32, "x_0">
// CHECK:        graph.add {{.*}} : tensor<?x2xi32, "x_0">
// CHECK:        %h.q = graph.rescale
// CHECK:        graph.contract %h.q, {{.*}} : tensor<?x2xi32, "x_0">
// CHECK:        %scores = graph.dequantize
// CHECK-NEXT:   %p = nn.softmax %scores
// CHECK-NOT:  @samples

// PAIRS:      %h = graph.maximum
// PAIRS:      %h.q = graph.quantize %h
// PAIRS-NEXT: graph.dequantize %h.q
// PAIRS:      %scores = graph.contract {{.*}} : tensor<?x2xf32, "x_0">

// STRICT: error: 'nn.softmax' would stay in float
// STRICT: --keep-float nn.softmax

graph.variable @w {trainable, init = dense<[[1.0, 2.0], [0.5, 0.5]]> : tensor<2x2xf32>} : tensor<2x2xf32>

func.func @main(%x: tensor<?x2xf32>) {
  %w = graph.read @w
  %scale = graph.constant dense<[2.0, -1.0]>
  %ones = graph.constant 1.0 : tensor<2xf32>
  %z = nn.dense %x, %w
  %normal = nn.batch_norm %z, %scale, %ones, %ones, %ones {epsilon = 0}
  %h = nn.relu %normal
  %scores = nn.dense %h, %w
  %p = nn.softmax %scores
  return %p
}

func.func @samples() {
  %x = graph.constant dense<[[-1.0, 0.5], [3.0, 2.0]]>
  return %x
}
