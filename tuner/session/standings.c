#include "tuner/session/standings.h"

#include "runtime/machine/statistics.h"

#include <math.h>

#define SMALLEST_GAIN 0.01
#define PRECISE 0.0025 /* a standard error, as a fraction of the time */

/* Other load only ever adds time, so the time is the median of the quieter half of the rounds. */
void standings_add_round(Runner *runner, double time_ms) {
    WorkerResult *result = &runner->result;
    result->samples[result->sample_count++] = time_ms;
    result->time_ms = statistics_quantile(result->samples, result->sample_count, 0.25);
    result->spread_ms = statistics_spread(result->samples, result->sample_count, result->time_ms);
}

gboolean standings_are_trusted(const Runner *runner) {
    return runner->result.sample_count >= STANDINGS_TRUSTED_ROUNDS;
}

static int compare_runners(const void *left, const void *right) {
    const Runner *a = *(Runner *const *)left, *b = *(Runner *const *)right;
    if (a->can_win != b->can_win)
        return a->can_win ? -1 : 1;
    return (a->result.time_ms > b->result.time_ms) - (a->result.time_ms < b->result.time_ms);
}

void standings_sort(GPtrArray *field) {
    g_ptr_array_sort(field, compare_runners);
}

Runner *standings_holder(const GPtrArray *field) {
    for (guint i = 0; i < field->len; i++)
        if (((Runner *)field->pdata[i])->is_holder)
            return field->pdata[i];
    return NULL;
}

static const Runner *leader_of(const GPtrArray *field) {
    const Runner *leader = field->pdata[0];
    for (guint i = 1; i < field->len; i++)
        if (compare_runners(&field->pdata[i], &leader) < 0)
            leader = field->pdata[i];
    return leader;
}

static double standard_error(const Runner *runner) {
    return runner->result.spread_ms / sqrt(runner->result.sample_count);
}

static gboolean is_clearly_faster(const Runner *a, const Runner *b) {
    const double noise = 2 * hypot(standard_error(a), standard_error(b));
    return b->result.time_ms - a->result.time_ms > MAX(noise, SMALLEST_GAIN * b->result.time_ms);
}

static gboolean led_both_times(const Runner *a, const Runner *b, double lead) {
    return lead * a->result.time_ms < b->result.time_ms && lead * a->earlier_ms < b->earlier_ms;
}

gboolean standings_have_runaway(const GPtrArray *field) {
    const Runner *leader = leader_of(field);
    for (guint i = 0; i < field->len; i++)
        if (field->pdata[i] != leader &&
            !led_both_times(leader, field->pdata[i], STANDINGS_WIDE_LEAD))
            return FALSE;
    return leader->can_win;
}

gboolean standings_are_clear(const GPtrArray *field) {
    const Runner *leader = leader_of(field);
    for (guint i = 0; i < field->len; i++) {
        const Runner *runner = field->pdata[i];
        const gboolean precise = standard_error(runner) < PRECISE * runner->result.time_ms;
        if (!standings_are_trusted(runner) || !(precise || is_clearly_faster(leader, runner)))
            return FALSE;
    }
    return TRUE;
}

gboolean standings_beats(const Runner *runner, const Runner *holder, gboolean is_settled) {
    if (!holder || !runner->can_win)
        return runner->can_win;
    const gboolean is_trusted = standings_are_trusted(holder);
    if (is_settled)
        return led_both_times(runner, holder, STANDINGS_WIDE_LEAD) ||
               (is_trusted && is_clearly_faster(runner, holder));
    return is_trusted ? runner->result.time_ms < holder->result.time_ms
                      : led_both_times(runner, holder, 1);
}

static double on_one_scale(const Runner *runner, const Runner *holder) {
    if (!holder)
        return runner->result.time_ms;
    if (!standings_are_trusted(holder))
        return runner->earlier_ms;
    const double beside_ms = runner->holder_ms > 0 ? runner->holder_ms : holder->result.time_ms;
    return MIN(holder->earlier_ms, holder->result.time_ms) * (runner->result.time_ms / beside_ms);
}

void standings_rank(const GPtrArray *runners, const Runner *winner) {
    const Runner *holder = standings_holder(runners);
    for (guint i = 0; i < runners->len; i++)
        ((Runner *)runners->pdata[i])->ranked_ms = on_one_scale(runners->pdata[i], holder);
    for (guint i = 0; winner && standings_are_trusted(winner) && i < runners->len; i++) {
        Runner *runner = runners->pdata[i];
        const gboolean is_rival = runner != winner && runner->can_win;
        const gboolean is_ahead = runner->ranked_ms < winner->ranked_ms;
        const gboolean ran_beside = !runner->holder_ms;
        /* It did not beat the winner, so its lead is noise. */
        if (is_ahead && (is_rival || !ran_beside || !is_clearly_faster(runner, winner)))
            runner->ranked_ms = winner->ranked_ms;
        runner->tied = is_rival && (is_ahead || (ran_beside && !is_clearly_faster(winner, runner)));
    }
}
