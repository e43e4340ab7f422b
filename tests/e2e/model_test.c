/* GGUF models as workloads, and `tune roofline`. */
#include "runtime/machine/json.h"
#include "tests/support/gguf_writer.h"
#include "tests/support/session.h"

#include <math.h>

TestSuite(model, .init = scratch_enter, .fini = scratch_leave);

/* Without the first, the embeddings are the output matrix too. */
static const GgufTensor tensors[] = {{"output.weight", GGUF_Q4_0, {64, 100}, 3600},
                                     {"token_embd.weight", GGUF_Q8_0, {64, 100}, 6800},
                                     {"blk.0.attn_norm.weight", GGUF_F32, {64}, 256},
                                     {"blk.0.attn_q.weight", GGUF_Q8_0, {64, 48}, 3264},
                                     {"blk.0.ffn_up_exps.weight", GGUF_Q8_0, {64, 48, 8}, 26112},
                                     {"blk.0.ffn_down.weight", GGUF_BF16, {32, 64}, 4096},
                                     {"blk.1.ffn_down.weight", GGUF_BF16, {32, 64}, 4096},
                                     {0}};

#define PLAN "tune --target cpu --dry-run --csv --workload "

static void expect_near(double got, double expected) {
    cr_expect(fabs(got / expected - 1) < 1e-3, "expected %g, got %g", expected, got);
}

Test(model, shapes_are_weighted_by_their_use) {
    gguf_write("untied.gguf", tensors, "llama.expert_used_count", 2);
    gguf_write("tied", tensors + 1, "key", 0);
    const char *plan = shell_ok(PLAN "untied.gguf 2>&1");
    expect_text(plan, "rows=48,cols=64,batch=1,format=q8_0,act=q8\",3");
    expect_text(plan, "rows=100,cols=64,batch=1,format=q4_0,act=q8\",1");
    /* A prompt comes once in 128 tokens. Its experts get a quarter each, and the output only one.
     */
    expect_text(plan, "rows=48,cols=64,batch=512,format=q8_0,act=q8\",0.0078");
    expect_text(plan, "rows=48,cols=64,batch=128,format=q8_0,act=q8\",0.0625");
    cr_expect_null(strstr(plan, "rows=100,cols=64,batch=512"));
    expect_text(plan, "skipping 2 in bf16, 37.5% of the bytes: blk.*.ffn_down.weight\n");
    cr_expect_null(strstr(plan, "rows=100,cols=64,batch=1,format=q8_0"));

    plan = shell_ok(PLAN "tied --shape act=q8,batch=16 --shape rows=7");
    expect_text(plan, "rows=48,cols=64,batch=16,format=q8_0,act=q8\",9");
    expect_text(plan, "rows=100,cols=64,batch=16,format=q8_0,act=q8\",1");
    expect_text(plan, "rows=7,cols=2048,batch=1,");
    cr_expect_null(strstr(plan, "rows=8192"));
}

Test(model, a_file_with_nothing_to_tune_is_refused) {
    gguf_write("other.gguf", tensors + 5, "key", 0);
    shell_fails(1, "no matrix in a format that can be tuned", PLAN "other.gguf");
    write_file("pointer.gguf", "version https://git-lfs.github.com/spec/v1\n");
    shell_fails(1, "pointer.gguf: it is not a GGUF file", PLAN "pointer.gguf");
    shell_ok("test ! -e results");
}

Test(model, the_projection_adds_skipped_bytes_at_the_measured_bandwidth) {
    gguf_write("m.gguf", tensors, "llama.expert_used_count", 2);
    json_auto_t *rows = json_loads(
        shell_ok("tune --target cpu --workload m.gguf --shape act=q8 --evals 1 --json"), 0, NULL);
    json_auto_t *ceilings =
        json_loads(shell_ok("tune sql --json 'SELECT * FROM ceilings'"), 0, NULL);
    cr_assert(json_array_size(rows) == 2 && json_array_size(ceilings) == 1);
    const json_t *output = json_array_get(rows, 0), *layers = json_array_get(rows, 1);
    const double tuned = 3600 + 3 * 3264, skipped = 256 + 2 * 4096;
    const double time_ms = member_number(output, "time_ms") + 3 * member_number(layers, "time_ms") +
                           skipped / member_number(json_array_get(ceilings, 0), "rate") / 1e6;
    expect_near(member_number(output, "tokens_per_s"), 1e3 / time_ms);
    expect_near(member_number(output, "tuned_share"), tuned / (tuned + skipped));
    /* The bandwidth alone is not a roofline. */
    expect_answer("SELECT DISTINCT cache, roofline IS NULL FROM winners", "cold,1");
}

Test(model, roofline_sweeps_each_thread_count_and_projects_models) {
    json_auto_t *all = json_loads(shell_ok("tune roofline --threads 2 --size 2 --json"), 0, NULL);
    expect_answer("SELECT kind FROM ceilings WHERE level IS NULL AND rate > 0 ORDER BY kind",
                  "f32\nf64\nint8\nread");
    const json_t *sweep = json_object_get(all, "sweep"), *models = json_object_get(all, "models");
    cr_assert(json_array_size(sweep) == 4 && json_array_size(models) == 10);
    double best = 0;
    for (size_t i = 0; i < 2; i++) {
        const json_t *row = json_array_get(sweep, 2 + i);
        cr_expect_str_eq(member_text(row, "format"), "q4_0");
        cr_expect_eq(member_integer(row, "threads"), (gint64)i + 1);
        cr_expect_gt(member_number(row, "scalar_gb_per_s"), 0);
        cr_expect(member_number(row, "drift") > 0 && member_number(row, "drift") < 1e-4);
        best = fmax(best, member_number(row, "gb_per_s"));
    }
    const json_t *llama = json_array_get(models, 7);
    cr_expect_str_eq(member_text(llama, "model"), "Llama-3.2-1B");
    expect_near(member_number(llama, "tokens_per_s"), best / (1.2358 * 18 / 32));
}

Test(model, roofline_measures_an_opencl_device) {
    expect_text(shell_ok("tune roofline --target opencl --no-sweep"), "int8");
    expect_answer("SELECT DISTINCT backend FROM ceilings WHERE rate > 0", "opencl");
    shell_fails(2, "--size 0", "tune roofline --size 0");
}
