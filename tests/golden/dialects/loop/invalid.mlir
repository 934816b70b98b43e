// RUN: irc opt %s --split-input-file --verify-diagnostics

func.func @f(%x: memref<8xf32>) {
  %v = loop.load %x[0]
  // expected-error @below {{writes to the input %x; mark it {irc.result} if it is a result}}
  loop.store %v, %x[1]
  return
}

// -----

func.func @f(%x: memref<8xf32>) {
  // expected-error @below {{needs 1 index value for memref<8xf32>, not 2}}
  %v = loop.load %x[0, 0]
  return
}

// -----

func.func @f(%x: memref<8xf32>) {
  // expected-error @below {{use of undefined value %i}}
  %v = loop.load %x[%i]
  return
}

// -----

func.func @f(%x: memref<8xf32>) {
  // expected-error @below {{needs a power of two lanes, from 2 to 256, unlike vector<3xf32>}}
  %v = loop.load %x[0] : vector<3xf32>
  return
}

// -----

func.func @f(%x: memref<8xf32>) {
  %v = loop.load %x[0]
  // expected-error @below {{needs integer indices, but %v is f32}}
  %w = loop.load %x[%v]
  return
}

// -----

func.func @f(%x: memref<8xf32>) {
  %v = loop.load %x[0]
  %w = loop.load %x[0] : vector<4xf32>
  // expected-error @below {{cannot mix f32 with vector<4xf32>}}
  %sum = loop.add %v, %w
  return
}

// -----

func.func @f(%x: memref<8xf32>, %y: memref<8xf32> {irc.result}) {
  %n = loop.constant 1 : i32
  // expected-error @below {{cannot move i32 to or from memref<8xf32>}}
  loop.store %n, %y[0]
  return
}

// -----

func.func @f(%x: memref<8xf32>) {
  // expected-error @below {{cannot view memref<8xf32> as memref<3x3xf32>}}
  %square = loop.view %x : memref<3x3xf32>
  return
}

// -----

func.func @f(%x: memref<8xf32>) {
  // expected-error @below {{needs a positive integer for 'step'}}
  loop.for %i = 0 to 8 step 0 {
  }
  return
}

// -----

func.func @f(%zero: f32) {
  // expected-error @below {{needs its body to yield (f32), not (index)}}
  %sum = loop.for %i = 0 to 8 carry(%total = %zero) {
    loop.yield %i
  }
  return
}

// -----

func.func @f(%x: memref<8xf32>) {
  loop.for %i = 0 to 8 {
    %v = loop.load %x[%i]
  }
  // expected-error @below {{use of undefined value %v}}
  %w = loop.exp %v
  return
}

// -----

func.func @f(%c: i1) {
  // expected-error @below {{needs an 'else' if it has results}}
  %r = loop.if %c {
    loop.yield %c
  }
  return
}

// -----

func.func @f(%v: vector<4xf32>) {
  // expected-error @below {{has no lane 4 in vector<4xf32>}}
  %a = loop.extract %v {lane = 4}
  return
}

// -----

func.func @f(%t: tensor<f32>) {
  // expected-error @below {{needs a scalar or vector for 'arguments', not tensor<f32>}}
  %a = loop.exp %t
  return
}
