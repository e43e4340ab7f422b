#include "tuner/session/standings.h"

#include "runtime/statistics.h"

#define SMALLEST_GAIN 0.01
#define PRECISE 0.0025 /* a standard error, as a fraction of the time */

/* Other load only ever adds time, so the time is the median of the quieter half of the rounds. */
void standings_add_round(Runner *runner, double time_ms) {
    WorkerResult *result = &runner->result;
    result->samples[result->sample_count++] = time_ms;
    result->time_ms = statistics_quantile(result->samples, result->sample_count, 0.25);
    result->spread_ms = statistics_spread(result->samples, result->sample_count, result->time_ms);
}

static int compare_runners(const void *left, const void *right) {
    const Runner *a = *(Runner *const *)left, *b = *(Runner *const *)right;
    if (a->entry->eligible != b->entry->eligible)
        return a->entry->eligible ? -1 : 1;
    return (a->result.time_ms > b->result.time_ms) - (a->result.time_ms < b->result.time_ms);
}

void standings_sort(GPtrArray *field) {
    g_ptr_array_sort(field, compare_runners);
}

Runner *standings_holder(const Task *task, const GPtrArray *field) {
    for (guint i = 0; i < field->len; i++)
        if (((Runner *)field->pdata[i])->entry == task->champion)
            return field->pdata[i];
    return NULL;
}

static double standard_error(const Runner *runner) {
    return runner->result.spread_ms / sqrt(runner->result.sample_count);
}

static gboolean clearly_faster(const Runner *a, const Runner *b) {
    const double noise = 2 * hypot(standard_error(a), standard_error(b));
    return b->result.time_ms - a->result.time_ms > MAX(noise, SMALLEST_GAIN * b->result.time_ms);
}

static gboolean is_trusted(const Runner *runner) {
    return runner->result.sample_count >= STANDINGS_TRUSTED_ROUNDS;
}

gboolean standings_are_clear(const GPtrArray *field) {
    const Runner *leader = field->pdata[0];
    for (guint i = 1; i < field->len; i++)
        if (compare_runners(&field->pdata[i], &leader) < 0)
            leader = field->pdata[i];
    for (guint i = 0; i < field->len; i++) {
        const Runner *runner = field->pdata[i];
        const gboolean precise = standard_error(runner) < PRECISE * runner->result.time_ms;
        if (!is_trusted(runner) || !(precise || clearly_faster(leader, runner)))
            return FALSE;
    }
    return TRUE;
}

gboolean standings_beats(const Task *task, RaceRules rules, const Runner *runner,
                         const Runner *holder) {
    if (!holder)
        return TRUE;
    /* Too few rounds can only confirm what the earlier times say. */
    if (!is_trusted(holder)) {
        const double lead = task->inherited ? RACE_WIDE_LEAD : RACE_CLEAR_LEAD;
        return lead * runner->result.time_ms < holder->result.time_ms &&
               lead * runner->entry->time_ms < holder->entry->time_ms;
    }
    return rules.decisive && !task->inherited ? runner->result.time_ms < holder->result.time_ms
                                              : clearly_faster(runner, holder);
}

/* ---- The times to store ---- */

static void set_time(Runner *runner, double time_ms) {
    runner->result.spread_ms *= time_ms / runner->result.time_ms;
    runner->result.time_ms = time_ms;
}

/* Whether the holder keeps its stored time, for the others to go by. A default that sat the race
 * out was not slowed with it, so the gain over it would shrink by whatever slowed the rounds. */
static gboolean is_anchor(const Task *task, RaceRules rules, const Runner *holder,
                          const GPtrArray *runners) {
    if (!is_trusted(holder) || (rules.after_finals && holder->entry->final))
        return TRUE;
    const Entry *fallback = task_labelled(task, "default");
    for (guint i = 0; i < runners->len; i++)
        if (((Runner *)runners->pdata[i])->entry == fallback)
            return FALSE;
    const double stored_ms = holder->entry->time_ms;
    return fallback && holder->result.time_ms >
                           CLAMP(fallback->time_ms, stored_ms, TRIAL_DISTURBED * stored_ms);
}

/* A machine's speed wanders between one set of rounds and the next. The holder runs in them all,
 * so ratios to it put every time on one scale: that of the final, or of its stored time. */
static void put_on_one_scale(const GPtrArray *runners, Runner *holder) {
    const double raced_ms = holder->result.time_ms;
    const double scale_ms = holder->kept ? holder->entry->time_ms : raced_ms;
    for (guint i = 0; i < runners->len; i++) {
        Runner *runner = runners->pdata[i];
        const double beside_ms = runner->holder_ms > 0 ? runner->holder_ms : raced_ms;
        set_time(runner, scale_ms * (runner->result.time_ms / beside_ms));
    }
}

/* Only a new winner's time is stored, and it gets the smaller of its two leads. */
static void settle_short_race(const GPtrArray *runners, Runner *winner) {
    for (guint i = 0; i < runners->len; i++)
        ((Runner *)runners->pdata[i])->kept |= runners->pdata[i] != winner;
    set_time(winner, MAX(winner->result.time_ms, winner->entry->time_ms));
}

static void settle_ties(const Task *task, const GPtrArray *runners, const Runner *winner) {
    for (guint i = 0; i < runners->len; i++) {
        Runner *runner = runners->pdata[i];
        const gboolean rival = runner != winner && task_can_win(task, runner->entry);
        const gboolean ahead = runner->result.time_ms < winner->result.time_ms;
        /* It did not beat the winner, so its lead is noise. */
        if (ahead && (rival || !clearly_faster(runner, winner)))
            set_time(runner, winner->result.time_ms);
        runner->tied = rival && (ahead || !runner->holder_ms) && !clearly_faster(winner, runner);
    }
}

void standings_settle(const Task *task, RaceRules rules, GPtrArray *field, GPtrArray *losers,
                      Runner *winner) {
    g_autoptr(GPtrArray) runners = g_ptr_array_new();
    g_ptr_array_extend(runners, field, NULL, NULL);
    g_ptr_array_extend(runners, losers, NULL, NULL);
    Runner *holder = standings_holder(task, field);
    if (holder) {
        holder->kept = is_anchor(task, rules, holder, runners);
        put_on_one_scale(runners, holder);
    }
    if (holder && !is_trusted(holder))
        settle_short_race(runners, winner);
    else if (winner)
        settle_ties(task, runners, winner);
}
