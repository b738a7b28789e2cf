# ulpine_compile_by_folder(TARGET)
# Compiles the sources of each folder as one unit. Most of a small file's time goes to templates
# that its neighbours need too, so this is three times as fast. Their private names must differ.
function(ulpine_compile_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP
                                             UNITY_BUILD_RELOCATABLE ON)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# ulpine_layer(NAME [PUBLIC libs...] [PRIVATE libs...])
# The library ulpine_NAME from the sources under src/NAME, and NAME_tests from tests/NAME.
function(ulpine_layer name)
  cmake_parse_arguments(arg "" "" "PUBLIC;PRIVATE" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(ulpine_${name} STATIC ${sources})
  ulpine_compile_by_folder(ulpine_${name})
  target_include_directories(ulpine_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(ulpine_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})

  file(GLOB tests CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/${name}/*.cpp)
  if(tests)
    add_executable(${name}_tests ${tests})
    ulpine_compile_by_folder(${name}_tests)
    target_include_directories(${name}_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
    # Test bodies are run once; optimising them only slows the build.
    target_compile_options(${name}_tests PRIVATE -O0)
    target_link_libraries(${name}_tests PRIVATE ulpine_${name} GTest::gmock GTest::gtest_main)
    add_dependencies(test_programs ${name}_tests)
    add_test(NAME ${name} COMMAND ${name}_tests --gtest_brief=1
             WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  endif()
endfunction()

# ulpine_embed(NAME OUTPUT KEY GLOB...)
# Lets the layer include OUTPUT, a list of {"key", "text"} for the files. KEY is NAME or NAME_WE.
function(ulpine_embed name output key)
  file(GLOB texts CONFIGURE_DEPENDS ${ARGN})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${texts})
  set(entries "")
  foreach(path IN LISTS texts)
    get_filename_component(label ${path} ${key})
    file(READ ${path} text)
    string(APPEND entries "{\"${label}\", R\"ulpine(${text})ulpine\"},\n")
  endforeach()
  file(CONFIGURE OUTPUT ${output} CONTENT "@entries@" @ONLY)
  target_include_directories(ulpine_${name} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
endfunction()
