/* Which variants `bake` keeps. */
#include "generator/generator.h"

#include <criterion/criterion.h>

static Generator *generator;

static void start(void) {
    cr_assert((generator = generator_new(NULL, NULL)));
}

static void stop(void) {
    generator_free(generator);
}

TestSuite(prune, .init = start, .fini = stop);

enum { ITEMS = 8, NEEDS = 12 };

static gboolean meets_all(const unsigned *needs, unsigned chosen) {
    for (int need = 0; need < NEEDS; need++)
        if (!(needs[need] & chosen))
            return FALSE;
    return TRUE;
}

Test(prune, the_cover_is_as_small_as_the_best_of_all_subsets) {
    g_autoptr(GRand) random = g_rand_new_with_seed(21);
    for (int round = 0; round < 100; round++) {
        unsigned needs[NEEDS] = {0};
        json_t *lists = json_array();
        for (int need = 0; need < NEEDS; need++) {
            json_t *list = json_array();
            for (int item = 0; item < ITEMS; item++) {
                if (g_rand_int_range(random, 0, 3) == 0 || (item == ITEMS - 1 && !needs[need])) {
                    needs[need] |= 1U << item;
                    json_array_append_new(list, json_sprintf("%d", item));
                }
            }
            json_array_append_new(lists, list);
        }
        json_auto_t *cover =
            generator_call(generator, "cover", "smallest", json_pack("[o]", lists), NULL);
        unsigned chosen = 0;
        for (int item = 0; item < ITEMS; item++)
            chosen |= json_object_get(cover, (char[]){(char)('0' + item), 0}) ? 1U << item : 0;
        cr_assert(meets_all(needs, chosen));
        for (unsigned other = 0; other < 1U << ITEMS; other++)
            cr_assert(__builtin_popcount(other) >= __builtin_popcount(chosen) ||
                      !meets_all(needs, other));
    }
}

/* Variant i wins shape i, and all shapes share one handle. Variant a has a layout of its own. */
static char *served(const double times[3][3], gboolean prepared, double default_ms) {
    json_t *winners = json_array(), *variants = json_object();
    const char *const names[] = {"a", "b", "c"};
    for (int shape = 0; shape < 3; shape++) {
        json_t *row = json_array();
        for (int other = 0; other < 3; other++) {
            const double time = times[shape][other];
            size_t place = 0;
            for (int earlier = 0; earlier < other; earlier++)
                place += times[shape][earlier] > 0 && times[shape][earlier] <= time;
            if (time > 0)
                json_array_insert_new(
                    row, place, json_pack("{sssf}", "variant", names[other], "time_ms", time));
        }
        json_array_append_new(winners, json_pack("{sssfsfsos{si}}", "variant", names[shape],
                                                 "time_ms", times[shape][shape], "default_ms",
                                                 default_ms, "times", row, "fields", "n", 1));
        json_object_set_new(variants, names[shape],
                            json_pack("{ss?}", "layout_hash",
                                      !prepared ? NULL
                                      : shape   ? "packed"
                                                : "plain"));
    }
    json_t *op = json_pack("{sbs[{sssb}]}", "prepared", prepared, "fields", "name", "n", "prepare",
                           prepared);
    json_auto_t *lists = generator_call(generator, "prune", "choose",
                                        json_pack("[ooo]", op, winners, variants), NULL);
    GString *text = g_string_new(NULL);
    for (size_t shape = 0; shape < 3; shape++) {
        size_t index;
        json_t *time;
        json_array_foreach (json_array_get(lists, shape), index, time)
            g_string_append(text, json_string_value(json_object_get(time, "variant")));
        g_string_append_c(text, shape < 2 ? ' ' : '.');
    }
    return g_string_free(text, FALSE);
}

static void expect(const double times[3][3], gboolean prepared, const char *expected) {
    g_autofree char *got = served(times, prepared, 1000);
    cr_assert_str_eq(got, expected);
}

Test(prune, a_variant_within_three_percent_stands_in_for_the_winner) {
    expect((double[3][3]){{100, 102.9, 150}, {150, 100, 150}, {150, 102.9, 100}}, FALSE, "b b b.");
    expect((double[3][3]){{100, 103.1, 150}, {150, 100, 150}, {150, 102.9, 100}}, FALSE, "a b b.");
    expect((double[3][3]){{100, -1, 150}, {150, 100, 150}, {150, -1, 100}}, FALSE, "a b c.");
}

Test(prune, a_variant_slower_than_the_default_does_not_stand_in) {
    const double times[3][3] = {{100, 102, 150}, {150, 100, 150}, {150, 101, 100}};
    g_autofree char *got = served(times, FALSE, 101.5);
    cr_assert_str_eq(got, "a b b.");
}

Test(prune, a_handle_has_a_variant_of_its_layout_for_every_shape) {
    expect((double[3][3]){{100, 300, 120}, {400, 100, 101}, {400, 101, 100}}, TRUE, "ac ca ca.");
}
