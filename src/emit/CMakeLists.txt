ulpine_layer(emit PUBLIC ulpine_onnx)

set(own ${PROJECT_SOURCE_DIR}/workers/*/dialect)
ulpine_embed(emit dialects.inc NAME dialects/*.txt ${own}/*.txt)
ulpine_embed_python(emit dialect_helpers.inc dialects/*.py ${own}/*.py)
