// RUN: irc opt %s --train-step="batch-size=8 data=100x4xui8,100xf32" | filecheck %s
// RUN: irc opt %s --train-step="momentum=0.9 train-only=b" | filecheck %s --check-prefix=MOMENTUM
// RUN: irc opt %s --train-step="l1=0.25 l2=0.5 train-only=b" | filecheck %s --check-prefix=PENALTY
// RUN: irc opt %s --train-step="optimizer=adam train-only=b" | filecheck %s --check-prefix=ADAM

// The step takes all the data, gathers its rows, and only then converts them.
// CHECK-LABEL: func.func @train_step(%x: tensor<100x4xui8>, %y: tensor<100xf32>, %rows: tensor<8xi32>, %rate: tensor<f32>) -> tensor<f32>
// CHECK:         %[[BYTES:.*]] = graph.gather %x, %rows {out_of_range = "clamp"} : tensor<8x4xui8>
// CHECK-NEXT:    %x_batch = graph.astype %[[BYTES]] : tensor<8x4xf32>

// Plain SGD is w - rate * gradient. A variable that is not trainable is left alone.
// CHECK:         %[[DESCENT:.*]] = graph.multiply %rate, %dw
// CHECK-NEXT:    %new_w = graph.subtract %w, %[[DESCENT]]
// CHECK-NEXT:    graph.assign @w, %new_w
// CHECK:         graph.assign @b, %new_b
// CHECK-NEXT:    return %loss
// CHECK-NOT:   func.func

// State is declared only for what is trained, and no other gradient is computed.
// MOMENTUM-NOT:  @irc.velocity.w
// MOMENTUM:      graph.variable @irc.velocity.b {init = 0} : tensor<1xf32>
// MOMENTUM-NOT:  graph.contract
// MOMENTUM:      graph.assign @irc.velocity.b, %[[VELOCITY:.*]]
// MOMENTUM-NEXT: %new_b = graph.add %b, %[[VELOCITY]]

// PENALTY:      graph.sign %b
// PENALTY-NEXT: graph.constant 0.25
// PENALTY:      %[[L2:.*]] = graph.constant 0.5
// PENALTY-NEXT: graph.multiply %b, %[[L2]]

// ADAM:      graph.variable @irc.adam.steps {init = 0} : tensor<i64>
// ADAM-NEXT: graph.variable @irc.adam.mean.b
// ADAM-NEXT: graph.variable @irc.adam.square.b
// ADAM:      graph.sqrt
// ADAM:      graph.assign @b

graph.variable @w {trainable, init = 0.0} : tensor<4x1xf32>
graph.variable @b {trainable, init = 0.0} : tensor<1xf32>
graph.variable @scale {init = 2.0} : tensor<f32>

func.func @loss(%x: tensor<?x4xf32>, %y: tensor<?xf32>) -> tensor<f32> {
  %w = graph.read @w
  %b = graph.read @b
  %scale = graph.read @scale
  %z = nn.dense %x, %w, %b
  %scaled = graph.multiply %z, %scale
  %each = nn.squared_error %scaled, %y
  %loss = nn.mean %each
  return %loss
}
