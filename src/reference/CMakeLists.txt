find_package(hwy REQUIRED)
find_package(TBB REQUIRED)
# Linked statically, so that engine/blas.cpp can configure it before it starts its own threads.
find_library(OPENBLAS_ARCHIVE libopenblas.a REQUIRED)

ulpine_layer(reference PUBLIC ulpine_onnx PRIVATE hwy::hwy TBB::tbb ${OPENBLAS_ARCHIVE})
# Highway includes each of these again for every instruction set.
file(GLOB vector_sources simd/*.cpp)
set_source_files_properties(${vector_sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
                                                         SKIP_PRECOMPILE_HEADERS ON)
