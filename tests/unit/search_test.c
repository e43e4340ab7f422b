#include "tests/support/spaces.h"

#include <criterion/criterion.h>

typedef double Timer(const GPtrArray *spaces, SearchPoint point, unsigned seed);

static double bowl(const GPtrArray *spaces, SearchPoint point, unsigned seed) {
    return spaces_bowl(spaces->pdata[point.space], point.point, seed);
}

/* Runs the usual loop and returns the best time. */
static double evaluate(Search *search, const GPtrArray *spaces, size_t evaluations, Timer *timer,
                       unsigned seed) {
    double best = SEARCH_FAILED;
    SearchPoint batch[SEARCH_MAX_BATCH];
    for (size_t count = 1; count > 0; evaluations -= count) {
        count = search_ask(search, batch, MIN(search_batch_size(search), evaluations));
        for (size_t i = 0; i < count; i++) {
            search_tell(search, batch[i], timer(spaces, batch[i], seed));
            best = MIN(best, timer(spaces, batch[i], seed));
        }
    }
    return best;
}

static size_t ask_one(Search *search) {
    SearchPoint point;
    cr_assert_eq(search_ask(search, &point, 1), 1);
    return point.point;
}

static void warm_with(Search *search, const char *source, const Space *space, size_t point,
                      double time) {
    json_auto_t *params = space_params(space, point);
    search_warm(search, source, space->template_name, params, time);
}

/* Any strategy, spaces and batch sizes, with failures, ties, and results that never come. */
Test(search, every_point_comes_exactly_once) {
    for (guint32 seed = 0; seed < 24; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(GPtrArray) spaces = spaces_new();
        size_t total = 0;
        for (int left = g_rand_int_range(random, 1, 4); left > 0; left--) {
            size_t params = g_rand_int_range(random, 1, 4);
            total += spaces_add(spaces, "t", params, g_rand_int_range(random, 1, 6))->point_count;
        }
        g_autoptr(Search) search = search_new(spaces, (SearchStrategy)(seed % 4), seed);
        gboolean seen[3][125] = {0};
        SearchPoint batch[100];
        for (size_t count; (count = search_ask(search, batch, 1 + (size_t)seed * seed / 6));) {
            for (size_t i = 0; i < count; i++, total--) {
                cr_assert_not(seen[batch[i].space][batch[i].point], "seed %u", seed);
                seen[batch[i].space][batch[i].point] = TRUE;
                int luck = g_rand_int_range(random, 0, 8);
                if (luck > 0)
                    search_tell(search, batch[i], luck == 1 ? SEARCH_FAILED : (double)luck);
            }
            cr_assert_eq(search_remaining(search), total);
        }
        cr_assert_eq(total, 0, "seed %u", seed);
        cr_assert_eq(search_expected_gain(search), 0);
    }
}

Test(search, finds_the_best_of_a_quarter_million_in_a_hundred_and_twenty) {
    g_autoptr(GPtrArray) spaces = spaces_new();
    spaces_add(spaces, "t", 6, 8);
    for (unsigned seed = 0; seed < 2; seed++) {
        g_autoptr(Search) search = search_new(spaces, SEARCH_AUTO, seed);
        cr_assert_eq(search_strategy(search), SEARCH_MODEL);
        cr_assert_eq(evaluate(search, spaces, 120, bowl, seed), 1, "seed %u", seed);
    }
}

static double mostly_failing(const GPtrArray *spaces, SearchPoint point, unsigned seed) {
    double time = bowl(spaces, point, seed);
    return time > 8 ? SEARCH_FAILED : time;
}

Test(search, steers_clear_of_failures) {
    g_autoptr(GPtrArray) spaces = spaces_new();
    spaces_add(spaces, "t", 4, 8);
    g_autoptr(Search) search = search_new(spaces, SEARCH_MODEL, 1);
    cr_assert_eq(evaluate(search, spaces, 100, mostly_failing, 1), 1);
}

static double second_is_faster(const GPtrArray *spaces, SearchPoint point, unsigned seed) {
    return bowl(spaces, point, seed) * (point.space == 1 ? 1 : 10);
}

