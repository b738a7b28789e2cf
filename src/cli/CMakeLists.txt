find_package(CLI11 REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(ulpine ${sources})
ulpine_compile_by_folder(ulpine)
target_link_libraries(ulpine PRIVATE ulpine_api CLI11::CLI11)
add_dependencies(ulpine ulpine-guard ulpine-ort)
add_dependencies(programs ulpine)
# It runs once, for microseconds, and takes three times as long to compile with optimisation.
ulpine_compile_with(-O0 parser.cpp)
