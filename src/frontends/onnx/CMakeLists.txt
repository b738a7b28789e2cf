find_package(Protobuf CONFIG REQUIRED)
find_package(ONNX REQUIRED)

ulpine_layer(onnx ONE_UNIT PUBLIC ulpine_ir
             PRIVATE ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)

# ONNX's header declares each version of each operator. schemas/schemas.cpp makes a table of them.
find_file(ONNX_OPERATOR_SETS onnx/defs/operator_sets.h REQUIRED)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ONNX_OPERATOR_SETS})
file(READ ${ONNX_OPERATOR_SETS} header)
set(declaration "class ONNX_OPERATOR_SET_SCHEMA_CLASS_NAME")
string(REGEX MATCHALL "${declaration}[(][^)]+[)]" schemas "${header}")
list(JOIN schemas "\n" schemas)
string(REPLACE "${declaration}" ULPINE_SCHEMA schemas "${schemas}")
file(CONFIGURE OUTPUT onnx_schemas.inc CONTENT "@schemas@\n" @ONLY)
target_include_directories(ulpine_onnx PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
