// RUN: irc opt %s --assume-sizes | filecheck %s

// Sizes that must be equal get one name, and a slice needs enough elements.
// CHECK-LABEL: func.func @head(%x: tensor<?xf32, "x_0">, %y: tensor<?xf32, "x_0">)
// CHECK-SAME:    irc.assumed = [#irc.size<x_0 - 3>]
func.func @head(%x: tensor<?xf32>, %y: tensor<?xf32>) {
  %z = graph.add %x, %y
  %head = graph.slice %z {start = [0], stop = [3]}
  return %head
}

// A size that follows from others loses its name.
// CHECK-LABEL: func.func @joined(%a: tensor<?xf32, "n">, %b: tensor<?xf32, "m">, %c: tensor<?xf32, "{{n \+ m|m \+ n}}">)
func.func @joined(%a: tensor<?xf32, "n">, %b: tensor<?xf32, "m">, %c: tensor<?xf32>) {
  %both = graph.concat %a, %b
  %z = graph.multiply %both, %c
  return %z
}

// The checks inside layers and callees count too.
// CHECK-LABEL: func.func @loss(%logits: tensor<?x10xf32, "logits_0">, %labels: tensor<?xi32, "logits_0">)
func.func @loss(%logits: tensor<?x10xf32>, %labels: tensor<?xi32>) {
  %each = call @each(%logits, %labels)
  return %each
}

func.func private @each(%z: tensor<?x10xf32>, %y: tensor<?xi32>) {
  %each = nn.softmax_cross_entropy %z, %y
  return %each
}

// A static function assumes nothing.
// CHECK-LABEL: func.func @static
// CHECK-NOT:     irc.assumed
func.func @static(%x: tensor<4xf32>) {
  return %x
}
