cmake_minimum_required(VERSION 3.28)
project(ulpine VERSION 0.2.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)

# Contraction would make the reference's last bit depend on the compiler's choices.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off)
# The compiler collects its garbage less often, and lets ccache see precompiled headers.
add_compile_options(--param=ggc-min-heapsize=1048576 -fpch-preprocess)
add_link_options(LINKER:--as-needed)

enable_testing()

find_package(fmt REQUIRED)
find_package(GTest REQUIRED)
find_package(Threads REQUIRED)

include(cmake/Layers.cmake)

# Everything that scripts/ulpine needs; tests and benchmarks are left to the default target.
add_custom_target(programs)
# Only the C++ tests.
add_custom_target(test_programs)

foreach(folder base tensor ir process frontends/onnx frontends/program reference oracle inputs emit
               backend judge tools/generate tools/mutate tools/bisect tools/precision tools/keep_f32 tools/bench
               tools/drift tools/scan tools/compare tools/reduce tools/converters tools/programs
               tools/campaign views artifacts api cli)
  add_subdirectory(src/${folder})
endforeach()
foreach(folder workers benchmarks fuzzers)
  add_subdirectory(${folder})
endforeach()

include(cmake/Install.cmake)
