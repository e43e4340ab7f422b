/* Stores real variants with made-up times, so that tests can bake without tuning. */
#ifndef TESTS_SUPPORT_LEDGER_H
#define TESTS_SUPPORT_LEDGER_H

#include "db/store.h"
#include "generator/generator.h"

/* The compiler options that a baked header must pass. */
#define STRICT "-Wall -Wextra -Wpedantic -Wshadow -Werror -I. "

/* The option that loads the op `affine`. */
#define WITH_AFFINE "--templates \"$TUNE_SOURCE/tests/fixtures/header/affine\""

/* Set `facts` and any of the next two, then call ledger_open. */
typedef struct {
    json_t *facts; /* taken over */
    StoreSetup setup;
    gboolean skips_verification; /* else winners and the device's defaults are stored as verified */
    Store *store;
    Generator *generator;
    StoreId run;
} Ledger;

/* The facts of this machine's first device of a back end, and of an RK3588's processor. */
json_t *ledger_local_device(const char *backend);
json_t *ledger_board(void);

/* Starts a run in results/tune.db. */
void ledger_open(Ledger *ledger, const char *target);
void ledger_close(Ledger *ledger);

/* `params` is a JSON object with single quotes, whose missing members are the default's. */
void ledger_time(Ledger *ledger, const char *op, const char *shape, const char *params,
                 double time_ms);
void ledger_win(Ledger *ledger, const char *op, const char *shape, const char *params,
                double time_ms);

/* Stores the time of the shape's default, with that label. */
void ledger_default(Ledger *ledger, const char *op, const char *shape, double time_ms);

/* A run of its own with one winner, which takes `facts` over. */
void ledger_one_winner(const char *target, json_t *facts, const char *op, const char *shape,
                       const char *params, double time_ms);

#endif
