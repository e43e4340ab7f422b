# A project that keeps its tuning results beside its source and bakes them as it builds.
#
#   tune --target cpu knn --shape n=4096,dim=16,queries=64,k=4,metric=l2 --budget 20s --db kernels.db
#   cmake -B build && cmake --build build && build/classify
#
# With -DTUNE_URL=<git URL> it fetches and builds tune in place of finding an installed one:
# `cmake --build build --target tune` then makes build/_deps/tune-build/tune, to tune with.
cmake_minimum_required(VERSION 3.22)
project(Classify LANGUAGES CXX)

set(TUNE_URL "" CACHE STRING "Where to fetch tune from")
set(TUNE_TAG HEAD CACHE STRING "The tag or commit to fetch")
set(RESULTS kernels.db CACHE STRING "A database, or the text of `tune export`")

if(TUNE_URL)
  include(FetchContent)
  FetchContent_Declare(Tune GIT_REPOSITORY ${TUNE_URL} GIT_TAG ${TUNE_TAG})
  FetchContent_MakeAvailable(Tune)
else()
  find_package(Tune REQUIRED)
endif()

tune_add_library(kernels DB ${RESULTS} OPS knn ONLY metric=l2)
add_executable(classify classify.cpp)
target_compile_features(classify PRIVATE cxx_std_17)
target_link_libraries(classify PRIVATE kernels)

# The same calls for other languages, as in nearest.lua.
tune_add_library(shared_kernels DB ${RESULTS} OPS knn ONLY metric=l2 SHARED)
