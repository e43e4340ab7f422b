/* What the rounds of a race prove: who wins, and how the runners rank.
 *
 * The fastest verified runner wins. A winner that has been through finals keeps its place, though,
 * unless it is beaten by more than the noise (1%, and twice the standard error), or by 1.5 times
 * both in the rounds and before them. Fewer than four rounds cannot show the noise, so they only
 * confirm a lead that the earlier times had too. */
#ifndef TUNER_SESSION_STANDINGS_H
#define TUNER_SESSION_STANDINGS_H

#include "runtime/client/worker.h"

/* In fewer rounds than this, one burst of load could decide a race. */
enum { STANDINGS_TRUSTED_ROUNDS = 4 };

/* A ratio of two times that no number of rounds would overturn. */
#define STANDINGS_WIDE_LEAD 1.5

typedef struct {
    void *entrant; /* the caller's */
    gboolean can_win;
    gboolean is_holder;  /* it is the winner so far */
    double earlier_ms;   /* its ranked time before the race */
    WorkerResult result; /* with a sample for each round */
    double holder_ms;    /* the holder's time in the heat that this one went out in, or 0 */
    double ranked_ms;    /* this and the next are set by standings_rank */
    gboolean tied;       /* it cannot be told from the winner */
} Runner;

void standings_add_round(Runner *runner, double time_ms);

gboolean standings_are_trusted(const Runner *runner);

/* Puts the runners (Runner *) that can win first, and the fastest foremost. */
void standings_sort(GPtrArray *field);

/* The holder among some runners, or NULL. */
Runner *standings_holder(const GPtrArray *field);

/* Whether one that can win is a wide lead ahead of all the others, in the rounds and before. */
gboolean standings_have_runaway(const GPtrArray *field);

/* Whether more rounds would change neither the fastest runner that can win nor its time. */
gboolean standings_are_clear(const GPtrArray *field);

/* Whether a runner takes the place of the holder (or NULL), which `is_settled` if it has been
 * through finals. */
gboolean standings_beats(const Runner *runner, const Runner *holder, gboolean is_settled);

/* Ranks every runner of a race, those of the heats too. A machine's speed wanders between one set
 * of rounds and the next. The holder runs in them all, so ratios to it put every time on one scale,
 * on which it keeps its best time, as load only ever adds. None that could have won ranks ahead of
 * `winner` (or NULL). Too few rounds leave the ranks as they were. */
void standings_rank(const GPtrArray *runners, const Runner *winner);

#endif
