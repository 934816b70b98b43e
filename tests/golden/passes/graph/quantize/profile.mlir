// RUN: irc opt %s --profile-ranges="func=main samples=@samples output=%t" -o %t.mlir
// RUN: cat %t | filecheck %s

// CHECK:      {"format": "irc-profile", "version": 1, "function": "main",
// CHECK-NEXT:   "x": {"min": -1.0, "max": 3.0, "bin_exponent": -7, "first_bin": -128, "counts": [1, 0,
// CHECK-NEXT:   "h": {"min": 0.0, "max": 3.0,
// CHECK-NEXT:   "y": "not finite"
func.func @main(%x: tensor<?xf32>) {
  %h = nn.relu %x
  %y = graph.log %h
  return %y
}

func.func @samples() {
  %x = graph.constant dense<[-1.0, 0.5, 3.0]>
  return %x
}
