/* Single measurements, kept clear of heat and of other load on the machine. */
#include "tuner/session/state.h"

#include "runtime/statistics.h"
#include "tuner/requests.h"

#define SLOW_FACTOR 1.5 /* beside the champion, past which one sample is enough */
#define DRIFTED 0.1     /* a lasting change in the control's time that is worth telling */
#define LONGEST_COOLING 300.0
#define SEARCH_MS 8.0 /* of samples, for a variant's first time */
#define ROUND_MS 5.0
#define LEAST_SAMPLING_MS 1.5

/* ---- Heat ---- */

static gboolean wait_until_cool(Task *task, GError **error) {
    Session *session = task->session;
    Bench *bench = task->bench;
    const double start = session_now(session), patience = MIN(LONGEST_COOLING, session->budget / 4);
    progress_log(session->progress, "%s: throttled; waiting for it to cool", bench->setup.target);
    for (Sensors sensors; session_now(session) < start + patience;) {
        if (!session_tick(session, error) || !worker_sensors(bench->worker, &sensors, error))
            return FALSE;
        if (!sensors.throttled) {
            progress_log(session->progress, "%s: cool again after %.0f s", bench->setup.target,
                         session_now(session) - start);
            return TRUE;
        }
        g_usleep(G_USEC_PER_SEC / 4);
    }
    progress_say(session->progress,
                 "warning: %s stays throttled, so its times are those of a hot device",
                 bench->setup.target);
    bench->heat_ignored_until = session_now(session) + 6 * patience;
    return TRUE;
}

static gboolean measure_cool(Task *task, const Variant *variant, const WorkerEffort *effort,
                             WorkerResult *result, GError **error) {
    Session *session = task->session;
    Bench *bench = task->bench;
    const WorkerVariant request = request_variant(variant);
    if (!session_tick(session, error) ||
        !worker_measure(bench->worker, &task->problem, &request, effort, result, error))
        return FALSE;
    if (!(result->time_ms > 0) || !result->sensors.throttled ||
        session_now(session) < bench->heat_ignored_until)
        return TRUE;

    const char *activity = session->activity;
    session->activity = "cooling down";
    const gboolean waited = wait_until_cool(task, error);
    session->activity = activity;
    if (!waited)
        return FALSE;
    worker_result_clear(result);
    return worker_measure(bench->worker, &task->problem, &request, effort, result, error);
}

/* ---- Plain measurements ---- */

gboolean trial_measure(Task *task, const Variant *variant, WorkerEffort effort,
                       WorkerResult *result, GError **error) {
    const StoreVariant stored = task_store_variant(variant);
    if (!task_entry(task, variant->hash))
        effort.probe = &task->probe;
    return store_attempt(task->session->store, task->bench->run, task->id, &stored, error) &&
           measure_cool(task, variant, &effort, result, error);
}

static int round_samples(const Entry *entry) {
    return entry->time_ms < 4 * ROUND_MS ? 3 : 1;
}

gboolean trial_retime(Task *task, const Entry *entry, WorkerResult *result, GError **error) {
    const WorkerEffort effort = {.budget_ms =
                                     CLAMP(100 * entry->time_ms, LEAST_SAMPLING_MS, ROUND_MS),
                                 .min_samples = round_samples(entry),
                                 .retime = TRUE};
    return measure_cool(task, entry->variant, &effort, result, error);
}

double trial_retime_seconds(const Entry *entry) {
    return (entry->time_ms + MAX(ROUND_MS, round_samples(entry) * entry->time_ms)) / 1000;
}

gboolean trial_vet(Task *task, Variant *variant, GError **error) {
    Session *session = task->session;
    Bench *bench = task->bench;
    if (task_vetted(task, variant->hash))
        return TRUE;
    g_autoptr(GPtrArray) edges =
        generator_edge_shapes(session->generator, task->item->shape, error);
    const StoreVariant stored = task_store_variant(variant);
    g_auto(WorkerResult) result = {0};
    if (!edges || !store_attempt(session->store, bench->run, task->id, &stored, error) ||
        !request_check(bench->worker, edges, session->options->seed, variant, &result, error))
        return FALSE;
    if (result.verdict != VERDICT_OK && result.verdict != VERDICT_DECLINED)
        return task_record(task, variant, &result, FALSE, error);
    task_set_vetted(task, variant->hash);
    return store_withdraw(session->store, bench->run, error);
}

