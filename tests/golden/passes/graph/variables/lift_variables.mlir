// RUN: irc opt %s --lift-variables | filecheck %s
// RUN: irc opt %s --lift-variables --lift-variables | filecheck %s

graph.variable @scale : tensor<f32>
graph.variable @total : tensor<f32>

// Variables follow the user's ports, and a new value is tied to the old one's buffer.
// CHECK-LABEL: func.func @straight
// CHECK-SAME:    (%x: tensor<f32>, %scale: tensor<f32> {irc.variable = @scale}, %total: tensor<f32> {irc.variable = @total})
// CHECK-SAME:    -> (tensor<f32>, tensor<f32> {irc.tied = 2, irc.variable = @total})
// CHECK-NEXT:    %y = graph.multiply %x, %scale
// CHECK-NEXT:    return %y, %y
func.func @straight(%x: tensor<f32>) {
  %s = graph.read @scale
  %y = graph.multiply %x, %s
  graph.assign @total, %y
  %again = graph.read @total
  return %again
}

// CHECK-LABEL: func.func @branch
// CHECK-NEXT:    %total_1 = graph.cond %p
// CHECK-NEXT:      graph.yield %x
// CHECK:           graph.yield %total
// CHECK:         return %total_1
func.func @branch(%p: tensor<i1>, %x: tensor<f32>) {
  graph.cond %p ({
    graph.assign @total, %x
    graph.yield
  }, {
    graph.yield
  })
  return
}

// What a loop assigns it carries, and what it only reads it takes from around it.
// CHECK-LABEL: func.func @loop
// CHECK-NEXT:    %total_1 = graph.scan %total, %xs
// CHECK-NEXT:    ^bb0(%total_2: tensor<f32>, %x: tensor<f32>):
// CHECK-NEXT:      %next = graph.fma %x, %scale, %total_2
// CHECK-NEXT:      graph.yield %next
func.func @loop(%xs: tensor<3xf32>) {
  graph.scan %xs ({
  ^bb0(%x):
    %s = graph.read @scale
    %t = graph.read @total
    %next = graph.fma %x, %s, %t
    graph.assign @total, %next
    graph.yield
  }) {carry_count = 0}
  return
}
