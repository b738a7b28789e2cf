find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(ulpine ${sources})
ulpine_compile_by_folder(ulpine)
target_link_libraries(ulpine PRIVATE ulpine_report ulpine_scan CLI11::CLI11
                                     nlohmann_json::nlohmann_json)
add_dependencies(ulpine ulpine-guard ulpine-ort)
add_dependencies(programs ulpine)
# It runs once, for microseconds, and takes three times as long to compile with optimisation.
set_property(SOURCE parser.cpp APPEND PROPERTY COMPILE_OPTIONS -O0)
