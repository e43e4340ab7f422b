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
    for (size_t i = 0; i < problem->op.tensor_count; i++) {
        const WorkerTensor *tensor = &problem->op.tensors[i];
        GBytes *input = problem->data[i] ? problem->data[i] : tensor->input;
        const char *data = NULL, *answer = NULL;
        if ((input && !(data = worker_store_data(worker->store, input, error))) ||
            (tensor->answer && !(answer = worker_store_data(worker->store, tensor->answer, error))))
            return NULL;
        json_array_append_new(tensors,
                              json_pack("{ss ss ss* ss* si si}", "name", tensor->name, "role",
                                        tensor->role, "data", data, "answer", answer, "read_if",
                                        tensor->read_if, "shares", problem->shares[i]));
    }
    return json_incref(body);
}

static char *probe_key(const WorkerProblem *probe) {
    return g_strconcat(probe->op.name, " ", probe->text, NULL);
}

static gboolean add_effort(Worker *worker, json_t *body, const WorkerEffort *effort,
                           GError **error) {
    json_object_update_new(
        body, json_pack("{so sf sf so si sb}", "slow_ms", reading_to_json(effort->slow_ms),
                        "slow_mhz", effort->slow_mhz, "longest_ms", effort->longest_ms, "budget_ms",
                        reading_to_json(effort->budget_ms), "min_samples", effort->min_samples,
                        "retime", effort->retime));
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

/* The verdict, and whether it is the runner's. One dropped connection may be the network's doing;
 * more are not. */
static RunnerReply *attempt(Worker *worker, const Task *task, gboolean *ran, GError **error) {
    *ran = FALSE;
    for (int drops = 0; drops < MAX_DROPS; drops++) {
        json_auto_t *body = stage(worker, task, error);
        if (!body || json_object_get(body, "verdict"))
            return body ? reply_from_json(body) : NULL;
        gboolean dropped = FALSE;
        g_autoptr(Message) reply = client_ask_runner(worker, json_incref(body), &dropped, error);
        *ran = reply != NULL;
        if (!dropped)
            return reply ? reply_from_json(reply->body) : NULL;
    }
    json_auto_t *lost =
        failure(VERDICT_CRASH, "the worker or its machine was lost each time that this ran");
    if (task->variant)
        return reply_from_json(lost);
    worker_fail(error, WORKER_ERROR_LOST, "the worker keeps being lost");
    return NULL;
}

/* Tries the known-good kernel; WORKER_ERROR_DEVICE says that it failed. */
static gboolean device_works(Worker *worker, GError **error) {
    g_autoptr(Message) reply =
        client_ask_runner(worker, json_pack("{ss}", "do", "known-good"), NULL, error);
    g_autoptr(RunnerReply) answer = reply ? reply_from_json(reply->body) : NULL;
    return answer && (answer->verdict == VERDICT_OK ||
                      worker_fail(error, WORKER_ERROR_DEVICE, "%s", answer->log));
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
        if (!is_device_error(cause))
            return pass_on_error(error, &cause);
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

static gboolean has_failed(Verdict verdict) {
    return verdict != VERDICT_OK && verdict != VERDICT_SLOW && verdict != VERDICT_DECLINED;
}

/* A variant gets a second try when something else could explain its failure: a library that it
 * shared, a process that others had used, or a device that fails the known-good kernel too. */
static RunnerReply *judge(Worker *worker, const Task *task, GError **error) {
    for (gboolean retried = FALSE;; retried = TRUE) {
        g_autoptr(GError) cause = NULL;
        gboolean ran;
        g_autoptr(RunnerReply) answer = attempt(worker, task, &ran, &cause);
        if (answer && !(ran && has_failed(answer->verdict)))
            return g_steal_pointer(&answer);
        if (answer && worker->device.is_opencl)
            device_works(worker, &cause);
        if (cause && (!is_device_error(cause) || (!answer && retried))) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return NULL;
        }
        if (cause && !revive_device(worker, error))
            return NULL;
        /* What wrote a wrong result may have written elsewhere too. */
        worker->needs_replacing = answer && answer->verdict == VERDICT_WRONG;
        if (retried || !(cause || (answer && answer->doubtful)))
            return g_steal_pointer(&answer);
        if (!cause && !worker_compile(worker, task->variant, 1, TRUE, error))
            return NULL;
    }
}

static double median(Samples samples) {
    return statistics_quantile(samples.values, samples.count, 0.5);
}

/* `reply` may be NULL. */
static void read_result(const RunnerReply *reply, WorkerResult *result) {
    g_autoptr(RunnerReply) none = reply_from_json(NULL);
    reply = reply ? reply : none;
    /* The kernel is timed apart from the call, so noise could make the part exceed the whole. */
    const double time_ms = median(reply->samples), alone_ms = median(reply->kernel);
    const double kernel_ms = alone_ms > time_ms ? time_ms : alone_ms;
    *result = (WorkerResult){.verdict = reply->verdict,
                             .log = g_strdup(reply->log),
                             .failed = reply->failed,
                             .time_ms = time_ms,
                             .sample_count = reply->samples.count,
                             .clock_mhz = reply->samples.clock_mhz,
                             .threads = reply->threads,
                             .prepare_ms = reply->prepare_ms,
                             .write_ms = median(reply->write),
                             .kernel_ms = kernel_ms,
                             .read_ms = median(reply->read),
                             .compile_ms = reply->compile_ms,
                             .sensors = reply->sensors};
    memcpy(result->samples, reply->samples.values, sizeof result->samples);
    result->spread_ms =
        result->sample_count > 1
            ? statistics_spread(result->samples, result->sample_count, result->time_ms)
            : NAN;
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
    g_autoptr(RunnerReply) answer =
        judge(worker, &(Task){"measure", problem, 1, variant, effort}, error);
    if (answer && answer->verdict == VERDICT_TIMEOUT && effort->longest_ms > 0) {
        answer->verdict = VERDICT_SLOW;
        answer->samples = (Samples){.values = {effort->longest_ms}, .count = 1};
    }
    read_result(answer, result);
    if (answer && answer->verdict == VERDICT_OK && !isnan(answer->probe_ms))
        note_probe(worker, effort->probe, answer->probe_ms);
    return answer != NULL;
}

gboolean worker_check(Worker *worker, const WorkerProblem *problems, size_t count,
                      const WorkerVariant *variant, WorkerResult *result, GError **error) {
    g_autoptr(RunnerReply) answer =
        judge(worker, &(Task){"check", problems, count, variant, NULL}, error);
    read_result(answer, result);
    return answer != NULL;
}

gboolean worker_admit(Worker *worker, const WorkerProblem *problem, GError **error) {
    gboolean ran;
    g_autoptr(RunnerReply) answer =
        attempt(worker, &(Task){"admit", problem, 1, NULL, NULL}, &ran, error);
    return answer != NULL;
}

/* A simulator's builds take no time. */
int worker_builders(const Worker *worker) {
    if (!worker->device.is_opencl || facts_are_simulated(&worker->device))
        return 1;
    return worker->builders ? worker->builders : 2;
}

gboolean worker_prebuild(Worker *worker, const WorkerProblem *problem, const WorkerProblem *probe,
                         const WorkerVariant *variants, size_t count, GError **error) {
    if (count < 2 || worker_builders(worker) < 2)
        return TRUE;
    if (!worker_compile(worker, variants, count, FALSE, error))
        return FALSE;
    /* PoCL generates code at a launch, so the calls really run, and only the probe is cheap. */
    const WorkerProblem problems[] = {*probe, *problem};
    const Task task = {"prebuild", problems, worker->device.is_gpu ? 2 : 1, NULL, NULL};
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
    if (reply)
        worker->builders = (int)member_integer(reply->body, "builders");
    return reply != NULL;
}
