/* `tune bake --format ggml`: the back end is built as its user would, and loaded by ggml. */
#include "tests/support/ledger.h"
#include "tests/support/session.h"

TestSuite(ggml, .init = scratch_enter, .fini = scratch_leave);

#define GGML TUNE_SOURCE_DIR "/.tools/ggml"
#define BAKE "tune bake --format ggml --isa avx2,neon "
#define MATRIX "rows=512,cols=512,format=q4_0,act=q8,batch="

/* Only the part of ggml that back ends are written against. */
static void build_program(void) {
    write_file("ggml-version.h", "#define GGML_VERSION getenv(\"VERSION\")\n"
                                 "#define GGML_VERSION_MAJOR 1\n#define GGML_COMMIT \"\"\n");
    shell_ok(
        "ln -s '" GGML "' ggml && cc -w -c -D_GNU_SOURCE -I. -Iggml/include -Iggml/src "
        "ggml/src/ggml.c ggml/src/ggml-alloc.c ggml/src/ggml-quants.c "
        "ggml/src/ggml-backend.cpp ggml/src/ggml-backend-meta.cpp ggml/src/ggml-threading.cpp");
    const char *const link = "cc -rdynamic -Iggml/include \"$TUNE_SOURCE/tests/ggml/multiply.c\" "
                             "ggml*.o -lstdc++ -lm";
    shell_ok("%s -fopenmp -o multiply && %s -o multiply-alone", link, link);
    g_setenv("VERSION",
             shell_ok("sed -nE 's/^set.GGML_VERSION_[A-Z]+ ([0-9]+).$/\\1/p' '" GGML
                      "/CMakeLists.txt' | paste -sd ."),
             TRUE);
}

/* The processor has won one token, and the device a prompt. */
static void make_up_winners(void) {
    const char *const targets[] = {"cpu", "opencl"};
    for (int i = 0; i < 2; i++) {
        Ledger ledger = {.facts = ledger_local_device(i ? "opencl" : "simd")};
        ledger_open(&ledger, targets[i]);
        ledger_win(&ledger, "qgemv", MATRIX "1", "{}", i ? 20 : 10);
        ledger_win(&ledger, "qgemv", MATRIX "32", "{}", i ? 30 : 300);
        ledger_close(&ledger);
    }
}

#define MULTIPLY "POCL_CACHE_DIR=$PWD/kernels ./multiply build/libggml-tuned.so "
#define DEVICE_HAS_RUN "find kernels -name 'multiply*' | grep -q ."

Test(ggml, the_back_end_multiplies_where_it_measured_faster) {
    if (!g_file_test(GGML "/complete", G_FILE_TEST_EXISTS))
        cr_skip_test("ggml's sources are missing; run tests/ggml/fetch .tools/ggml");
    build_program();
    make_up_winners();
    shell_ok(BAKE "--only format=q4_0,q8_0,q4_k -o 'back end' && "
                  "cmake -S 'back end' -B build -DGGML_SOURCE_DIR='" GGML "' -DTUNED_PARTS=2 "
                  "-DTUNED_OPTIMISATION=-O0 -DCMAKE_C_FLAGS='-Wall -Wextra -Wshadow -Werror' && "
                  "cmake --build build");

    const char *said = shell_ok(MULTIPLY "3 q4_0 q8_0 q4_k 2>&1");
    expect_text(said, "products: 48");
    expect_text(said, "copies: 1\n");
    expect_text(said, "team: 3 of 3, new threads: 0");
    expect_text(said, "set GGML_TUNED_COPIES=2");
    shell_ok("! " DEVICE_HAS_RUN);
    shell_says("GGML_TUNED_COPIES=2 " MULTIPLY "2 q4_0 && " DEVICE_HAS_RUN, "products: 16");
    shell_says("GGML_TUNED_COPIES=2 OCL_ICD_VENDORS=/nonexistent " MULTIPLY "1 q4_0",
               "copies: 1\n");

    said = shell_ok("./multiply-alone build/libggml-tuned.so 3 q8_0 2>&1");
    expect_text(said, "Pass --poll 0");
    expect_text(said, "new threads: 2");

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
