/* How a list of winners is shown, in the terminal and in the report. */
#ifndef TUNER_REPORT_BEST_H
#define TUNER_REPORT_BEST_H

#include "tuner/terminal/table.h"

/* The columns that suit these rows of query_best, each of which it gives a `note`. */
Column *best_columns(json_t *rows);

/* What to do about shares of the roofline that are missing or too high, or NULL. */
char *best_advice(json_t *rows);

#endif
