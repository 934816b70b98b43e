// RUN: irc opt %s --lower-to-loop --split-input-file --verify-diagnostics

// A schedule written by hand is refused if it would change the result.
func.func @lanes_collide(%x: tensor<8xf32>) {
  // expected-error @+1 {{cannot put %i in vectors}}
  %r = kernel.generic %i in [8] with {lanes = 4, vector_axis = 0} {
    %v = kernel.load %x[%i]
    kernel.store %v, %x[0] {combine = "add"}
  }
  return %r
}

// -----

func.func @rows_collide(%x: tensor<8xf32>) {
  %zeros = graph.subtract %x, %x
  %y = kernel.tiles with {rows = 8} {
    // expected-error @+1 {{cannot be divided by rows}}
    %r = kernel.generic %i in [8] {
      %v = kernel.load %x[%i]
      kernel.store %v, %zeros[0] {combine = "add"}
    }
    kernel.yield %r
  }
  return %y
}

// -----

func.func @reads_another_row(%x: tensor<8xf32>) {
  %empty = kernel.empty : tensor<8xf32>
  %y = kernel.tiles with {rows = 8} {
    %r = kernel.generic %i in [8] {
      %v = kernel.load %x[%i]
      kernel.store %v, %empty[%i]
    }
    %s = kernel.generic %i in [8] {
      // expected-error @+1 {{reaches beyond its own row of %r}}
      %v = kernel.load %r[7 - %i]
      kernel.store %v, %empty[%i]
    }
    kernel.yield %s
  }
  return %y
}

// -----

func.func @overwrites_an_argument(%x: tensor<8xf32>) {
  %y = kernel.tiles {
    // expected-error @+1 {{would overwrite %x}}
    %r = kernel.generic %i in [2] {
      %v = loop.constant 9.0
      kernel.store %v, %x[%i]
    }
    kernel.yield %r
  }
  %sum = graph.add %y, %y
  return %sum
}

// -----

// expected-error @+1 {{mixes tensors with buffers or scalars}}
func.func @mixed(%x: tensor<8xf32>, %y: memref<8xf32> {irc.result}) {
  return %x
}

// -----

func.func private @look_up(%i: i32) -> f32 {
  // expected-error @+1 {{cannot be in @look_up}}
  %table = loop.data dense<[1.0, 2.0]> : memref<2xf32>
  %v = loop.load %table[%i]
  return %v
}

func.func @calls(%i: i32) {
  %v = loop.call %i {callee = @look_up}
  return %v
}
