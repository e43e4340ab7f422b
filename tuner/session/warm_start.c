#include "tuner/session/warm_start.h"

enum { NEIGHBOURS = 6, NEIGHBOUR_TRIALS = 200 };

static GPtrArray *find_neighbours(const Task *task, Store *store, GError **error) {
    const StoreProblem problem = task_store_problem(task);
    return store_neighbours(store, &task->site->setup, &problem, NEIGHBOURS, NEIGHBOUR_TRIALS,
                            error);
}

gboolean warm_start(Search *search, const Task *task, Store *seeds, GError **error) {
    g_autoptr(GPtrArray) own = find_neighbours(task, task->site->store, error);
    g_autoptr(GPtrArray) built_in = own ? find_neighbours(task, seeds, error) : NULL;
    if (!built_in)
        return FALSE;
    g_autoptr(GPtrArray) neighbours = g_ptr_array_new();
    g_ptr_array_extend(neighbours, own, NULL, NULL);
    g_ptr_array_extend(neighbours, built_in, NULL, NULL);
    g_ptr_array_sort(neighbours, store_nearer_first);
    for (guint i = 0; i < neighbours->len; i++) {
        const StoreNeighbour *neighbour = neighbours->pdata[i];
        g_autofree char *source = g_strdup_printf("%u", i);
        for (guint at = 0; at < neighbour->trials->len; at++) {
            const StoreTrial *trial = &g_array_index(neighbour->trials, StoreTrial, at);
            search_warm(search, source, trial->template_name, trial->params,
                        trial->time_ms > 0 ? trial->time_ms : SEARCH_FAILED);
        }
        progress_log(task->site->shared.progress, "%s: warm start from %s %s (%s)", task->title,
                     neighbour->target, neighbour->shape,
                     g_ptr_array_find(own, neighbour, NULL) ? "database" : "built in");
    }
    return TRUE;
}
