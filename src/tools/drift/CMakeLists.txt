find_package(nlohmann_json REQUIRED)

ulpine_layer(drift PUBLIC ulpine_backend nlohmann_json::nlohmann_json)
