# What find_package(Tune) loads: the program Tune::tune, and tune_add_library.
enable_language(C)
include("${CMAKE_CURRENT_LIST_DIR}/TuneTargets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/TuneLibrary.cmake")
