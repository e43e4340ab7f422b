# tune_embed(VAR GLOB...) compiles the matching files into a GResource, each under
# /tune/<path from the project root>, and sets VAR to the C file that holds them.
function(tune_embed result)
  find_program(TUNE_COMPILE_RESOURCES glib-compile-resources REQUIRED)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${ARGN})
  list(TRANSFORM files REPLACE ".+" "<file>\\0</file>\n" OUTPUT_VARIABLE entries)
  list(JOIN entries "" entries)
  list(TRANSFORM files PREPEND ${PROJECT_SOURCE_DIR}/)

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
