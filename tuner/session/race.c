#include "tuner/session/race.h"

#include "tuner/requests.h"

#include <stdlib.h>

enum {
    FINALISTS = 4,
    NO_HEATS = 6,
    MIN_HEAT_ROUNDS = 2,
    MAX_HEAT_ROUNDS = 16,
    MIN_FINAL_ROUNDS = 4
};
#define SMALLEST_GAIN 0.01

typedef struct {
    Entry *entry;
    WorkerResult result; /* of its verification, with a sample for each round */
    double holder_ms;    /* the champion's time in the heat that this one went out in, or 0 */
} Runner;

static void runner_free(void *data) {
    worker_result_clear(&((Runner *)data)->result);
    g_free(data);
}

static int compare_doubles(const void *left, const void *right) {
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static double quantile(double *values, int count, double fraction) {
    qsort(values, (size_t)count, sizeof *values, compare_doubles);
    const double place = fraction * (count - 1);
    const int below = (int)place, above = MIN(below + 1, count - 1);
    return values[below] + (place - below) * (values[above] - values[below]);
}

/* Other load only ever adds time, so the time is the median of the quieter half of the rounds. */
static void add_round(WorkerResult *result, const WorkerResult *round) {
    result->samples[result->sample_count++] = round->time_ms;
    result->sensors = round->sensors;
    result->time_ms = quantile(result->samples, result->sample_count, 0.25);
    double deviations[WORKER_MAX_SAMPLES];
    for (int i = 0; i < result->sample_count; i++)
        deviations[i] = fabs(result->samples[i] - result->time_ms);
    result->spread_ms = 1.4826 * quantile(deviations, result->sample_count, 0.5);
}

static gboolean clearly_faster(const WorkerResult *a, const WorkerResult *b) {
    const double noise =
        2 * hypot(a->spread_ms, b->spread_ms) / sqrt(MIN(a->sample_count, b->sample_count));
    return b->time_ms - a->time_ms > MAX(noise, SMALLEST_GAIN * b->time_ms);
}

/* Records a runner's failure or its time in the rounds. */
static gboolean record(Task *task, Runner *runner, const WorkerResult *result, GError **error) {
    Entry *entry = runner->entry;
    if (!entry->unstored)
        return task_record(task, entry->variant, result, result->verdict == VERDICT_OK, error);
    entry->failed = result->verdict != VERDICT_OK;
    entry->time_ms = result->time_ms;
    return TRUE;
}

static gboolean verify_all(Task *task, GPtrArray *field, GError **error) {
    const WorkerEffort effort = {.min_samples = 1, .budget_ms = 1};
    for (guint i = field->len; i-- > 0;) {
        Runner *runner = field->pdata[i];
        worker_result_clear(&runner->result);
        if (!trial_measure(task, runner->entry->variant, effort, &runner->result, error) ||
            !store_withdraw(task->session->store, task->bench->run, error))
            return FALSE;
        runner->result.sample_count = 0;
        if (runner->result.verdict == VERDICT_OK)
            continue;
        if (!record(task, runner, &runner->result, error))
            return FALSE;
        g_ptr_array_remove_index(field, i);
    }
    return TRUE;
}

static gboolean run_round(Task *task, GPtrArray *field, guint turn, GError **error) {
    /* Each round starts with another runner, so none always follows the same pause. */
    for (guint i = 0; i < field->len; i++) {
        Runner *runner = field->pdata[(i + turn) % field->len];
        g_auto(WorkerResult) round = {0};
        if (!trial_retime(task, runner->entry, &round, error))
            return FALSE;
        if (round.verdict == VERDICT_OK)
            add_round(&runner->result, &round);
        else if (!record(task, runner, &round, error))
            return FALSE;
    }
    for (guint i = field->len; i-- > 0;)
        if (((Runner *)field->pdata[i])->entry->failed)
            g_ptr_array_remove_index(field, i);
    return TRUE;
}

static int compare_runners(const void *left, const void *right) {
    const Runner *a = *(Runner *const *)left, *b = *(Runner *const *)right;
    if (a->entry->eligible != b->entry->eligible)
        return a->entry->eligible ? -1 : 1;
    return compare_doubles(&a->result.time_ms, &b->result.time_ms);
}

/* Runs rounds up to `until`, and leaves the field fastest first. */
static gboolean run_rounds(Task *task, GPtrArray *field, guint least, guint most, double until,
                           GError **error) {
    const Session *session = task->session;
    double round_seconds = 0;
    for (guint turn = 0; turn < most && field->len > 0; turn++) {
        const double start = session_now(session), end = start + round_seconds;
        const gboolean affordable =
            end + MIN(task->vetting_seconds, 10 * round_seconds) < session->deadline;
        const gboolean needed = turn == 0 || (turn < least && affordable);
        if (!needed && end > until)
            break;
        if (!run_round(task, field, turn, error))
            return FALSE;
        round_seconds = session_now(session) - start;
    }
    g_ptr_array_sort(field, compare_runners);
    return TRUE;
}

static Runner *find_holder(const Task *task, const GPtrArray *field) {
    for (guint i = 0; i < field->len; i++)
        if (((Runner *)field->pdata[i])->entry == task->champion)
            return field->pdata[i];
    return NULL;
}

/* Moves all but the champion and the fastest, `keep` in all, from `field` to `losers`. */
static void eliminate(const Task *task, GPtrArray *field, guint keep, GPtrArray *losers) {
    const Runner *holder = find_holder(task, field);
    for (guint i = field->len; i-- > 0 && field->len > keep;) {
        Runner *runner = field->pdata[i];
        runner->holder_ms = holder ? holder->result.time_ms : 0;
        if (runner != holder)
            g_ptr_array_add(losers, g_ptr_array_steal_index(field, i));
    }
}

/* Halves the field until the finalists are left. */
static gboolean run_heats(Task *task, GPtrArray *field, GPtrArray *losers, double until,
                          GError **error) {
    g_autoptr(GPtrArray) variants = g_ptr_array_new();
    for (guint i = 0; i < field->len; i++)
        g_ptr_array_add(variants, ((Runner *)field->pdata[i])->entry->variant);
    if (!request_compile(task->bench->worker, variants, FALSE, error) ||
        !verify_all(task, field, error))
        return FALSE;
    while (field->len > FINALISTS) {
        const double now = session_now(task->session);
        const double heats = ceil(log2((double)field->len / FINALISTS));
        const int room = WORKER_MAX_SAMPLES - ((Runner *)field->pdata[0])->result.sample_count;
        if (!run_rounds(task, field, MIN_HEAT_ROUNDS, (guint)MIN(MAX_HEAT_ROUNDS, room / 2),
                        now + (until - now) / heats, error))
            return FALSE;
        eliminate(task, field, MAX(FINALISTS, (field->len + 1) / 2), losers);
    }
    return TRUE;
}

/* The fastest runner that passes the edge shapes, unless the holder keeps its place. */
static gboolean pick_winner(Task *task, GPtrArray *field, RaceRules rules, Runner **winner,
                            GError **error) {
    Runner *holder = *winner = find_holder(task, field);
    for (guint i = 0; i < field->len && field->pdata[i] != holder; i++) {
        Runner *runner = field->pdata[i];
        const gboolean lenient = rules.decisive && !task->inherited;
        if (!task_can_win(task, runner->entry) ||
            (holder && !lenient && !clearly_faster(&runner->result, &holder->result)))
            continue;
        if (!trial_vet(task, runner->entry->variant, error))
            return FALSE;
        if (!runner->entry->failed) {
            *winner = runner;
            break;
        }
    }
    return TRUE;
}

static void scale(WorkerResult *result, double factor) {
    result->time_ms *= factor;
    result->spread_ms *= factor;
}

/* A machine's speed wanders between one set of rounds and the next. The champion runs in them all,
 * so ratios to it put every time on one scale: that of the final, or of its stored time. */
static gboolean record_all(Task *task, GPtrArray *field, GPtrArray *losers, RaceRules rules,
                           const Runner *winner, GError **error) {
    const Runner *holder = find_holder(task, field);
    const gboolean anchored = holder && rules.after_finals && holder->entry->final;
    const double raced_ms = holder ? holder->result.time_ms : 0;
    const double holder_ms = anchored ? holder->entry->time_ms : raced_ms;
    for (guint i = 0; i < losers->len; i++) {
        Runner *loser = losers->pdata[i];
        if (holder)
            scale(&loser->result, holder_ms / loser->holder_ms);
        if (!record(task, loser, &loser->result, error))
            return FALSE;
    }
    for (guint i = 0; i < field->len; i++) {
        Runner *runner = field->pdata[i];
        if (anchored)
            scale(&runner->result, holder_ms / raced_ms);
        if (!runner->entry->failed && !(anchored && runner == holder) &&
            !record(task, runner, &runner->result, error))
            return FALSE;
    }
    if (!winner)
        return TRUE;
    if (!anchored || winner != holder)
        g_ptr_array_set_size(task->ties, 0);
    for (guint i = 0; i < field->len; i++) {
        const Runner *runner = field->pdata[i];
        const char *hash = runner->entry->variant->hash;
        if (runner != winner && task_can_win(task, runner->entry) &&
            !clearly_faster(&winner->result, &runner->result) &&
            !g_ptr_array_find_with_equal_func(task->ties, hash, g_str_equal, NULL))
            g_ptr_array_add(task->ties, g_strdup(hash));
    }
    return contest_crown(task, winner->entry, error);
}

static gboolean run_final(Task *task, GPtrArray *field, GPtrArray *losers, RaceRules rules,
                          double until, GError **error) {
    Session *session = task->session;
    g_autoptr(GPtrArray) variants = g_ptr_array_new();
    for (guint i = 0; i < field->len; i++)
        g_ptr_array_add(variants, ((Runner *)field->pdata[i])->entry->variant);
    const double start = session_now(session);
    if (!request_compile(task->bench->worker, variants, TRUE, error) ||
        !verify_all(task, field, error))
        return FALSE;
    const double ready = session_now(session);
    const gboolean alone = field->len == 1;
    if (!run_rounds(task, field, alone ? 1 : MIN_FINAL_ROUNDS,
                    alone ? MAX_HEAT_ROUNDS : WORKER_MAX_SAMPLES, until - task->vetting_seconds / 2,
                    error))
        return FALSE;

    const double timed = session_now(session);
    Runner *winner;
    if (!pick_winner(task, field, rules, &winner, error))
        return FALSE;
    const double vetting = ready - start + session_now(session) - timed;
    task->vetting_seconds = MAX(vetting, (task->vetting_seconds + vetting) / 2);
    return store_begin(session->store, error) &&
           store_end(session->store, record_all(task, field, losers, rules, winner, error), error);
}

gboolean race_run(Task *task, const GPtrArray *rivals, RaceRules rules, GError **error) {
    g_autoptr(GPtrArray) field = g_ptr_array_new_with_free_func(runner_free);
    for (guint i = 0; i <= rivals->len; i++) {
        Entry *entry = i < rivals->len ? rivals->pdata[i] : task->champion;
        if (!entry)
            continue;
        Runner *runner = g_new0(Runner, 1);
        runner->entry = entry;
        g_ptr_array_add(field, runner);
    }
    const double start = session_now(task->session);
    g_autoptr(GPtrArray) losers = g_ptr_array_new_with_free_func(runner_free);
    const double for_rounds = MAX(0, rules.seconds - task->vetting_seconds);
    const gboolean ok = (field->len <= NO_HEATS ||
                         run_heats(task, field, losers, start + 0.6 * for_rounds, error)) &&
                        run_final(task, field, losers, rules, start + rules.seconds, error);
    task->contest_seconds += session_now(task->session) - start;
    return ok;
}
