# The part of `ulpine scan` that needs no LLVM. Its tests are in tests/tools/scan.
find_package(nlohmann_json REQUIRED)

ulpine_layer(scan PUBLIC ulpine_base PRIVATE ulpine_process nlohmann_json::nlohmann_json)
target_include_directories(ulpine_scan PUBLIC ${PROJECT_SOURCE_DIR})

file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/share/ulpine)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/scan ${CMAKE_BINARY_DIR}/share/ulpine/scan SYMBOLIC)
