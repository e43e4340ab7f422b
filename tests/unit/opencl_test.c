/* The header's program binaries and ways of transfer, on the test driver and on PoCL itself. */
#include "runtime/measure/listing.h"
#include "tests/support/process.h"
#include "tests/support/toy.h"

#include <criterion/criterion.h>

TestSuite(opencl, .init = toy_enter, .fini = toy_leave);

enum { COUNT = 64 };
static const SmallKernel adding = {
    "kernel void add(global long *values) { values[get_global_id(0)] += 3; }", 1, "", "add", 8};

static tuned_ctx *open_device(const char *cache_folder) {
    tuned_ctx *ctx;
    tuned_cl_device_id device;
    cr_assert_eq(tuned_create(&ctx, &(tuned_options){.cache_folder = cache_folder}), TUNED_OK);
    cr_assert_eq(tuned_cl_prepare_api(ctx), TUNED_OK);
    cr_assert_eq(tuned_cl_devices(&ctx->cl->api, &device, 1), 1);
    cr_assert_eq(tuned_cl_attach(ctx, device), TUNED_OK);
    return ctx;
}

static void add(tuned_ctx *ctx, const SmallKernel *kernel) {
    int64_t values[COUNT] = {[COUNT - 1] = 4};
    cr_assert_eq(run_small_kernel(ctx, kernel, values, COUNT), TUNED_OK, "%s", tuned_reason(ctx));
    cr_assert(values[0] == 3 && values[COUNT - 1] == 7);
}

/* Whether a new context has to generate the kernel's code. */
static gboolean builds(const SmallKernel *kernel) {
    g_setenv("MALI_TEST_BUILDS", "builds", TRUE);
    write_file("builds", "");
    tuned_ctx *ctx = open_device("cache");
    add(ctx, kernel);
    tuned_close(ctx);
    return *shell_ok("cat builds") != '\0';
}

Test(opencl, a_binary_serves_only_its_own_source_options_and_driver) {
    toy_use_mali("rusticl", "");
    cr_assert(builds(&adding));
    cr_assert_not(builds(&adding));
    SmallKernel other = adding;
    other.options = "-DOTHER";
    cr_assert(builds(&other));
    other = adding;
    other.source = "kernel void add(global long *values) { values[get_global_id(0)] += 1 + 2; }";
    cr_assert(builds(&other));
    g_setenv("MALI_TEST_FAULTS", "old-mesa", TRUE);
    cr_assert(builds(&adding));
    cr_assert_str_eq(shell_ok("ls cache | wc -l"), "4");
}

Test(opencl, a_bad_binary_is_built_again_and_replaced) {
    toy_use_mali("g6p0", "");
    SmallKernel other = adding;
    other.options = "-DOTHER";
    builds(&other);
    shell_ok("mv cache/* foreign");
    builds(&adding);
    static const char *const damages[] = {"truncate -s -1", "truncate -s 8", "truncate -s 0",
                                          "truncate -s 1G", "echo >>",       "cp foreign",
                                          "sed -i s/3/5/"};
    for (size_t i = 0; i < G_N_ELEMENTS(damages); i++) {
        shell_ok("%s cache/$(ls cache)", damages[i]);
        cr_assert(builds(&adding), "after %s", damages[i]);
    }
    cr_assert_not(builds(&adding));
    g_setenv("MALI_TEST_FAULTS", "no-binaries", TRUE);
    cr_assert(builds(&adding));
}

Test(opencl, an_unusable_cache_folder_fails_no_call) {
    toy_use_mali("g6p0", "");
    write_file("file", "");
    tuned_ctx *ctx = open_device("file");
    add(ctx, &adding);
    cr_assert_str_eq(tuned_reason(ctx), "cannot write to the cache folder file");
    tuned_close(ctx);
    g_autofree char *name = g_strnfill(5000, 'x');
    cr_assert_eq(tuned_create(&ctx, &(tuned_options){.cache_folder = name}), TUNED_ERROR_ARGUMENT);
}

Test(opencl, a_real_driver_takes_its_binary_back) {
    g_setenv("OCL_ICD_VENDORS", "pocl.icd", TRUE);
    for (int is_second = 0; is_second <= 1; is_second++) {
        tuned_ctx *ctx = open_device("cache");
        add(ctx, &adding);
        cr_assert_eq(ctx->cl->kernels->is_from_binary, is_second);
        tuned_close(ctx);
    }
}

Test(opencl, transfers_take_the_way_that_measures_faster) {
    for (int maps = 0; maps <= 1; maps++) {
        toy_use_mali("rusticl", maps ? "slow-copy" : "slow-map");
        tuned_ctx *ctx = open_device(NULL);
        add(ctx, &adding);
        const tuned_cl_way way = maps ? TUNED_WAY_MAP : TUNED_WAY_COPY;
        cr_assert(ctx->cl->write_way == way && ctx->cl->read_way == way);
        tuned_close(ctx);
    }
}
