"""Functions of functions: jit, gradients, vmap and control flow."""
