/* Baked headers, built and run as their users would. */
#include "tests/support/ledger.h"
#include "tests/support/process.h"

#include <criterion/criterion.h>

TestSuite(header, .init = scratch_enter, .fini = scratch_leave);

#define FIXTURES "\"$TUNE_SOURCE/tests/fixtures/header\""
#define KNN_SHAPE "n=3001,dim=37,queries=19,k=5"

#ifdef __x86_64__
#define ARM_CC "aarch64-linux-gnu-gcc"
#define ARM_RUN "qemu-aarch64 -cpu cortex-a76"
#else
#define ARM_CC "gcc"
#define ARM_RUN ""
#endif

/* For this processor and for a board's. */
static void bake_knn(void) {
    ledger_one_winner("cpu", ledger_local_device("simd"), "knn", KNN_SHAPE, "{}", 1);
    ledger_one_winner("rk3588-cpu", ledger_board(), "knn", KNN_SHAPE, "{}", 1);
    shell_ok("tune bake --only metric=ip && cp " FIXTURES "/use_knn.c .");
    write_file("tuned.c",
               "#include <stdlib.h>\n#define TUNED_IMPLEMENTATION\n#include \"tuned.h\"\n"
               "#include \"tuned.h\"\n");
}

Test(header, one_binary_is_right_with_any_processors_instructions) {
    bake_knn();
    shell_ok("gcc -std=c11 -O2 " STRICT "-c tuned.c");
    /* Only the implementation minds -ffast-math, even where linking with it flushes denormals. */
    shell_ok("g++ -std=c++17 -O2 -ffast-math " STRICT "-xc++ use_knn.c -xnone tuned.o -o use");
    shell_ok("./use | grep -v untuned && ! ldd use | grep -i opencl");
    shell_ok("! nm -g --defined-only tuned.o | grep -v ' T tuned_'");
    shell_says("TUNED_TARGET=scalar ./use", "isa=scalar");
#ifdef __x86_64__
    shell_says("qemu-x86_64 -cpu Haswell ./use", "isa=avx2");
    shell_says("qemu-x86_64 -cpu Haswell,-xsave ./use", "isa=scalar");
    shell_says("qemu-x86_64 -cpu Nehalem ./use", "isa=scalar");
#endif
}

Test(header, the_same_header_serves_an_arm_board) {
    bake_knn();
    shell_ok(ARM_CC " -std=c11 -O1 " STRICT "-static tuned.c use_knn.c -o use -lm -pthread");
    shell_says("TUNED_TARGET=rk3588-cpu " ARM_RUN " ./use", "rk3588-cpu ");
#ifdef __x86_64__
    shell_says("qemu-aarch64 -cpu cortex-a53 ./use", "isa=neon,");
#endif
}

Test(header, is_right_unoptimised_and_under_the_sanitizers) {
    bake_knn();
    shell_ok("clang -std=c11 -O0 -funsafe-math-optimizations " STRICT
             "tuned.c use_knn.c -o use -lm -pthread && ./use");
    shell_ok("gcc -std=c11 -O0 -fsanitize=address,undefined -fno-sanitize-recover=all " STRICT
             "tuned.c use_knn.c -o use -lm -pthread && ./use");
    shell_ok("gcc -std=c11 -O0 -fsanitize=thread " STRICT
             "tuned.c use_knn.c -o use -lm -pthread && " UNDER_TSAN("./use"));
    const char *const unsafe[] = {"gcc -ffast-math", "clang -Ofast", "clang -ffinite-math-only",
                                  "gcc -funsafe-math-optimizations"};
    for (size_t i = 0; i < G_N_ELEMENTS(unsafe); i++) {
        g_autofree char *command = g_strconcat(unsafe[i], " -E tuned.c -o tuned.i", NULL);
        shell_fails(1, "without -ffast-math", command);
    }
}

Test(header, many_callers_and_changes_do_not_race) {
    shell_ok("gcc -std=c11 -fsanitize=thread -I\"$TUNE_SOURCE\" " FIXTURES "/crowd.c "
             "\"$TUNE_SOURCE\"/runtime/header/*/*.c -o use -lm -pthread && " UNDER_TSAN("./use"));
}

Test(header, every_op_and_example_is_clean_as_c_and_as_cxx) {
    for (int opencl = 0; opencl < 2; opencl++) {
        Ledger ledger = {.facts = ledger_local_device(opencl ? "opencl" : "simd")};
        ledger_open(&ledger, opencl ? "opencl" : "cpu");
        g_autoptr(GPtrArray) ops = generator_ops(ledger.generator, NULL);
        /* One winner is enough for a device to get every op's defaults. */
        for (guint i = 0; i < (opencl ? 1 : ops->len); i++)
            ledger_win(&ledger, opencl ? "affine" : ((Op *)ops->pdata[i])->name, "", "{}", 1);
        ledger_close(&ledger);
    }
    shell_ok("tune bake --only format=q8_0,q4_k,q6_k,mxfp4 " WITH_AFFINE);
    const char *const compilers[] = {"gcc -std=c11 -xc", "clang -std=c11 -xc",
                                     "g++ -std=c++17 -xc++", "clang++ -std=c++17 -xc++",
                                     (ARM_CC " -std=c11 -xc")};
    for (size_t i = 0; i < G_N_ELEMENTS(compilers); i++)
        shell_ok("%s " STRICT "-fsyntax-only \"$TUNE_SOURCE/docs/examples/knn.c\"", compilers[i]);
}

static void build_affine(const char *params) {
    ledger_one_winner("cpu", ledger_local_device("simd"), "affine", "", "{'tag': 2}", 5);
    ledger_one_winner("opencl", ledger_local_device("opencl"), "affine", "", params, 1);
    shell_ok("tune bake " WITH_AFFINE " && tune bake -o other.h --prefix other " WITH_AFFINE);
    shell_ok("g++ -std=c++17 " STRICT "-xc++ " FIXTURES "/use_affine.c -o use");
}

Test(header, two_prefixes_share_a_file_and_the_device_is_optional) {
    build_affine("{}");
    shell_says("./use", "opencl items broken=0");
    shell_says("TUNED_TARGET=opencl ./use device", "opencl items broken=0");
    shell_says("TUNED_TARGET=cpu ./use device", "cpu loop");
    shell_says("OCL_ICD_VENDORS=/nonexistent ./use", "none of the 0 OpenCL devices");
    shell_ok("mkdir broken && touch broken/libOpenCL.so.1");
    shell_says("LD_LIBRARY_PATH=broken ./use", "tag=2\naffine runs on the CPU: there is no OpenCL");
    shell_fails(1, "there is no OpenCL", "LD_LIBRARY_PATH=broken TUNED_TARGET=opencl ./use");
    shell_fails(1, "TUNED_THREADS must be", "TUNED_THREADS=many ./use");
}

Test(header, a_program_that_does_not_build_gives_way_to_the_processor) {
    build_affine("{'broken': 1}");
    shell_says("./use", "tag=2\naffine fell back to the CPU from opencl items broken=1");
    shell_says("./use device", "undeclared");
    shell_fails(1, "clBuildProgram failed", "TUNED_TARGET=opencl ./use");
}
