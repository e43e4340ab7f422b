/* `tune` built for arm64, under qemu-user: NEON results, though not NEON times. */
#include "tests/support/process.h"
#include "tests/support/sampler.h"
#include "tests/support/toy.h"

#include <criterion/criterion.h>

#define FOLDER TUNE_SOURCE_DIR "/.tools/arm64"
#define CROSS_CC "aarch64-linux-gnu-gcc"
#define SMALL_KNN "knn --shape n=300,dim=24,queries=4,k=3 --evals 2 --db t.db --cc " CROSS_CC

TestSuite(arm64, .init = toy_enter, .fini = toy_leave);

/* Makes ./arm-tune. */
static void build_for_arm64(void) {
    skip_under_sanitizers();
    if (!g_file_test(FOLDER "/sysroot/complete", G_FILE_TEST_EXISTS))
        cr_skip_test("there are no arm64 libraries; run tests/cross/sysroot .tools/arm64/sysroot");
    shell_ok("cd \"$TUNE_SOURCE\" && tests/cross/build .tools/arm64");
    shell_ok("ln -s \"$TUNE_SOURCE/.tools/arm64/tune\" arm-tune");
}

Test(arm64, every_kind_of_neon_variant_passes) {
    build_for_arm64();
    g_autoptr(Worker) worker =
        toy_worker((WorkerOptions){.command = "./arm-tune", .cc = CROSS_CC}, "simd");
    g_autofree char *vocabularies = sample_every_op(worker, toy_device(worker, "simd"), 1e6);
    cr_assert(strstr(vocabularies, "neon\n") && strstr(vocabularies, "neondot\n"));
}

Test(arm64, this_tune_drives_an_arm64_worker) {
    build_for_arm64();
    shell_fails(1, "try --cc " CROSS_CC, "tune check --target cpu knn --worker ./arm-tune --cc cc");
    shell_ok("tune --target cpu " SMALL_KNN " --worker ./arm-tune");
    cr_assert(strstr(shell_ok("tune best --db t.db --json"), "neon"));
}

Test(arm64, tune_itself_tunes_and_bakes_neon) {
    build_for_arm64();
    shell_ok("./arm-tune --target cpu " SMALL_KNN " --worker ./arm-tune");
    shell_ok("./arm-tune bake knn --only metric=ip --isa neondot --db t.db -o tuned.h");
    shell_ok(CROSS_CC " -O1 -static -I. \"$TUNE_SOURCE/docs/examples/knn.c\" -o knn -lm -pthread");
    const char *output = shell_ok("qemu-aarch64 -cpu cortex-a76 ./knn 256");
    cr_assert(strstr(output, "variant: cpu") && strstr(output, "neon"), "%s", output);
    cr_assert(strstr(output, "256 of 256"), "%s", output);
}
