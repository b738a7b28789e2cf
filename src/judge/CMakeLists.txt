find_package(nlohmann_json REQUIRED)

ulpine_layer(judge ONE_UNIT PUBLIC ulpine_backend ulpine_oracle ulpine_inputs
             PRIVATE nlohmann_json::nlohmann_json)
set_property(SOURCE environment.cpp APPEND PROPERTY COMPILE_DEFINITIONS
             ULPINE_VERSION="${PROJECT_VERSION}")
