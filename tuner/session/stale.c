#include "tuner/session/stale.h"

/* Rows that have the same template, status and staleness. */
typedef struct {
    int checked;
    gboolean changed; /* one of them has just gone stale */
} Group;

static Group *group_of(GHashTable *groups, const StoreRow *row) {
    g_autofree char *key = g_strdup_printf("%d %s %s", row->stale, row->status, row->template_name);
    Group *group = g_hash_table_lookup(groups, key);
    if (!group)
        g_hash_table_insert(groups, g_steal_pointer(&key), group = g_new0(Group, 1));
    return group;
}

static void check_row(const Task *task, StoreRow *row, CurrentRow *current, void *data) {
    g_autoptr(Variant) variant = task_generate(task, row->template_name, row->params, NULL);
    /* Another shape's winner may lie outside this shape's space, and is judged on its own. */
    if (variant || !row->verified || row->champion)
        row->stale = !variant || !g_str_equal(variant->hash, row->hash);
    if (variant && !row->stale)
        current(row, variant, data);
}

static int current_and_fast_first(const void *left, const void *right) {
    const StoreRow *a = *(StoreRow *const *)left, *b = *(StoreRow *const *)right;
    if (a->stale != b->stale)
        return a->stale ? 1 : -1;
    return (a->ranked_ms > b->ranked_ms) - (a->ranked_ms < b->ranked_ms);
}

gboolean stale_find(const Task *task, const GPtrArray *rows, int least, double seconds,
                    CurrentRow *current, void *data, GError **error) {
    Budget *budget = task->site->shared.budget;
    const double until = budget_now(budget) + seconds;
    g_autoptr(GHashTable) groups = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    g_ptr_array_extend(sorted, (GPtrArray *)rows, NULL, NULL);
    g_ptr_array_sort(sorted, current_and_fast_first);
    /* Drawn shapes are many, so there a winner that is current vouches for the slower rows. */
    gboolean is_trusted = FALSE;
    for (guint i = 0; i < sorted->len; i++) {
        StoreRow *row = sorted->pdata[i];
        if (!row->champion && (task->kind == TASK_EARLIER || is_trusted))
            continue;
        if (!budget_tick(budget, error))
            return FALSE;
        Group *group = group_of(groups, row);
        if (row->champion || row->verified || group->checked < least ||
            budget_now(budget) < until) {
            check_row(task, row, current, data);
            group->checked++;
            group->changed |= row->stale;
            is_trusted |= task->kind == TASK_DRAWN && row->champion && !row->stale;
        } else {
            row->stale |= group->changed;
        }
    }
    return TRUE;
}
