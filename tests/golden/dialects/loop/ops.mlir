// RUN: irc opt %s | filecheck %s
// RUN: irc opt %s --mlir-print-op-generic | irc opt - | filecheck %s

// CHECK-LABEL: func.func @sum(%x: memref<8xf32>, %y: memref<f32> {irc.result}) {
// CHECK:         %sum = loop.for %i = 0 to 8 step 2 carry(%total = %zero) {
// CHECK-NEXT:      %v = loop.load %x[%i + 1] : f32
// CHECK:         } : f32
// CHECK-NEXT:    loop.store %sum, %y[]
func.func @sum(%x: memref<8xf32>, %y: memref<f32> {irc.result}) {
  %zero = loop.constant 0.0
  %sum = loop.for %i = 0 to 8 step 2 carry(%total = %zero) {
    %v = loop.load %x[1 + %i]
    %next = loop.add %total, %v
    loop.yield %next
  }
  loop.store %sum, %y[]
  return
}

// A parallel loop hands out single indices, or whole ranges.
// CHECK-LABEL: func.func @parallel
// CHECK-NEXT:    loop.parallel %begin, %end = 0 to 64 step 4 {
// CHECK-NEXT:      loop.for %i = %begin to %end step 4 {
// CHECK-NEXT:        loop.load %x[(%i floordiv 8), (%i mod 8)] : vector<4xf32>
func.func @parallel(%x: memref<8x8xf32>, %y: memref<64xf32> {irc.result}) {
  loop.parallel %begin, %end = 0 to 64 step 4 {
    loop.for %i = %begin to %end step 4 {
      %v = loop.load %x[%i floordiv 8, %i mod 8] : vector<4xf32>
      loop.store %v, %y[%i]
    }
  }
  return
}

// CHECK-LABEL: func.func @lanes
func.func @lanes(%a: f32, %b: f32) {
  // CHECK-NEXT: loop.broadcast %a : vector<2xf32>
  %same = loop.broadcast %a : vector<2xf32>
  // CHECK-NEXT: loop.vector %a, %b : vector<2xf32>
  %pair = loop.vector %a, %b
  // CHECK-NEXT: loop.shuffle %same, %pair {lanes = [3, 0]} : vector<2xf32>
  %mixed = loop.shuffle %same, %pair {lanes = [3, 0]}
  // CHECK-NEXT: loop.extract %mixed {lane = 1} : f32
  %last = loop.extract %mixed {lane = 1}
  return %last
}

// CHECK-LABEL: func.func @branch
// CHECK:         loop.check [%n] {high = 4}
// CHECK-NEXT:    %picked = loop.if %flag {
// CHECK:         } else {
// CHECK:         } : f32
func.func @branch(%flag: i1, %n: index, %other: f32) {
  %table = loop.data dense<[[1.0, 2.0], [3.0, 4.0]]> : memref<2x2xf32>
  %flat = loop.view %table : memref<4xf32>
  loop.check [%n] {high = 4}
  %picked = loop.if %flag {
    %v = loop.load %flat[%n]
    loop.yield %v
  } else {
    loop.yield %other
  }
  return %picked
}

// Special forms keep the attributes of other dialects.
// CHECK-LABEL: func.func @marked
// CHECK-NEXT:    loop.ahead with {my.mark} {
// CHECK:         loop.if %c with {my.mark} {
func.func @marked(%c: i1) {
  loop.ahead with {my.mark} {}
  loop.if %c with {my.mark} {}
  return
}
