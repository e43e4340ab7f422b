# tune_embed(VAR GLOB...) compiles the matching files into a GResource, each under
# /tune/<path from the project root>, and sets VAR to the C file that holds them. The system's
# Chart.js goes in too, as /tune/chart.js.
function(tune_embed result)
  find_program(TUNE_COMPILE_RESOURCES glib-compile-resources REQUIRED)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${ARGN})
  list(TRANSFORM files REPLACE ".+" "<file>\\0</file>\n" OUTPUT_VARIABLE entries)
  list(JOIN entries "" entries)
  list(TRANSFORM files PREPEND ${PROJECT_SOURCE_DIR}/)

  find_file(TUNE_CHART_JS NAMES chart.min.js Chart.min.js PATHS /usr/share/javascript/chart.js
            NO_CMAKE_FIND_ROOT_PATH DOC "Chart.js 3, for `tune report`")
  if(TUNE_CHART_JS)
    string(APPEND entries "<file alias=\"chart.js\">${TUNE_CHART_JS}</file>\n")
    list(APPEND files ${TUNE_CHART_JS})
  else()
    message(STATUS "libjs-chart.js not found: reports will have no charts")
  endif()

  set(manifest ${PROJECT_BINARY_DIR}/resources.xml)
  set(output ${PROJECT_BINARY_DIR}/resources.c)
  file(CONFIGURE OUTPUT ${manifest} CONTENT
       "<gresources><gresource prefix=\"/tune\">\n${entries}</gresource></gresources>\n")
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${TUNE_COMPILE_RESOURCES} --generate-source --sourcedir=${PROJECT_SOURCE_DIR}
            --target=${output} ${manifest}
    DEPENDS ${manifest} ${files}
    VERBATIM)
  set(${result} ${output} PARENT_SCOPE)
endfunction()
