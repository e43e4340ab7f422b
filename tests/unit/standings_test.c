/* What a race proves, on made-up rounds. */
#include "tuner/session/standings.h"

#include <criterion/criterion.h>
#include <math.h>

enum { VARIANTS = 5, DEFAULT = 0, HOLDER = 1 };

static Runner runners[VARIANTS];
static double ranks[VARIANTS];

static void store_times(const double *times) {
    for (int i = 0; i < VARIANTS; i++) {
        runners[i] = (Runner){.can_win = TRUE, .is_holder = i == HOLDER, .earlier_ms = times[i]};
        ranks[i] = times[i];
    }
}

static void run(int index, int rounds, double time_ms) {
    while (rounds--)
        standings_add_round(&runners[index], time_ms);
}

/* Ranks the runners that have rounds as a race does, and returns the winner. */
static int conclude(gboolean is_settled) {
    g_autoptr(GPtrArray) field = g_ptr_array_new(), all = g_ptr_array_new();
    for (int i = 0; i < VARIANTS; i++) {
        if (runners[i].result.sample_count)
            g_ptr_array_add(all, &runners[i]);
        if (runners[i].result.sample_count && !runners[i].holder_ms)
            g_ptr_array_add(field, &runners[i]);
    }
    standings_sort(field);
    const Runner *holder = standings_holder(field), *winner = holder;
    for (guint i = 0; winner == holder && field->pdata[i] != holder; i++)
        if (standings_beats(field->pdata[i], holder, is_settled))
            winner = field->pdata[i];
    standings_rank(all, winner);
    for (int i = 0; i < VARIANTS; i++)
        if (runners[i].result.sample_count)
            ranks[i] = runners[i].ranked_ms;
    return (int)(winner - runners);
}

Test(standings, one_disturbed_round_changes_nothing) {
    store_times((double[]){3, 1, 1.1, 9, 9});
    run(DEFAULT, 1, 3);
    run(HOLDER, 1, 4.4);
    run(2, 1, 1.1);
    cr_expect_eq(conclude(FALSE), HOLDER);
    cr_expect(ranks[DEFAULT] == 3 && ranks[HOLDER] == 1);
}

Test(standings, one_round_confirms_a_lead_but_does_not_widen_it) {
    store_times((double[]){3, 2, 1.5, 9, 9});
    run(HOLDER, 1, 8);
    run(2, 1, 4);
    cr_expect_eq(conclude(TRUE), HOLDER);
    cr_expect_eq(conclude(FALSE), 2);
    cr_expect_eq(ranks[2], 1.5);
}

Test(standings, load_does_not_count_against_a_default_that_sat_out) {
    store_times((double[]){3, 2, 1.9, 9, 9});
    run(HOLDER, 8, 8);
    run(2, 8, 6);
    cr_expect_eq(conclude(FALSE), 2);
    cr_expect_eq(ranks[2], 1.5);
    cr_expect_eq(runners[2].result.time_ms, 6, "its time stays as it was measured");
}

Test(standings, a_lucky_first_time_gives_way_to_the_rounds) {
    store_times((double[]){3, 2, 1, 9, 9});
    run(HOLDER, 8, 2.1);
    run(2, 8, 2.5);
    cr_expect_eq(conclude(FALSE), HOLDER);
    cr_expect(runners[HOLDER].result.time_ms == 2.1 && runners[2].result.time_ms == 2.5);
    cr_expect(fabs(ranks[2] / ranks[HOLDER] - 2.5 / 2.1) < 1e-9);
}

Test(standings, an_earlier_winner_holds_against_a_tie) {
    store_times((double[]){3, 2, 1, 9, 9});
    run(HOLDER, 8, 2);
    run(2, 8, 1.99);
    cr_expect_eq(conclude(TRUE), HOLDER);
    cr_expect(runners[2].tied && ranks[2] == 2 && runners[2].result.time_ms == 1.99);
}

Test(standings, rounds_stop_once_more_would_tell_nothing) {
    store_times((double[]){3, 2, 2, 9, 9});
    g_autoptr(GPtrArray) field = g_ptr_array_new();
    for (int i = 0; i < 3; i++)
        g_ptr_array_add(field, &runners[i]);
    for (int round = 0; round < 8; round++) {
        cr_expect_eq(round > 0 && standings_are_clear(field), round >= STANDINGS_TRUSTED_ROUNDS);
        run(DEFAULT, 1, 3 + 0.1 * round);
        run(HOLDER, 1, 2);
        run(2, 1, 2.001);
    }
    for (int round = 0; round < 32; round++)
        run(2, 1, 1.9 + 0.05 * round);
    cr_expect_not(standings_are_clear(field));
}

/* Any holder, field, number of rounds and load. */
Test(standings, a_winner_was_ahead_and_is_never_ranked_behind_the_default) {
    for (guint32 seed = 0; seed < 20000; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        double times[VARIANTS];
        for (int i = 0; i < VARIANTS; i++)
            times[i] = g_rand_double_range(random, 1, 2);
        times[DEFAULT] = MAX(times[DEFAULT], times[HOLDER]);
        store_times(times);
        const int rounds = g_rand_int_range(random, 1, 8);
        const double load = g_rand_double_range(random, 1, 4);
        for (int i = 0; i < VARIANTS; i++) {
            const int part =
                i == HOLDER ? 2 : g_rand_int_range(random, 0, 4); /* none, a heat, all */
            for (int round = 0; part > 0 && round < rounds; round++)
                run(i, 1, times[i] * g_rand_double_range(random, 0.9, load));
            runners[i].holder_ms =
                part == 1 ? times[HOLDER] * g_rand_double_range(random, 0.9, load) : 0;
        }
        const int winner = conclude(g_rand_boolean(random));
        cr_assert_leq(ranks[winner], ranks[DEFAULT], "seed %u", seed);
        cr_assert(winner == HOLDER ||
                  runners[winner].result.time_ms < runners[HOLDER].result.time_ms);
    }
}
