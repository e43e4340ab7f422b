#include "tuner/session/explore.h"

#include "tuner/session/control.h"
#include "tuner/session/warm_start.h"
#include "tuner/workload/requests.h"

enum {
    DEFAULTS_AT_ONCE = 4,
    PATIENCE = 150 /* variants without a gain of 1%, at the least, before the gains have stopped */
};
#define LONGEST_BATCH 30.0
#define LANDMARK_COST 15 /* evaluations that there must be time for */

struct Explorer {
    const Task *task;
    Record *record;
    Races *races;
    Control *control;
    GPtrArray
        *spaces; /* this and the next are made at the first turn, to learn from those before */
    Search *search;
    GArray *earlier; /* SearchResult, while the search starts */
    int evaluations, ungenerated;
    double evaluation_seconds;
    gboolean is_exhausted; /* a search that has been freed had nothing left */
};

Explorer *explorer_new(const Task *task, Record *record, Races *races) {
    const Explorer explorer = {task, record, races, .control = control_new(task, record)};
    return g_memdup2(&explorer, sizeof explorer);
}

void explorer_free(Explorer *explorer) {
    control_free(explorer->control);
    g_clear_pointer(&explorer->search, search_free);
    g_clear_pointer(&explorer->spaces, g_ptr_array_unref);
    g_free(explorer);
}

static double now(const Explorer *explorer) {
    return budget_now(explorer->task->site->shared.budget);
}

static int evaluations_left(const Explorer *explorer) {
    const int limit = explorer->task->site->shared.options->evaluations;
    return limit ? limit - explorer->evaluations : G_MAXINT;
}

static gboolean is_known(const Explorer *explorer, const Variant *variant) {
    return !isnan(record_time(explorer->record, variant->hash));
}

static gboolean can_go_on(const Explorer *explorer) {
    return task_is_searched(explorer->task) && !explorer->is_exhausted &&
           evaluations_left(explorer) > 0 &&
           (!explorer->search || search_remaining(explorer->search) > 0);
}

gboolean explorer_has_started(const Explorer *explorer) {
    return explorer->search != NULL;
}

void explorer_rest(Explorer *explorer) {
    explorer->is_exhausted = !can_go_on(explorer);
    record_rest(explorer->record);
    g_clear_pointer(&explorer->search, search_free);
    g_clear_pointer(&explorer->spaces, g_ptr_array_unref);
}

Outlook explorer_outlook(const Explorer *explorer) {
    const Tally tally = record_tally(explorer->record);
    const int fruitless = tally.tried + explorer->ungenerated - tally.tried_at_record;
    const gboolean owes_retries =
        (size_t)explorer->evaluations < record_retries(explorer->record)->len;
    return (Outlook){.can_go_on = can_go_on(explorer),
                     .has_stalled =
                         explorer->task->site->shared.options->strategy != SEARCH_EXHAUSTIVE &&
                         !owes_retries && fruitless >= MAX(PATIENCE, tally.tried_at_record),
                     .expected_gain = explorer->search ? search_expected_gain(explorer->search) : 1,
                     .evaluations = explorer->evaluations,
                     .evaluation_seconds = explorer->evaluation_seconds};
}

/* ---- The first winner, the default and the landmarks, which are timed however slow they are ----
 */

static gboolean time_labelled(Explorer *explorer, const char *label, Variant *variant,
                              double longest_ms, GError **error) {
    Record *record = explorer->record;
    if (is_known(explorer, variant))
        return record_label(record, label, variant, error);
    g_auto(WorkerResult) result = {0};
    const WorkerEffort effort = {.min_samples = 1, .longest_ms = longest_ms};
    if (!record_attempt(record, variant, effort, &result, error))
        return FALSE;
    const gboolean counts = task_allows(explorer->task, variant);
    explorer->evaluations += counts;
    if (!counts && result.verdict == VERDICT_OK)
        record_unstored(record, variant, record_on_scale(record, result.time_ms, result.clock_mhz));
    return (counts ? record_result(record, variant, &result, 0, FALSE, error)
                   : record_withdraw(record, error)) &&
           record_label(record, label, variant, error);
}

