#!/usr/bin/env bash
# Measures what a baked header costs, at run time and at compile time.
#
#   speed.sh BUILD FOLDER [STEP...]
#
# BUILD has the tests configured. FOLDER keeps the databases and libraries between steps, which are:
#   grid, direct   tune knn on a grid of shapes, and on shapes between those
#   build          bake and compile both
#   tuned          the grid's header against the tuner's timing of the same variants (within 5%)
#   between        the grid's header against tuning directly (within 15%)
#   overhead       the cost of dispatch (under 20 ns) and of the thread pool
#   compile        the declarations (under 0.2 s) and the implementation (under 15 s)
#   untuned        the processor time of compiling untuned headers, whole and in parts
# `compile` uses every op in FOLDER/grid.db, so tune more into it to include them.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
build=$(realpath "${1:?the build folder}")
mkdir -p "${2:?a working folder}"
cd "$2"
shift 2
PATH=$build:$PATH
target=${TARGET:-cpu}
budget=${BUDGET:-80s}

grid=({"n=10000,dim=64","n=100000,dim=256"}",queries="{1,16,256}",k=10")
between=("n=30000,dim=128,queries=1,k=10" "n=30000,dim=128,queries=4,k=20"
    "n=20000,dim=96,queries=50,k=5" "n=60000,dim=200,queries=7,k=10"
    "n=50000,dim=100,queries=100,k=32" "n=15000,dim=192,queries=200,k=10")

library() {
    tune bake --db "$1.db" --prefix baked -o "$1.h" knn
    cc -O2 -std=c11 -shared -fPIC -DBAKED_IMPLEMENTATION -xc "$1.h" -o "$1.so" -lm -pthread
}

timed() {
    local TIMEFORMAT="%R s  $*"
    time "$@"
}

# Takes the number of parts, then what to bake.
compile_untuned() {
    local parts=$1 part TIMEFORMAT="%U s + %S s  ${*:2}"
    tune bake --untuned "${@:2}" -o untuned.h >/dev/null
    for ((part = 0; part < parts; part++)); do
        time gcc -O2 -DTUNED_IMPLEMENTATION -DTUNED_PARTS="$parts" -DTUNED_PART=$part \
            -c -xc untuned.h -o untuned.o
    done
}

[[ $# -gt 0 ]] || set -- grid direct build tuned between overhead compile untuned
for step; do
    case $step in
    grid) tune --target "$target" knn "${grid[@]/#/--shape=}" --budget "$budget" --db grid.db ;;
    direct)
        tune --target "$target" knn "${between[@]/#/--shape=}" --budget "$budget" --db direct.db
        ;;
    build)
        cmake --build "$build" --target header_side_by_side
        library grid
        library direct
        tune bake --db grid.db
        ;;
    tuned) "$build/tests/bench/header/header_side_by_side" "$target" ./grid.so tuner "${grid[@]}" ;;
    between)
        "$build/tests/bench/header/header_side_by_side" "$target" ./grid.so ./direct.so "${between[@]}"
        ;;
    overhead)
        mkdir -p idle
        tune bake --untuned --isa scalar --only format=q8_0 -o idle/tuned.h >/dev/null
        cc -O2 -std=c11 -Iidle "$here/overhead.c" -o overhead -lm -pthread
        ./overhead
        ;;
    compile)
        for compiler in gcc clang; do
            timed "$compiler" -O2 -c -xc tuned.h -o tuned.o
            timed "$compiler" -O2 -std=c11 -DTUNED_IMPLEMENTATION -c -xc tuned.h -o tuned.o
        done
        ;;
    untuned)
        compile_untuned 1 knn --only metric=l2 --isa avx512vnni
        compile_untuned 1 --only format=q8_0,q4_0,q4_k,q6_k --isa avx512vnni
        compile_untuned 1 --only format=q8_0,q4_0,q4_k,q6_k
        compile_untuned 1
        compile_untuned 4
        ;;
    *) echo "unknown step $step" >&2 && exit 2 ;;
    esac
done
