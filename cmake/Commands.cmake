# tune_list_commands(VAR) writes the table of subcommands, one for each tuner/commands/NAME.c, and
# sets VAR to the C file that holds it.
function(tune_list_commands result)
  file(GLOB files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tuner/commands/*.c)
  foreach(file IN LISTS files)
    get_filename_component(name ${file} NAME_WE)
    string(APPEND declarations "extern const Command command_${name};\n")
    string(APPEND entries "&command_${name}, ")
  endforeach()
  set(output ${PROJECT_BINARY_DIR}/commands.c)
  file(CONFIGURE OUTPUT ${output} CONTENT
       "#include \"tuner/terminal/cli.h\"\n${declarations}const Command *const cli_commands[] = {${entries}NULL};\n")
  set(${result} ${output} PARENT_SCOPE)
endfunction()
