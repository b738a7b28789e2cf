ulpine_layer(generate PUBLIC ulpine_onnx PRIVATE ulpine_reference)

# The patterns are text, compiled in as they are.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS patterns.txt)
file(READ patterns.txt text)
file(CONFIGURE OUTPUT patterns.inc CONTENT "R\"ulpine(@text@)ulpine\"" @ONLY)
target_include_directories(ulpine_generate PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
