// RUN: irc opt %s --expand-math | filecheck %s

// What libm only has for scalars goes lane by lane, and a sine only needs that far from 0.
// CHECK-COUNT-8: loop.sin %{{.*}} : f32
// CHECK:         loop.fma
// CHECK:         loop.any
// CHECK-NEXT:    loop.if

// A polynomial becomes a function, once for each type.
// CHECK-LABEL: func.func private @exp_f32x8
// CHECK-NOT:     loop.exp
// CHECK:         loop.fma

// A short expansion stays in line.
// CHECK-LABEL: func.func @main
// CHECK:         %once = loop.call @exp_f32x8(%v)
// CHECK-NEXT:    %twice = loop.call @exp_f32x8(%once)
// CHECK-NEXT:    %wave = loop.call @sin_f32x8{{.*}}(%twice)
// CHECK-NEXT:    %square = loop.multiply %wave, %wave
func.func @main(%x: memref<8xf32>, %y: memref<8xf32> {irc.result}) {
  %v = loop.load %x[0] : vector<8xf32>
  %once = loop.exp %v
  %twice = loop.exp %once
  %wave = loop.sin %twice
  %square = loop.square %wave
  loop.store %square, %y[0]
  return
}

// An exponential that cannot overflow has a shorter form.
// CHECK-LABEL: func.func @decay
// CHECK:         %small = loop.call @decay_f32x8
func.func @decay(%x: memref<8xf32>, %y: memref<8xf32> {irc.result}) {
  %v = loop.load %x[0] : vector<8xf32>
  %size = loop.abs %v
  %below = loop.negative %size
  %small = loop.exp %below
  loop.store %small, %y[0]
  return
}
