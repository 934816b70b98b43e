// RUN: irc opt %s --lower-to-kernel --fuse --parallelize=target=x86-64-v3 | filecheck %s

// Each row of a softmax needs only itself.
// CHECK-LABEL: func.func @softmax
// CHECK:         kernel.tiles with {rows = 512} {
// CHECK-COUNT-4:   kernel.generic
// CHECK-NOT:     kernel.tiles
// CHECK:         return
func.func @softmax(%x: tensor<512x1024xf32>) {
  %y = nn.softmax %x
  return %y
}

// A column's sum needs every row, so it waits for the loop to end.
// CHECK-LABEL: func.func @columns
// CHECK:         kernel.tiles with {rows =
// CHECK:           kernel.reduce %k in [64]
// CHECK:         kernel.tiles with {rows = 1024} {
// CHECK:           kernel.reduce %k in [512]
func.func @columns(%x: tensor<512x64xf32>, %w: tensor<64x1024xf32>) {
  %y = graph.matmul %x, %w
  %totals = graph.sum %y {axes = [0]}
  return %totals
}

// With few rows, threads divide the columns, so that each fetches its own part of %w.
// CHECK-LABEL: func.func @skinny
// CHECK:         kernel.tiles with {rows = 2048} {
func.func @skinny(%x: tensor<8x1024xf32>, %w: tensor<1024x2048xf32>) {
  %y = graph.matmul %x, %w
  return %y
}

// CHECK-LABEL: func.func @small
// CHECK:         kernel.tiles {
// CHECK-NOT:     kernel.tiles
func.func @small(%x: tensor<16x8xf32>) {
  %y = nn.softmax %x {axis = 0}
  return %y
}

// Three sequences are too few rows, so each head of each is one, through all of the attention.
// CHECK-LABEL: func.func @attention
// CHECK:         kernel.tiles with {rows = 36}
// CHECK-NOT:     kernel.tiles
// CHECK:         return
func.func @attention(%q: tensor<3x97x12x32xf32>, %k: tensor<3x97x12x32xf32>,
                     %v: tensor<3x97x12x32xf32>, %mask: tensor<3x1x1x97xf32>) {
  %scores = graph.contract %q, %k {spec = "bthd,bshd->bhts"}
  %masked = graph.add %scores, %mask
  %weights = nn.softmax %masked
  %mixed = graph.contract %weights, %v {spec = "bhts,bshd->bthd"}
  return %mixed
}
