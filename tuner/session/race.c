#include "tuner/session/race.h"

#include "tuner/session/rounds.h"
#include "tuner/session/standings.h"
#include "tuner/workload/requests.h"

enum { MAX_FINALISTS = 16, MAX_CHALLENGERS = 3, MAX_BRIEF_FIELD = 6 };

/* Ratios to the winner's time. */
#define CLEAR_LEAD 1.05
#define NEAR 1.25
#define HOPELESS 20
#define WORTH_SHIPPING 1.03 /* the tolerance of a header's rule */
#define UPSET 1.15
#define OUT_OF_THE_RUNNING 3

#define CHALLENGES_SHARE 0.1 /* of the time spent on a task */
#define FIRST_CHALLENGE 5.0  /* seconds into a run */
#define BRIEF_SAMPLING_MS 4.0
#define LONGEST_STALL_MS 30.0
#define DEAR_ROUND 0.1 /* seconds */

struct Races {
    const Task *task;
    Record *record;
    double seconds; /* that they have taken */
    double entry_seconds;
};

Races *races_new(const Task *task, Record *record) {
    return g_memdup2(&(Races){.task = task, .record = record}, sizeof(Races));
}

void races_free(Races *races) {
    g_free(races);
}

double races_entry_seconds(const Races *races) {
    return races->entry_seconds;
}

static double now(const Races *races) {
    return budget_now(races->task->site->shared.budget);
}

static gboolean run(Races *races, const GPtrArray *rivals, double seconds, gboolean is_finals,
                    GError **error) {
    Race race = {races->task, races->record, seconds, is_finals, races->entry_seconds};
    const double start = now(races);
    const gboolean ok = rounds_run(&race, rivals, error);
    races->seconds += now(races) - start;
    races->entry_seconds = race.entry_seconds;
    return ok;
}

gboolean races_appoint(Races *races, Variant *variant, gboolean has_won_before, GError **error) {
    Record *record = races->record;
    const WorkerVariant request = request_variant(variant);
    g_auto(WorkerResult) result = {0};
    const double start = now(races);
    if (!worker_compile(races->task->site->worker, &request, 1, TRUE, error))
        return FALSE;
    const double compiled = now(races);
    /* Making the inputs takes most of this, and is not done again. */
    if (!record_attempt(record, variant, (WorkerEffort){.min_samples = 1}, &result, error) ||
        !record_result(record, variant, &result, 0, FALSE, error))
        return FALSE;
    Candidate *candidate = record_candidate(record, variant->hash);
    if (!candidate || candidate->failed)
        return TRUE;
    const double timed = now(races);
    if (!record_verify(record, candidate, error))
        return FALSE;
    races->entry_seconds = MAX(races->entry_seconds, compiled - start + now(races) - timed);
    candidate->eligible = TRUE;
    return !record_can_win(record, candidate) ||
           (record_result(record, variant, &result, 0, FALSE, error) &&
            record_crown(record, candidate, NULL, has_won_before, error));
}

/* Tries the candidates in turn, until one passes verification. */
static gboolean find_winner(Races *races, GError **error) {
    while (!record_winner(races->record)) {
        g_autoptr(GPtrArray) best = record_rivals(races->record, INFINITY, 1, FALSE);
        if (best->len == 0)
            return TRUE;
        Candidate *candidate = best->pdata[0];
        if (!races_appoint(races, candidate->variant, FALSE, error))
            return FALSE;
        candidate->failed |= !record_winner(races->record);
    }
    return TRUE;
}

static GPtrArray *find_leaders(Races *races, double lead, guint most) {
    const Candidate *winner = record_winner(races->record);
    return record_rivals(races->record, winner ? winner->ranked_ms / lead : 0, most, TRUE);
}

const Candidate *races_far_ahead(Races *races) {
    g_autoptr(GPtrArray) rivals = find_leaders(races, STANDINGS_WIDE_LEAD, 1);
    return rivals->len ? rivals->pdata[0] : NULL;
}

gboolean races_catch_up(Races *races, GError **error) {
    if (!find_winner(races, error))
        return FALSE;
    g_autoptr(GPtrArray) rivals = find_leaders(races, STANDINGS_WIDE_LEAD, 1);
    return rivals->len == 0 || run(races, rivals, 0, FALSE, error);
}

/* A slow winner makes every race and control slow, so it is replaced as soon as may be. */
static gboolean replace_slow_winner(Races *races, GError **error) {
    const Candidate *winner = record_winner(races->record);
    return (winner && task_round_seconds(winner->ranked_ms) < DEAR_ROUND) ||
           races_catch_up(races, error);
}

