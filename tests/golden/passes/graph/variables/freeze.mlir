// RUN: irc opt %s --lift-variables --freeze | filecheck %s

graph.variable @w : tensor<4xf32>
graph.variable @total : tensor<4xf32>

// What the function assigns is never frozen.
// CHECK: func.func @main(%w: tensor<4xf32> {irc.frozen, irc.variable = @w}, %total: tensor<4xf32> {irc.variable = @total})
func.func @main() {
  %w = graph.read @w
  %total = graph.read @total
  %more = graph.add %total, %w
  graph.assign @total, %more
  return
}
