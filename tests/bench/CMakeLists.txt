foreach(name search_choice search_spaces)
  add_executable(${name} ${name}.c ../support/spaces.c)
  target_link_libraries(${name} PRIVATE tune_core)
endforeach()
