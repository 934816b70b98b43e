// RUN: irc opt %s --lower-to-kernel --fuse --place-results | filecheck %s

// Fused, the scatter would read what it overwrites, and all of the table would have to be copied.
// CHECK-LABEL: func.func @double_rows
// CHECK:         kernel.generic %i in [3]
// CHECK:           kernel.load %table[
// CHECK:         kernel.generic %i in [3]
// CHECK:           kernel.store %{{.*}}, %table[
// CHECK-NOT:     kernel.generic
func.func @double_rows(%table: tensor<1000xf32>, %rows: tensor<3xi32>)
    -> (tensor<1000xf32> {irc.tied = 0}) {
  %old = graph.gather %table, %rows
  %new = graph.add %old, %old
  %updated = graph.scatter %table, %new, %rows
  return %updated
}
