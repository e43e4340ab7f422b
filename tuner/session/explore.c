/* The search of one task: its default, its landmarks, and then batch after batch. */
#include "tuner/session/state.h"

#include "runtime/json.h"
#include "tuner/requests.h"

enum {
    DEFAULTS_AT_ONCE = 4,
    NEIGHBOURS = 6,
    NEIGHBOUR_ROWS = 200,
    PATIENCE = 150 /* variants without a gain of 1%, at the least, before the gains have stopped */
};
#define LONGEST_BATCH 30.0
#define LANDMARK_COST 15 /* evaluations that there must be time for */

static int evaluations_left(const Task *task) {
    const int limit = task->session->options->evaluations;
    return limit ? limit - task->evaluations : G_MAXINT;
}

gboolean explore_can_go_on(const Task *task) {
    return task->kind == TASK_SEARCH && task->id && !task->failed && !task->bench->lost &&
           evaluations_left(task) > 0 && (!task->search || search_remaining(task->search) > 0);
}

gboolean explore_settled(const Task *task) {
    const gboolean exhaustive = task->session->options->strategy == SEARCH_EXHAUSTIVE;
    return !exhaustive && (size_t)task->evaluations >= json_array_size(task->retries) &&
           task->tried - task->tried_at_record >= MAX(PATIENCE, task->tried_at_record);
}

/* ---- The default and the landmarks, which are timed however slow they are ---- */

static const WorkerEffort yardstick_effort = {.min_samples = 1};

/* Times a default that --params leaves out, or a landmark, unless its time is known. */
static gboolean time_yardstick(Task *task, const char *label, Variant *variant, GError **error) {
    Store *store = task->session->store;
    g_hash_table_insert(task->labels, g_strdup(label), g_strdup(variant->hash));
    const Known *known = task_known(task, variant->hash);
    if (known && isfinite(known->time_ms) && !task_entry(task, variant->hash))
        task_note(task, variant, known->time_ms, 0)->eligible = FALSE;
    if (!known) {
        g_auto(WorkerResult) result = {0};
        if (!trial_measure(task, variant, yardstick_effort, &result, error))
            return FALSE;
        if (!task_allows(task, variant)) {
            if (result.verdict == VERDICT_OK)
                task_note(task, variant, result.time_ms, 0)->unstored = TRUE;
            return store_withdraw(store, task->bench->run, error);
        }
        task->evaluations++;
        if (!task_record(task, variant, &result, FALSE, error))
            return FALSE;
    }
    return !task_known(task, variant->hash) ||
           store_label(store, task->id, label, variant->hash, error);
}

/* Compiles the default, and on the other cores those of the shapes that come next. */
static gboolean compile_defaults(Task *task, Variant *own, GError **error) {
    const GPtrArray *tasks = task->session->tasks;
    g_autoptr(GPtrArray) variants = g_ptr_array_new_with_free_func((GDestroyNotify)variant_unref);
    g_ptr_array_add(variants, variant_ref(own));
    for (guint i = 0; i < tasks->len && variants->len < DEFAULTS_AT_ONCE; i++) {
        const Task *next = tasks->pdata[i];
        Variant *variant = next->bench == task->bench && !next->id && !next->failed
                               ? task_generate(next, NULL, NULL, NULL)
                               : NULL;
        if (variant)
            g_ptr_array_add(variants, variant);
    }
    return request_compile(task->bench->worker, variants, TRUE, error);
}

gboolean explore_default(Task *task, GError **error) {
    Session *session = task->session;
    g_autoptr(Variant) variant = generator_default_variant(session->generator, task->item->shape,
                                                           task->bench->target->device, error);
    if (!variant)
        return FALSE;
    const Known *known = task_known(task, variant->hash);
    if (task_allows(task, variant) && (!known || (!known->complete && !task->champion))) {
        const double start = session_now(session);
        task->evaluations += !known;
        if (!compile_defaults(task, variant, error))
            return FALSE;
        const double compiling = session_now(session) - start;
        if (!trial_enter(task, variant, yardstick_effort, error))
            return FALSE;
        /* Making the inputs took most of the rest, and is not done again. */
        task->vetting_seconds += compiling;
        task->evaluation_seconds = (session_now(session) - start) / 4;
    }
    if (!time_yardstick(task, "default", variant, error))
        return FALSE;
    if (task->kind != TASK_SEARCH || task->champion)
        return TRUE;
    Entry *entry = task_labelled(task, "default");
    if (entry && task_can_win(task, entry) && task_vetted(task, variant->hash))
        return contest_crown(task, entry, error);
    return contest_challenge(task, error);
}

