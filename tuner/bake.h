/* Turns stored winners into C: a header for `bake`, or one op's tables for `run`. */
#ifndef TUNER_BAKE_H
#define TUNER_BAKE_H

#include "db/row.h"
#include "db/store.h"
#include "generator/generator.h"

/* Whether to use a row of store_winners. */
typedef gboolean (*WinnerFilter)(json_t *winner, gconstpointer data);

/* What generator/lua/header.lua needs of `store`, which may be NULL: {winners, baselines,
 * variants}. Fails, with the command that mends it, on a chosen winner that cannot be used. */
json_t *bake_gather(Store *store, Generator *generator, WinnerFilter filter, gconstpointer data,
                    GError **error);

#endif
