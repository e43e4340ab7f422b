/* qgemv: its variants, its reference, and its functions in a header. */
#include "tests/support/ledger.h"
#include "tests/support/session.h"
#include "tests/support/toy.h"
#include "tuner/workload/requests.h"

TestSuite(qgemv, .init = toy_enter, .fini = toy_leave);

#define CHECK "tune check qgemv --seed 1 --csv --target "

Test(qgemv, every_default_passes_the_edges) {
    const char *counts = shell_ok(CHECK "cpu --evals 1");
    expect_text(counts, "cpu,qgemv,panels,scalar,8,0,0,0");
    /* This one suits only prompts, and only `act=q8`. */
    expect_text(counts, "cpu,qgemv,tiles,scalar,4,0,0,0");
}

Test(qgemv, sampled_tiles_pass_the_edges) {
    expect_text(
        shell_ok(CHECK
                 "cpu --evals 2 --shape rows=99,cols=256,batch=64,format=q6_k --params unroll=3"),
        "cpu,qgemv,panels,scalar,2,0,0,0");
}

/* One format has a block in each slab, and the other up to eight. */
Test(qgemv, the_kernel_for_prompts_passes_the_edges) {
    expect_text(shell_ok(CHECK "cpu --evals 1 --params template=tiles "
                               "--shape=rows=99,cols=512,batch=21,act=q8,format=q6_k "
                               "--shape=rows=99,cols=352,batch=21,act=q8,format=q4_0"),
                "cpu,qgemv,tiles,scalar,2,0,0,0");
}

Test(qgemv, work_items_that_share_rows_pass_the_edges) {
    const char *counts =
        shell_ok(CHECK "opencl --evals 1 --shape rows=99,cols=256,batch=4,format=q4_k --params "
                       "lanes_per_row=4,tile_rows=2,tile_batch=2");
    expect_text(counts, "opencl,qgemv,integer,portable,1,0,0,0");
    expect_text(counts, "opencl,qgemv,float,portable,1,0,0,0");
}

static void expect_caught(const char *file, const char *edit, const char *shape) {
    shell_ok("rm -rf qgemv && mkdir -p qgemv/simd && cd qgemv/simd && "
             "sed '%s' \"$TUNE_SOURCE/templates/ops/qgemv/simd/%s\" >%s",
             edit, file, file);
    g_autofree char *command = g_strconcat(
        CHECK "cpu --evals 1 --params isa=scalar --templates qgemv --shape ", shape, NULL);
    shell_fails(1, "the relative error is", command);
}

Test(qgemv, the_reference_holds_variants_to_each_contract) {
    /* Two planes are not enough beside an outlier that meets a zero weight. */
    expect_caught("panels.c.in", "s/  return 0;/  return 1;/", "rows=99,format=q8_0");
    /* Outliers over faint columns, left in the planes. */
    expect_caught("panels.c.in", "s/job.columns.g..rounded/UINT32_MAX/; s/&& has_faint/\\&\\& 0/",
                  "rows=99,format=q4_0");
    /* Rounding to seven bits. */
    expect_caught("quantise.c.in", "s|1.0f / 127|1.0f / 63|", "rows=99,format=q4_0,act=q8");
}

enum { TINY_ACTIVATIONS = 8 };

static void expect_right_when_tiny(const char *backend, const char *choices, const char *params) {
    g_autoptr(Generator) generator = generator_new(NULL, NULL);
    g_autoptr(Worker) worker = toy_worker((WorkerOptions){0}, backend);
    json_t *device = toy_device(worker, backend);
    g_autofree char *text = g_strconcat("rows=70,cols=512,batch=8,", choices, NULL);
    Shape *shape = generator_shape(generator, generator_op(generator, "qgemv", NULL), text, NULL);
    shape->pattern = TINY_ACTIVATIONS;
    g_autoptr(GPtrArray) shapes = g_ptr_array_new_with_free_func((GDestroyNotify)shape_unref);
    g_ptr_array_add(shapes, shape);
    g_autoptr(GPtrArray) spaces = generator_spaces(generator, shape, device, params, FALSE, NULL);
    const Space *space = spaces->pdata[0];
    json_auto_t *point = space_params(space, 0);
    g_autoptr(Variant) variant =
        generator_variant(generator, shape, device, space->template_name, point, NULL);
    g_auto(WorkerResult) result = {0};
    cr_assert(variant && request_check(worker, shapes, 1, variant, &result, NULL));
    cr_expect_eq(result.verdict, VERDICT_OK, "%s %s: %s", params, choices, result.log);
}

Test(qgemv, the_contracts_hold_down_to_denormal_activations) {
    skip_under_sanitizers();
    expect_right_when_tiny("simd", "format=q8_0", "template=panels");
    expect_right_when_tiny("simd", "format=q4_k", "template=panels,isa=scalar");
    expect_right_when_tiny("simd", "format=q6_k,act=q8", "template=tiles");
    expect_right_when_tiny("opencl", "format=q4_k", "template=integer");
    expect_right_when_tiny("opencl", "format=q4_0", "template=float");
}

Test(qgemv, a_header_gives_an_independent_decoders_products) {
    ledger_one_winner("cpu", ledger_local_device("simd"), "qgemv", "format=q4_0", "{}", 1);
    ledger_one_winner("opencl", ledger_local_device("opencl"), "qgemv", "format=q6_k", "{}", 9);
    shell_ok("tune bake && cc -std=c11 -O0 -fsanitize=undefined -fno-sanitize-recover=all -I. "
             "-DTUNED_IMPLEMENTATION \"$TUNE_SOURCE/tests/fixtures/qgemv/use.c\" -o use -lm "
             "-pthread");
    expect_text(shell_ok("TUNED_TARGET=cpu ./use 0 1 2 3"), "panels");
    expect_text(shell_ok("TUNED_TARGET=scalar ./use 0 1 2 3"), "isa=scalar");
    expect_text(shell_ok("TUNED_TARGET=opencl ./use 1 3"), "opencl integer");
}

Test(qgemv, columns_must_be_whole_blocks) {
    shell_fails(1, "whole blocks", "tune --target cpu qgemv --shape cols=576,format=q4_k");
}
