// RUN: irc opt %s --prefetch | filecheck %s

// One request for each cache line of the large buffer.
// CHECK-LABEL: func.func @epilogue
// CHECK:           loop.prefetch %y[1024 * %i + 8] {for_writing = true}
// CHECK-NEXT:      loop.prefetch %y[1024 * %i + 16] {for_writing = true}
// CHECK-NEXT:      loop.for %k
func.func @epilogue(%x: memref<512xf32>, %y: memref<65536xf32> {irc.result}) {
  %zero = loop.constant 0.0 : vector<8xf32>
  loop.for %i = 0 to 64 {
    %total = loop.for %k = 0 to 64 carry(%sum = %zero) {
      %v = loop.load %x[8 * %k] : vector<8xf32>
      %next = loop.add %sum, %v
      loop.yield %next
    }
    loop.store %total, %y[1024 * %i]
    loop.store %total, %y[1024 * %i + 8]
    loop.store %total, %y[1024 * %i + 16]
  }
  return
}
