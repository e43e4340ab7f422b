/* reduce, gemm and geam: their variants against their references, and a header as users call it. */
#include "tests/support/ledger.h"
#include "tests/support/process.h"

#include <criterion/criterion.h>

TestSuite(linalg, .init = scratch_enter, .fini = scratch_leave);

#define USE "\"$TUNE_SOURCE/tests/fixtures/linalg/use_linalg.c\""
#define CHAIN "\"$TUNE_SOURCE/docs/examples/chain.c\""

static void bake(const char *target, const char *backend) {
    Ledger ledger = {.facts = ledger_local_device(backend)};
    ledger_open(&ledger, target);
    const char *const ops[] = {"reduce", "gemm", "gemm_prepared", "geam"};
    for (size_t i = 0; i < G_N_ELEMENTS(ops); i++)
        ledger_win(&ledger, ops[i], "", "{}", 1);
    ledger_close(&ledger);
    shell_ok("tune bake");
    write_file("tuned.c", "#define TUNED_IMPLEMENTATION\n#include \"tuned.h\"\n");
}

/* Each checks the default and a seeded sample of the space, on all of the op's edge shapes. */
Test(linalg, simd_variants_are_right) {
    const char *const problems[] = {
        "reduce --shape n=9,kind=stats",
        "reduce --shape n=9,kind=min,type=f64",
        "geam --shape m=531,n=1043,ta=1 --params stream_from=1024",
        "geam --shape m=9,n=9,ta=1,tb=1,type=f64",
        "gemm --shape m=9,n=9,k=9",
        "gemm --shape m=9,n=9,k=9,ta=1,tb=1,type=f64",
        "gemm_prepared --shape m=9,n=9,k=9,tb=1",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(problems); i++)
        shell_ok("tune check --target cpu --evals 2 --seed 1 %s", problems[i]);
}

Test(linalg, opencl_variants_are_right_under_a_malis_limits) {
    skip_unless_named();
    skip_under_sanitizers();
    const char *const problems[] = {
        "reduce --shape n=9,kind=stats",
        "geam --shape m=9,n=9,ta=1",
        "gemm --shape m=9,n=9,k=9,ta=1 --params template=tiles,image=0",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(problems); i++) {
        g_autofree char *command = g_strconcat(
            "tune check --target mali-g610 --evals 1 --seed 1 2>&1 ", problems[i], NULL);
        shell_says(command, ", 0 skipped");
    }
}

/* The path without an image is made not to build, so that it cannot stand in unnoticed. */
Test(linalg, a_prepared_b_is_read_through_an_image) {
    skip_under_sanitizers();
    shell_ok("mkdir -p ops/gemm/opencl && sed 's/-DNO_IMAGE/-Dkernel=broken/' "
             "$TUNE_SOURCE/templates/ops/gemm/opencl/launch.c.in > ops/gemm/opencl/launch.c.in");
    shell_says("tune check gemm_prepared --target mali-g610 --templates ops --evals 1 --seed 1 "
               "--shape m=9,n=9,k=9,tb=1 --params image=1,strip_cols=64 2>&1",
               ", 0 skipped");
}

Test(linalg, opencl_variants_with_local_memory_are_right) {
    const char *const problems[] = {
        "reduce --shape n=9,kind=mean,type=f64 --params combine=local",
        "gemm_prepared --shape m=9,n=9,k=9,tb=1 --params lanes_per_sum=4",
        "gemm --shape m=9,n=9,k=9,tb=1,type=f64 --params staged=1,tile_rows=4",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(problems); i++)
        shell_ok("tune check --target opencl --evals 1 --seed 1 %s", problems[i]);
}

#define CHECK_TRANSPOSES "tune check geam --evals 1 --seed 1 --shape m=9,n=9,ta=1,tb=1,type="

/* The edges have signalling NaNs, which a multiplication by one would change. */
Test(linalg, transposes_keep_every_bit_and_the_reference_sees_to_it) {
    skip_unless_named();
    skip_under_sanitizers();
    shell_ok(CHECK_TRANSPOSES "f32 --target opencl");
    shell_ok(CHECK_TRANSPOSES "f64 --target opencl");
    shell_ok(CHECK_TRANSPOSES "f32 --target cpu --cc clang --params isa=scalar");
    shell_ok("mkdir -p geam/opencl && sed 's/, -moves,/, 0 * moves,/' "
             "$TUNE_SOURCE/templates/ops/geam/opencl/launch.c.in > geam/opencl/launch.c.in");
    shell_fails(1, "bit for bit",
                CHECK_TRANSPOSES "f32 --target opencl --templates geam --params template=squares");
}

Test(linalg, a_header_keeps_the_contracts_with_each_instruction_set) {
    skip_unless_named();
    skip_under_sanitizers();
    bake("cpu", "simd");
    shell_ok("gcc -std=c11 -O1 " STRICT "tuned.c " USE " -o use -lm -pthread");
    shell_says("./use host huge", "chunks");
    shell_says("TUNED_TARGET=scalar TUNED_THREADS=5 ./use", "isa=scalar");
#ifdef __x86_64__
    shell_ok("aarch64-linux-gnu-gcc -std=c11 -O1 " STRICT "-static tuned.c " USE
             " -o use -lm -pthread");
    shell_says("qemu-aarch64 -cpu cortex-a76 ./use", "isa=neon");
#endif
}

Test(linalg, a_header_keeps_the_contracts_on_a_device_and_runs_the_chain) {
    skip_under_sanitizers();
    bake("opencl", "opencl");
    shell_ok("gcc -std=c11 " STRICT "tuned.c " USE " -o use -lm -pthread");
    shell_says("TUNED_TARGET=opencl ./use device", "opencl");

    shell_ok("g++ -std=c++17 " STRICT "-xc++ " CHAIN " -o chain");
    shell_ok("./chain --passes 2 --sustain 0.01 1 70 > report");
    cr_expect_str_eq(shell_ok("grep -c ' 0  [0-9.e+-]* ok$' report"), "8");
    shell_ok("grep -q 'gpu f32 *device' report && grep -q winner: report && grep -q after report");
    shell_says("OCL_ICD_VENDORS=/nonexistent ./chain 9", "not run");
    cr_expect_str_eq(shell_ok("./chain --only cpu 9 | grep -c ok$"), "2");
    shell_fails(2, "usage", "./chain 0");
    shell_fails(2, "usage", "./chain --only tpu");
}
