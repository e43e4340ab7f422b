# A ggml back end for quantised matrix products, written by `tune bake --format ggml`.
#
#   cmake -S . -B build -DGGML_SOURCE_DIR=llama.cpp/ggml && cmake --build build --parallel
#   GGML_BACKEND_PATH=build/libggml-tuned.so llama-cli -m model.gguf -ot '^$=Tuned'
cmake_minimum_required(VERSION 3.14)
project(ggml-tuned LANGUAGES C CXX)

set(GGML_SOURCE_DIR "" CACHE PATH "The ggml folder of the llama.cpp that will load the back end")
set(TUNED_PARTS 8 CACHE STRING "How many files the kernels are compiled in")
set(TUNED_OPTIMISATION -O2 CACHE STRING "The kernels were timed with -O2")

if(NOT EXISTS "${GGML_SOURCE_DIR}/src/ggml-backend-impl.h")
  message(FATAL_ERROR "GGML_SOURCE_DIR is '${GGML_SOURCE_DIR}', which has no "
          "src/ggml-backend-impl.h. Name the ggml folder of your llama.cpp's sources, as in "
          "-DGGML_SOURCE_DIR=llama.cpp/ggml")
endif()

# Sets `result` to the number that follows `name` in one of ggml's files.
function(read_number result file name)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${GGML_SOURCE_DIR}/${file}")
  file(READ "${GGML_SOURCE_DIR}/${file}" text)
  string(REGEX MATCH "${name} +([0-9]+)" found "${text}")
  set(${result} "${CMAKE_MATCH_1}" PARENT_SCOPE)
endfunction()

set(known_interface 3)
read_number(interface src/ggml-backend-impl.h GGML_BACKEND_API_VERSION)
if(NOT interface EQUAL known_interface)
  message(FATAL_ERROR "This back end is written for version ${known_interface} of ggml's back-end "
          "interface, and ${GGML_SOURCE_DIR} has version ${interface}. Update llama.cpp if that "
          "is older, or else update tune and bake again.")
endif()
foreach(level MAJOR MINOR PATCH)
  read_number(${level} CMakeLists.txt GGML_VERSION_${level})
endforeach()

find_package(Threads REQUIRED)
add_library(ggml-tuned MODULE backend.c buffer.c extension.cpp lookups.c matrix.c memory.c nodes.c
            products.c routes.c slices.c team.c weights.c workspace.c)

# matrix.c is the header's first part.
math(EXPR last "${TUNED_PARTS} - 1")
foreach(part RANGE ${last})
  if(part GREATER 0)
    set(source "${CMAKE_CURRENT_BINARY_DIR}/kernels_${part}.c")
    file(GENERATE OUTPUT "${source}" CONTENT
         "#define TUNED_PART ${part}\n#define TUNED_IMPLEMENTATION\n#include \"tuned.h\"\n")
    target_sources(ggml-tuned PRIVATE "${source}")
  endif()
endforeach()

set_target_properties(ggml-tuned PROPERTIES C_STANDARD 11 C_EXTENSIONS OFF CXX_STANDARD 17
                      C_VISIBILITY_PRESET hidden CXX_VISIBILITY_PRESET hidden)
target_include_directories(ggml-tuned PRIVATE .)
target_include_directories(ggml-tuned SYSTEM PRIVATE "${GGML_SOURCE_DIR}/include"
                           "${GGML_SOURCE_DIR}/src")
target_compile_definitions(ggml-tuned PRIVATE _GNU_SOURCE GGML_SHARED TUNED_PARTS=${TUNED_PARTS}
                           BUILT_FOR_GGML="${MAJOR}.${MINOR}.${PATCH}")
target_compile_options(ggml-tuned PRIVATE ${TUNED_OPTIMISATION} -fno-fast-math)
# ggml's own functions come from the program that loads this. Its threads outlive an unloading.
target_link_options(ggml-tuned PRIVATE -fno-fast-math LINKER:-z,nodelete)
target_link_libraries(ggml-tuned PRIVATE Threads::Threads m ${CMAKE_DL_LIBS})