Test(search, favours_the_faster_template) {
    g_autoptr(GPtrArray) spaces = spaces_new();
    spaces_add(spaces, "large", 5, 6);
    spaces_add(spaces, "fast", 4, 6);
    spaces_add(spaces, "single", 1, 1);
    g_autoptr(Search) search = search_new(spaces, SEARCH_MODEL, 3);
    cr_assert_eq(evaluate(search, spaces, 70, second_is_faster, 3), 1);
}

Test(search, a_seed_fixes_the_choices) {
    g_autoptr(GPtrArray) spaces = spaces_new();
    spaces_add(spaces, "t", 4, 6);
    SearchPoint next[3][8];
    for (guint32 run = 0; run < 3; run++) {
        g_autoptr(Search) search = search_new(spaces, SEARCH_MODEL, run / 2);
        evaluate(search, spaces, 15, bowl, 0);
        search_ask(search, next[run], 8);
    }
    cr_assert_arr_eq(next[0], next[1], sizeof next[0]);
    cr_assert_arr_neq(next[0], next[2], sizeof next[0]);
}

Test(search, results_told_together_lead_to_the_same_choices) {
    g_autoptr(GPtrArray) spaces = spaces_new();
    spaces_add(spaces, "t", 4, 6);
    g_autoptr(Search) singly = search_new(spaces, SEARCH_MODEL, 1);
    g_autoptr(Search) together = search_new(spaces, SEARCH_MODEL, 1);
    g_autoptr(GArray) results = g_array_new(FALSE, FALSE, sizeof(SearchResult));
    for (size_t i = 0; i < 60; i++) {
        SearchResult result = {{0, i * 97 % 50 * 25}, (double)(i * 7 % 11 + 1)};
        search_tell(singly, result.point, result.time);
        g_array_append_val(results, result);
    }
    search_tell_all(together, results);
    cr_assert_eq(search_expected_gain(singly), search_expected_gain(together));
    cr_assert_eq(ask_one(singly), ask_one(together));
}

Test(search, starts_come_first_unless_known) {
    g_autoptr(GPtrArray) spaces = spaces_new();
    Space *space = spaces_add(spaces, "t", 3, 5);
    json_array_append_new(space->starts, space_params(space, 17));
    json_array_append_new(space->starts, json_pack("{si}", "p0", 3));
    json_array_append_new(space->starts, space_params(space, 60));
    json_array_append_new(space->starts, space_params(space, 99));
    g_autoptr(Search) search = search_new(spaces, SEARCH_RANDOM, 0);
    search_tell(search, (SearchPoint){0, 60}, 1);
    search_start_with(search, (SearchPoint){0, 5});
    cr_assert_eq(ask_one(search), 17);
    cr_assert_eq(ask_one(search), 99);
    cr_assert_eq(ask_one(search), 5);
    cr_assert_eq(search_remaining(search), 121);
}

Test(search, finds_points_by_their_parameters) {
    g_autoptr(GPtrArray) spaces = spaces_new();
    spaces_add(spaces, "first", 3, 4);
    const Space *space = spaces_add(spaces, "second", 3, 4);
    g_autoptr(Search) search = search_new(spaces, SEARCH_AUTO, 0);
    SearchPoint found;
    for (size_t point = 0; point < space->point_count; point++) {
        json_auto_t *params = space_params(space, point);
        cr_assert(search_find(search, "second", params, &found));
        cr_assert(found.space == 1 && found.point == point);
        cr_assert_not(search_find(search, "third", params, &found));
        json_object_set_new(params, "p1", json_integer(3));
        cr_assert_not(search_find(search, "second", params, &found));
    }
}

Test(search, small_spaces_are_exhausted) {
    g_autoptr(GPtrArray) spaces = spaces_new();
    spaces_add(spaces, "t", 3, 4);
    g_autoptr(Search) search = search_new(spaces, SEARCH_AUTO, 0);
    cr_assert_eq(search_strategy(search), SEARCH_EXHAUSTIVE);
}

