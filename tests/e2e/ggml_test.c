/* `tune bake --format ggml`: the back end is built as its user would, and loaded by ggml. */
#include "tests/support/ledger.h"
#include "tests/support/session.h"
#include "tests/support/toy.h"

TestSuite(ggml, .init = scratch_enter, .fini = scratch_leave);

#define GGML TUNE_SOURCE_DIR "/.tools/ggml"
#define BAKE "tune bake --format ggml --isa avx2,neon "
#define MATRIX "rows=512,cols=512,format=q4_0,act=q8,batch="

/* With as little of ggml as runs a graph, and its C++ in one piece, which compiles sooner. */
static void build_program(void) {
    write_file("ggml-version.h", "#define GGML_VERSION getenv(\"VERSION\")\n"
                                 "#define GGML_VERSION_MAJOR 1\n#define GGML_COMMIT \"\"\n");
    const char *const compile = "cc -w -D_GNU_SOURCE -DGGML_CPU_GENERIC -DGGML_USE_CPU -I. "
                                "-Iggml/include -Iggml/src -Iggml/src/ggml-cpu";
    shell_ok("ln -s '" GGML "' ggml && (cd ggml/src && printf '#include \"%%s\"\\n' "
             "ggml-backend*.cpp ggml-threading.cpp && cd ggml-cpu && printf '#include \"%%s\"\\n' "
             "ggml-cpu.cpp *ops.cpp vec.cpp traits.cpp tiled/*.cpp) > ggml-all.cpp && "
             "%s -c ggml-all.cpp ggml/src/ggml.c ggml/src/ggml-alloc.c ggml/src/ggml-quants.c "
             "ggml/src/ggml-cpu/quants.c",
             compile);
    const char *const link = "-rdynamic \"$TUNE_SOURCE/tests/ggml/multiply.c\" "
                             "ggml/src/ggml-cpu/ggml-cpu.c *.o -lstdc++ -lm";
    shell_ok("%s %s -fopenmp -DGGML_USE_OPENMP -o multiply && %s %s -o multiply-alone", compile,
             link, compile, link);
    g_setenv("VERSION",
             shell_ok("sed -nE 's/^set.GGML_VERSION_[A-Z]+ ([0-9]+).$/\\1/p' '" GGML
                      "/CMakeLists.txt' | paste -sd ."),
             TRUE);
}

static void make_up_winners(const char *target, const char *backend, double token_ms,
                            double prompt_ms) {
    Ledger ledger = {.facts = ledger_local_device(backend)};
    ledger_open(&ledger, target);
    ledger_win(&ledger, "qgemv", MATRIX "1", "{}", token_ms);
    ledger_win(&ledger, "qgemv", MATRIX "32", "{}", prompt_ms);
    ledger_close(&ledger);
}

#define MULTIPLY "POCL_CACHE_DIR=$PWD/kernels ./multiply build/libggml-tuned.so "
#define ON_POCL "env -u OCL_ICD_VENDORS "

/* Which kernels the device has run. */
static const char *kernels_run(void) {
    return shell_ok("mkdir -p kernels; find kernels -name multiply -o -name rearrange | "
                    "sed 's|.*/||' | sort -u | xargs");
}

Test(ggml, the_back_end_multiplies_where_it_measured_faster) {
    if (!g_file_test(GGML "/complete", G_FILE_TEST_EXISTS))
        cr_skip_test("ggml's sources are missing; run tests/ggml/fetch .tools/ggml");
    build_program();
    g_setenv("OMP_WAIT_POLICY", "passive", TRUE);
    /* The processor has won one token, and each device a prompt. */
    make_up_winners("cpu", "simd", 10, 300);
    make_up_winners("opencl", "opencl", 20, 30);
    toy_use_mali("g13p0", "");
    make_up_winners("mali-g610", "opencl", 20, 30);
    shell_ok(BAKE "--only format=q4_0,q8_0,q4_k -o 'back end' && "
                  "cmake -S 'back end' -B build -DGGML_SOURCE_DIR='" GGML "' -DTUNED_PARTS=2 "
                  "-DTUNED_OPTIMISATION=-O0 -DCMAKE_C_FLAGS='-Wall -Wextra -Wshadow -Werror' "
                  "-DCMAKE_CXX_FLAGS='-Wall -Wextra -Wshadow -Werror' && "
                  "cmake --build build");

    const char *said = shell_ok(ON_POCL MULTIPLY "3 q4_0 q8_0 q4_k 2>&1");
    expect_text(said, "products: 82");
    expect_text(said, "copies: 1\n");
    expect_text(said, "team: 3 of 3, new threads: 0");
    expect_text(said, "set GGML_TUNED_COPIES=2");
    cr_expect_str_eq(kernels_run(), "multiply rearrange");

    shell_says("rm -r kernels && MALI_TEST_FAULTS=copied-map " MULTIPLY "1 q4_0 2>&1",
               "maps a copy of a buffer");
    cr_expect_str_eq(kernels_run(), "");
    shell_says("GGML_TUNED_COPIES=2 " MULTIPLY "1 q4_0", "copies: 2\n");
    cr_expect_str_eq(kernels_run(), "multiply");
    shell_says(MULTIPLY "2 q4_0", "copies: 1\n");
    cr_expect_str_eq(kernels_run(), "multiply rearrange");

    g_setenv("OCL_ICD_VENDORS", "/nonexistent", TRUE);
    shell_says("GGML_TUNED_COPIES=2 " MULTIPLY "1 q4_0", "copies: 1\n");
    shell_says("./multiply-alone build/libggml-tuned.so 2 q8_0", "products: 28");

    shell_says("! GGML_NO_BACKTRACE=1 BAD_ID=4 " MULTIPLY "1 q4_0 2>&1", "asks for expert 4 of 4");
    shell_fails(1, "in q6_K", MULTIPLY "1 q6_k");
    shell_fails(1, "GGML_TUNED_COPIES must be 1 or 2", "GGML_TUNED_COPIES=x " MULTIPLY "1 q4_0");
    shell_fails(1, "this program has ggml 0.1.2", "VERSION=0.1.2 " MULTIPLY "1 q4_0");
}

#define UNTUNED BAKE "--untuned --only format=q4_0 "

Test(ggml, mistakes_are_named) {
    shell_fails(2, "the formats are c, python, ggml", "tune bake --format gmml");
    shell_fails(2, "takes only qgemv, not knn", UNTUNED "knn");
    shell_fails(2, "writes a folder", UNTUNED "-o -");
    write_file("mine/CMakeLists.txt", "project(mine)\n");
    shell_fails(1, "has a CMakeLists.txt that `tune bake` did not write", UNTUNED "-o mine");
    cr_expect_str_eq(shell_ok("ls -A mine"), "CMakeLists.txt");

    shell_ok(UNTUNED "&& touch -d 2001-01-01 ggml-tuned/tuned.h && " UNTUNED
                     "&& test ggml-tuned/tuned.h -ot mine");
    shell_fails(1, "src/ggml-backend-impl.h", "cmake -S ggml-tuned -B build");
    write_file("old/src/ggml-backend-impl.h", "#define GGML_BACKEND_API_VERSION 1\n");
    shell_fails(1, "written for version", "cmake -S ggml-tuned -B build -DGGML_SOURCE_DIR=old");
}
