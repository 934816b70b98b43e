// RUN: irc opt %s --split-batch="rows=8 rank=1 ranks=2" | filecheck %s

func.func @main(%x: tensor<?xf32>) {
  %y = graph.exp %x
  %mean = graph.mean %y
  %centred = graph.subtract %y, %mean
  %running = graph.cumulative_sum %centred
  return %running
}

// The ranks add up the first results of each stage. The others stay with their rank.
// CHECK-LABEL: func.func @main(%x: tensor<8xf32>) -> tensor<8xf32>
// CHECK-NEXT:    %[[TOTAL:.*]], %y = call @main.0(%x) {irc.summed = 1}
// CHECK-NEXT:    %[[ALL:.*]] = call @main.1(%x, %[[TOTAL]], %y) {irc.summed = 1}
// CHECK-NEXT:    %running = call @main.2(%x, %[[ALL]]) {irc.summed = 0}

// This rank has rows 4 to 7.
// CHECK-LABEL: func.func private @main.0
// CHECK-NEXT:    graph.slice %x {start = [4], stop = [8]}
// CHECK-NEXT:    %y = graph.exp {{.*}} : tensor<4xf32>
// CHECK-NEXT:    graph.reduce %y

// A mean divides by all 8 rows. A running sum needs them all, so each rank pads its own.
// CHECK-LABEL: func.func private @main.1
// CHECK-NEXT:    graph.size {dtype = f32, value = 8}
// CHECK:         graph.pad %centred, {{.*}} {high = [0], low = [4]} : tensor<8xf32>

// CHECK-LABEL: func.func private @main.2
// CHECK-NEXT:    %running = graph.cumulative {{.*}} : tensor<8xf32>
