find_package(absl REQUIRED)
find_package(nlohmann_json REQUIRED)
find_path(ONNXRUNTIME_INCLUDE onnxruntime_c_api.h PATH_SUFFIXES onnxruntime/core/session REQUIRED)
find_library(ONNXRUNTIME_LIBRARY onnxruntime REQUIRED)

# Both start with every check, so they take single sources from src and link little.
set(src ${PROJECT_SOURCE_DIR}/src)

add_executable(ulpine-guard guard/main.cpp ${src}/process/process_tree.cpp)
target_include_directories(ulpine-guard PRIVATE ${PROJECT_SOURCE_DIR}/src)

add_executable(ulpine-ort ort/main.cpp ort/providers.cpp ort/runtime.cpp ort/session.cpp
                          ort/values.cpp ort/crash_trace.cpp ort/block_map.cpp ort/breakpoints.cpp
                          ${src}/process/spawn.cpp ${src}/process/wire.cpp
                          ${src}/backend/description_wire.cpp)
ulpine_compile_by_folder(ulpine-ort ONE_UNIT)
target_include_directories(ulpine-ort SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE})
target_link_libraries(ulpine-ort PRIVATE ulpine_tensor nlohmann_json::nlohmann_json
                                         absl::symbolize ${CMAKE_DL_LIBS})

add_dependencies(programs ulpine-guard ulpine-ort)
if(TARGET backend_tests)
  add_dependencies(backend_tests ulpine-guard ulpine-ort)
endif()

# The build folder is laid out as an installation is.
file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/lib/ulpine ${CMAKE_BINARY_DIR}/share/ulpine)
file(CREATE_LINK ${ONNXRUNTIME_LIBRARY} ${CMAKE_BINARY_DIR}/lib/ulpine/libonnxruntime.so SYMBOLIC)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${CMAKE_BINARY_DIR}/share/ulpine/workers SYMBOLIC)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python/ulpine/training
     ${CMAKE_BINARY_DIR}/share/ulpine/training SYMBOLIC)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python ${CMAKE_BINARY_DIR}/share/ulpine/python SYMBOLIC)
