find_package(nlohmann_json REQUIRED)

ulpine_layer(report PUBLIC ulpine_campaign PRIVATE nlohmann_json::nlohmann_json)
