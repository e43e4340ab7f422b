#include "tests/support/process.h"

#include <criterion/criterion.h>
#include <jansson.h>

TestSuite(replay, .init = scratch_enter, .fini = scratch_leave);

enum { SIDE = 12, ROWS = SIDE * SIDE * 2 };

/* Empty for a failure. The best is 0.5, at block_size=96, unroll=3, mode=tree. */
static char *time_of(int row, double scale) {
    int block = row / 2 / SIDE - 5, unroll = row / 2 % SIDE - 2;
    double time = 0.5 + block * block + unroll * unroll * 0.75 + (row % 2) * 0.25;
    return block + unroll > 10 ? g_strdup("") : g_strdup_printf("%g", time * scale);
}

/* `format` lays out a row's four cells. */
static void write_space(const char *path, const char *header, const char *format, double scale,
                        gboolean backwards) {
    g_autoptr(GString) text = g_string_new(header);
    for (int i = 0; i < ROWS; i++) {
        int row = backwards ? ROWS - 1 - i : i;
        g_autofree char *time = time_of(row, scale);
        g_string_append_printf(text, format, 16 * (row / 2 / SIDE + 1), row / 2 % SIDE + 1,
                               row % 2 ? "flat" : "tree", time);
    }
    write_file(path, text->str);
}

static void write_plain(const char *path, double scale, gboolean backwards) {
    write_space(path, "block_size,unroll,mode,time_ms\n", "%d,%d,%s,%s\n", scale, backwards);
}

static json_t *replay(const char *arguments) {
    json_t *result = json_loads(shell_ok("tune replay --json %s", arguments), 0, NULL);
    cr_assert(json_is_object(result));
    return result;
}

static json_int_t tried(json_t *result, size_t index) {
    return json_integer_value(json_array_get(json_object_get(result, "tried"), index));
}

Test(replay, reports_the_rows_tried_and_the_best_of_them) {
    write_plain("space.csv", 1, FALSE);
    json_auto_t *result = replay("space.csv --evals 50 --seed 4");
    cr_assert_eq(json_array_size(json_object_get(result, "tried")), 50);
    gboolean seen[ROWS] = {0};
    for (size_t i = 0; i < 50; i++) {
        cr_assert(tried(result, i) < ROWS && !seen[tried(result, i)]);
        seen[tried(result, i)] = TRUE;
    }
    cr_assert(seen[(5 * SIDE + 2) * 2]);
    cr_assert_eq(json_real_value(json_object_get(result, "time_ms")), 0.5);
    cr_assert(strstr(shell_ok("tune replay space.csv --evals 50 --seed 4"), "block_size=96"));

    json_auto_t *all = replay("space.csv --evals 100000 --strategy random");
    cr_assert_eq(json_array_size(json_object_get(all, "tried")), ROWS);
}

Test(replay, the_order_of_rows_makes_no_difference) {
    write_plain("forwards.csv", 1, FALSE);
    write_plain("backwards.csv", 1, TRUE);
    json_auto_t *forwards = replay("forwards.csv --evals 30 --seed 1");
    json_auto_t *backwards = replay("backwards.csv --evals 30 --seed 1");
    for (size_t i = 0; i < 30; i++)
        cr_assert_eq(tried(forwards, i), ROWS - 1 - tried(backwards, i));
}

Test(replay, times_never_asked_for_make_no_difference) {
    write_plain("space.csv", 1, FALSE);
    json_auto_t *first = replay("space.csv --evals 20 --seed 2");
    g_autoptr(GString) asked = g_string_new("NR == 1");
    for (size_t i = 0; i < 20; i++)
        g_string_append_printf(asked, " || NR == %d", (int)tried(first, i) + 2);
    shell_ok("awk -F, -v OFS=, '!(%s) { $4 = 0.001 } 1' space.csv >altered.csv", asked->str);
    json_auto_t *second = replay("altered.csv --evals 20 --seed 2");
    cr_assert(json_equal(json_object_get(first, "tried"), json_object_get(second, "tried")));
}

