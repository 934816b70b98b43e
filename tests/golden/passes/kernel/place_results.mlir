// RUN: irc opt %s --lower-to-kernel --fuse --place-results | filecheck %s

// The update waits for the other reader and for the check, and then overwrites %w.
// CHECK-LABEL: func.func @update
// CHECK:           kernel.reduce
// CHECK:         graph.check_range
// CHECK:           kernel.store %{{.*}}, %w[%i]
func.func @update(%w: tensor<8xf32>, %g: tensor<8xf32>, %label: tensor<i32>)
    -> (tensor<8xf32> {irc.tied = 0}, tensor<f32>) {
  %new = graph.subtract %w, %g
  %norm = graph.sum %w
  graph.check_range %label {high = 10}
  return %new, %norm
}

// A kernel that would read its own writes works on the side, and a copy follows.
// CHECK-LABEL: func.func @reversed
// CHECK:         %[[NEW:.*]] = kernel.generic
// CHECK-NEXT:      kernel.load %w[-%i + 7]
// CHECK:           kernel.load %[[NEW]][%i]
// CHECK-NEXT:      kernel.store %{{.*}}, %w[%i]
func.func @reversed(%w: tensor<8xf32>) -> (tensor<8xf32> {irc.tied = 0}) {
  %new = graph.reverse %w
  return %new
}

// An argument that is not tied is never written.
// CHECK-LABEL: func.func @borrowed
// CHECK:         %[[COPY:.*]] = kernel.generic %i in [8]
// CHECK:           kernel.store %{{.*}}, %[[COPY]][
func.func @borrowed(%x: tensor<8xf32>, %part: tensor<2xf32>, %at: tensor<i32>) {
  %y = graph.update_slice %x, %part, %at
  return %y
}
