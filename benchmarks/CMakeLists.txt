  add_executable(reference_pass reference_pass.cpp)
  target_link_libraries(reference_pass PRIVATE ulpine_reference ulpine_onnx fmt::fmt)
