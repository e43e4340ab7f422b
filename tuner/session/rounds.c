#include "tuner/session/rounds.h"

#include "tuner/session/standings.h"
#include "tuner/workload/requests.h"

#include <math.h>

enum { FINALISTS = 4, NO_HEATS = 6, MIN_HEAT_ROUNDS = 2, MAX_HEAT_ROUNDS = 16 };
enum { SPARE_ROUNDS = 8 }; /* in place of those that a moving clock spoils */

static Candidate *candidate_of(const Runner *runner) {
    return runner->entrant;
}

static void runner_free(void *data) {
    worker_result_clear(&((Runner *)data)->result);
    g_free(data);
}

static double now(const Race *race) {
    return budget_now(race->task->site->shared.budget);
}

static gboolean disqualify(const Race *race, const Runner *runner, const WorkerResult *result,
                           GError **error) {
    Candidate *candidate = candidate_of(runner);
    candidate->failed = TRUE;
    return candidate->unstored ||
           record_result(race->record, candidate->variant, result, 0, FALSE, error);
}

static void drop_failed(GPtrArray *field) {
    for (guint i = field->len; i-- > 0;)
        if (candidate_of(field->pdata[i])->failed)
            g_ptr_array_remove_index(field, i);
}

/* Compiles the field, and has each build pass on the tuned shape before it is timed. */
static gboolean line_up(const Race *race, GPtrArray *field, gboolean alone, GError **error) {
    g_autoptr(GPtrArray) variants = g_ptr_array_new();
    for (guint i = 0; i < field->len; i++)
        g_ptr_array_add(variants, candidate_of(field->pdata[i])->variant);
    if (!request_compile(race->task->site->worker, variants, alone, error))
        return FALSE;
    const WorkerEffort effort = {.min_samples = 1, .budget_ms = 1};
    for (guint i = 0; i < field->len; i++) {
        Runner *runner = field->pdata[i];
        worker_result_clear(&runner->result);
        if (!record_attempt(race->record, variants->pdata[i], effort, &runner->result, error) ||
            !record_withdraw(race->record, error) ||
            (runner->result.verdict != VERDICT_OK &&
             !disqualify(race, runner, &runner->result, error)))
            return FALSE;
        runner->result.sample_count = 0;
    }
    drop_failed(field);
    return TRUE;
}

/* Rounds at another clock cannot be set beside those before, so they start the count again. */
static void count_round(const Race *race, Runner *runner, double time_ms, double clock_mhz) {
    WorkerResult *result = &runner->result;
    if (!clocks_agree(result->clock_mhz, clock_mhz))
        result->sample_count = 0;
    result->clock_mhz = clock_mhz;
    standings_add_round(runner, time_ms);
    /* No round times the parts, but without transfers the kernel is the whole call. */
    if ((race->task->problem.on_device && !isnan(result->kernel_ms)) ||
        result->kernel_ms > result->time_ms)
        result->kernel_ms = result->time_ms;
}

/* A round counts only if the GPU's clock was the same for all. */
static gboolean run_round(const Race *race, GPtrArray *field, guint turn, gboolean *counts,
                          GError **error) {
    g_autofree double *times = g_new0(double, field->len);
    double least_mhz = INFINITY, most_mhz = 0;
    /* Each round starts with another runner, so none always follows the same pause. */
    for (guint i = 0; i < field->len; i++) {
        const guint place = (i + turn) % field->len;
        Runner *runner = field->pdata[place];
        g_auto(WorkerResult) round = {0};
        if (!task_time_round(race->task, candidate_of(runner)->variant, runner->earlier_ms, &round,
                             error))
            return FALSE;
        runner->result.sensors = round.sensors;
        if (round.verdict == VERDICT_OK) {
            times[place] = round.time_ms;
            least_mhz = MIN(least_mhz, round.clock_mhz);
            most_mhz = MAX(most_mhz, round.clock_mhz);
        } else if (!disqualify(race, runner, &round, error)) {
            return FALSE;
        }
    }
    *counts = clocks_agree(least_mhz, most_mhz);
    for (guint i = 0; *counts && i < field->len; i++)
        if (times[i] > 0)
            count_round(race, field->pdata[i], times[i], most_mhz);
    drop_failed(field);
    return TRUE;
}

