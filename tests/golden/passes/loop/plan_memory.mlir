// RUN: irc opt %s --plan-memory | filecheck %s

// %third takes the place of %first, which is dead by then. %own is in each thread's memory.
// CHECK-LABEL: func.func @main
// CHECK-SAME:    irc.scratch_bytes = 64, irc.workspace_bytes = 256
// CHECK:         %first = loop.alloc {offset = 0}
// CHECK:         %second = loop.alloc {offset = 128}
// CHECK:         %third = loop.alloc {offset = 0}
// CHECK:         %own = loop.alloc {offset = 0}
func.func @main(%x: memref<1xf32>) {
  %v = loop.load %x[0]
  %first = loop.alloc : memref<32xf32>
  %second = loop.alloc : memref<32xf32>
  loop.store %v, %first[0]
  %third = loop.alloc : memref<20xf32>
  loop.parallel %i = 0 to 20 {
    %own = loop.alloc : memref<4xf32>
    loop.store %v, %own[0]
    loop.store %v, %second[%i]
    loop.store %v, %third[%i]
  }
  return
}
