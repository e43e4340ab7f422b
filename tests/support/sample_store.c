#include "tests/support/sample_store.h"

#include "tests/support/process.h"

#include <criterion/criterion.h>

enum { MAX_VARIANTS = 200 };

static GError *failure;

static void must(gboolean ok) {
    cr_assert(ok, "%s", failure ? failure->message : "");
}

static const char *or_else(const char *text, const char *usual) {
    return text ? text : usual;
}

StoreSetup sample_setup(StoreSetup setup) {
    setup.target = or_else(setup.target, "cpu");
    setup.backend = or_else(setup.backend, "simd");
    setup.device = or_else(setup.device, "Chip A");
    setup.machine = or_else(setup.machine, "bench");
    setup.driver = or_else(setup.driver, "1.0");
    setup.compiler = or_else(setup.compiler, "cc 12");
    setup.threads = setup.threads ? setup.threads : 2;
    return setup;
}

Sample sample_start(const char *path, StoreSetup setup) {
    Sample sample = {.store = store_open(path, STORE_WRITE, &failure)};
    must(sample.store != NULL);
    json_auto_t *facts = json_pack("{ss}", "arch", "x86_64");
    const StoreRun run = {sample_setup(setup), facts, NULL, "tune --target cpu", "boot-1", 7};
    sample.run = store_add_run(sample.store, &run, &failure);
    must(sample.run != 0);
    sample_problem(&sample, 1000);
    return sample;
}

void sample_stop(Sample *sample) {
    g_clear_pointer(&sample->store, store_close);
}

void sample_problem(Sample *sample, int n) {
    g_autofree char *shape = g_strdup_printf("n=%d,type=f32", n);
    json_auto_t *fields = json_pack("{si ss}", "n", n, "type", "f32");
    const StoreProblem problem = {.op = "scale",
                                  .signature = or_else(sample->signature, "v1"),
                                  .shape = shape,
                                  .fields = fields,
                                  .data = sample->data,
                                  .cache = "hot",
                                  .residence = "host",
                                  .flops = 2.0 * n,
                                  .bytes = 8.0 * n};
    sample->problem = store_add_problem(sample->store, sample->run, &problem, &failure);
    must(sample->problem != 0);
}

const StoreVariant *sample_variant(int number) {
    static StoreVariant variants[MAX_VARIANTS];
    cr_assert(number >= 0 && number < MAX_VARIANTS);
    StoreVariant *variant = &variants[number];
    if (!variant->op) {
        g_autofree char *body = g_strnfill(300, ';');
        *variant = (StoreVariant){
            .op = "scale",
            .template_name = "loop",
            .params = json_pack("{si si}", "unroll", number % 10, "block", 16 << (number / 10)),
            .text = g_strdup_printf("/* variant %d */\n%s\n", number, body),
            .hash = g_strdup_printf("hash%d", number),
            .layout_name = "rows",
            .layout_text = "/* layout */\n"};
    }
    return variant;
}

void sample_record(Sample *sample, int number, const char *status, double time_ms) {
    const gboolean ok = g_str_equal(status, "ok");
    const StoreResult result = {.status = status,
                                .log = ok ? NULL : "in run:\nloop.c:3: error: it broke\n",
                                .time_ms = time_ms,
                                .spread = ok ? 0.01 : 0,
                                .sensors = {.temperature = 50 + number, .cpu_mhz = 2400}};
    must(store_record(sample->store, sample->run, sample->problem, sample_variant(number), &result,
                      &failure));
}

void sample_win(Sample *sample, int number, double time_ms) {
    sample_record(sample, number, "ok", time_ms);
    must(store_keep_text(sample->store, sample_variant(number), &failure));
    must(store_crown(sample->store, sample->run, sample->problem, sample_variant(number)->hash,
                     NULL, &failure));
}

void sample_default(Sample *sample, int number, double time_ms) {
    sample_record(sample, number, "ok", time_ms);
    must(store_keep_text(sample->store, sample_variant(number), &failure));
    must(store_label(sample->store, sample->problem, "default", sample_variant(number)->hash,
                     &failure));
}

const char *sample_query(const char *path, const char *sql) {
    g_autofree char *quoted = g_shell_quote(sql);
    return shell_ok("rows=$(tune sql --db %s --csv %s) && echo \"$rows\" | sed 1d | paste -sd' '",
                    path, quoted);
}
