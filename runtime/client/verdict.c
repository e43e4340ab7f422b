/* Has variants verified and timed, and decides whose fault a failure is. */
#include "runtime/client/client.h"

#include "runtime/machine/statistics.h"

#include <math.h>

/* A probe is mostly overhead, so only a variant that is far behind on it is surely hopeless. */
static const double hopeless_factor = 50, hopeless_floor_ms = 100;

enum { MAX_DROPS = 2, MAX_STAGING_ATTEMPTS = 5 };

typedef struct {
    const char *action;
    const WorkerProblem *problems;
    size_t count;
    const WorkerVariant *variant; /* NULL for a request about the problem alone */
    const WorkerEffort *effort;   /* NULL unless it is timed */
} Task;

void worker_result_clear(WorkerResult *result) {
    g_clear_pointer(&result->log, g_free);
}

static json_t *build_to_json(const Build *build) {
    return json_pack("{ss ss}", "library", build->library, "symbol", build->symbol);
}

/* The place of the scalar with this name, counted from 1, or 0. */
static int scalar_number(const WorkerOp *op, const char *name) {
    for (size_t i = 0; i < json_array_size(op->scalars); i++)
        if (g_str_equal(member_text(json_array_get(op->scalars, i), "name"), name))
            return (int)i + 1;
    return 0;
}

static json_t *problem_to_json(Worker *worker, const WorkerProblem *problem, GError **error) {
    const Build *op = worker_store_op(worker->store, &problem->op, error);
    if (!op)
        return NULL;
    json_t *shape = json_array(), *tensors = json_array();
    json_auto_t *body = json_pack(
        "{so ss ss so so sf si sI sb sb sb}", "op", build_to_json(op), "name", problem->op.name,
        "text", problem->text ? problem->text : "", "shape", shape, "tensors", tensors, "flops",
        problem->flops, "pattern", problem->pattern, "seed", (json_int_t)problem->seed, "cold",
        problem->cold, "on_device", problem->on_device, "optional", problem->optional);
    for (int i = 0; i < WORKER_MAX_FIELDS; i++)
        json_array_append_new(shape, json_integer(problem->shape[i]));
    for (size_t i = 0; i < MIN(json_array_size(problem->op.tensors), WORKER_MAX_TENSORS); i++) {
        const json_t *tensor = json_array_get(problem->op.tensors, i);
        const char *data = NULL;
        if (problem->data[i] && !(data = worker_store_data(worker->store, problem->data[i], error)))
            return NULL;
        json_array_append_new(
            tensors, json_pack("{ss ss ss* si si}", "name", member_text(tensor, "name"), "role",
                               member_text(tensor, "role"), "data", data, "read_if",
                               scalar_number(&problem->op, member_text(tensor, "read_if")),
                               "shares", problem->shares[i]));
    }
    return json_incref(body);
}

static char *probe_key(const WorkerProblem *probe) {
    return g_strconcat(probe->op.name, " ", probe->text, NULL);
}

static gboolean add_effort(Worker *worker, json_t *body, const WorkerEffort *effort,
                           GError **error) {
    json_object_update_new(body,
                           json_pack("{so so si sb}", "slow_ms", reading_to_json(effort->slow_ms),
                                     "budget_ms", reading_to_json(effort->budget_ms), "min_samples",
                                     effort->min_samples, "retime", effort->retime));
    if (!effort->probe || effort->retime)
        return TRUE;
    g_autofree char *key = probe_key(effort->probe);
    const double *best = g_hash_table_lookup(worker->best_probes, key);
    if (best)
        json_object_set_new(body, "hopeless_ms",
                            json_real(fmax(hopeless_floor_ms, hopeless_factor * *best)));
    return json_object_set_new(body, "probe", problem_to_json(worker, effort->probe, error)) == 0;
}

static json_t *failure(Verdict verdict, const char *log) {
    return json_pack("{si ss}", "verdict", verdict, "log", log);
}

/* The request, after sending what it refers to; or the verdict on a variant that cannot run. */
static json_t *stage_once(Worker *worker, const Task *task, GError **error) {
    json_t *problems = json_array();
    json_auto_t *body = json_pack("{ss so}", "do", task->action, "problems", problems);
    if (task->variant) {
        const Build *build = worker_store_variant(worker->store, task->variant, error);
        if (!build || !build->library)
            return build ? failure(VERDICT_COMPILE, build->log) : NULL;
        json_object_update_new(body, json_pack("{so ss* sb sf}", "variant", build_to_json(build),
                                               "layout", task->variant->layout_hash, "alone",
                                               build->alone, "compile_ms", build->milliseconds));
    }
    for (size_t i = 0; i < task->count; i++)
        if (json_array_append_new(problems, problem_to_json(worker, &task->problems[i], error)) !=
            0)
            return NULL;
    return !task->effort || add_effort(worker, body, task->effort, error) ? json_incref(body)
                                                                          : NULL;
}

