#!/usr/bin/env bash
# Times qgemv through a baked header beside ggml.
#
#   GGML_INCLUDE=DIR GGML_LIB=DIR cpu.sh BUILD FOLDER [STEP...]
#
# Build ggml from llama.cpp's source with -DGGML_NATIVE=ON -DGGML_CPU_REPACK=ON and shared
# libraries. FOLDER keeps the database and the program between steps, which are:
#   tune      tune each format for decoding and for prompts, for $BUDGET
#   build     bake and compile
#   sweep     512 MiB of weights, batch 1, both contracts
#   cached    8192 x 2048, batch 1
#   prompts   8192 x 2048, batch 32 and 512
#   untuned   shapes and batches that were not tuned
set -euo pipefail

here=$(dirname "$(realpath "$0")")
PATH=$(realpath "${1:?the build folder}"):$PATH
mkdir -p "${2:?a working folder}"
cd "$2"
shift 2
threads=${THREADS:-$(nproc)}

# The header asks for huge pages, so ggml gets them too.
beside() {
    GLIBC_TUNABLES=glibc.malloc.hugetlb=1 ./beside_ggml "$threads" "$@" 2> >(grep -v '^repack' >&2)
}

[[ $# -gt 0 ]] || set -- tune build sweep cached prompts untuned
for step; do
    case $step in
    tune)
        tune --target cpu qgemv --threads "$threads" --budget "${BUDGET:-60s}" --db cpu.db \
            --shape=format={q8_0,q4_0,q4_k,q6_k},act=q8,batch={1,32}
        ;;
    build)
        tune bake --db cpu.db -o tuned.h qgemv
        cc -O2 -std=c11 -DTUNED_IMPLEMENTATION -c -xc tuned.h -o tuned.o
        cc -O2 -march=native -fopenmp -I. -I"${GGML_INCLUDE:?}" "$here/beside_ggml.c" tuned.o \
            -L"${GGML_LIB:?}" -Wl,-rpath,"$GGML_LIB" -lggml-cpu -lggml-base -lm -o beside_ggml
        ;;
    sweep)
        beside q8_0,{f32,q8},246720,2048,1 q4_0,{f32,q8},466048,2048,1 \
            q4_k,{f32,q8},466048,2048,1 q6_k,{f32,q8},319552,2048,1
        ;;
    cached) beside {q8_0,q4_0,q4_k,q6_k},q8,8192,2048,1 ;;
    prompts) beside {q8_0,q4_0,q4_k,q6_k},q8,8192,2048,{32,512} ;;
    untuned)
        beside q8_0,q8,{192,1536},576,1 q4_0,q8,896,4864,{1,7} q4_k,q8,4096,14336,{2,100} \
            q6_k,q8,1001,768,3 q4_0,f32,8192,2048,{1,32}
        ;;
    *) echo "unknown step $step" >&2 && exit 2 ;;
    esac
done
