#include "tuner/session/warm_start.h"

#include "runtime/machine/json.h"

enum { NEIGHBOURS = 6, NEIGHBOUR_ROWS = 200 };

static gboolean find_neighbours(const Task *task, Store *store, const char *origin,
                                GPtrArray *found, GError **error) {
    const StoreProblem problem = task_store_problem(task);
    json_auto_t *neighbours =
        store_neighbours(store, &task->site->setup, &problem, NEIGHBOURS, NEIGHBOUR_ROWS, error);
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

gboolean warm_start(Search *search, const Task *task, Store *seeds, GError **error) {
    g_autoptr(GPtrArray) neighbours = g_ptr_array_new_with_free_func((GDestroyNotify)json_decref);
    if (!find_neighbours(task, task->site->store, "database", neighbours, error) ||
        !find_neighbours(task, seeds, "built in", neighbours, error))
        return FALSE;
    g_ptr_array_sort(neighbours, compare_distances);
    for (guint i = 0; i < neighbours->len; i++) {
        json_t *neighbour = neighbours->pdata[i], *row;
        g_autofree char *source = g_strdup_printf("%u", i);
        size_t at;
        json_array_foreach (json_object_get(neighbour, "rows"), at, row) {
            const double time_ms = member_number(row, "time_ms");
            search_warm(search, source, member_text(row, "template"),
                        json_object_get(row, "params"), time_ms > 0 ? time_ms : SEARCH_FAILED);
        }
        progress_log(task->site->shared.progress, "%s: warm start from %s %s (%s)", task->title,
                     member_text(neighbour, "target"), member_text(neighbour, "shape"),
                     member_text(neighbour, "origin"));
    }
    return TRUE;
}