static json_t *stage(Worker *worker, const Task *task, GError **error) {
    for (int attempt = 0; attempt < MAX_STAGING_ATTEMPTS; attempt++) {
        connection_check(worker->connection);
        const unsigned generation = connection_generation(worker->connection);
        json_t *body = stage_once(worker, task, error);
        if (!body || generation == connection_generation(worker->connection))
            return body;
        json_decref(body);
    }
    worker_fail(error, WORKER_ERROR_LOST, "the worker keeps being lost");
    return NULL;
}

/* The runner's answer. One dropped connection may be the network's doing; more are not. */
static json_t *attempt(Worker *worker, const Task *task, GError **error) {
    for (int drops = 0; drops < MAX_DROPS; drops++) {
        json_auto_t *body = stage(worker, task, error);
        if (!body || json_object_get(body, "verdict"))
            return json_incref(body);
        gboolean dropped = FALSE;
        g_autoptr(Message) reply = client_ask_runner(worker, json_incref(body), &dropped, error);
        if (dropped)
            continue;
        if (!reply)
            return NULL;
        json_object_set_new(reply->body, "ran", json_true());
        return json_incref(reply->body);
    }
    if (task->variant)
        return failure(VERDICT_CRASH, "the worker or its machine was lost each time that this ran");
    worker_fail(error, WORKER_ERROR_LOST, "the worker keeps being lost");
    return NULL;
}

/* Tries the known-good kernel; WORKER_ERROR_DEVICE says that it failed. */
static gboolean device_works(Worker *worker, GError **error) {
    g_autoptr(Message) reply =
        client_ask_runner(worker, json_pack("{ss}", "do", "known-good"), NULL, error);
    return reply &&
           (member_integer(reply->body, "verdict") == VERDICT_OK ||
            worker_fail(error, WORKER_ERROR_DEVICE, "%s", member_text(reply->body, "log")));
}

static gboolean is_device_error(const GError *error) {
    return g_error_matches(error, WORKER_ERROR, WORKER_ERROR_DEVICE);
}

static gboolean revive_device(Worker *worker, GError **error) {
    Backoff backoff = {&worker->options, g_get_monotonic_time(), 0};
    for (;;) {
        g_autoptr(GError) cause = NULL;
        worker->needs_replacing = TRUE;
        if (device_works(worker, &cause))
            return TRUE;
        if (!is_device_error(cause)) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return FALSE;
        }
        if (backoff_exhausted(&backoff))
            return worker_fail(error, WORKER_ERROR_DEVICE,
                               "the device has stopped working: a known-good kernel keeps failing "
                               "(%s). No variant is blamed. Look at dmesg and `tune doctor`, or "
                               "reboot; the same command then resumes.",
                               cause->message);
        options_notice(&worker->options, "a known-good kernel fails (%s); waiting to try again",
                       cause->message);
        if (!backoff_wait(&backoff, error))
            return FALSE;
    }
}

static gboolean is_fault(const json_t *answer) {
    const Verdict verdict = (Verdict)member_integer(answer, "verdict");
    return verdict != VERDICT_OK && verdict != VERDICT_SLOW && verdict != VERDICT_DECLINED;
}

/* A variant gets a second try when something else could explain its failure: a library that it
 * shared, a process that others had used, or a device that fails the known-good kernel too. */
static json_t *judge(Worker *worker, const Task *task, GError **error) {
    const gboolean opencl =
        g_str_equal(member_text(json_object_get(worker->selection, "device"), "backend"), "opencl");
    for (gboolean retried = FALSE;; retried = TRUE) {
        g_autoptr(GError) cause = NULL;
        json_auto_t *answer = attempt(worker, task, &cause);
        if (answer && !(is_fault(answer) && member_flag(answer, "ran")))
            return json_incref(answer);
        if (answer && opencl)
            device_works(worker, &cause);
        if (cause && (!is_device_error(cause) || (!answer && retried))) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return NULL;
        }
        if (cause && !revive_device(worker, error))
            return NULL;
        const Verdict verdict = (Verdict)member_integer(answer, "verdict");
        /* What wrote a wrong result may have written elsewhere too. */
        worker->needs_replacing = verdict == VERDICT_WRONG;
        if (retried || !(cause || member_flag(answer, "doubtful")))
            return json_incref(answer);
        if (!cause && !worker_compile(worker, task->variant, 1, TRUE, error))
            return NULL;
    }
}