static gboolean is_decided(const Race *race, const GPtrArray *field, guint rounds, guint least) {
    if (race->is_finals && race->task->site->shared.options->finals)
        return FALSE;
    return (rounds >= 2 * least && standings_are_clear(field)) ||
           (!race->is_finals && standings_have_runaway(field));
}

/* Runs one round, `least` if the deadline allows, and up to `most` until `until`. Leaves the field
 * fastest first. */
static gboolean run_rounds(const Race *race, GPtrArray *field, guint least, guint most,
                           double until, GError **error) {
    const double deadline = budget_deadline(race->task->site->shared.budget);
    gboolean goes_on = field->len > 0;
    for (guint turn = 0, rounds = 0; goes_on; turn++) {
        const double start = now(race);
        gboolean counts;
        if (!run_round(race, field, turn, &counts, error))
            return FALSE;
        if (field->len == 0)
            break;
        rounds = MIN(rounds + counts, (guint)((Runner *)field->pdata[0])->result.sample_count);
        const double length = now(race) - start, next_end = now(race) + length;
        const gboolean affordable = next_end + MIN(race->entry_seconds, 10 * length) < deadline;
        goes_on = rounds < most && turn < most + SPARE_ROUNDS &&
                  !(counts && is_decided(race, field, rounds, least)) &&
                  (next_end <= until || (rounds < least && affordable));
    }
    standings_sort(field);
    return TRUE;
}

/* Moves all but the holder and the fastest, `keep` in all, from `field` to `losers`. */
static void eliminate(GPtrArray *field, guint keep, GPtrArray *losers) {
    const Runner *holder = standings_holder(field);
    for (guint i = field->len; i-- > 0 && field->len > keep;) {
        Runner *runner = field->pdata[i];
        if (runner == holder)
            continue;
        runner->holder_ms = holder ? holder->result.time_ms : 0;
        g_ptr_array_add(losers, g_ptr_array_steal_index(field, i));
    }
}

/* Halves the field until the finalists are left. */
static gboolean run_heats(const Race *race, GPtrArray *field, GPtrArray *losers, double until,
                          GError **error) {
    if (!line_up(race, field, FALSE, error))
        return FALSE;
    while (field->len > FINALISTS) {
        const double start = now(race), heats = ceil(log2((double)field->len / FINALISTS));
        const int room = WORKER_MAX_SAMPLES - ((Runner *)field->pdata[0])->result.sample_count;
        if (!run_rounds(race, field, MIN_HEAT_ROUNDS, (guint)MIN(MAX_HEAT_ROUNDS, room / 2),
                        start + (until - start) / heats, error))
            return FALSE;
        eliminate(field, MAX(FINALISTS, (field->len + 1) / 2), losers);
    }
    return TRUE;
}

/* The first of the sorted field to beat the holder and pass verification, else the holder. */
static gboolean pick_winner(const Race *race, GPtrArray *field, Runner **winner, GError **error) {
    const Runner *holder = *winner = standings_holder(field);
    for (guint i = 0; i < field->len && field->pdata[i] != holder; i++) {
        Runner *runner = field->pdata[i];
        if (!standings_beats(runner, holder, record_is_settled(race->record)))
            continue;
        if (!record_verify(race->record, candidate_of(runner), error))
            return FALSE;
        if (!candidate_of(runner)->failed) {
            *winner = runner;
            break;
        }
    }
    drop_failed(field);
    return TRUE;
}

