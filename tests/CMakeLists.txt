pkg_check_modules(CRITERION REQUIRED IMPORTED_TARGET criterion)

file(GLOB suites CONFIGURE_DEPENDS unit/*_test.c e2e/*_test.c)
file(GLOB helpers CONFIGURE_DEPENDS support/*.c)
add_executable(tune_tests ${suites} ${helpers})
target_link_libraries(tune_tests PRIVATE tune_core PkgConfig::CRITERION)
target_compile_definitions(tune_tests PRIVATE TUNE_EXECUTABLE="$<TARGET_FILE:tune>"
  TUNE_SOURCE_DIR="${PROJECT_SOURCE_DIR}" TUNE_BINARY_DIR="${PROJECT_BINARY_DIR}")
# Optimising the tests' own code would take longer than running it.
target_compile_options(tune_tests PRIVATE -O0)
add_dependencies(tune_tests tune)

# NAME_test.c holds the Criterion suite NAME, labelled with its folder.
foreach(file IN LISTS suites)
  string(REGEX MATCH "([^/]+)/([^/]+)_test.c$" match ${file})
  add_test(NAME ${CMAKE_MATCH_2} COMMAND tune_tests --jobs 1 --filter "${CMAKE_MATCH_2}/*")
  set_tests_properties(${CMAKE_MATCH_2} PROPERTIES LABELS ${CMAKE_MATCH_1} TIMEOUT 600
                       ENVIRONMENT ASAN_OPTIONS=abort_on_error=1)
endforeach()

# Test programs and drivers with build rules of their own.
file(GLOB projects CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(project IN LISTS projects)
  get_filename_component(folder ${project} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
