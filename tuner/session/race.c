#include "tuner/session/standings.h"

#include "tuner/requests.h"

enum { FINALISTS = 4, NO_HEATS = 6, MIN_HEAT_ROUNDS = 2, MAX_HEAT_ROUNDS = 16 };

static void runner_free(void *data) {
    worker_result_clear(&((Runner *)data)->result);
    g_free(data);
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
        runner->result.sensors = round.sensors;
        if (round.verdict == VERDICT_OK)
            standings_add_round(runner, round.time_ms);
        else if (!record(task, runner, &round, error))
            return FALSE;
    }
    for (guint i = field->len; i-- > 0;)
        if (((Runner *)field->pdata[i])->entry->failed)
            g_ptr_array_remove_index(field, i);
    return TRUE;
}

/* Runs rounds up to `until`, or until they have nothing more to tell, and leaves the field fastest
 * first. */
static gboolean run_rounds(Task *task, GPtrArray *field, guint least, guint most, double until,
                           GError **error) {
    const Session *session = task->session;
    double round_seconds = 0;
    for (guint turn = 0; turn < most && field->len > 0; turn++) {
        const double start = session_now(session), end = start + round_seconds;
        const gboolean affordable =
            end + MIN(task->vetting_seconds, 10 * round_seconds) < session->deadline;
        const gboolean needed = turn == 0 || (turn < least && affordable);
        const gboolean clear =
            turn >= 2 * least && !session->options->finals && standings_are_clear(field);
        if (clear || (!needed && end > until))
            break;
        if (!run_round(task, field, turn, error))
            return FALSE;
        round_seconds = session_now(session) - start;
    }
    standings_sort(field);
    return TRUE;
}

/* Moves all but the champion and the fastest, `keep` in all, from `field` to `losers`. */
static void eliminate(const Task *task, GPtrArray *field, guint keep, GPtrArray *losers) {
    const Runner *holder = standings_holder(task, field);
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
    Runner *holder = *winner = standings_holder(task, field);
    for (guint i = 0; i < field->len && field->pdata[i] != holder; i++) {
        Runner *runner = field->pdata[i];
        if (!task_can_win(task, runner->entry) || !standings_beats(task, rules, runner, holder))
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

static gboolean record_runners(Task *task, const GPtrArray *runners, GError **error) {
    for (guint i = 0; i < runners->len; i++) {
        Runner *runner = runners->pdata[i];
        const char *hash = runner->entry->variant->hash;
        if (runner->tied && !g_ptr_array_find_with_equal_func(task->ties, hash, g_str_equal, NULL))
            g_ptr_array_add(task->ties, g_strdup(hash));
        if (!runner->entry->failed && !runner->kept &&
            !record(task, runner, &runner->result, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean record_all(Task *task, GPtrArray *field, GPtrArray *losers, RaceRules rules,
                           Runner *winner, GError **error) {
    standings_settle(task, rules, field, losers, winner);
    if (!winner || !winner->kept)
        g_ptr_array_set_size(task->ties, 0);
    return record_runners(task, losers, error) && record_runners(task, field, error) &&
           (!winner || contest_crown(task, winner->entry, error));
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
    if (!run_rounds(task, field, alone ? 1 : STANDINGS_TRUSTED_ROUNDS,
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
