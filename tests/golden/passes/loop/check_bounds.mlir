// RUN: irc opt %s --check-bounds | filecheck %s

// The result starts as zeros. Only the index that comes from data is checked.
// CHECK-LABEL: func.func @histogram
// CHECK:           loop.store %{{.*}}, %counts[%i]
// CHECK:         loop.for %i = 0 to 100 {
// CHECK-NEXT:      %bin = loop.load %bins[%i]
// CHECK-NEXT:      loop.check [%bin] {high = 8}
// CHECK-NEXT:      %count = loop.load %counts[%bin]
func.func @histogram(%bins: memref<100xi32>, %counts: memref<8xi32> {irc.result}) {
  loop.for %i = 0 to 100 {
    %bin = loop.load %bins[%i]
    %count = loop.load %counts[%bin]
    %more = loop.add %count, 1
    loop.store %more, %counts[%bin]
  }
  return
}

// A vector's last lane counts too.
// CHECK-LABEL: func.func @overhang
// CHECK:         loop.check [%i + 3] {high = 10}
func.func @overhang(%x: memref<10xf32>, %y: memref<12xf32> {irc.result}) {
  loop.for %i = 0 to 12 step 4 {
    %v = loop.load %x[%i] : vector<4xf32>
    loop.store %v, %y[%i]
  }
  return
}
