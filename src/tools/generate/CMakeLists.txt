ulpine_layer(generate PUBLIC ulpine_onnx PRIVATE ulpine_reference)

# The patterns and blocks are text, compiled in as they are.
foreach(name patterns blocks)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${name}.txt)
  file(READ ${name}.txt text)
  file(CONFIGURE OUTPUT ${name}.inc CONTENT "R\"ulpine(@text@)ulpine\"" @ONLY)
endforeach()
target_include_directories(ulpine_generate PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
