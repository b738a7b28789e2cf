find_package(tomlplusplus REQUIRED)

# libcurl and libarchive are opened when first needed; their headers lie beside toml++.
ulpine_layer(bench ONE_UNIT PUBLIC ulpine_judge PRIVATE tomlplusplus::tomlplusplus ${CMAKE_DL_LIBS})
# Each runs once, for microseconds, and takes twice as long to compile with optimisation.
ulpine_compile_with(-O0 suite.cpp selection.cpp)
