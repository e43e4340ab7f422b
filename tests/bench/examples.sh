#!/usr/bin/env bash
# Tunes the example ops for one thread, and times them beside their references at -O3 -march=native.
#
#   examples.sh BUILD [BUDGET]
set -euo pipefail

here=$(dirname "$(realpath "$0")")
ops=$here/../../docs/examples/ops
PATH=$(realpath "${1:?the build folder}"):$PATH
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
cd "$folder"
export TUNE_DB=$folder/tune.db

tune --templates "$ops" --target cpu softmax convolve --threads 1 --budget "${2:-10s}"
tune bake --templates "$ops" softmax convolve -o tuned.h
for op in softmax convolve; do
    "${CC:-cc}" -O3 -march=native -Dreference="plain_$op" -c "$ops/$op/reference.c" -o "$op.o"
done
"${CC:-cc}" -O2 -std=c11 -I. "$here/examples.c" softmax.o convolve.o -o examples -lm -pthread
./examples
