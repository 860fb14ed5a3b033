"""Networks, each defined once as a function of `Layers`, and so run by NumPy, JAX or ONNX alike."""
