// RUN: irc opt %s --lower-to-kernel --fuse --parallelize --store-early | filecheck %s

// The exponentials go straight into the result, and are scaled there.
// CHECK-LABEL: func.func @softmax
// CHECK:         %[[E:.*]] = kernel.generic %i, %j in [512, 1024]
// CHECK:           loop.exp
// CHECK:           loop.multiply
// CHECK-NEXT:      kernel.store %{{.*}}, %[[E]][1024 * %i + %j]
func.func @softmax(%x: tensor<512x1024xf32>) {
  %y = nn.softmax %x
  return %y
}