static gboolean compile_ahead(const Explorer *explorer, Variant *own, const GPtrArray *upcoming,
                              GError **error) {
    g_autoptr(GPtrArray) variants = g_ptr_array_new_with_free_func((GDestroyNotify)variant_unref);
    g_ptr_array_add(variants, variant_ref(own));
    for (guint i = 0; i < upcoming->len && variants->len < DEFAULTS_AT_ONCE; i++) {
        Variant *variant = task_generate(upcoming->pdata[i], NULL, NULL, NULL);
        if (variant)
            g_ptr_array_add(variants, variant);
    }
    return request_compile(explorer->task->site->worker, variants, TRUE, error);
}

/* Does nothing if the task has a verified winner, or the variant is known not to work. */
static gboolean appoint(Explorer *explorer, Variant *variant, gboolean has_won_before,
                        GError **error) {
    const Candidate *winner = record_winner(explorer->record);
    if ((winner && winner->verified) ||
        record_time(explorer->record, variant->hash) == SEARCH_FAILED)
        return TRUE;
    explorer->evaluations += !is_known(explorer, variant) && task_allows(explorer->task, variant);
    return races_appoint(explorer->races, variant, has_won_before, error);
}

static gboolean restore_winner(Explorer *explorer, GError **error) {
    const Candidate *winner = record_winner(explorer->record);
    g_autoptr(GError) failure = NULL;
    g_autoptr(Variant) variant =
        winner ? variant_ref(winner->variant) : record_former_winner(explorer->record, &failure);
    if (!failure)
        return !variant || appoint(explorer, variant, TRUE, error);
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}

static Variant *build_default(const Explorer *explorer, const GPtrArray *upcoming, GError **error) {
    g_autoptr(Variant) fallback = task_generate(explorer->task, NULL, NULL, error);
    const gboolean ok = fallback && (is_known(explorer, fallback) ||
                                     compile_ahead(explorer, fallback, upcoming, error));
    return ok ? g_steal_pointer(&fallback) : NULL;
}

/* The default may be a user's plain reference, a few calls of which would take the whole budget.
 * Past this limit it has lost, whatever the device's transfers cost. */
gboolean explorer_time_baseline(Explorer *explorer, double device_ms, const GPtrArray *upcoming,
                                GError **error) {
    const double longest_ms = 1000 + 10 * device_ms + explorer->task->shape->bytes / 1e6;
    g_autoptr(Variant) fallback = build_default(explorer, upcoming, error);
    return fallback && time_labelled(explorer, "default", fallback,
                                     isfinite(longest_ms) ? longest_ms : 0, error);
}

gboolean explorer_begin(Explorer *explorer, const GPtrArray *upcoming, GError **error) {
    const Task *task = explorer->task;
    const double start = now(explorer);
    g_autoptr(Variant) fallback = build_default(explorer, upcoming, error);
    if (!fallback)
        return FALSE;
    const gboolean is_allowed = task_allows(task, fallback);
    if (!restore_winner(explorer, error) ||
        (is_allowed && !appoint(explorer, fallback, FALSE, error)))
        return FALSE;
    const gboolean is_due =
        evaluations_left(explorer) > 0 || !is_allowed || is_known(explorer, fallback);
    if (is_due && !time_labelled(explorer, "default", fallback, 0, error))
        return FALSE;
    explorer->evaluation_seconds = (now(explorer) - start) / 4;
    return record_winner(explorer->record) || races_catch_up(explorer->races, error);
}

static gboolean wants_landmarks(const Explorer *explorer) {
    return explorer->task->kind == TASK_SEARCH;
}

static gboolean has_untimed_landmarks(const Explorer *explorer) {
    for (guint i = 0; wants_landmarks(explorer) && i < explorer->spaces->len; i++) {
        const char *label;
        json_t *params;
        json_object_foreach (((Space *)explorer->spaces->pdata[i])->landmarks, label, params)
            if (!record_has_label(explorer->record, label))
                return TRUE;
    }
    return FALSE;
}

