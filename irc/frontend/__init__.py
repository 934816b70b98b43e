"""The ways in from Python.

arrays      arrays and variables; `program.apply` is the one way to apply an op
namespace   the functions of the Array API
tracing     a Python function as IR
transforms  gradients, vmap and control flow
jit         a Python function as compiled code
compiled    a module as compiled code
dispatch    for both of those: when to compile, and the quick way into code that exists
data        inputs, outputs and weights
training    the loop around a compiled training step
bundle      a module as stand-alone C
onnx        the importer
"""
