ulpine_layer(emit PUBLIC ulpine_graph)

# The tables and helpers are text, compiled in as they are.
file(GLOB texts CONFIGURE_DEPENDS dialects/*.txt dialects/*.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${texts})
set(entries "")
foreach(path IN LISTS texts)
  get_filename_component(name ${path} NAME)
  file(READ ${path} text)
  string(APPEND entries "{\"${name}\", R\"ulpine(${text})ulpine\"},\n")
endforeach()
file(CONFIGURE OUTPUT dialects.inc CONTENT "@entries@" @ONLY)
target_include_directories(ulpine_emit PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
