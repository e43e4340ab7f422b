# tune_add_library(NAME DB file [OPS op...] [TARGETS target...] [PREFIX name] [TEMPLATES dir...]
#                  [SHARED])
#
# Adds the library NAME, which bakes tuned.h (or PREFIX.h) from a database or an export at build
# time and compiles its implementation with the flags that were timed. Linking to it makes the
# header available. When cross-compiling, set TUNE_EXECUTABLE to a `tune` for the build machine.
if(CMAKE_SCRIPT_MODE_FILE)
  # Run at build time, so that what `bake` warns of stands out as CMake's own warnings do.
  execute_process(COMMAND ${BAKE} RESULT_VARIABLE status ERROR_VARIABLE said)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "tune bake failed (${status}):\n  ${said}")
  elseif(said MATCHES "(^|\n)warning: ")
    message(WARNING "tune bake:\n  ${said}")
  elseif(said)
    message("${said}")
  endif()
  return()
endif()

function(tune_add_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "SHARED" "DB;PREFIX" "OPS;TARGETS;TEMPLATES")
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "tune_add_library(${name}): unknown arguments ${arg_UNPARSED_ARGUMENTS}")
  elseif(NOT arg_DB)
    message(FATAL_ERROR "tune_add_library(${name}): name the results with DB <file>")
  endif()
  if(NOT arg_PREFIX)
    set(arg_PREFIX tuned)
  endif()
  string(REGEX REPLACE "_$" "" prefix "${arg_PREFIX}")
  string(TOUPPER "${prefix}" macro_prefix)
  set(tool Tune::tune)
  set(program "$<TARGET_FILE:Tune::tune>")
  if(TUNE_EXECUTABLE)
    set(tool "${TUNE_EXECUTABLE}")
    set(program "${TUNE_EXECUTABLE}")
  endif()

  get_filename_component(db "${arg_DB}" ABSOLUTE)
  get_source_file_property(generated "${db}" GENERATED)
  if(NOT EXISTS "${db}" AND NOT generated)
    list(JOIN arg_OPS " " ops)
    message(WARNING "tune_add_library(${name}): ${db} does not exist yet. Before building, make it "
                    "with: tune --target cpu ${ops} --db ${db}")
  endif()
  set(inputs "${db}")
  set(options --db "${db}" --prefix "${prefix}")
  foreach(target IN LISTS arg_TARGETS)
    list(APPEND options --target "${target}")
  endforeach()
  foreach(templates IN LISTS arg_TEMPLATES)
    get_filename_component(templates "${templates}" ABSOLUTE)
    file(GLOB_RECURSE files CONFIGURE_DEPENDS "${templates}/*")
    list(APPEND inputs ${files})
    list(APPEND options --templates "${templates}")
  endforeach()

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${name}_baked")
  set(header "${folder}/${prefix}.h")
  set(source "${folder}/${prefix}.c")
  file(CONFIGURE OUTPUT "${source}" CONTENT
       "#define ${macro_prefix}_IMPLEMENTATION\n#include \"${prefix}.h\"\n")
  set(bake "${program}" bake -o "${header}" ${options} ${arg_OPS})
  list(JOIN bake "$<SEMICOLON>" bake)
  add_custom_command(
    OUTPUT "${header}"
    COMMAND "${CMAKE_COMMAND}" "-DBAKE=${bake}" -P "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
    DEPENDS ${tool} ${inputs}
    COMMENT "Baking ${prefix}.h for ${name}"
    VERBATIM)

  if(arg_SHARED)
    add_library(${name} SHARED "${source}" "${header}")
  else()
    add_library(${name} STATIC "${source}" "${header}")
  endif()
  set_target_properties(${name} PROPERTIES
    C_STANDARD 11 C_EXTENSIONS OFF C_VISIBILITY_PRESET default POSITION_INDEPENDENT_CODE ON
    INTERPROCEDURAL_OPTIMIZATION OFF UNITY_BUILD OFF)
  # These come after the project's own flags, and so override them.
  target_compile_options(${name} PRIVATE -O2 -fno-fast-math -fno-semantic-interposition)
  target_link_options(${name} PRIVATE -fno-fast-math)
  target_include_directories(${name} PUBLIC "$<BUILD_INTERFACE:${folder}>")
  target_link_libraries(${name} PRIVATE m -pthread ${CMAKE_DL_LIBS})
endfunction()
