add_executable(search_choice EXCLUDE_FROM_ALL search_choice.c ../support/spaces.c)
target_link_libraries(search_choice PRIVATE tune_core)
