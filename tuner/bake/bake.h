/* Turns stored winners into C: a header for `bake`, or one op's tables for `run`. */
#ifndef TUNER_BAKE_BAKE_H
#define TUNER_BAKE_BAKE_H

#include "db/store.h"
#include "generator/generator.h"
#include "tuner/terminal/cli.h"

/* What generator/lua/bake/header.lua needs of a database. It holds no code. */
typedef struct {
    GPtrArray *winners; /* StoreWinner * */
    json_t *findings;   /* as store_findings gives them; the record owns it */
    json_t *record;     /* {winners, baselines, findings} */
} Stored;

void stored_clear(Stored *stored);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Stored, stored_clear)

typedef gboolean WinnerFilter(const StoreWinner *winner, const void *data);

/* Fills a zeroed `stored` from `store`, which may be NULL. Fails if the op of a winner that passes
 * the filter cannot be loaded. */
gboolean bake_gather(Store *store, Generator *generator, WinnerFilter *filter, const void *data,
                     Stored *stored, GError **error);

typedef struct {
    json_t *record; /* owns the rest */
    const char *text;
    gint64 shapes, variants;
    json_t *unverified; /* in place of all that, a default of the user's to verify first */
} Baked;

void baked_clear(Baked *baked);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Baked, baked_clear)

/* Takes over a record, which may be NULL, in place of what `baked` holds. Says if there was one. */
gboolean baked_read(Baked *baked, json_t *record);

/* The same with the record of a call of header.lua, made as generator_call does. */
gboolean bake_text(Generator *generator, const char *function, json_t *arguments, Baked *baked,
                   GError **error);

/* Says which winners do not ship or are stale, and the commands that mend them. Those have the
 * database and templates of `options`. */
void bake_warn(const Baked *baked, const CliOptions *options);

/* Says which ops have no kernel at all, as a user's own have until a run has verified one. */
void bake_warn_of_ops(const Baked *baked, const CliOptions *options);

/* For each of `shapes`, the variant that a header baked now would run on the device of `target`,
 * were the winners of `held_out` not stored: {hash, template, params, is_default}, or false where
 * none serves. Both are lists of shapes as text, the second in their canonical form. A handle is
 * taken to have full hints. */
json_t *bake_picks(Store *store, Generator *generator, const char *op, const char *target,
                   json_t *device_facts, json_t *shapes, json_t *held_out, GError **error);

#endif
