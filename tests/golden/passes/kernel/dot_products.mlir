// RUN: irc opt %s --dot-products=target=x86-64-v3 | filecheck %s --check-prefix PAIRS
// RUN: irc opt %s --dot-products=target=x86-64-v4-vnni | filecheck %s --check-prefix VNNI
// RUN: irc opt %s --dot-products=target=aarch64-dotprod | filecheck %s --check-prefix ARM

// Without an instruction for bytes, two i16 make a word.
// PAIRS:       graph.astype %x : tensor<32x64xi16>
// PAIRS:         kernel.load {{.*}} {word = true} : i32
// PAIRS:       kernel.reduce %k in [32]
// PAIRS:         loop.dot_i16

// x86 multiplies unsigned bytes by signed ones, so 128 times the weights' sums is taken off again.
// VNNI:        graph.bitwise_xor %x
// VNNI:        kernel.reduce %k in [16]
// VNNI:          loop.dot_ui8
// VNNI:        graph.constant -128

// ARM:         kernel.reduce %k in [16]
// ARM:           loop.dot_i8
// ARM-NOT:     graph.add
func.func @main(%x: tensor<32x64xi8>, %w: tensor<64x48xi8>) {
  %y = graph.contract %x, %w {spec = "ik,kj->ij"}
  return %y
}
