find_package(absl REQUIRED)

# libcrypto is opened when first needed; its headers lie beside abseil.
ulpine_layer(base PUBLIC fmt::fmt Threads::Threads PRIVATE absl::strings ${CMAKE_DL_LIBS})
