/* One space as the search sees it: its points by their values, and which of them are taken. */
#ifndef TUNER_SEARCH_GRID_H
#define TUNER_SEARCH_GRID_H

#include "generator/generator.h"

enum {
    GRID_TAKEN = 1, /* handed out or told */
    GRID_TOLD = 2,
    GRID_LISTED = 4, /* a candidate for the choice being made */
};

/* In a row, a parameter whose value is not known. Spaces have at most 255 values. */
enum { GRID_UNKNOWN = 255 };

typedef struct {
    const Space *space;
    guint8 *flags; /* for each point */
    size_t free_count;
    size_t slot_mask;
} Grid;

void grid_init(Grid *grid, Space *space);
void grid_clear(Grid *grid);

static inline const guint8 *grid_row(const Grid *grid, size_t point) {
    return grid->space->points + point * grid->space->param_count;
}

static inline size_t grid_value_count(const Grid *grid, size_t param) {
    return json_array_size(grid->space->params[param].values);
}

guint64 grid_hash(const Grid *grid, const guint8 *row);

/* The point with this row of value indexes, or -1. */
gssize grid_find(const Grid *grid, const guint8 *row);

/* Writes the row closest to `params`, and returns whether it has exactly their values. */
gboolean grid_nearest_row(const Grid *grid, json_t *params, guint8 *row);

/* Marks a point as taken, and returns whether it was free. */
gboolean grid_take(Grid *grid, size_t point);

/* A free point, each as likely as any other. There must be one. */
size_t grid_random_point(const Grid *grid, GRand *random);

#endif