static gboolean has_untimed_landmarks(const Task *task) {
    for (guint i = 0; i < task->spaces->len; i++) {
        const char *label;
        json_t *params;
        json_object_foreach (((Space *)task->spaces->pdata[i])->landmarks, label, params)
            if (!g_hash_table_contains(task->labels, label))
                return TRUE;
    }
    return FALSE;
}

/* A landmark is often very slow and only adds a figure, so it waits until each template has had a
 * try, and is left out of a run that has time for few more variants. */
static gboolean landmarks_are_due(const Task *task, double limit) {
    const double left = limit - session_now(task->session);
    return (guint)task->tried > task->spaces->len &&
           left > LANDMARK_COST * task->evaluation_seconds;
}

static gboolean time_landmarks(Task *task, double limit, GError **error) {
    for (guint i = 0; i < task->spaces->len; i++) {
        const Space *space = task->spaces->pdata[i];
        const char *label;
        json_t *params;
        json_object_foreach (space->landmarks, label, params) {
            if (g_hash_table_contains(task->labels, label))
                continue;
            g_autoptr(Variant) variant = task_generate(task, space->template_name, params, error);
            if (!variant)
                return FALSE;
            const gboolean due = evaluations_left(task) > 0 && landmarks_are_due(task, limit);
            if ((due || task_known(task, variant->hash)) &&
                !time_yardstick(task, label, variant, error))
                return FALSE;
        }
    }
    return TRUE;
}

/* ---- Starting the search ---- */

static gboolean find_neighbours(Task *task, Store *store, const char *origin, GPtrArray *found,
                                GError **error) {
    const StoreProblem problem = task_store_problem(task);
    json_auto_t *neighbours =
        store_neighbours(store, &task->bench->setup, &problem, NEIGHBOURS, NEIGHBOUR_ROWS, error);
    size_t index;
    json_t *neighbour;
    json_array_foreach (neighbours, index, neighbour) {
        json_object_set_new(neighbour, "origin", json_string(origin));
        g_ptr_array_add(found, json_incref(neighbour));
    }
    return neighbours != NULL;
}

static int compare_distances(const void *left, const void *right) {
    const double a = member_number(*(json_t *const *)left, "distance");
    const double b = member_number(*(json_t *const *)right, "distance");
    return (a > b) - (a < b);
}

static gboolean warm_up(Task *task, GError **error) {
    Session *session = task->session;
    g_autoptr(GPtrArray) neighbours = g_ptr_array_new_with_free_func((GDestroyNotify)json_decref);
    if (!find_neighbours(task, session->store, "database", neighbours, error) ||
        !find_neighbours(task, session->seeds, "built in", neighbours, error))
        return FALSE;
    g_ptr_array_sort(neighbours, compare_distances);
    for (guint i = 0; i < neighbours->len; i++) {
        json_t *neighbour = neighbours->pdata[i], *row;
        g_autofree char *source = g_strdup_printf("%u", i);
        size_t at;
        json_array_foreach (json_object_get(neighbour, "rows"), at, row) {
            const double time_ms = member_number(row, "time_ms");
            search_warm(task->search, source, member_text(row, "template"),
                        json_object_get(row, "params"), time_ms > 0 ? time_ms : SEARCH_FAILED);
        }
        progress_log(session->progress, "%s: warm start from %s %s (%s)", task->title,
                     member_text(neighbour, "target"), member_text(neighbour, "shape"),
                     member_text(neighbour, "origin"));
    }
    return TRUE;
}

static void start_with(Task *task, const char *template_name, json_t *params) {
    SearchPoint point;
    if (search_find(task->search, template_name, params, &point))
        search_start_with(task->search, point);
}

static gboolean start_search(Task *task, GError **error) {
    Session *session = task->session;
    const SessionOptions *options = session->options;
    if (!task_list_spaces(task, error) ||
        (!session->seeds && !(session->seeds = store_open_seeds(error))))
        return FALSE;
    task->search = search_new(task->spaces, options->strategy,
                              (guint32)options->seed ^ g_str_hash(task->title));
    if (!warm_up(task, error))
        return FALSE;
    g_autoptr(GPtrArray) rows = store_rows(session->store, task->id, error);
    g_autoptr(GArray) results = g_array_new(FALSE, FALSE, sizeof(SearchResult));
    for (guint i = 0; rows && i < rows->len; i++) {
        const StoreRow *row = rows->pdata[i];
        const Known *known = task_known(task, row->hash);
        SearchPoint point;
        if (known && search_find(task->search, row->template_name, row->params, &point))
            g_array_append_vals(results, &(SearchResult){point, known->time_ms}, 1);
    }
    search_tell_all(task->search, results);
    size_t index;
    json_t *retry;
    json_array_foreach (task->retries, index, retry)
        start_with(task, member_text(retry, "template"), json_object_get(retry, "params"));
    return rows != NULL;
}