Test(replay, a_warm_start_begins_at_the_other_winner) {
    write_plain("space.csv", 1, FALSE);
    write_plain("other.csv", 8, TRUE);
    json_auto_t *result = replay("space.csv --evals 1 --warm other.csv");
    cr_assert_eq(json_real_value(json_object_get(result, "score")), 1);
}

Test(replay, reads_files_as_spreadsheets_save_them) {
    write_plain("plain.csv", 1, FALSE);
    write_space("excel.csv", "\uFEFFblock_size;unroll;mode;time_ms;\r\n;;;;\r\n",
                "%d;%d.0;%s;%s;\r\n", 1, FALSE);
    write_space("quoted.csv", "\n\"block_size\", \"unroll\", \"mode\", \"time_ms\"\n",
                "\"%d\", %d , \"%s\", \"%s\"\n\n", 1, FALSE);
    const char *expected = shell_ok("tune replay plain.csv --evals 20 --json");
    cr_assert_str_eq(shell_ok("tune replay excel.csv --evals 20 --json"), expected);
    cr_assert_str_eq(shell_ok("tune replay quoted.csv --evals 20 --json"), expected);
    shell_ok("awk -F, -v OFS=, '{ print $4, $3, $2, $1 }' plain.csv >turned.csv");
    cr_assert_str_eq(shell_ok("tune replay turned.csv --evals 20 --json"), expected);
    shell_ok(
        "{ echo 'My runs,,,'; sed 's/,$/,NaN/' plain.csv; } >titled.csv && grep NaN titled.csv");
    cr_assert_str_eq(shell_ok("tune replay titled.csv --evals 20 --json"), expected);
}

Test(replay, a_template_column_divides_the_spaces) {
    write_file("two.csv", "template,a,b,time_ms\nwide,1,,3\ntall,,1,2\nwide,2,,\ntall,,2,1.5\n");
    json_auto_t *result = replay("two.csv");
    cr_assert_str_eq(json_string_value(json_object_get(result, "template")), "tall");
    cr_assert_eq(json_integer_value(json_object_get(result, "row")), 3);
}

Test(replay, a_space_of_failures_scores_nothing) {
    write_file("failed.csv", "a,time_ms\n1,\n2,\n");
    json_auto_t *result = replay("failed.csv");
    cr_assert(json_is_null(json_object_get(result, "time_ms")));
    cr_assert_eq(json_real_value(json_object_get(result, "score")), 0);
}

Test(replay, names_what_is_wrong) {
    static const char *const cases[][2] = {
        {"", "no data rows"},
        {"a,b\n1,2\n", "bad.csv:1: the first row must name the parameters and time_ms"},
        {"a,a,time_ms\n1,1,1\n", "two columns are named 'a'"},
        {"a,time_ms\n1,2\n\n2\n", "bad.csv:4: this row has 1 cells"},
        {"a;time_ms\n1;2,5\n", "time_ms is '2,5'"},
        {"a,time_ms\n1,-2\n", "time_ms is '-2'"},
        {"a,time_ms\n1,2\n2,2\n1.0,3\n", "bad.csv:4: these parameters are on line 2 too"},
        {"a,time_ms\n\"1,2\n", "a quote is never closed"},
        {"a,time_ms\n\xFF,2\n", "not UTF-8"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        write_file("bad.csv", cases[i][0]);
        shell_fails(1, cases[i][1], "tune replay bad.csv");
    }
    shell_ok("(echo id,time_ms; seq -f %%g,1 300) >wide.csv");
    shell_fails(1, "'id' has over 255 values", "tune replay wide.csv");

    write_plain("space.csv", 1, FALSE);
    write_file("unrelated.csv", "x,time_ms\n1,1\n");
    shell_fails(1, "shares no parameter", "tune replay space.csv --warm unrelated.csv");
    shell_fails(1, "missing.csv", "tune replay missing.csv");
    shell_fails(2, "--evals must be at least 1", "tune replay space.csv --evals 0");
    shell_fails(2, "unknown strategy 'best'", "tune replay space.csv --strategy best");
    shell_fails(2, "give one recorded space", "tune replay");
}
