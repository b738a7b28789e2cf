find_package(nlohmann_json REQUIRED)
ulpine_layer(backend PUBLIC ulpine_onnx ulpine_process
             PRIVATE ulpine_emit nlohmann_json::nlohmann_json)
