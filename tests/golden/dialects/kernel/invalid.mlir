// RUN: irc opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<4xf32>) {
  %e = kernel.empty : tensor<4xf32>
  %y = kernel.generic %i in [4] {
    // expected-error @below {{may reach from 1 to 4, which is outside tensor<4xf32>}}
    %a = kernel.load %x[%i + 1]
    kernel.store %a, %e[%i]
  }
  return
}

// -----

func.func @f(%x: tensor<2x2xf32>) {
  %e = kernel.empty : tensor<4xf32>
  %y = kernel.generic %i in [2] {
    // expected-error @below {{takes one address, which counts elements in row-major order}}
    %a = kernel.load %x[%i, %i]
    kernel.store %a, %e[%i]
  }
  return
}

// -----

func.func @f(%x: tensor<4xi32>) {
  %e = kernel.empty : tensor<4xf32>
  %y = kernel.generic %i in [4] {
    %a = kernel.load %x[%i]
    // expected-error @below {{needs scalars, and then as many tensors of their types}}
    kernel.store %a, %e[%i]
  }
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @below {{must be in a kernel}}
  %a = kernel.load %x[0]
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  kernel.generic %i in [4] {
    // expected-error @below {{cannot be in the body of 'kernel.generic'}}
    %y = graph.exp %x
  }
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @below {{needs its body to take (index, index), not (index)}}
  kernel.generic %i in [4, 4] {
  }
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @below {{needs an 'order' that lists each axis once}}
  kernel.generic %i, %j in [4, 4] with {order = [0, 0]} {
  }
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  kernel.generic in [] {
    // expected-error @below {{needs a 'combine' attribute or a region}}
    %sum = kernel.reduce %k in [4] {
      %a = kernel.load %x[%k]
      kernel.yield %a
    }
  }
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @below {{needs a tensor type}}
  %e = kernel.empty
  return
}
