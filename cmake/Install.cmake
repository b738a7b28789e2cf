# An installation has the build folder's layout, with copies in place of links, and needs only glibc.

install(PROGRAMS $<TARGET_FILE:ulpine> $<TARGET_FILE:ulpine-guard> $<TARGET_FILE:ulpine-ort>
        DESTINATION bin)

set(not_needed REGEX "/(__pycache__|\\.[a-z]+_cache)$" EXCLUDE)
install(DIRECTORY workers DESTINATION share/ulpine FILES_MATCHING PATTERN *.py
        PATTERN requirements.txt PATTERN guard EXCLUDE PATTERN dialect EXCLUDE ${not_needed})
install(DIRECTORY python/ulpine DESTINATION share/ulpine/python PATTERN training EXCLUDE
        ${not_needed})
install(DIRECTORY python/ulpine/training DESTINATION share/ulpine ${not_needed})
# scan builds its passes on first use, with these.
install(DIRECTORY scan DESTINATION share/ulpine PATTERN driver EXCLUDE ${not_needed})
install(FILES scripts/common.sh DESTINATION share/ulpine/scripts)
install(FILES LICENSE DESTINATION share/ulpine)

list(GET CMAKE_PREFIX_PATH 0 toolchain)
install(CODE "
  set(toolchain [[${toolchain}]])
  set(source [[${PROJECT_SOURCE_DIR}]])
  set(built [[${CMAKE_RUNTIME_OUTPUT_DIRECTORY}]])
  set(in_wheel [[${SKBUILD}]])
  set(CMAKE_OBJDUMP [[${CMAKE_OBJDUMP}]])")
install(SCRIPT cmake/InstallLibraries.cmake)
