/* What a race proves, on made-up rounds. */
#include "tuner/session/standings.h"

#include <criterion/criterion.h>

enum { VARIANTS = 5, DEFAULT = 0 };

static Variant variants[VARIANTS] = {
    {.hash = "a"}, {.hash = "b"}, {.hash = "c"}, {.hash = "d"}, {.hash = "e"}};
static Entry entries[VARIANTS];
static Runner runners[VARIANTS];
static Bench bench;
static Task task = {.bench = &bench};

static void set_up(void) {
    bench.barred = g_hash_table_new(g_str_hash, g_str_equal);
    task.labels = g_hash_table_new(g_str_hash, g_str_equal);
    g_hash_table_insert(task.labels, "default", variants[DEFAULT].hash);
    task.entries = g_ptr_array_new();
    for (int i = 0; i < VARIANTS; i++)
        g_ptr_array_add(task.entries, &entries[i]);
}

TestSuite(standings, .init = set_up);

/* The first is the default, and the second the champion. */
static void store_times(const double *times) {
    for (int i = 0; i < VARIANTS; i++) {
        entries[i] = (Entry){.variant = &variants[i], .time_ms = times[i], .eligible = TRUE};
        runners[i] = (Runner){.entry = &entries[i]};
    }
    task.champion = &entries[1];
}

static void run(int index, int rounds, double time_ms) {
    while (rounds--)
        standings_add_round(&runners[index], time_ms);
}

/* Crowns and stores as a race does, among the runners that have rounds. */
static void conclude(RaceRules rules) {
    g_autoptr(GPtrArray) field = g_ptr_array_new(), losers = g_ptr_array_new();
    for (int i = 0; i < VARIANTS; i++)
        if (runners[i].result.sample_count)
            g_ptr_array_add(runners[i].holder_ms > 0 ? losers : field, &runners[i]);
    standings_sort(field);
    Runner *holder = standings_holder(&task, field), *winner = holder;
    for (guint i = 0; winner == holder && field->pdata[i] != holder; i++)
        if (standings_beats(&task, rules, field->pdata[i], holder))
            winner = field->pdata[i];
    standings_settle(&task, rules, field, losers, winner);
    for (int i = 0; i < VARIANTS; i++)
        if (runners[i].result.sample_count && !runners[i].kept)
            entries[i].time_ms = runners[i].result.time_ms;
    task.champion = winner->entry;
}

Test(standings, one_disturbed_round_changes_nothing) {
    store_times((double[]){3, 1, 1.1, 9, 9});
    run(DEFAULT, 1, 3);
    run(1, 1, 4.4);
    run(2, 1, 1.1);
    conclude((RaceRules){.decisive = TRUE});
    cr_expect_eq(task.champion, &entries[1]);
    cr_expect(entries[DEFAULT].time_ms == 3 && entries[1].time_ms == 1);
}

Test(standings, one_round_confirms_a_lead_but_does_not_widen_it) {
    store_times((double[]){3, 2, 1.5, 9, 9});
    run(1, 1, 8);
    run(2, 1, 4);
    conclude((RaceRules){.decisive = TRUE});
    cr_expect_eq(task.champion, &entries[2]);
    cr_expect_eq(entries[2].time_ms, 1.5);
}

Test(standings, load_does_not_count_against_a_default_that_sat_out) {
    store_times((double[]){3, 2, 1.9, 9, 9});
    run(1, 8, 8);
    run(2, 8, 6);
    conclude((RaceRules){.decisive = TRUE});
    cr_expect_eq(task.champion, &entries[2]);
    cr_expect_eq(entries[2].time_ms, 1.5);
}

Test(standings, a_lucky_first_time_gives_way_to_the_rounds) {
    store_times((double[]){3, 2, 1, 9, 9});
    run(1, 8, 2.1);
    run(2, 8, 2.5);
    conclude((RaceRules){.decisive = TRUE});
    cr_expect(entries[1].time_ms == 2.1 && fabs(entries[2].time_ms - 2.5) < 1e-9);
}

Test(standings, an_earlier_winner_holds_against_a_tie) {
    store_times((double[]){3, 2, 1, 9, 9});
    task.inherited = TRUE;
    run(1, 8, 2);
    run(2, 8, 1.99);
    conclude((RaceRules){.decisive = TRUE});
    cr_expect_eq(task.champion, &entries[1]);
    cr_expect(runners[2].tied && entries[2].time_ms == 2);
}

Test(standings, rounds_stop_once_more_would_tell_nothing) {
    store_times((double[]){3, 2, 2, 9, 9});
    g_autoptr(GPtrArray) field = g_ptr_array_new();
    for (int i = 0; i < 3; i++)
        g_ptr_array_add(field, &runners[i]);
    for (int round = 0; round < 8; round++) {
        cr_expect_eq(round > 0 && standings_are_clear(field), round >= STANDINGS_TRUSTED_ROUNDS);
        run(DEFAULT, 1, 3 + 0.1 * round);
        run(1, 1, 2);
        run(2, 1, 2.001);
    }
    for (int round = 0; round < 32; round++)
        run(2, 1, 1.9 + 0.05 * round);
    cr_expect_not(standings_are_clear(field));
}

/* Any rules, field, number of rounds and load. */
Test(standings, a_winner_was_ahead_and_is_never_stored_behind_the_default) {
    for (guint32 seed = 0; seed < 20000; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        double times[VARIANTS];
        for (int i = 0; i < VARIANTS; i++)
            times[i] = g_rand_double_range(random, 1, 2);
        times[DEFAULT] = MAX(times[DEFAULT], times[1]);
        store_times(times);
        entries[1].final = g_rand_boolean(random);
        task.inherited = g_rand_boolean(random);
        const int rounds = g_rand_int_range(random, 1, 8);
        const double load = g_rand_double_range(random, 1, 4);
        for (int i = 0; i < VARIANTS; i++) {
            const int part = i == 1 ? 2 : g_rand_int_range(random, 0, 4); /* none, a heat, all */
            for (int round = 0; part > 0 && round < rounds; round++)
                run(i, 1, times[i] * g_rand_double_range(random, 0.9, load));
            runners[i].holder_ms =
                part == 1 ? times[1] * g_rand_double_range(random, 0.9, load) : 0;
        }
        double raced[VARIANTS];
        for (int i = 0; i < VARIANTS; i++)
            raced[i] = runners[i].result.time_ms;
        conclude((RaceRules){0, g_rand_boolean(random), g_rand_boolean(random)});
        cr_assert_leq(task.champion->time_ms, entries[DEFAULT].time_ms, "seed %u", seed);
        cr_assert(task.champion == &entries[1] || raced[task.champion - entries] < raced[1]);
    }
}
