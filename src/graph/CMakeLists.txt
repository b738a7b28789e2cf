find_package(Protobuf CONFIG REQUIRED)
find_package(ONNX REQUIRED)

ulpine_layer(graph PUBLIC ulpine_tensor PRIVATE ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf
             ${CMAKE_DL_LIBS})
