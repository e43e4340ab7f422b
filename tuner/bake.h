/* Turns stored winners into C: a header for `bake`, or one op's tables for `run`. */
#ifndef TUNER_BAKE_H
#define TUNER_BAKE_H

#include "db/store.h"
#include "generator/generator.h"

/* A column of a row of store_winners. */
const char *winner_text(json_t *row, const char *key);

/* Whether to use such a row. */
typedef gboolean (*WinnerFilter)(json_t *winner, gconstpointer data);

/* What generator/lua/header.lua needs of `store`, which may be NULL: {winners, baselines,
 * variants}. Fails, with the command that mends it, on a chosen winner that cannot be used. */
json_t *bake_gather(Store *store, Generator *generator, WinnerFilter filter, gconstpointer data,
                    GError **error);

#endif