Test(search, believes_the_source_that_proves_right) {
    g_autoptr(GPtrArray) spaces = spaces_new();
    const Space *space = spaces_add(spaces, "t", 5, 6);
    double cold_loss = 0, warm_loss = 0;
    for (unsigned seed = 0; seed < 36; seed++) {
        g_autoptr(Search) cold = search_new(spaces, SEARCH_MODEL, seed);
        g_autoptr(Search) warm = search_new(spaces, SEARCH_MODEL, seed);
        for (size_t point = seed % 37; point < space->point_count; point += 37) {
            double time = spaces_bowl(space, point, seed);
            warm_with(warm, "opposite", space, point, 1 / time);
            if (time > 2) /* so that its winner is not the answer */
                warm_with(warm, "alike", space, point, 1000 * time);
        }
        cold_loss += evaluate(cold, spaces, 14, bowl, seed) - 1;
        warm_loss += evaluate(warm, spaces, 14, bowl, seed) - 1;
    }
    cr_assert_lt(warm_loss, cold_loss / 2, "warm %g, cold %g", warm_loss, cold_loss);
}

Test(search, recovers_from_a_misleading_source) {
    g_autoptr(GPtrArray) spaces = spaces_new();
    const Space *space = spaces_add(spaces, "t", 4, 6);
    g_autoptr(Search) search = search_new(spaces, SEARCH_MODEL, 0);
    for (size_t point = 0; point < space->point_count; point++)
        warm_with(search, "opposite", space, point, 1 / spaces_bowl(space, point, 1));
    cr_assert_eq(evaluate(search, spaces, 60, bowl, 1), 1);
}

Test(search, a_foreign_winner_moves_to_the_nearest_point) {
    g_autoptr(GPtrArray) spaces = spaces_new();
    const Space *space = spaces_add(spaces, "t", 3, 6);
    g_autoptr(Search) search = search_new(spaces, SEARCH_MODEL, 0);
    json_auto_t *winner = json_pack("{si si si}", "p0", 4096, "p1", 7, "gone", 1);
    search_warm(search, "other", "t", winner, 1);
    search_warm(search, "other", "unknown", winner, 0.5);
    json_auto_t *first = space_params(space, ask_one(search));
    cr_assert_eq(json_integer_value(json_object_get(first, "p0")), 32);
    cr_assert_eq(json_integer_value(json_object_get(first, "p1")), 8);
}

Test(search, the_nearest_winner_comes_before_the_starts_of_any_template) {
    g_autoptr(GPtrArray) spaces = spaces_new();
    Space *first = spaces_add(spaces, "first", 3, 6), *second = spaces_add(spaces, "second", 3, 6);
    json_array_append_new(first->starts, space_params(first, 3));
    g_autoptr(Search) search = search_new(spaces, SEARCH_MODEL, 0);
    warm_with(search, "near", first, 10, 5);
    warm_with(search, "near", second, 20, 4);
    warm_with(search, "far", first, 30, 1);
    cr_assert_eq(ask_one(search), 20);
    cr_assert_eq(ask_one(search), 3);
}

Test(search, expected_gain_follows_progress) {
    g_autoptr(GPtrArray) spaces = spaces_new();
    spaces_add(spaces, "t", 4, 6);
    g_autoptr(Search) search = search_new(spaces, SEARCH_MODEL, 0);
    search_tell(search, (SearchPoint){0, 0}, SEARCH_FAILED);
    double gain = search_expected_gain(search);
    cr_assert_eq(gain, 1);
    for (size_t point = 1; point <= 100; point++) {
        search_tell(search, (SearchPoint){0, point}, 10);
        if (point % 20 == 0) {
            cr_assert(search_expected_gain(search) > 0 && search_expected_gain(search) < gain);
            gain = search_expected_gain(search);
        }
    }
    search_tell(search, (SearchPoint){0, 100}, 5);
    cr_assert_gt(search_expected_gain(search), 5 * gain);
    search_tell(search, (SearchPoint){0, 100}, 10); /* it was a lucky sample */
    cr_assert_eq(search_expected_gain(search), gain);
}
