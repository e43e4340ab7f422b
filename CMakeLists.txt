cmake_minimum_required(VERSION 3.22)
project(Tune VERSION 0.1.0 LANGUAGES C DESCRIPTION "Kernel generator and autotuner")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  set(CMAKE_C_FLAGS_RELEASE "-O2" CACHE STRING "" FORCE)
endif()
if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
else()
  # Fetched by another project, whose flags are meant for its own code.
  set(CMAKE_C_FLAGS "")
  set(CMAKE_C_STANDARD 17)
  set(CMAKE_C_EXTENSIONS ON)
  set(CMAKE_C_VISIBILITY_PRESET default)
  set(CMAKE_UNITY_BUILD OFF)
  set_directory_properties(PROPERTIES COMPILE_OPTIONS -O2 COMPILE_DEFINITIONS "")
endif()

option(TUNE_TESTS "Build the tests (needs Criterion)" OFF)
option(TUNE_WERROR "Treat warnings as errors" OFF)
option(TUNE_SANITIZE "Build with ASan and UBSan" OFF)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(TUNE_DEPS REQUIRED IMPORTED_TARGET gio-unix-2.0 jansson sqlite3 hwloc lua5.4
                  libzip)

include(cmake/Embed.cmake)
include(cmake/Commands.cmake)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS db/*.c generator/*.c runtime/*.c tuner/*.c)
list(FILTER sources EXCLUDE REGEX "/generator/(ggml|python|starter)/|/tuner/inspect/assets/")
list(REMOVE_ITEM sources ${PROJECT_SOURCE_DIR}/tuner/main.c)
tune_embed(resources templates/* generator/ggml/* generator/lua/* generator/python/*
           generator/starter/* runtime/header/* runtime/emulation/*.cl db/*.sql
           tuner/inspect/assets/* tuner/report/assets/* results/*.jsonl)
tune_list_commands(commands)

add_library(tune_core OBJECT ${sources} ${resources} ${commands})
target_compile_features(tune_core PUBLIC c_std_11)
target_include_directories(tune_core PUBLIC ${PROJECT_SOURCE_DIR})
# Ubuntu 22.04 has GLib 2.72, so a call to anything newer is a warning here too.
target_compile_definitions(tune_core PUBLIC _GNU_SOURCE TUNE_VERSION="${PROJECT_VERSION}"
  GLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_72 GLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_72)
target_compile_options(tune_core PUBLIC -Wall -Wextra -Wshadow $<$<BOOL:${TUNE_WERROR}>:-Werror>)
target_link_libraries(tune_core PUBLIC PkgConfig::TUNE_DEPS Threads::Threads m ${CMAKE_DL_LIBS})
# Variants are shared objects that call the support code in the executable that loads them.
target_link_options(tune_core PUBLIC "LINKER:--export-dynamic-symbol=tuned_*")
if(TUNE_SANITIZE)
  set(sanitizers -g -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_compile_options(tune_core PUBLIC ${sanitizers})
  target_link_options(tune_core PUBLIC ${sanitizers})
endif()

add_executable(tune tuner/main.c)
target_link_libraries(tune PRIVATE tune_core)
add_executable(Tune::tune ALIAS tune)

include(cmake/TuneLibrary.cmake)
if(PROJECT_IS_TOP_LEVEL)
  include(cmake/Package.cmake)
endif()

if(TUNE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