static gboolean has_tried_each_template(const Explorer *explorer) {
    return (guint)record_tally(explorer->record).tried > explorer->spaces->len;
}

/* A landmark is often very slow and only adds a figure, so it waits until each template has had a
 * try, and is left out of a run that has time for few more variants. */
static gboolean time_landmarks(Explorer *explorer, double limit, GError **error) {
    for (guint i = 0; wants_landmarks(explorer) && i < explorer->spaces->len; i++) {
        const Space *space = explorer->spaces->pdata[i];
        const char *label;
        json_t *params;
        json_object_foreach (space->landmarks, label, params) {
            if (record_has_label(explorer->record, label))
                continue;
            g_autoptr(Variant) variant =
                task_generate(explorer->task, space->template_name, params, error);
            if (!variant)
                return FALSE;
            const gboolean is_due =
                evaluations_left(explorer) > 0 && has_tried_each_template(explorer) &&
                limit - now(explorer) > LANDMARK_COST * explorer->evaluation_seconds;
            if ((is_due || is_known(explorer, variant)) &&
                !time_labelled(explorer, label, variant, 0, error))
                return FALSE;
        }
    }
    return TRUE;
}

/* ---- Starting the search ---- */

static void start_with(Explorer *explorer, const char *template_name, json_t *params) {
    SearchPoint point;
    if (search_find(explorer->search, template_name, params, &point))
        search_start_with(explorer->search, point);
}

static void hear_result(const char *template_name, json_t *params, double time_ms, void *data) {
    Explorer *explorer = data;
    SearchPoint point;
    if (!search_find(explorer->search, template_name, params, &point))
        return;
    if (explorer->earlier)
        g_array_append_vals(explorer->earlier, &(SearchResult){point, time_ms}, 1);
    else
        search_tell(explorer->search, point, time_ms);
}

static gboolean start_search(Explorer *explorer, Store *seeds, GError **error) {
    const Task *task = explorer->task;
    const SessionOptions *options = task->site->shared.options;
    if (!(explorer->spaces = task_spaces(task, error)))
        return FALSE;
    explorer->search = search_new(explorer->spaces, options->strategy,
                                  (guint32)options->seed ^ g_str_hash(task->title));
    g_autoptr(GArray) earlier = explorer->earlier = g_array_new(FALSE, FALSE, sizeof(SearchResult));
    const gboolean ok = warm_start(explorer->search, task, seeds, error) &&
                        record_replay(explorer->record, hear_result, explorer, error);
    explorer->earlier = NULL;
    search_tell_all(explorer->search, earlier);
    const GArray *retries = record_retries(explorer->record);
    for (guint i = 0; i < retries->len; i++) {
        const StoreTrial *retry = &g_array_index(retries, StoreTrial, i);
        start_with(explorer, retry->template_name, retry->params);
    }
    return ok;
}

/* ---- Batches ---- */

/* The point's variant, or NULL if there is nothing to measure. */
static Variant *generate_point(Explorer *explorer, SearchPoint point) {
    const Task *task = explorer->task;
    const Space *space = explorer->spaces->pdata[point.space];
    json_auto_t *params = space_params(space, point.point);
    g_autoptr(GError) error = NULL;
    g_autoptr(Variant) variant = task_generate(task, space->template_name, params, &error);
    if (variant && !is_known(explorer, variant))
        return g_steal_pointer(&variant);
    search_tell(explorer->search, point,
                variant ? record_time(explorer->record, variant->hash) : SEARCH_FAILED);
    if (!variant) {
        g_autofree char *text = request_params_text(space->template_name, params);
        (explorer->ungenerated++ ? progress_log : progress_say)(task->site->shared.progress,
                                                                "warning: %s: skipping %s: %s",
                                                                task->title, text, error->message);
        explorer->evaluations++;
    }
    return NULL;
}