gboolean races_challenge(Races *races, double seconds, GError **error) {
    if (!replace_slow_winner(races, error))
        return FALSE;
    const double searched = seconds - races->seconds;
    const gboolean is_due =
        races->seconds <= CHALLENGES_SHARE * searched && now(races) >= FIRST_CHALLENGE;
    const guint most = races->entry_seconds < 0.02 * searched ? MAX_CHALLENGERS : 1;
    g_autoptr(GPtrArray) rivals = find_leaders(races, CLEAR_LEAD, is_due ? most : 0);
    return rivals->len == 0 || run(races, rivals, 0, FALSE, error);
}

/* Gains are stated over the default and the landmarks, so they run too unless that is dear. One
 * that looks no slower than the winner always runs. */
static void add_labelled(const Races *races, GPtrArray *rivals, double seconds) {
    const Candidate *winner = record_winner(races->record);
    g_autoptr(GList) labels = record_labels(races->record);
    for (GList *label = labels; label; label = label->next) {
        Candidate *candidate = record_labelled(races->record, label->data);
        if (candidate && candidate != winner && !g_ptr_array_find(rivals, candidate, NULL) &&
            (task_round_seconds(candidate->ranked_ms) < seconds / 40 ||
             candidate->ranked_ms <= winner->ranked_ms))
            g_ptr_array_add(rivals, candidate);
    }
}

/* A first time that still looks better than the winner's was lucky, or deserves to win. */
static gboolean race_stragglers(Races *races, double until, GError **error) {
    for (;;) {
        const double left = until - now(races);
        g_autoptr(GPtrArray) rivals = find_leaders(races, 1, MAX_FINALISTS - 1);
        if (rivals->len == 0 || left < races->entry_seconds)
            return TRUE;
        const Candidate *first = rivals->pdata[0];
        if (!run(races, rivals, left / 2, FALSE, error))
            return FALSE;
        if (!first->raced && !first->failed)
            return TRUE; /* there was no time for enough rounds */
    }
}

gboolean races_finals(Races *races, double seconds, GError **error) {
    const double until = now(races) + seconds;
    if (!replace_slow_winner(races, error))
        return FALSE;
    const Candidate *winner = record_winner(races->record);
    if (!winner)
        return TRUE;
    const double rounds = (seconds - races->entry_seconds) / task_round_seconds(winner->ranked_ms);
    g_autoptr(GPtrArray) rivals =
        record_rivals(races->record, NEAR * MAX(winner->time_ms, winner->ranked_ms),
                      (guint)CLAMP(rounds / 12, 2, MAX_FINALISTS - 2), FALSE);
    add_labelled(races, rivals, seconds);
    return run(races, rivals, 0.9 * seconds, TRUE, error) && race_stragglers(races, until, error);
}

/* ---- Other shapes' winners ---- */

/* One stall can make a short call look bad, and a visitor that does is never timed again. */
static gboolean may_have_stalled(const Races *races, const WorkerResult *result) {
    const double best_ms = record_tally(races->record).best_ms;
    return (result->verdict == VERDICT_OK || result->verdict == VERDICT_SLOW) &&
           result->time_ms < LONGEST_STALL_MS && result->sample_count < 3 &&
           (!isfinite(best_ms) || result->time_ms > NEAR * best_ms);
}

/* Times a visitor that is new to the shape. Sets *timed to its candidate if it works. */
static gboolean time_visitor(Races *races, Variant *visitor, WorkerEffort effort, Candidate **timed,
                             GError **error) {
    Record *record = races->record;
    *timed = NULL;
    if (!isnan(record_time(record, visitor->hash)))
        return TRUE;
    /* One that is made for other choices has other text here. */
    g_autoptr(Variant) own =
        task_generate(races->task, visitor->template_name, visitor->params, NULL);
    if (own && !g_str_equal(own->hash, visitor->hash))
        return TRUE;
    g_auto(WorkerResult) result = {0};
    if (!record_attempt(record, visitor, effort, &result, error))
        return FALSE;
    if (may_have_stalled(races, &result)) {
        g_auto(WorkerResult) second = {0};
        if (!record_measure(record, visitor, effort, &second, error))
            return FALSE;
        record_keep_faster(record, &result, &second);
    }
    if (!record_result(record, visitor, &result, 0, FALSE, error))
        return FALSE;
    Candidate *candidate = record_candidate(record, visitor->hash);
    if (!candidate || candidate->failed)
        return TRUE;
    /* Outside this shape's space it may stand in for the winner, but not be it. */
    candidate->eligible &= own != NULL;
    *timed = candidate;
    return TRUE;
}

gboolean races_visit(Races *races, const GPtrArray *winners, double seconds, GError **error) {
    const double until = now(races) + seconds;
    g_autoptr(GPtrArray) rivals = g_ptr_array_new();
    for (guint i = 0; i < winners->len && record_winner(races->record); i++) {
        const Candidate *winner = record_winner(races->record);
        const WorkerEffort effort = {
            .slow_ms =
                HOPELESS * record_on_scale(races->record, winner->time_ms, winner->clock_mhz)};
        Candidate *visitor;
        if (!time_visitor(races, winners->pdata[i], effort, &visitor, error))
            return FALSE;
        if (visitor && visitor->promise_ms < NEAR * winner->ranked_ms)
            g_ptr_array_add(rivals, visitor);
    }
    const double left = until - now(races);
    return rivals->len == 0 || left <= 0 || run(races, rivals, left, FALSE, error);
}

