ulpine_layer(repro PUBLIC ulpine_check PRIVATE ulpine_emit)

# The templates are Python, compiled in as text.
file(GLOB templates CONFIGURE_DEPENDS templates/*.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${templates})
set(entries "")
foreach(path IN LISTS templates)
  get_filename_component(name ${path} NAME_WE)
  file(READ ${path} text)
  string(APPEND entries "{\"${name}\", R\"ulpine(${text})ulpine\"},\n")
endforeach()
file(CONFIGURE OUTPUT templates.inc CONTENT "@entries@" @ONLY)
target_include_directories(ulpine_repro PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
