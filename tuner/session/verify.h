/* The stage that decides what a variant may ship for. A variant is verified, compiled alone, for
 * one combination of choices at a time, and each outcome is stored for `bake` to read. */
#ifndef TUNER_SESSION_VERIFY_H
#define TUNER_SESSION_VERIFY_H

#include "tuner/session/task.h"

/* What one site has found out, in this run and earlier ones, under today's references. */
typedef struct Verifier Verifier;

Verifier *verifier_new(Site *site, GError **error);
void verifier_free(Verifier *verifier);

/* A variant that was wrong or crashed on any shape can win on none. */
void verifier_bar(Verifier *verifier, const Op *op, const char *hash);
gboolean verifier_is_barred(const Verifier *verifier, const Op *op, const char *hash);

/* Lifts the bars of the variants whose wrong answers the store has forgotten. */
gboolean verifier_reload(Verifier *verifier, GError **error);

gboolean verifier_has_passed(const Verifier *verifier, const Shape *shape, const char *hash);

/* Verifies a variant for a shape's choices, around its sizes, and wherever it had a fault before.
 * With a prepared op, it must pass every other call on the handle too. */
gboolean verifier_check(Verifier *verifier, const Shape *shape, const Variant *variant,
                        WorkerResult *result, GError **error);

/* Where an op's time depends on the data, times a variant and the default on the op's other kind.
 * A variant that takes much longer there gets the verdict `slow`; else `result` stays as it is. On
 * drawn shapes, which are many, a variant that has passed once is not timed again. */
gboolean verifier_check_other_data(Verifier *verifier, const Task *task, const Variant *variant,
                                   WorkerResult *result, GError **error);

/* Verifies the winner of a shape for every other choice that a header could send it. It is kept
 * from those that it fails, with a warning. If it `is_new` to the shape, choices that it passed
 * elsewhere are tried around these sizes too. */
gboolean verifier_check_reach(Verifier *verifier, const Shape *shape, const Variant *winner,
                              gboolean is_new, GError **error);

/* The same for the defaults of a shape's op, where they are the user's. */
gboolean verifier_check_defaults(Verifier *verifier, const Shape *shape, GError **error);

/* About how long verifier_check_reach would take. */
double verifier_reach_seconds(Verifier *verifier, const Shape *shape, const Variant *winner);

#endif
