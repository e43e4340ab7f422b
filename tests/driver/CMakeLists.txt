# An OpenCL driver for tests alone; mali.c says how to use it.
set(emulation ${PROJECT_SOURCE_DIR}/runtime/emulation)
add_library(mali-test MODULE mali.c faults.c binaries.c clock.c
            ${emulation}/emulation.c ${emulation}/images.c ${emulation}/rewrite.c)
set_target_properties(mali-test PROPERTIES C_VISIBILITY_PRESET hidden
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(mali-test PRIVATE ${PROJECT_SOURCE_DIR} ${TUNE_DEPS_INCLUDE_DIRS})
target_compile_definitions(mali-test PRIVATE _GNU_SOURCE CL_TARGET_OPENCL_VERSION=300
                           EMULATION_FOLDER="${emulation}")
target_compile_options(mali-test PRIVATE -Wall -Wextra -Wshadow $<$<BOOL:${TUNE_WERROR}>:-Werror>)
target_link_libraries(mali-test PRIVATE glib-2.0 ${CMAKE_DL_LIBS})

add_library(simulated-time MODULE simulated_time.c)
set_target_properties(simulated-time PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_compile_definitions(simulated-time PRIVATE _GNU_SOURCE)
add_dependencies(tune_tests mali-test simulated-time)
