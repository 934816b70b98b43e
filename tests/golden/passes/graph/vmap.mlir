// RUN: irc opt %s --vmap="func=dot in_axes=1,none size=8" | filecheck %s
// RUN: irc opt %s --vmap="func=dot" --vmap="func=dot" | filecheck %s --check-prefix=ANY
// RUN: not irc opt %s --vmap="func=dot in_axes=2,0" 2>&1 | filecheck %s --check-prefix=AXIS
// RUN: not irc opt %s --vmap="func=dot in_axes=0" 2>&1 | filecheck %s --check-prefix=COUNT

// What all examples share is computed once.
// CHECK-LABEL: func.func @dot_vmap(%x: tensor<3x8xf32>, %w: tensor<3xf32>) -> tensor<8xf32>
// CHECK-NEXT:    graph.transpose %x {permutation = [1, 0]}
// CHECK-NEXT:    %e = graph.exp %w : tensor<3xf32>
// CHECK-NEXT:    %y = graph.contract %{{.*}}, %e {spec = "ai,i->a"}
// CHECK-NEXT:    %z = nn.relu %y : tensor<8xf32>
// ANY: func.func @dot_vmap(%x: tensor<?x3xf32, "batch">, %w: tensor<?x3xf32, "batch">)
// ANY-NOT: func.func
// AXIS: error: tensor<3xf32> can gain the axes 0 to 1, or 'none', not '2'
// COUNT: error: @dot has 2 parameters, but 'in_axes' has 1
func.func @dot(%x: tensor<3xf32>, %w: tensor<3xf32>) -> tensor<f32> {
  %e = graph.exp %w
  %y = graph.contract %x, %e {spec = "i,i->"}
  %z = nn.relu %y
  return %z
}
