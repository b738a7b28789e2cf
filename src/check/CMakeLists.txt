find_package(nlohmann_json REQUIRED)

ulpine_layer(check PUBLIC ulpine_backend ulpine_oracle PRIVATE nlohmann_json::nlohmann_json)
set_property(SOURCE environment.cpp APPEND PROPERTY COMPILE_DEFINITIONS
             ULPINE_VERSION="${PROJECT_VERSION}")
