// RUN: irc opt %s --sink-dequantize | filecheck %s

// The image is padded with its zero point, whose share of each sum is known from the weights.
// The relu is the rescale's lower limit.
// CHECK-LABEL: func.func @convolution
// CHECK:         graph.pad %x, %zero
// CHECK:         graph.contract {{.*}} : tensor<1x5x5x2xi32>
// CHECK:         graph.constant dense<[-40, -60]> : tensor<2xi32>
// CHECK:         %q = graph.rescale {{.*}} {low = 10, zero = 10}
// CHECK-NEXT:    return %q
func.func @convolution(%x: tensor<1x3x3x2xui8>) {
  %scale = graph.constant 0.5
  %zero = graph.constant 10 : tensor<ui8>
  %w = graph.constant dense<[[[[1, 2], [3, 4]]]]> : tensor<1x1x2x2xi8>
  %scales = graph.constant dense<[0.25, 0.125]>
  %image = graph.dequantize %x, %scale, %zero
  %filters = graph.dequantize %w, %scales
  %z = nn.conv2d %image, %filters {padding = 1}
  %h = nn.relu %z
  %q = graph.quantize %h, %scale, %zero
  return %q
}

// CHECK-LABEL: func.func @pooling
// CHECK-NOT:     quantize
// CHECK:         graph.reduce {{.*}} : tensor<1x3x3x2xi8>
// CHECK-NOT:     quantize
// CHECK:         return
func.func @pooling(%x: tensor<1x4x4x2xi8>) {
  %scale = graph.constant 0.5
  %zero = graph.constant 3 : tensor<i8>
  %image = graph.dequantize %x, %scale, %zero
  %p = nn.max_pool2d %image {size = 2, padding = 1}
  %q = graph.quantize %p, %scale, %zero
  return %q
}

// CHECK-LABEL: func.func @residual
// CHECK:         %q = graph.rescale %a, %{{.*}}, %b, %{{.*}} {dtype = i8}
func.func @residual(%a: tensor<4xi8>, %b: tensor<4xi8>) {
  %half = graph.constant 0.5
  %third = graph.constant 0.3
  %zero = graph.constant 0 : tensor<i8>
  %x = graph.dequantize %a, %half
  %y = graph.dequantize %b, %third
  %sum = graph.add %x, %y
  %q = graph.quantize %sum, %half, %zero
  return %q
}

// CHECK-LABEL: func.func @curve
// CHECK:         %table = graph.constant {{.*}} : tensor<256xi8>
// CHECK:         %q = graph.gather %table
func.func @curve(%a: tensor<4xi8>) {
  %scale = graph.constant 0.05
  %zero = graph.constant 0 : tensor<i8>
  %x = graph.dequantize %a, %scale
  %y = nn.gelu %x
  %q = graph.quantize %y, %scale, %zero
  return %q
}

// A scale that changes along the sum cannot be taken out of it.
// CHECK-LABEL: func.func @scale_along_the_sum
// CHECK:         graph.contract %x, %x {{.*}} : tensor<f32>
func.func @scale_along_the_sum(%a: tensor<4xi8>, %scales: tensor<4xf32>) {
  %x = graph.dequantize %a, %scales
  %y = graph.matmul %x, %x
  return %y
}
