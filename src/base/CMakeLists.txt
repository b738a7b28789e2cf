find_package(absl REQUIRED)

ulpine_layer(base PUBLIC fmt::fmt Threads::Threads PRIVATE absl::strings)
