// A matrix product written by hand in the loop dialect, which maps one to one onto C.
//
//   irc run samples/loop_matmul.mlir --input 2x3xf32=1,2,3,4,5,6 3x2xf32=1,2,3,4,5,6
//   irc emit-c samples/loop_matmul.mlir --input 2x3xf32 3x2xf32

// The names in quotes say which sizes must agree. The caller allocates the `irc.result` buffer.
func.func @matmul(%a: memref<?x?xf32, "m, k">, %b: memref<?x?xf32, "k, n">,
                  %c: memref<?x?xf32, "m, n"> {irc.result}) {
  %zero = loop.constant 0.0 : f32
  loop.parallel %i = 0 to m {
    loop.for %j = 0 to n {
      %total = loop.for %p = 0 to k carry(%sum = %zero) {
        %left = loop.load %a[%i, %p]
        %right = loop.load %b[%p, %j]
        %next = loop.fma %left, %right, %sum
        loop.yield %next
      }
      loop.store %total, %c[%i, %j]
    }
  }
  return
}
