#include "tests/support/ledger.h"

#include "runtime/machine/json.h"
#include "tuner/workload/requests.h"

#include <criterion/criterion.h>

#define SUCCEEDS(call) cr_assert(call, "%s", error ? error->message : #call)

json_t *ledger_local_device(const char *backend) {
    GError *error = NULL;
    const gboolean opencl = g_str_equal(backend, "opencl");
    g_autoptr(Worker) worker = worker_new(&(WorkerOptions){.command = TUNE_EXECUTABLE}, &error);
    SUCCEEDS(worker);
    json_auto_t *found = worker_devices(worker, opencl, &error);
    json_t *device = json_array_get(json_object_get(found, "devices"), opencl ? 1 : 0);
    SUCCEEDS(device);
    return json_incref(device);
}

json_t *ledger_board(void) {
    return json_pack("{sssssssss[ss]sisisisi}", "backend", "simd", "name", "Cortex-A76", "arch",
                     "aarch64", "identity", "0xd05*4 0xd0b*4", "features", "neon", "dotprod",
                     "threads", 8, "l1", 0, "l2", 0, "l3", 0);
}

void ledger_open(Ledger *ledger, const char *target) {
    GError *error = NULL;
    char *folders[] = {TUNE_SOURCE_DIR "/tests/fixtures/header/affine", NULL};
    SUCCEEDS(ledger->generator = generator_new(folders, &error));
    SUCCEEDS(ledger->store = store_open("results/tune.db", STORE_WRITE, &error));
    StoreSetup *setup = &ledger->setup;
    setup->target = target;
    setup->backend = member_text(ledger->facts, "backend");
    setup->device = member_text(ledger->facts, "name");
    setup->driver = member_text(ledger->facts, "driver");
    setup->machine = g_strcmp0(setup->device, "Cortex-A76") == 0 ? "board" : "here";
    setup->threads = 2;
    const StoreRun run = {.setup = *setup, .facts = ledger->facts};
    SUCCEEDS(ledger->run = store_add_run(ledger->store, &run, &error));
}

void ledger_close(Ledger *ledger) {
    store_close(ledger->store);
    generator_free(ledger->generator);
    json_decref(ledger->facts);
}

static void vouch_for(Ledger *ledger, const Variant *variant, const GPtrArray *shapes) {
    GError *error = NULL;
    const StoreVariant stored = request_store_variant(variant);
    for (guint i = 0; i < shapes->len; i++) {
        const Shape *shape = shapes->pdata[i];
        const StoreVerification passed = {
            shape->text, shape->choices, shape->signature, shape->op->reference_hash, "ok", NULL};
        SUCCEEDS(store_verification(ledger->store, ledger->run, &stored, &passed, &error));
    }
}

static void record(Ledger *ledger, const char *name, const char *text, const char *params,
                   double time_ms, gboolean wins, const char *label) {
    GError *error = NULL;
    const Op *op = generator_op(ledger->generator, name, &error);
    g_autoptr(Shape) shape = op ? generator_shape(ledger->generator, op, text, &error) : NULL;
    SUCCEEDS(shape);
    g_autofree char *quoted = g_strdelimit(g_strdup(params), "'", '"');
    json_auto_t *values = json_loads(quoted, 0, NULL);
    g_autoptr(Variant) made =
        generator_variant(ledger->generator, shape, ledger->facts, NULL, values, &error);
    SUCCEEDS(made);

    const StoreProblem problem = {.op = name,
                                  .signature = shape->signature,
                                  .choices = shape->choices,
                                  .shape = shape->text,
                                  .fields = shape->fields,
                                  .cache = "hot",
                                  .residence = "host",
                                  .flops = shape->flops,
                                  .bytes = shape->bytes};
    const StoreVariant variant = request_store_variant(made);
    const StoreResult result = {.status = "ok", .time_ms = time_ms, .samples = 3};
    const StoreId id = store_add_problem(ledger->store, ledger->run, &problem, &error);
    SUCCEEDS(id && store_record(ledger->store, ledger->run, id, &variant, &result, &error));
    SUCCEEDS(!wins || store_crown(ledger->store, ledger->run, id, made->hash, NULL, &error));
    SUCCEEDS(!label || store_label(ledger->store, id, label, made->hash, &error));
    if (!wins || ledger->skips_verification)
        return;
    g_autoptr(GPtrArray) reach =
        generator_reach(ledger->generator, shape, ledger->facts, made, &error);
    vouch_for(ledger, made, reach);
    json_auto_t *refused = json_object();
    g_autoptr(GPtrArray) defaults =
        generator_own_defaults(ledger->generator, op, ledger->facts, refused, &error);
    SUCCEEDS(defaults);
    for (guint i = 0; i < defaults->len; i++) {
        const Default *fallback = defaults->pdata[i];
        vouch_for(ledger, fallback->variant, fallback->shapes);
    }
}

void ledger_time(Ledger *ledger, const char *op, const char *shape, const char *params,
                 double time_ms) {
    record(ledger, op, shape, params, time_ms, FALSE, NULL);
}

void ledger_default(Ledger *ledger, const char *op, const char *shape, double time_ms) {
    record(ledger, op, shape, "{}", time_ms, FALSE, "default");
}

void ledger_win(Ledger *ledger, const char *op, const char *shape, const char *params,
                double time_ms) {
    record(ledger, op, shape, params, time_ms, TRUE, NULL);
}

void ledger_one_winner(const char *target, json_t *facts, const char *op, const char *shape,
                       const char *params, double time_ms) {
    Ledger ledger = {.facts = facts};
    ledger_open(&ledger, target);
    ledger_win(&ledger, op, shape, params, time_ms);
    ledger_close(&ledger);
}
