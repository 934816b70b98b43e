// RUN: irc opt %s --pass-pipeline='builtin.module(cse,func.func(dce))' | filecheck %s
// RUN: irc opt %s -cse --mlir-print-op-generic | irc opt - --dce | filecheck %s
// RUN: irc opt %s --pass-pipeline='specialize{func=f types=3xf32}' | filecheck %s --check-prefix=SIZED
// RUN: irc opt %s --entry f --input 3xf32 | filecheck %s --check-prefix=SIZED
// RUN: irc opt %s --cse --cse --mlir-print-ir-after-change 2>&1 | filecheck %s --check-prefix=CHANGE
// RUN: not irc opt %s --specialize=types=3xi32 --mlir-print-ir-after-failure 2>&1 \
// RUN:   | filecheck %s --check-prefix=FAILED
// RUN: irc opt %s --mlir-print-debuginfo --mlir-elide-elementsattrs-if-larger=2 \
// RUN:   | filecheck %s --check-prefix=PRINT

// CHECK:      %a = graph.exp %x
// CHECK-NEXT: %sum = graph.add %a, %a

// SIZED: func.func @f(%x: tensor<3xf32>) -> tensor<3xf32>

// CHANGE:     IR Dump After Cse (cse)
// CHANGE-NOT: IR Dump

// FAILED: IR Dump After Specialize Failed (specialize)
// FAILED: error: @f needs tensor<?xf32>

// PRINT: dense_resource<__elided__>{{.*}} loc("{{.*}}flags.mlir":24:13)
func.func @f(%x: tensor<?xf32>) {
  %unused = graph.constant dense<[1, 2, 3]>
  %a = graph.exp %x
  %b = graph.exp %x
  %sum = graph.add %a, %b
  return %sum
}
