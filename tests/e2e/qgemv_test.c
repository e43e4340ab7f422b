/* qgemv: its variants, its reference, and its functions in a header. */
#include "tests/support/ledger.h"
#include "tests/support/session.h"
#include "tests/support/toy.h"
#include "tuner/workload/requests.h"

TestSuite(qgemv, .init = toy_enter, .fini = toy_leave);

#define CHECK "tune check qgemv --seed 1 --csv --target "

#define PROMPT " --shape rows=99,cols=512,batch=9,act=q8,format="

/* Between them these formats have every feature of a format's file. Those of the first call need
 * words or arithmetic that differ among instruction sets. */
Test(qgemv, the_defaults_pass_the_edges) {
    const char *counts =
        shell_ok(CHECK "cpu --evals 1 --shape rows=99,format=q8_0 "
                       "--shape rows=99,format=mxfp4" PROMPT "q4_k" PROMPT "iq4_xs");
    expect_text(counts, "cpu,qgemv,panels,scalar,4,0,0,0");
    /* This one suits only prompts, and only `act=q8`. */
    expect_text(counts, "cpu,qgemv,tiles,scalar,2,0,0,0");
    counts = shell_ok(CHECK "cpu --evals 1 --params isa=scalar" PROMPT "q5_1" PROMPT "q2_k" PROMPT
                            "q3_k");
    expect_text(counts, "cpu,qgemv,tiles,scalar,3,0,0,0");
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
    expect_caught("planes.c.in", "s/  return 0;/  return 1;/", "rows=99,format=q8_0");
    /* Outliers over faint columns, left in the planes. */
    expect_caught("planes.c.in", "s/job.columns.g..rounded/UINT32_MAX/; s/&& has_faint/\\&\\& 0/",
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
    shell_ok("tune bake --only act=f32 --isa scalar,$(tune show qgemv | grep -om1 'isa=[a-z0-9]*' "
             "| cut -c5-) && cc -std=c11 -O0 -fsanitize=undefined "
             "-fno-sanitize-recover=all -I. "
             "-DTUNED_IMPLEMENTATION \"$TUNE_SOURCE/tests/fixtures/qgemv/use.c\" -o use -lm "
             "-pthread");
    expect_text(shell_ok("TUNED_TARGET=cpu ./use $(seq 0 12)"), "panels");
    expect_text(shell_ok("TUNED_TARGET=scalar ./use $(seq 0 12)"), "isa=scalar");
    expect_text(shell_ok("TUNED_TARGET=opencl ./use 3 12"), "opencl integer");
}

/* Adds the format `odd`, whose file has this table. */
static void add_format(const char *table) {
    g_autofree char *text = g_strconcat("return ", table, NULL);
    write_file("qgemv/formats/odd.lua", text);
    shell_ok("sed '/^local FORMATS/s/{/{ \"odd\",/' "
             "\"$TUNE_SOURCE/templates/ops/qgemv/op.lua\" >qgemv/op.lua");
}

#define CHECK_ODD "--evals 1 --templates qgemv --shape rows=99,cols=256,batch=8,format=odd"

/* Three words do not make a load, and the third bits of a quad share a byte. */
Test(qgemv, a_new_format_is_one_file) {
    add_format("{ values = 32, bytes = 16, scale = { half = 12 },"
               "  minimum = { half = 14, added = true },"
               "  code = { { bits = 2, byte = 'i % 8', shift = 'i / 8 * 2' },"
               "           { bits = 1, byte = '8 + i / 8', shift = 'i % 8' } } }");
    expect_text(shell_ok(CHECK "cpu --params isa=scalar " CHECK_ODD ",act=q8"),
                "cpu,qgemv,tiles,scalar,1,0,0,0");
    expect_text(shell_ok(CHECK "opencl --params template=integer " CHECK_ODD),
                "opencl,qgemv,integer,portable,1,0,0,0");
}

Test(qgemv, a_format_must_use_each_bit_once) {
    const char *const cases[][2] = {
        {"18, code = { { bits = 4, byte = '2 + i % 16' } }", "two fields share bits of byte 2"},
        {"18, code = { { bits = 4, byte = '2 + i' } }", "a field at byte 18 leaves"},
        {"34, code = { { bits = 4, byte = '2 + i' } }", "some bits of byte 2 are in no field"},
        {"34, code = { { bits = 8, byte = '2 + i' } }", "a code has 2 to 6 bits, or is a signed"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *table =
            g_strconcat("{ values = 32, scale = { half = 0 }, bytes = ", cases[i][0], " }", NULL);
        g_autofree char *message = g_strconcat("formats/odd.lua: ", cases[i][1], NULL);
        add_format(table);
        shell_fails(1, message, CHECK "cpu " CHECK_ODD);
    }
}

Test(qgemv, columns_must_be_whole_blocks) {
    shell_fails(1, "whole blocks", "tune --target cpu qgemv --shape cols=576,format=q4_k");
}
