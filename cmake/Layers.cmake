# Nearly every unit needs these. A precompiled header suits only the flags that it was made with, so
# tests, which are not optimised, have their own.
set(common_headers
    <algorithm> <array> <bit> <charconv> <chrono> <cmath> <filesystem> <functional> <map> <memory>
    <mutex> <numeric> <optional> <ranges> <set> <span> <sstream> <string> <unordered_map>
    <unordered_set> <variant> <vector> <fmt/format.h> <fmt/ranges.h>)
file(CONFIGURE OUTPUT empty.cpp CONTENT "")
foreach(holder source_headers test_headers)
  add_library(${holder} OBJECT ${CMAKE_BINARY_DIR}/empty.cpp)
  target_link_libraries(${holder} PRIVATE fmt::fmt)
  target_precompile_headers(${holder} PRIVATE ${common_headers})
  # No two compilations give the same bytes, so ccache is told what decides them: the toolchain.
  file(CONFIGURE OUTPUT CMakeFiles/${holder}.dir/cmake_pch.hxx.gch.sum
       CONTENT "${holder} ${common_headers} ${CMAKE_PREFIX_PATH}")
endforeach()
target_link_libraries(test_headers PRIVATE GTest::gmock)
target_precompile_headers(test_headers PRIVATE <gmock/gmock.h>)
target_compile_options(test_headers PRIVATE -O0)

# ulpine_compile_by_folder(TARGET [ONE_UNIT])
# Compiles the sources of each folder as one unit. Most of a small file's time goes to templates
# that its neighbours need too, so this is three times as fast. Their private names must differ.
# ONE_UNIT joins folders that are small.
function(ulpine_compile_by_folder target)
  if(target MATCHES "_tests$")
    target_precompile_headers(${target} REUSE_FROM test_headers)
  else()
    target_precompile_headers(${target} REUSE_FROM source_headers)
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP
                                             UNITY_BUILD_RELOCATABLE ON)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    if(ONE_UNIT IN_LIST ARGN)
      set(group all)
    endif()
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# ulpine_layer(NAME [ONE_UNIT] [PUBLIC libs...] [PRIVATE libs...] [TESTS_USE libs...])
# The library ulpine_NAME from the sources under this folder, and NAME_tests from its twin in tests/.
function(ulpine_layer name)
  cmake_parse_arguments(arg "ONE_UNIT" "" "PUBLIC;PRIVATE;TESTS_USE" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(ulpine_${name} STATIC ${sources})
  ulpine_compile_by_folder(ulpine_${name} ${ARGN})
  target_include_directories(ulpine_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(ulpine_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})

  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR}/src ${CMAKE_CURRENT_SOURCE_DIR})
  file(GLOB tests CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/${folder}/*.cpp)
  if(tests)
    add_executable(${name}_tests ${tests})
    ulpine_compile_by_folder(${name}_tests)
    target_include_directories(${name}_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
    # Test bodies are run once; optimising them only slows the build.
    target_compile_options(${name}_tests PRIVATE -O0)
    target_link_libraries(${name}_tests PRIVATE ulpine_${name} ${arg_TESTS_USE} GTest::gmock
                                                GTest::gtest_main)
    add_dependencies(test_programs ${name}_tests)
    add_test(NAME ${name} COMMAND ${name}_tests --gtest_brief=1
             WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  endif()
endfunction()

# ulpine_compile_with(OPTIONS SOURCE...)
# Compiles those sources apart from the rest, with further options.
function(ulpine_compile_with options)
  set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS "${options}"
                                                 SKIP_PRECOMPILE_HEADERS ON)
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

# ulpine_embed_python(NAME OUTPUT GLOB...)
# Lets the layer include OUTPUT, the files' statements as src/emit/statement.h lists them.
function(ulpine_embed_python name output)
  file(GLOB modules CONFIGURE_DEPENDS ${ARGN})
  file(GLOB parser ${PROJECT_SOURCE_DIR}/workers/ulpine_repro/*.py)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${modules} ${parser})
  list(GET CMAKE_PREFIX_PATH 0 toolchain)
  execute_process(COMMAND ${toolchain}/bin/python -BE -m ulpine_repro.embed ${modules}
                  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/workers OUTPUT_VARIABLE entries
                  COMMAND_ERROR_IS_FATAL ANY)
  file(CONFIGURE OUTPUT ${output} CONTENT "@entries@" @ONLY)
  target_include_directories(ulpine_${name} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
endfunction()
