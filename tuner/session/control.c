#include "tuner/session/control.h"

#include "runtime/machine/statistics.h"

enum { SAMPLES = 32, ENOUGH_SAMPLES = 8 };
#define SLOW_FACTOR 1.5 /* beside the winner, past which one sample is enough */
#define DISTURBED 1.2   /* how much slower a variant runs when something else does too */
#define DRIFTED 0.1     /* a lasting change in the control's time that is worth telling */

/* A first time only ranks the variant, so a few samples will do. */
#define MOST_SAMPLING_MS 8.0
#define LEAST_SAMPLING_MS 1.5

struct Control {
    const Task *task;
    Record *record;
    const Candidate *winner; /* whose times these are, all on the record's scale */
    double winner_ms;
    double samples[SAMPLES];
    int count; /* of all that were taken */
    double next_run, next_record, next_warning;
    double noisy_until;
    double waited;
};

Control *control_new(const Task *task, Record *record) {
    return g_memdup2(&(Control){.task = task, .record = record}, sizeof(Control));
}

void control_free(Control *control) {
    g_free(control);
}

static double now(const Control *control) {
    return budget_now(control->task->site->shared.budget);
}

static double on_scale(const Control *control, const WorkerResult *result) {
    return record_on_scale(control->record, result->time_ms, result->clock_mhz);
}

/* The winner's time of late, when nothing disturbs it. */
static double calm_ms(const Control *control) {
    const int count = MIN(control->count, SAMPLES);
    double times[SAMPLES + 1] = {control->winner_ms};
    memcpy(times + 1, control->samples, (size_t)count * sizeof(double));
    return statistics_quantile(times, count + 1, count < ENOUGH_SAMPLES ? 0 : 0.125);
}

static void report_drift(Control *control) {
    const double drift = calm_ms(control) / control->winner_ms - 1;
    if (fabs(drift) < DRIFTED || control->count < ENOUGH_SAMPLES ||
        now(control) < control->next_warning)
        return;
    control->next_warning = now(control) + 600;
    progress_log(control->task->site->shared.progress,
                 "%s: the control variant has drifted by %+.0f%%", control->task->title,
                 100 * drift);
}

static gboolean run_control(Control *control, gboolean *disturbed, GError **error) {
    g_auto(WorkerResult) result = {0};
    *disturbed = FALSE;
    if (!task_time_round(control->task, control->winner->variant, control->winner_ms, &result,
                         error))
        return FALSE;
    const double time = now(control);
    control->next_run = time + MAX(1, 20 * task_round_seconds(control->winner_ms));
    if (result.verdict != VERDICT_OK)
        return TRUE;
    record_calibrate(control->record, &result);
    *disturbed = on_scale(control, &result) > DISTURBED * calm_ms(control);
    if (*disturbed)
        control->noisy_until = time + 10;
    control->samples[control->count++ % SAMPLES] = on_scale(control, &result);
    report_drift(control);
    if (time < control->next_record)
        return TRUE;
    control->next_record = time + CLAMP(time / 20, 1, 30);
    return record_control(control->record, &result, error);
}

/* Sets *again if the machine was disturbed just now and has calmed down since. */
static gboolean wait_out_load(Control *control, double time_ms, double seconds, gboolean *again,
                              GError **error) {
    const double start = now(control);
    /* Load can hide a good variant, but it makes none look good, nor many times slower. */
    const double ratio = time_ms / calm_ms(control);
    const gboolean doubtful = ratio > 1.05 && ratio < 4 && control->waited < 0.4 * seconds + 1;
    /* A slow control waits until it is a small part of the time spent. */
    if (control->count == 0 && 20 * task_round_seconds(control->winner_ms) > seconds + 1)
        return TRUE;
    if (start < control->next_run && !(doubtful && start < control->noisy_until))
        return TRUE;
    gboolean disturbed;
    if (!run_control(control, &disturbed, error))
        return FALSE;
    const gboolean spoilt = disturbed && doubtful;
    while (spoilt && disturbed && now(control) < start + 1) {
        g_usleep(G_USEC_PER_SEC / 20);
        if (!run_control(control, &disturbed, error))
            return FALSE;
    }
    control->waited += now(control) - start;
    *again = spoilt && !disturbed;
    return TRUE;
}

static void follow_winner(Control *control) {
    const Candidate *winner = record_winner(control->record);
    const double winner_ms =
        winner ? record_on_scale(control->record, winner->time_ms, winner->clock_mhz) : 0;
    if (winner != control->winner || winner_ms != control->winner_ms)
        control->count = 0;
    control->winner = winner;
    control->winner_ms = winner_ms;
}

gboolean control_measure(Control *control, const Variant *variant, double seconds,
                         WorkerResult *result, GError **error) {
    follow_winner(control);
    WorkerEffort effort = {.budget_ms = MOST_SAMPLING_MS};
    if (control->winner) {
        effort.slow_ms = SLOW_FACTOR * calm_ms(control);
        effort.budget_ms = CLAMP(20 * calm_ms(control), LEAST_SAMPLING_MS, MOST_SAMPLING_MS);
    }
    gboolean again = FALSE;
    if (!record_attempt(control->record, variant, effort, result, error) ||
        (control->winner && result->time_ms > 0 &&
         !wait_out_load(control, on_scale(control, result), seconds, &again, error)))
        return FALSE;
    if (!again)
        return TRUE;
    g_auto(WorkerResult) second = {0};
    if (!record_measure(control->record, variant, effort, &second, error))
        return FALSE;
    record_keep_faster(control->record, result, &second);
    return TRUE;
}