static int read_samples(const json_t *answer, const char *name, double *samples) {
    const json_t *list = json_object_get(answer, name);
    const size_t count = MIN(json_array_size(list), WORKER_MAX_SAMPLES);
    for (size_t i = 0; i < count; i++)
        samples[i] = json_number_value(json_array_get(list, i));
    return (int)count;
}

static double read_median(const json_t *answer, const char *name) {
    double samples[WORKER_MAX_SAMPLES];
    return statistics_quantile(samples, read_samples(answer, name, samples), 0.5);
}

static void read_result(const json_t *answer, WorkerResult *result) {
    *result = (WorkerResult){.verdict = (Verdict)member_integer(answer, "verdict"),
                             .log = g_strdup(json_string_value(json_object_get(answer, "log"))),
                             .failed = (int)member_integer(answer, "failed"),
                             .prepare_ms = member_reading(answer, "prepare_ms"),
                             .write_ms = read_median(answer, "write"),
                             .kernel_ms = read_median(answer, "kernel"),
                             .read_ms = read_median(answer, "read"),
                             .compile_ms = member_reading(answer, "compile_ms"),
                             .sensors = sensors_from_json(json_object_get(answer, "sensors"))};
    const int count = result->sample_count = read_samples(answer, "samples", result->samples);
    result->time_ms = read_median(answer, "samples");
    result->spread_ms =
        count > 1 ? statistics_spread(result->samples, count, result->time_ms) : NAN;
}

static void note_probe(Worker *worker, const WorkerProblem *probe, double milliseconds) {
    g_autofree char *key = probe_key(probe);
    const double *best = g_hash_table_lookup(worker->best_probes, key);
    if (!best || milliseconds < *best)
        g_hash_table_insert(worker->best_probes, g_steal_pointer(&key),
                            g_memdup2(&milliseconds, sizeof milliseconds));
}

gboolean worker_measure(Worker *worker, const WorkerProblem *problem, const WorkerVariant *variant,
                        const WorkerEffort *effort, WorkerResult *result, GError **error) {
    json_auto_t *answer = judge(worker, &(Task){"measure", problem, 1, variant, effort}, error);
    read_result(answer, result);
    if (result->verdict == VERDICT_OK && json_object_get(answer, "probe_ms"))
        note_probe(worker, effort->probe, member_number(answer, "probe_ms"));
    return answer != NULL;
}

gboolean worker_check(Worker *worker, const WorkerProblem *problems, size_t count,
                      const WorkerVariant *variant, WorkerResult *result, GError **error) {
    json_auto_t *answer = judge(worker, &(Task){"check", problems, count, variant, NULL}, error);
    read_result(answer, result);
    return answer != NULL;
}

gboolean worker_admit(Worker *worker, const WorkerProblem *problem, GError **error) {
    json_auto_t *answer = attempt(worker, &(Task){"admit", problem, 1, NULL, NULL}, error);
    return answer != NULL;
}

/* libmali keeps no builds, and a simulator's take no time. */
static gboolean keeps_builds(const json_t *device) {
    const char *platform = member_text(device, "platform");
    return *platform && !g_str_equal(platform, "ARM Platform") &&
           !g_str_equal(platform, "Oclgrind");
}

gboolean worker_prebuild(Worker *worker, const WorkerProblem *problem, const WorkerProblem *probe,
                         const WorkerVariant *variants, size_t count, GError **error) {
    const json_t *device = json_object_get(worker->selection, "device");
    if (count < 2 || !keeps_builds(device))
        return TRUE;
    if (!worker_compile(worker, variants, count, FALSE, error))
        return FALSE;
    /* PoCL generates code at a launch, so the calls really run, and only the probe is cheap. */
    const WorkerProblem problems[] = {*probe, *problem};
    const Task task = {"prebuild", problems, is_gpu(device) ? 2 : 1, NULL, NULL};
    json_auto_t *body = stage(worker, &task, error);
    if (!body)
        return FALSE;
    json_t *builds = json_array();
    json_object_set_new(body, "variants", builds);
    for (size_t i = 0; i < count; i++) {
        const Build *build = worker_store_variant(worker->store, &variants[i], error);
        if (!build)
            return FALSE;
        if (build->library)
            json_array_append_new(builds, json_pack("{so ss*}", "variant", build_to_json(build),
                                                    "layout", variants[i].layout_hash));
    }
    g_autoptr(Message) reply = client_ask_runner(worker, json_incref(body), NULL, error);
    return reply != NULL;
}