/* What has won on one shape is a good guess for the others. */
static void start_with_other_winners(Task *task) {
    const GPtrArray *tasks = task->session->tasks;
    for (guint i = 0; i < tasks->len; i++) {
        const Task *other = tasks->pdata[i];
        if (task_is_sibling(task, other) && other->champion)
            start_with(task, other->champion->variant->template_name,
                       other->champion->variant->params);
    }
}

/* ---- Batches ---- */

/* The point's variant, or NULL if there is nothing to measure. */
static Variant *generate_point(Task *task, SearchPoint point) {
    const Space *space = task->spaces->pdata[point.space];
    json_auto_t *params = space_params(space, point.point);
    g_autoptr(GError) error = NULL;
    g_autoptr(Variant) variant = task_generate(task, space->template_name, params, &error);
    if (!variant) {
        g_autofree char *text = request_params_text(space->template_name, params);
        (task->complained ? progress_log : progress_say)(task->session->progress,
                                                         "warning: %s: skipping %s: %s",
                                                         task->title, text, error->message);
        task->complained = TRUE;
        task->tried++;
        task->evaluations++;
        search_tell(task->search, point, SEARCH_FAILED);
        return NULL;
    }
    const Known *known = task_known(task, variant->hash);
    if (known)
        search_tell(task->search, point, known->time_ms);
    return known ? NULL : g_steal_pointer(&variant);
}

static gboolean prebuild(Task *task, const GPtrArray *batch, GError **error) {
    WorkerVariant requests[SEARCH_MAX_BATCH];
    for (guint i = 0; i < batch->len; i++)
        requests[i] = request_variant(batch->pdata[i]);
    return batch->len < 2 || worker_prebuild(task->bench->worker, &task->problem, &task->probe,
                                             requests, batch->len, error);
}

static gboolean run_batch(Task *task, double limit, GError **error) {
    Session *session = task->session;
    const double start = session_now(session);
    const double affordable =
        MIN(LONGEST_BATCH, (limit - start) / 2) / MAX(task->evaluation_seconds, 1e-3);
    size_t count = MIN(search_batch_size(task->search), (size_t)evaluations_left(task));
    count = MIN(count, (size_t)MAX(affordable, 1));
    if ((guint)task->tried <= task->spaces->len && has_untimed_landmarks(task))
        count = MIN(count, task->spaces->len);
    SearchPoint points[SEARCH_MAX_BATCH];
    count = search_ask(task->search, points, count);

    g_autoptr(GPtrArray) batch = g_ptr_array_new_with_free_func((GDestroyNotify)variant_unref);
    for (size_t i = 0; i < count; i++) {
        Variant *variant = generate_point(task, points[i]);
        if (variant)
            g_ptr_array_add(batch, variant);
    }
    if (!request_compile(task->bench->worker, batch, FALSE, error) || !prebuild(task, batch, error))
        return FALSE;
    guint done = 0;
    for (; done < batch->len && !session_past(session, limit); done++) {
        Variant *variant = batch->pdata[done];
        g_auto(WorkerResult) result = {0};
        if (task_known(task, variant->hash))
            continue;
        if (!trial_evaluate(task, variant, &result, error) ||
            !task_record(task, variant, &result, FALSE, error))
            return FALSE;
        task->evaluations++;
    }
    if (done > 0)
        task->evaluation_seconds =
            (task->evaluation_seconds + (session_now(session) - start) / done) / 2;
    task_prune(task);
    return TRUE;
}

gboolean explore(Task *task, double until, double limit, GError **error) {
    Session *session = task->session;
    if ((!task->search && !start_search(task, error)) || !time_landmarks(task, limit, error))
        return FALSE;
    start_with_other_winners(task);
    while (explore_can_go_on(task) && !session_past(session, limit)) {
        if (!run_batch(task, limit, error) || !contest_spare_a_race(task, error) ||
            !time_landmarks(task, limit, error))
            return FALSE;
        /* Near the end, the finals are about to do the same. */
        const gboolean ending =
            !explore_can_go_on(task) || session_now(session) + task->vetting_seconds > limit;
        if ((!ending || !task->champion) && !contest_challenge(task, error))
            return FALSE;
        if (session_now(session) >= until)
            break;
    }
    return TRUE;
}
