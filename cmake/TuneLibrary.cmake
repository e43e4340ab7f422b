# tune_add_library(NAME [UNTUNED] [DB file] [OPS op...] [TARGETS target...] [ONLY field=value...]
#                  [ISAS name...] [PARTS count] [PREFIX name] [TEMPLATES dir...] [SHARED])
#
# Adds the library NAME, which bakes tuned.h (or PREFIX.h) from a database or an export at build
# time and compiles its implementation with the flags that were timed. Linking to it makes the
# header available. With UNTUNED it needs no results, and takes those of DB once that file exists.
# When cross-compiling, set TUNE_EXECUTABLE to a `tune` for the build machine.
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

# A macro, since a language holds only in the scope that enables it, and the caller may lack C.
macro(tune_add_library)
  if(NOT CMAKE_C_COMPILER_LOADED)
    if(CMAKE_CURRENT_FUNCTION)
      message(FATAL_ERROR "tune_add_library needs C, which cannot be enabled inside the function "
                          "${CMAKE_CURRENT_FUNCTION}. Add C to the LANGUAGES of your project().")
    endif()
    enable_language(C)
  endif()
  _tune_add_library(${ARGV})
endmacro()

function(_tune_add_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "SHARED;UNTUNED" "DB;PARTS;PREFIX"
                        "ISAS;ONLY;OPS;TARGETS;TEMPLATES")
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "tune_add_library(${name}): unknown arguments ${arg_UNPARSED_ARGUMENTS}")
  elseif(NOT arg_DB AND NOT arg_UNTUNED)
    message(FATAL_ERROR "tune_add_library(${name}): name the results with DB <file>, or say UNTUNED")
  elseif(NOT DEFINED arg_PARTS)
    set(arg_PARTS 1)
  elseif(NOT arg_PARTS MATCHES "^[1-9][0-9]?$")
    message(FATAL_ERROR "tune_add_library(${name}): PARTS must be from 1 to 99, not ${arg_PARTS}")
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

  set(inputs "")
  set(options --prefix "${prefix}")
  if(arg_DB)
    get_filename_component(db "${arg_DB}" ABSOLUTE)
    get_source_file_property(generated "${db}" GENERATED)
    if(arg_UNTUNED AND NOT generated)
      # The build configures again when the file comes or goes.
      file(GLOB db CONFIGURE_DEPENDS "${db}")
    elseif(NOT EXISTS "${db}" AND NOT generated)
      list(JOIN arg_OPS " " ops)
      message(WARNING "tune_add_library(${name}): ${db} does not exist yet. Before building, make "
                      "it with: tune --target cpu ${ops} --db ${db}")
    endif()
    if(db)
      list(APPEND inputs "${db}")
      list(APPEND options --db "${db}")
    endif()
  endif()
  if(arg_UNTUNED)
    list(APPEND options --untuned)
  endif()
  list(TRANSFORM arg_TARGETS PREPEND --target=)
  list(TRANSFORM arg_ONLY PREPEND --only=)
  list(TRANSFORM arg_ISAS PREPEND --isa=)
  list(APPEND options ${arg_TARGETS} ${arg_ONLY} ${arg_ISAS})
  foreach(templates IN LISTS arg_TEMPLATES)
    get_filename_component(templates "${templates}" ABSOLUTE)
    file(GLOB_RECURSE files CONFIGURE_DEPENDS "${templates}/*")
    list(APPEND inputs ${files})
    list(APPEND options --templates "${templates}")
  endforeach()

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${name}_baked")
  set(header "${folder}/${prefix}.h")
  set(sources "")
  foreach(number RANGE 1 ${arg_PARTS})
    math(EXPR part "${number} - 1")
    set(source "${folder}/${prefix}_${part}.c")
    list(APPEND sources "${source}")
    string(CONCAT text "#define ${macro_prefix}_PARTS ${arg_PARTS}\n"
           "#define ${macro_prefix}_PART ${part}\n"
           "#define ${macro_prefix}_IMPLEMENTATION\n#include \"${prefix}.h\"\n")
    file(CONFIGURE OUTPUT "${source}" CONTENT "${text}")
  endforeach()
  set(bake "${program}" bake -o "${header}" ${options} ${arg_OPS})
  list(JOIN bake "$<SEMICOLON>" bake)
  add_custom_command(
    OUTPUT "${header}"
    COMMAND "${CMAKE_COMMAND}" "-DBAKE=${bake}" -P "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
    DEPENDS ${tool} ${inputs}
    COMMENT "Baking ${prefix}.h for ${name}"
    VERBATIM)

  if(arg_SHARED)
    add_library(${name} SHARED ${sources} "${header}")
  else()
    add_library(${name} STATIC ${sources} "${header}")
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
