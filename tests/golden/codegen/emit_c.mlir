// RUN: irc emit-c %s --target x86-64-v3 | filecheck %s

// A kernel is headed by its source, and its variables keep their names unless C needs them. The two
// products are compiled once.

// CHECK:      // emit_c.mlir:{{[0-9]+}}: %int = graph.matmul %x, %a.b
// CHECK-NEXT: BLOCK void block_0(const f32 *x, const f32 *a_b, f32 *v_int_
// CHECK:          fma_f32x8(
// CHECK-NOT:  BLOCK void
// CHECK:      static void kernel_0(
// CHECK:        block_0(x, a_b, v_int_
// CHECK:        block_0(x, a_b_1, other
// CHECK:      int irc_entry(irc_call *call, void *const *buffers) {
// CHECK:        call->parallel(call, 0, kernel_0,
func.func @main(%x: tensor<4x8xf32>, %a.b: tensor<8x8xf32>, %a_b: tensor<8x8xf32>) {
  %int = graph.matmul %x, %a.b
  %other = graph.matmul %x, %a_b
  return %int, %other
}
