/* A header beyond Linux: run under Wine, and linked for macOS. `./setup test systems` runs these.
 */
#include "tests/support/ledger.h"
#include "tests/support/process.h"

#include <criterion/criterion.h>

TestSuite(systems, .init = scratch_enter, .fini = scratch_leave);

#define FIXTURES "\"$TUNE_SOURCE/tests/fixtures\""
#define IMPLEMENTATION "-DTUNED_IMPLEMENTATION -c tuned.h "
#define MINGW "x86_64-w64-mingw32-gcc-posix -std=c11 -O2 " STRICT
#define WINE "WINEDEBUG=-all WINEPREFIX=\"$TUNE_SOURCE/.tools/wine\" wine "
#define ZIG "\"$TUNE_SOURCE/.tools/zig/bin/python-zig\" cc -std=c11 -O1 " STRICT

#define BAKE "tune bake --untuned --only metric=ip,act=f32 "

Test(systems, every_op_is_right_under_wine) {
    shell_ok(BAKE "knn qgemv gemm gemm_prepared geam reduce");
    shell_ok("seq 0 1 | xargs -P2 -I@ " MINGW "-DTUNED_PARTS=2 -DTUNED_PART=@ -xc " IMPLEMENTATION
             "-o part@.o");
    const char *const programs[][2] = {{"header/use_knn.c", ""},
                                       {"qgemv/use.c", "$(seq 0 12)"},
                                       {"linalg/use_linalg.c", "host huge"}};
    const char *const targets[] = {"cpu", "avx2", "scalar"};
    for (size_t i = 0; i < G_N_ELEMENTS(programs); i++) {
        shell_ok(MINGW "-static " FIXTURES "/%s part?.o -o use.exe -pthread", programs[i][0]);
        for (size_t j = 0; j < G_N_ELEMENTS(targets); j++)
            shell_ok("TUNED_TARGET=%s " WINE "use.exe %s", targets[j], programs[i][1]);
    }
}

/* Wine passes OpenCL on to this machine's driver. */
Test(systems, opencl_and_its_cache_work_under_wine) {
    write_file("main.c", "#define TUNED_IMPLEMENTATION\n"
                         "#include \"tuned.h\"\n"
                         "int main(void) {\n"
                         "    float x[] = {1, 2, 4}, sum = 0;\n"
                         "    tuned_options options = TUNED_DEFAULTS;\n"
                         "    options.target = \"opencl\", options.cache_folder = \"cache\";\n"
                         "    const tuned_tensor in = tuned_vector(x, TUNED_F32, 3);\n"
                         "    const tuned_tensor out = tuned_vector(&sum, TUNED_F32, 1);\n"
                         "    tuned_ctx *ctx = NULL;\n"
                         "    if (tuned_open(&ctx, &options) ||\n"
                         "        tuned_reduce(ctx, TUNED_KIND_SUM, &in, &out))\n"
                         "        return puts(tuned_reason(ctx)), 1;\n"
                         "    printf(\"%g by %s\", sum, tuned_last_variant(ctx));\n"
                         "    tuned_close(ctx);\n"
                         "}\n");
    shell_ok("tune bake --untuned --target cpu --target opencl --isa scalar reduce && " MINGW
             "-static main.c -o main.exe -pthread");
    shell_says(WINE "main.exe", "7 by opencl");
    shell_ok("for file in cache/*.clbin; do truncate -s 99 \"$file\"; done");
    shell_says(WINE "main.exe", "7 by opencl");
    shell_ok("test -z \"$(find cache -type f -size -100c -o -name '*.clbin.*')\"");
    shell_ok("x86_64-w64-mingw32-g++-posix -std=c++17 " STRICT
             "-fsyntax-only -xc++ " IMPLEMENTATION);
}

Test(systems, a_kernel_with_a_long_is_refused_on_windows) {
    shell_ok("cp -r \"$TUNE_SOURCE/docs/examples/ops/convolve\" . && "
             "echo 'typedef long wide;' >>convolve/convolve.c && "
             "tune --target cpu convolve --templates convolve --evals 1 && "
             "tune bake --templates convolve convolve");
    shell_fails(1, "Write int64_t", MINGW "-xc " IMPLEMENTATION);
}

Test(systems, it_links_for_macos) {
    shell_ok(BAKE "--only format=mxfp4 --target cpu --target opencl knn qgemv gemm geam reduce");
    shell_ok("printf '%%s\\n' aarch64 x86_64 | xargs -P2 -I@ " ZIG
             "-target @-macos -xc " IMPLEMENTATION "-o @.o");
    const char *const processors[][2] = {{"aarch64", "arm64"}, {"x86_64", "x86_64"}};
    for (size_t i = 0; i < G_N_ELEMENTS(processors); i++) {
        shell_ok(ZIG "-target %s-macos " FIXTURES "/header/use_knn.c %s.o -o use", processors[i][0],
                 processors[i][0]);
        g_autofree char *kind = g_strdup_printf("Mach-O 64-bit %s executable", processors[i][1]);
        shell_says("file use", kind);
    }
}
