// RUN: irc opt %s --canonicalize | filecheck %s

// CHECK-LABEL: func.func @side_by_side
// CHECK-NOT:     graph.pad
// CHECK:         %[[X:.*]] = graph.add %x,
// CHECK:         %[[Y:.*]] = graph.add %y,
// CHECK-NEXT:    %s = graph.concat %[[X]], %[[Y]]
func.func @side_by_side(%x: tensor<2xf32>, %y: tensor<3xf32>) {
  %a = graph.pad %x {low = [0], high = [3]}
  %b = graph.pad %y {low = [2], high = [0]}
  %s = graph.add %b, %a
  return %s
}

// CHECK-LABEL: func.func @overlapping
// CHECK:         %s = graph.add %a, %b
func.func @overlapping(%x: tensor<3xf32>, %y: tensor<3xf32>) {
  %a = graph.pad %x {low = [0], high = [2]}
  %b = graph.pad %y {low = [2], high = [0]}
  %s = graph.add %a, %b
  return %s
}