/* A long call is timed well enough by one sample. */
static WorkerEffort brief_effort(const Races *races) {
    const double best_ms = record_tally(races->record).best_ms;
    return (WorkerEffort){.slow_ms = isfinite(best_ms) ? OUT_OF_THE_RUNNING * best_ms : 0,
                          .budget_ms = BRIEF_SAMPLING_MS,
                          .min_samples = best_ms > BRIEF_SAMPLING_MS ? 1 : 3};
}

/* Races as many of those that promise less than `reach` times the best as `seconds` allow. */
static gboolean race_briefly(Races *races, double reach, double seconds, GError **error) {
    const Candidate *winner = record_winner(races->record);
    const double best_ms = winner ? winner->ranked_ms : record_tally(races->record).best_ms;
    const double affordable =
        seconds / (STANDINGS_TRUSTED_ROUNDS + 2) / task_round_seconds(best_ms);
    const gboolean is_dear = !(affordable >= 2);
    if (is_dear && !winner)
        return find_winner(races, error);
    const guint field = is_dear ? 2 : (guint)MIN(affordable, MAX_BRIEF_FIELD);
    g_autoptr(GPtrArray) rivals =
        record_rivals(races->record, best_ms * (is_dear ? 1 / CLEAR_LEAD : reach),
                      field - (winner != NULL), winner != NULL);
    return (rivals->len < (winner ? 1u : 2u) || run(races, rivals, seconds / 2, TRUE, error)) &&
           find_winner(races, error);
}

gboolean races_cross_time(Races *races, const GPtrArray *visitors, double seconds, GError **error) {
    g_autoptr(GPtrArray) untimed = g_ptr_array_new();
    for (guint i = 0; i < visitors->len; i++)
        if (isnan(record_time(races->record, ((Variant *)visitors->pdata[i])->hash)))
            g_ptr_array_add(untimed, visitors->pdata[i]);
    if (!request_compile(races->task->site->worker, untimed, TRUE, error))
        return FALSE;
    gboolean has_news = !record_winner(races->record);
    for (guint i = 0; i < untimed->len; i++) {
        Candidate *timed;
        if (!time_visitor(races, untimed->pdata[i], brief_effort(races), &timed, error))
            return FALSE;
        has_news |= timed && timed->promise_ms < NEAR * record_tally(races->record).best_ms;
    }
    return !has_news || race_briefly(races, NEAR, seconds, error);
}

gboolean races_settle(Races *races, double seconds, GError **error) {
    /* One that fails verification makes room for the next. */
    for (gboolean goes_on = TRUE; goes_on;) {
        g_autoptr(GPtrArray) rivals = find_leaders(races, WORTH_SHIPPING, 2);
        if (rivals->len > 0 && !run(races, rivals, seconds, TRUE, error))
            return FALSE;
        goes_on = rivals->len > 0 && ((Candidate *)rivals->pdata[0])->failed;
    }
    return find_winner(races, error);
}

gboolean races_rematch(Races *races, Variant *variant, double seconds, GError **error) {
    Record *record = races->record;
    const Candidate *winner = record_winner(record);
    const double before_ms = record_time(record, variant->hash);
    if (!winner || !isfinite(before_ms) || before_ms < UPSET * winner->ranked_ms)
        return TRUE;
    g_auto(WorkerResult) result = {0};
    if (!record_attempt(record, variant, brief_effort(races), &result, error))
        return FALSE;
    if (result.verdict == VERDICT_SLOW ||
        record_on_scale(record, result.time_ms, result.clock_mhz) >= before_ms)
        return record_withdraw(record, error);
    if (!record_result(record, variant, &result, 0, FALSE, error))
        return FALSE;
    Candidate *candidate = record_candidate(record, variant->hash);
    if (!candidate || candidate->failed || candidate->promise_ms >= NEAR * winner->ranked_ms)
        return TRUE;
    g_autoptr(Variant) own =
        task_generate(races->task, variant->template_name, variant->params, NULL);
    candidate->eligible = own && task_allows(races->task, variant);
    g_autoptr(GPtrArray) rivals = g_ptr_array_new();
    g_ptr_array_add(rivals, candidate);
    return run(races, rivals, seconds / 2, TRUE, error);
}

gboolean races_time_stand_in(Races *races, Variant *variant, GError **error) {
    WorkerEffort effort = brief_effort(races);
    effort.slow_ms = 0;
    Candidate *timed;
    return time_visitor(races, variant, effort, &timed, error);
}
