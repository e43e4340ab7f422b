/* Turns stored winners into C: a header for `bake`, or one op's tables for `run`. */
#ifndef TUNER_BAKE_BAKE_H
#define TUNER_BAKE_BAKE_H

#include "db/row.h"
#include "db/store.h"
#include "generator/generator.h"
#include "tuner/terminal/cli.h"

/* Whether to use a row of store_winners. */
typedef gboolean (*WinnerFilter)(json_t *winner, gconstpointer data);

/* What generator/lua/bake/header.lua needs of `store`, which may be NULL: {winners, baselines,
 * findings}. It holds no code. Fails if a chosen winner's op cannot be loaded. */
json_t *bake_gather(Store *store, Generator *generator, WinnerFilter filter, gconstpointer data,
                    GError **error);

/* Says which winners of what header.lua returned do not ship or are stale, and the commands that
 * mend them. Those have the database and templates of `options`. */
void bake_warn(json_t *baked, const CliOptions *options);

#endif
