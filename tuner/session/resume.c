/* Takes up a task's stored results, and finds those whose code has changed. */
#include "tuner/session/state.h"

/* Only generating a row's text shows whether it is stale, and a night's rows take a minute. So the
 * rows that matter are checked, and the rest for this share of the run. */
#define CHECKING_SHARE 0.02
#define SECONDS_PER_EVALUATION 0.5 /* for a run that --evals ends */

/* Rows that have the same template, status and staleness. */
typedef struct {
    int checked;
    gboolean changed; /* one of them has just gone stale */
} Group;

static void try_again(Task *task, const StoreRow *row) {
    json_array_append_new(
        task->retries, json_pack("{sssO}", "template", row->template_name, "params", row->params));
}

static Group *group_of(GHashTable *groups, const StoreRow *row) {
    g_autofree char *key = g_strdup_printf("%d %s %s", row->stale, row->status, row->template_name);
    Group *group = g_hash_table_lookup(groups, key);
    if (!group)
        g_hash_table_insert(groups, g_steal_pointer(&key), group = g_new0(Group, 1));
    return group;
}

/* Sets whether the row is stale, and if it is not, enters it for the races to come. */
static void check_row(Task *task, StoreRow *row) {
    g_autoptr(Variant) variant = task_generate(task, row->template_name, row->params, NULL);
    /* Another shape's winner may lie outside this shape's space, and is judged on its own. */
    if (variant || !row->verified || row->champion)
        row->stale = !variant || !g_str_equal(variant->hash, row->hash);
    if (row->stale && row->champion)
        try_again(task, row);
    if (row->stale || !variant || !g_str_equal(row->status, "ok"))
        return;
    Entry *entry = task_note(task, variant, row->time_ms, row->spread);
    entry->final = row->final;
    if (row->champion && !row->barred) {
        task->champion = entry;
        task->inherited = entry->eligible = TRUE;
        task->session->has_winner |= task->kind == TASK_SEARCH;
    }
    task_prune(task);
}

static int compare_rows(const void *left, const void *right) {
    const StoreRow *a = *(StoreRow *const *)left, *b = *(StoreRow *const *)right;
    if (a->stale != b->stale)
        return a->stale ? 1 : -1;
    return (a->time_ms > b->time_ms) - (a->time_ms < b->time_ms);
}

static double checking_seconds(const Session *session) {
    const int evaluations = session->options->evaluations;
    const double share = session->budget / session->tasks->len;
    return CHECKING_SHARE *
           (evaluations ? MIN(share, evaluations * SECONDS_PER_EVALUATION) : share);
}

/* A row that there is no time for is taken to be stale if one of its group has just become so. */
static gboolean check_rows(Task *task, const GPtrArray *rows, GError **error) {
    Session *session = task->session;
    const double until = session_now(session) + checking_seconds(session);
    g_autoptr(GHashTable) groups = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    g_ptr_array_extend(sorted, (GPtrArray *)rows, NULL, NULL);
    g_ptr_array_sort(sorted, compare_rows);
    for (guint i = 0; i < sorted->len; i++) {
        StoreRow *row = sorted->pdata[i];
        Group *group = group_of(groups, row);
        if (!session_tick(session, error))
            return FALSE;
        const gboolean due =
            row->verified || group->checked < TASK_KEPT_ENTRIES || session_now(session) < until;
        if (row->champion || (due && task->kind != TASK_EARLIER)) {
            check_row(task, row);
            group->checked++;
            group->changed |= row->stale;
        } else if (task->kind != TASK_EARLIER) {
            row->stale |= group->changed;
        }
    }
    return TRUE;
}

static gboolean forget_retried(Task *task, StoreId id, GError **error) {
    char *const *statuses = task->session->options->retry;
    if (!statuses)
        return TRUE;
    g_autoptr(GPtrArray) rows = store_rows(task->session->store, id, error);
    if (!rows)
        return FALSE;
    for (guint i = 0; i < rows->len; i++)
        if (g_strv_contains((const char *const *)statuses, ((StoreRow *)rows->pdata[i])->status))
            try_again(task, rows->pdata[i]);
    for (char *const *status = statuses; *status; status++)
        if (store_retry(task->session->store, id, *status, error) < 0)
            return FALSE;
    return TRUE;
}

gboolean task_open(Task *task, GError **error) {
    Store *store = task->session->store;
    const StoreProblem problem = task_store_problem(task);
    const StoreId id = store_add_problem(store, task->bench->run, &problem, error);
    if (!id || (task->kind != TASK_EARLIER && !forget_retried(task, id, error)))
        return FALSE;
    g_autoptr(GPtrArray) rows = store_rows(store, id, error);
    if (!rows)
        return FALSE;
    for (guint i = 0; i < rows->len; i++) {
        const StoreRow *row = rows->pdata[i];
        if (row->barred)
            g_hash_table_add(task->bench->barred, g_strdup(row->hash));
    }
    if (!check_rows(task, rows, error))
        return FALSE;
    for (guint i = 0; i < rows->len; i++) {
        const StoreRow *row = rows->pdata[i];
        if (!row->stale && row->verified)
            task_set_vetted(task, row->hash);
        if (!row->stale)
            task_remember(task, row->hash, row->status, row->time_ms, row->verified);
    }
    task->id = id;
    if (rows->len == 0)
        return TRUE;
    progress_log(task->session->progress, "%s: resuming with %d results, and %d stale", task->title,
                 task->tried, (int)rows->len - task->tried);
    return store_save_stale(store, id, rows, error);
}
