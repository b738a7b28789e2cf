find_package(nlohmann_json REQUIRED)

ulpine_layer(process PUBLIC ulpine_tensor PRIVATE nlohmann_json::nlohmann_json)