static gboolean build(const Task *task, const GPtrArray *batch, GError **error) {
    WorkerVariant requests[SEARCH_MAX_BATCH];
    for (guint i = 0; i < batch->len; i++)
        requests[i] = request_variant(batch->pdata[i]);
    return request_compile(task->site->worker, batch, FALSE, error) &&
           worker_prebuild(task->site->worker, &task->problem, &task->probe, requests, batch->len,
                           error);
}

/* Each builder gets as many variants as the others, and one at least if that fits the time left. */
static size_t batch_size(const Explorer *explorer, double seconds_left) {
    const double each = MAX(explorer->evaluation_seconds, 1e-3);
    const size_t builders = (size_t)worker_builders(explorer->task->site->worker);
    const double affordable = MAX(MIN(LONGEST_BATCH, seconds_left / 2) / each,
                                  CLAMP(seconds_left / each, 1, (double)builders));
    /* An idle builder wastes time, but under a small --evals it is the variants that are scarce. */
    const size_t left = (size_t)evaluations_left(explorer);
    size_t count = MIN(MAX(search_batch_size(explorer->search), MIN(builders, left / 8)), left);
    if (!has_tried_each_template(explorer) && has_untimed_landmarks(explorer))
        count = MIN(count, explorer->spaces->len);
    count = MIN(count, (size_t)affordable);
    return count > builders ? count - count % builders : count;
}

static gboolean run_batch(Explorer *explorer, const Turn *turn, GError **error) {
    const double start = now(explorer);
    SearchPoint points[SEARCH_MAX_BATCH];
    const size_t count =
        search_ask(explorer->search, points, batch_size(explorer, turn->limit - start));
    g_autoptr(GPtrArray) batch = g_ptr_array_new_with_free_func((GDestroyNotify)variant_unref);
    for (size_t i = 0; i < count; i++) {
        Variant *variant = generate_point(explorer, points[i]);
        if (variant)
            g_ptr_array_add(batch, variant);
    }
    if (!build(explorer->task, batch, error))
        return FALSE;
    guint done = 0;
    for (; done < batch->len && !budget_past(explorer->task->site->shared.budget, turn->limit);
         done++) {
        Variant *variant = batch->pdata[done];
        g_auto(WorkerResult) result = {0};
        if (is_known(explorer, variant))
            continue;
        if (!control_measure(explorer->control, variant, turn->spent, &result, error) ||
            !record_result(explorer->record, variant, &result, 0, FALSE, error))
            return FALSE;
        explorer->evaluations++;
    }
    if (done > 0)
        explorer->evaluation_seconds =
            (explorer->evaluation_seconds + (now(explorer) - start) / done) / 2;
    return TRUE;
}

gboolean explorer_take_turn(Explorer *explorer, const Turn *turn, GError **error) {
    if ((!explorer->search && !start_search(explorer, turn->seeds, error)) ||
        !time_landmarks(explorer, turn->limit, error))
        return FALSE;
    for (guint i = 0; i < turn->winners->len; i++) {
        const Variant *winner = turn->winners->pdata[i];
        start_with(explorer, winner->template_name, winner->params);
    }
    while (can_go_on(explorer) && !budget_past(explorer->task->site->shared.budget, turn->limit)) {
        if (!run_batch(explorer, turn, error) || !time_landmarks(explorer, turn->limit, error))
            return FALSE;
        /* Near the end the finals are about to do the same, and a drawn shape's turn ends so. */
        const gboolean is_ending =
            !can_go_on(explorer) ||
            now(explorer) + races_entry_seconds(explorer->races) > turn->limit;
        const gboolean is_due = !is_ending && explorer->task->kind == TASK_SEARCH;
        if ((is_due || !record_winner(explorer->record)) &&
            !races_challenge(explorer->races, turn->spent, error))
            return FALSE;
        if (now(explorer) >= turn->until)
            break;
    }
    return TRUE;
}
