find_package(absl REQUIRED)
find_package(LibArchive REQUIRED)
find_package(nlohmann_json REQUIRED)

# libarchive is opened when first needed, from the folder of the libraries that are linked.
ulpine_layer(tensor PUBLIC ulpine_base
             PRIVATE absl::strings nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
target_include_directories(ulpine_tensor SYSTEM PRIVATE ${LibArchive_INCLUDE_DIRS})
# So that ulpine-ort, which starts with every check, need not load abseil.
set_source_files_properties(polygraphy.cpp safetensors.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
