ulpine_layer(inputs PUBLIC ulpine_onnx)
