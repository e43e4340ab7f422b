/* A worker's life, and the requests that involve no variant. */
#include "runtime/client/client.h"

#include "runtime/compile/compile.h"
#include "runtime/emulation/emulation.h"

static gboolean check_seconds(const char *option, double seconds, GError **error) {
    if (seconds >= 0 && seconds <= 1e7)
        return TRUE;
    g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
                "%s takes seconds, from 0 (the default) to 10000000", option);
    return FALSE;
}

Worker *worker_new(const WorkerOptions *options, GError **error) {
    if (!check_seconds("--compile-timeout", options->compile_timeout, error) ||
        !check_seconds("--run-timeout", options->run_timeout, error) ||
        !check_seconds("--patience", options->patience, error))
        return NULL;
    g_autoptr(Worker) worker = g_new0(Worker, 1);
    worker->options = *options;
    worker->options.host = g_strdup(options->host);
    worker->options.command = g_strdup(options->command);
    worker->options.cc = g_strdup(options->cc);
    if (options->compile_timeout == 0)
        worker->options.compile_timeout = DEFAULT_COMPILE_SECONDS;
    worker->best_probes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    if (!(worker->connection = connection_new(&worker->options, FALSE, error)))
        return NULL;
    worker->store = worker_store_new(&worker->options, worker->connection);
    return g_steal_pointer(&worker);
}

void worker_free(Worker *worker) {
    g_clear_pointer(&worker->store, worker_store_free);
    g_clear_pointer(&worker->connection, connection_free);
    g_hash_table_unref(worker->best_probes);
    json_decref(worker->selection);
    worker_options_clear(&worker->options);
    g_free(worker);
}

const Machine *worker_machine(Worker *worker) {
    return connection_machine(worker->connection);
}

const char *worker_compiler(Worker *worker, GError **error) {
    return worker_store_compiler(worker->store, error);
}

gboolean worker_compile(Worker *worker, const WorkerVariant *variants, size_t count, gboolean alone,
                        GError **error) {
    return worker_store_compile(worker->store, variants, count, alone, error);
}

static json_t *ask(Worker *worker, json_t *body, GError **error) {
    g_autoptr(Message) request = message_new(body);
    g_autoptr(Message) reply = connection_call(worker->connection, request, NULL, error);
    return reply ? json_incref(reply->body) : NULL;
}

json_t *worker_devices(Worker *worker, gboolean opencl, GError **error) {
    return ask(worker, json_pack("{ss sb}", "do", "devices", "opencl", opencl), error);
}

json_t *worker_devices_trying(Worker *worker, int index, GError **error) {
    return ask(worker, json_pack("{ss sb si}", "do", "devices", "opencl", TRUE, "trying", index),
               error);
}

json_t *worker_diagnose(Worker *worker, GError **error) {
    json_t *listing = worker_devices(worker, TRUE, error);
    json_auto_t *reply =
        listing ? ask(worker, json_pack("{ss so}", "do", "diagnose", "listing", listing), error)
                : NULL;
    return json_incref(json_object_get(reply, "findings"));
}

gboolean worker_select(Worker *worker, json_t *device, int threads, json_t *imitate,
                       GError **error) {
    const Facts facts = facts_from_json(device);
    if (imitate && !facts.is_opencl)
        return worker_fail(error, WORKER_ERROR_SETUP, "only an OpenCL device can imitate another");
    json_auto_t *selection = json_pack("{so si so*}", "device", json_deep_copy(device), "threads",
                                       threads, "imitate", json_deep_copy(imitate));
    if (!json_equal(selection, worker->selection))
        g_hash_table_remove_all(worker->best_probes);
    json_decref(worker->selection);
    worker->selection = json_incref(selection);
    worker->device = facts;
    return TRUE;
}

gboolean worker_emulates(const char *feature) {
    return emulation_text(feature) != NULL;
}

gboolean worker_sensors(Worker *worker, Sensors *sensors, GError **error) {
    json_auto_t *reply =
        ask(worker, json_pack("{ss sO*}", "do", "sensors", "selection", worker->selection), error);
    *sensors = sensors_from_json(reply);
    return reply != NULL;
}

Message *client_ask_runner(Worker *worker, json_t *body, gboolean *dropped, GError **error) {
    const WorkerOptions *options = &worker->options;
    g_autoptr(Message) request = message_new(body);
    json_object_update_new(body,
                           json_pack("{sO* sb sf sf}", "selection", worker->selection, "replace",
                                     worker->needs_replacing, "run_timeout", options->run_timeout,
                                     "compile_timeout", options->compile_timeout));
    worker->needs_replacing = FALSE;
    return connection_call(worker->connection, request, dropped, error);
}
