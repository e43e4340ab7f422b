#include "tuner/search/grid.h"

#include <math.h>
#include <string.h>

guint64 grid_hash(const Grid *grid, const guint8 *row) {
    guint64 hash = 0;
    for (size_t param = 0; param < grid->space->param_count; param++)
        hash = (hash + row[param] + 1) * 0x9E3779B97F4A7C15U;
    return hash ^ (hash >> 32);
}

/* The slot that holds this row, or the empty one where it belongs. */
static guint32 *find_slot(const Grid *grid, const guint8 *row) {
    for (size_t slot = grid_hash(grid, row);; slot++) {
        guint32 *entry = &grid->space->slots[slot & grid->slot_mask];
        if (!*entry || memcmp(grid_row(grid, *entry - 1), row, grid->space->param_count) == 0)
            return entry;
    }
}

void grid_init(Grid *grid, Space *space) {
    size_t slot_count = (size_t)1 << g_bit_storage(space->point_count * 3 / 2);
    *grid = (Grid){.space = space,
                   .flags = g_new0(guint8, space->point_count),
                   .free_count = space->point_count,
                   .slot_mask = slot_count - 1};
    if (space->slots)
        return;
    /* A hash table of point + 1 by row, at a third of GHashTable's size. */
    space->slots = g_new0(guint32, slot_count);
    for (size_t point = 0; point < space->point_count; point++)
        *find_slot(grid, grid_row(grid, point)) = (guint32)point + 1;
}

void grid_clear(Grid *grid) {
    g_free(grid->flags);
}

gssize grid_find(const Grid *grid, const guint8 *row) {
    return (gssize)*find_slot(grid, row) - 1;
}

/* 0 for equal values, and infinite for those that cannot be compared. */
static double value_distance(json_t *a, json_t *b) {
    if (!json_is_number(a) || !json_is_number(b))
        return json_equal(a, b) ? 0 : INFINITY;
    double x = json_number_value(a), y = json_number_value(b);
    return fabs(x - y) / (fabs(x) + fabs(y) + 1);
}

gboolean grid_nearest_row(const Grid *grid, json_t *params, guint8 *row) {
    gboolean exact = TRUE;
    for (size_t param = 0; param < grid->space->param_count; param++) {
        json_t *wanted = json_object_get(params, grid->space->params[param].name), *value;
        double least = INFINITY;
        size_t index;
        row[param] = GRID_UNKNOWN;
        json_array_foreach (grid->space->params[param].values, index, value) {
            double distance = value_distance(value, wanted);
            if (distance < least) {
                least = distance;
                row[param] = (guint8)index;
            }
        }
        exact &= least == 0;
    }
    return exact;
}

gboolean grid_take(Grid *grid, size_t point) {
    if (grid->flags[point] & GRID_TAKEN)
        return FALSE;
    grid->flags[point] |= GRID_TAKEN;
    grid->free_count--;
    return TRUE;
}

size_t grid_random_point(const Grid *grid, GRand *random) {
    enum { DRAWS = 1000 };
    for (int draw = 0; draw < DRAWS; draw++) {
        size_t point = g_rand_int_range(random, 0, (gint32)grid->space->point_count);
        if (!(grid->flags[point] & GRID_TAKEN))
            return point;
    }
    size_t skip = g_rand_int_range(random, 0, (gint32)grid->free_count);
    for (size_t point = 0;; point++)
        if (!(grid->flags[point] & GRID_TAKEN) && skip-- == 0)
            return point;
}
