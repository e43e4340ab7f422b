/* How a list of winners is shown, in the terminal and in the report. */
#ifndef TUNER_REPORT_BEST_H
#define TUNER_REPORT_BEST_H

#include "db/store.h"
#include "tuner/terminal/table.h"

/* It borrows from a row of query_best. */
typedef struct {
    StoreId problem;
    const char *target, *device;
    gint64 rank;
    gboolean is_default, is_drawn, tie, unconfirmed, stale, own_data;
    gboolean has_work; /* both operations and bytes, so it could have a share of the roofline */
    double roofline;
    json_t *landmarks;
} Best;

Best best_read(const json_t *row);

/* The columns that suit these rows of query_best, each of which it gives a `note`. */
Column *best_columns(json_t *rows);

/* What to do about shares of the roofline that are missing or too high, or NULL. */
char *best_advice(json_t *rows);

#endif
