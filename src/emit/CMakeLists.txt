ulpine_layer(emit PUBLIC ulpine_onnx)

# The tables and helpers are text, compiled in as they are.
ulpine_embed(emit dialects.inc NAME dialects/*.txt dialects/*.py)
