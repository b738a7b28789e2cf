find_package(Protobuf CONFIG REQUIRED)
find_package(ONNX REQUIRED)

ulpine_layer(onnx ONE_UNIT PUBLIC ulpine_ir
             PRIVATE ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf ${CMAKE_DL_LIBS})
