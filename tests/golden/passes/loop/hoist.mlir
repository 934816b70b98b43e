// RUN: irc opt %s --hoist | filecheck %s

// %y is written in the loop, so its load stays.
// CHECK-LABEL: func.func @scale
// CHECK-NEXT:    %total = loop.load %totals[0]
// CHECK-NEXT:    %factor = loop.reciprocal %total
// CHECK-NEXT:    loop.for
// CHECK-NEXT:      %first = loop.load %y[0]
func.func @scale(%totals: memref<1xf32>, %y: memref<8xf32> {irc.result}) {
  loop.for %i = 0 to 8 {
    %total = loop.load %totals[0]
    %factor = loop.reciprocal %total
    %first = loop.load %y[0]
    %v = loop.add %first, %factor
    loop.store %v, %y[%i]
  }
  return
}

// A load does not pass the check that guards it.
// CHECK-LABEL: func.func @guarded
// CHECK:           loop.check
// CHECK-NEXT:      loop.load
func.func @guarded(%x: memref<4xf32>, %n: i32, %y: memref<8xf32> {irc.result}) {
  loop.for %i = 0 to 8 {
    loop.check [%n] {high = 4}
    %v = loop.load %x[%n]
    loop.store %v, %y[%i]
  }
  return
}