/* Ranks at the clock of the last rounds, and puts the ranks back on the record's scale. */
static void rank(const Race *race, const GPtrArray *runners, const Runner *winner) {
    const Runner *holder = standings_holder(runners);
    if (holder)
        record_calibrate(race->record, &holder->result);
    const double factor = record_on_scale(race->record, 1, winner ? winner->result.clock_mhz : 0);
    for (guint i = 0; i < runners->len; i++)
        ((Runner *)runners->pdata[i])->earlier_ms /= factor;
    standings_rank(runners, winner);
    for (guint i = 0; i < runners->len; i++)
        ((Runner *)runners->pdata[i])->ranked_ms *= factor;
}

/* Too few rounds change no result but that of a new winner, which is now verified. */
static gboolean record_race(const Race *race, const GPtrArray *runners, const Runner *winner,
                            GError **error) {
    const gboolean trusted = !winner || standings_are_trusted(winner);
    const gboolean is_settled = race->is_finals || record_is_settled(race->record);
    g_autoptr(GStrvBuilder) ties = g_strv_builder_new();
    rank(race, runners, winner);
    for (guint i = 0; i < runners->len; i++) {
        const Runner *runner = runners->pdata[i];
        Candidate *candidate = candidate_of(runner);
        if (runner->tied)
            g_strv_builder_add(ties, candidate->variant->hash);
        if (!trusted && (runner != winner || runner->is_holder))
            continue;
        if (candidate->unstored)
            record_unstored(race->record, candidate->variant, runner->ranked_ms);
        else if (!record_result(race->record, candidate->variant, &runner->result,
                                runner->ranked_ms, trusted, error))
            return FALSE;
    }
    if (winner && !trusted && !winner->is_holder)
        progress_log(
            race->task->site->shared.progress,
            "%s: too few rounds to rank by; the variant that was ahead wins without a race",
            race->task->title);
    g_auto(GStrv) hashes = g_strv_builder_end(ties);
    return !winner || (!trusted && winner->is_holder) ||
           record_crown(race->record, candidate_of(winner), hashes, is_settled, error);
}

static gboolean run_final(Race *race, GPtrArray *field, GPtrArray *losers, double until,
                          GError **error) {
    const double start = now(race);
    if (!line_up(race, field, TRUE, error))
        return FALSE;
    const double ready = now(race);
    const guint most = field->len == 1 ? MAX_HEAT_ROUNDS : WORKER_MAX_SAMPLES;
    if (!run_rounds(race, field, STANDINGS_TRUSTED_ROUNDS, most, until - race->entry_seconds / 2,
                    error))
        return FALSE;
    const double timed = now(race);
    Runner *winner;
    if (!pick_winner(race, field, &winner, error))
        return FALSE;
    const double entering = ready - start + now(race) - timed;
    race->entry_seconds = MAX(entering, (race->entry_seconds + entering) / 2);

    g_autoptr(GPtrArray) runners = g_ptr_array_new();
    g_ptr_array_extend(runners, losers, NULL, NULL);
    g_ptr_array_extend(runners, field, NULL, NULL);
    Store *store = race->task->site->store;
    return store_begin(store, error) &&
           store_end(store, record_race(race, runners, winner, error), error);
}

static void enter(const Race *race, GPtrArray *field, Candidate *candidate) {
    const Runner runner = {.entrant = candidate,
                           .can_win = record_can_win(race->record, candidate),
                           .is_holder = candidate == record_winner(race->record),
                           .earlier_ms = candidate->ranked_ms};
    g_ptr_array_add(field, g_memdup2(&runner, sizeof runner));
}

gboolean rounds_run(Race *race, const GPtrArray *rivals, GError **error) {
    g_autoptr(GPtrArray) field = g_ptr_array_new_with_free_func(runner_free);
    g_autoptr(GPtrArray) losers = g_ptr_array_new_with_free_func(runner_free);
    for (guint i = 0; i < rivals->len; i++)
        enter(race, field, rivals->pdata[i]);
    if (record_winner(race->record))
        enter(race, field, record_winner(race->record));
    const double start = now(race), for_rounds = MAX(0, race->seconds - race->entry_seconds);
    return (field->len <= NO_HEATS ||
            run_heats(race, field, losers, start + 0.6 * for_rounds, error)) &&
           run_final(race, field, losers, start + race->seconds, error);
}
