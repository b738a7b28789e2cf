# ulpine_layer(NAME [PUBLIC libs...] [PRIVATE libs...])
# The library ulpine_NAME from the sources under src/NAME, and NAME_tests from tests/NAME.
function(ulpine_layer name)
  cmake_parse_arguments(arg "" "" "PUBLIC;PRIVATE" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(ulpine_${name} STATIC ${sources})
  target_include_directories(ulpine_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(ulpine_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})

  file(GLOB tests CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/${name}/*.cpp)
  if(tests)
    add_executable(${name}_tests ${tests})
    target_include_directories(${name}_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
    # Test bodies are run once; optimising them only slows the build.
    target_compile_options(${name}_tests PRIVATE -O0)
    target_link_libraries(${name}_tests PRIVATE ulpine_${name} GTest::gmock GTest::gtest_main)
    add_test(NAME ${name} COMMAND ${name}_tests --gtest_brief=1
             WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  endif()
endfunction()