gboolean trial_enter(Task *task, Variant *variant, WorkerEffort effort, GError **error) {
    g_auto(WorkerResult) result = {0};
    if (!trial_measure(task, variant, effort, &result, error) ||
        !task_record(task, variant, &result, FALSE, error))
        return FALSE;
    if (result.verdict != VERDICT_OK || task_vetted(task, variant->hash))
        return TRUE;
    const double start = session_now(task->session);
    if (!trial_vet(task, variant, error))
        return FALSE;
    task->vetting_seconds = MAX(task->vetting_seconds, session_now(task->session) - start);
    return !task_vetted(task, variant->hash) || task_record(task, variant, &result, FALSE, error);
}

/* ---- The control: the champion, timed again and again ---- */

/* The champion's time of late, when nothing disturbs it. */
static double calm_ms(const Task *task) {
    const int count = MIN(task->pace.count, PACE_SAMPLES);
    double times[PACE_SAMPLES + 1] = {task->champion->time_ms};
    memcpy(times + 1, task->pace.samples, (size_t)count * sizeof(double));
    return statistics_quantile(times, count + 1, count < 8 ? 0 : 0.125);
}

static void report_drift(Task *task) {
    const double now = session_now(task->session);
    const double drift = calm_ms(task) / task->champion->time_ms - 1;
    if (fabs(drift) < DRIFTED || task->pace.count < 8 || now < task->pace.next_warning)
        return;
    task->pace.next_warning = now + 600;
    progress_log(task->session->progress, "%s: the control variant has drifted by %+.0f%%",
                 task->title, 100 * drift);
}

static gboolean run_control(Task *task, gboolean *disturbed, GError **error) {
    Session *session = task->session;
    Pace *pace = &task->pace;
    const Entry *control = task->champion;
    g_auto(WorkerResult) result = {0};
    *disturbed = FALSE;
    if (!trial_retime(task, control, &result, error))
        return FALSE;
    const double now = session_now(session);
    pace->next_control = now + MAX(1, 20 * trial_retime_seconds(control));
    if (result.verdict != VERDICT_OK)
        return TRUE;
    *disturbed = result.time_ms > TRIAL_DISTURBED * calm_ms(task);
    if (*disturbed)
        pace->noisy_until = now + 10;
    pace->samples[pace->count++ % PACE_SAMPLES] = result.time_ms;
    report_drift(task);
    if (now < pace->next_record)
        return TRUE;
    pace->next_record = now + CLAMP(now / 20, 1, 30);
    const StoreSensors sensors = task_store_sensors(&result.sensors);
    return store_control(session->store, task->bench->run, task->id, control->variant->hash,
                         result.time_ms, &sensors, error);
}

/* Sets *again if the machine was disturbed just now and has calmed down since. */
static gboolean wait_out_load(Task *task, double time_ms, gboolean *again, GError **error) {
    Pace *pace = &task->pace;
    const double start = session_now(task->session);
    /* Load can hide a good variant, but it makes none look good, nor many times slower. */
    const double ratio = time_ms / calm_ms(task);
    const gboolean doubtful = ratio > 1.05 && ratio < 4 && pace->waited < 0.4 * task->seconds + 1;
    *again = FALSE;
    /* A slow control waits until it is a small part of the time spent. */
    if (pace->count == 0 && 20 * trial_retime_seconds(task->champion) > task->seconds + 1)
        return TRUE;
    if (start < pace->next_control && !(doubtful && start < pace->noisy_until))
        return TRUE;
    gboolean disturbed;
    if (!run_control(task, &disturbed, error))
        return FALSE;
    const gboolean spoilt = disturbed && doubtful;
    while (spoilt && disturbed && session_now(task->session) < start + 1) {
        g_usleep(G_USEC_PER_SEC / 20);
        if (!run_control(task, &disturbed, error))
            return FALSE;
    }
    pace->waited += session_now(task->session) - start;
    *again = spoilt && !disturbed;
    return TRUE;
}

gboolean trial_evaluate(Task *task, const Variant *variant, WorkerResult *result, GError **error) {
    /* A first time only ranks the variant, so a few samples will do. */
    WorkerEffort effort = {.budget_ms = SEARCH_MS};
    if (task->champion) {
        effort.slow_ms = SLOW_FACTOR * calm_ms(task);
        effort.budget_ms = CLAMP(20 * calm_ms(task), LEAST_SAMPLING_MS, SEARCH_MS);
    }
    if (!trial_measure(task, variant, effort, result, error))
        return FALSE;
    gboolean again = FALSE;
    if (task->champion && result->time_ms > 0 &&
        !wait_out_load(task, result->time_ms, &again, error))
        return FALSE;
    if (!again)
        return TRUE;
    g_auto(WorkerResult) second = {0};
    if (!measure_cool(task, variant, &effort, &second, error))
        return FALSE;
    if (!(second.time_ms >= result->time_ms)) {
        const WorkerResult first = *result;
        *result = second;
        second = first;
    }
    return TRUE;
}
