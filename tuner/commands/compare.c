#include "tuner/commands/shared/question.h"
#include "tuner/terminal/table.h"

#include <math.h>

/* The sides were not timed together, so they drift apart by more than their own spreads show. */
static const double LEAST_NOISE = 0.03, SPREADS_OF_NOISE = 2;

enum { RUNS_LISTED = 5 };

/* Some runs: the winners of their setups now, or with `then` the ones that they chose. */
typedef struct {
    json_t *runs;
    gboolean then;
} Side;

static void side_clear(Side *side) {
    json_decref(side->runs);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Side, side_clear)

static char *describe(json_t *run) {
    json_auto_t *text =
        json_sprintf("target=%s, device=%s%s%s, compiler=%s, machine=%s", row_text(run, "target"),
                     row_text(run, "device"), *row_text(run, "driver") ? ", driver=" : "",
                     row_text(run, "driver"), row_text(run, "compiler"), row_text(run, "machine"));
    return table_cell(text, CELL_PLAIN);
}

/* A line for each setup, since a night may be many runs of one. */
static gboolean fail_listing_runs(json_t *runs, const char *problem, GError **error) {
    json_auto_t *setups = json_object();
    size_t index;
    json_t *run, *numbers;
    json_array_foreach (runs, index, run) {
        g_autofree char *text = describe(run);
        if (!json_object_get(setups, text))
            json_object_set_new(setups, text, json_array());
        numbers = json_object_get(setups, text);
        json_array_append(numbers, json_object_get(run, "run"));
        if (json_array_size(numbers) > RUNS_LISTED)
            json_array_remove(numbers, 0);
    }
    g_autoptr(GString) list = g_string_new(NULL);
    const char *setup;
    json_object_foreach (setups, setup, numbers) {
        g_autofree char *text = table_cell(numbers, CELL_PLAIN);
        g_string_append_printf(list, "\n  run=%s, %s", g_strdelimit(text, " ", '|'), setup);
    }
    return cli_failure(error, "%s; %s%s", problem,
                       list->len ? "the latest runs are" : "there are no runs", list->str);
}

/* Keeps the runs whose `key` is `value`, or failing that those where it holds `value`. */
static json_t *narrow(json_t *runs, const char *key, const char *value) {
    json_auto_t *exact = json_array(), *partial = json_array();
    const gboolean whole = g_str_equal(key, "target");
    size_t index;
    json_t *run;
    json_array_foreach (runs, index, run) {
        json_t *cell = json_object_get(run, key);
        g_autofree char *text = table_cell(cell, CELL_PLAIN);
        if (g_str_equal(text, value))
            json_array_append(exact, run);
        else if (json_is_string(cell) && !whole && strstr(text, value))
            json_array_append(partial, run);
    }
    return json_incref(json_array_size(exact) ? exact : partial);
}

#define KEY "(?:target|run|driver|device|compiler|machine|threads)="

/* KEY=VALUE,... where a bare value is a run's number or a target. */
static gboolean parse_side(json_t *runs, const char *text, Side *side, GError **error) {
    g_auto(GStrv) terms = g_regex_split_simple(", ?(?=" KEY ")", text, 0, 0);
    side->runs = json_incref(runs);
    for (char **term = terms; *term; term++) {
        const gboolean keyed = g_regex_match_simple("^" KEY, *term, 0, 0);
        g_auto(GStrv) parts = g_strsplit(*term, "=", 2);
        const char *key = keyed                                   ? parts[0]
                          : (*term)[strspn(*term, G_CSET_DIGITS)] ? "target"
                                                                  : "run";
        json_auto_t *wider = side->runs;
        side->runs = narrow(wider, key, keyed ? parts[1] : *term);
        side->then |= g_str_equal(key, "run");
    }
    g_autofree char *problem = g_strdup_printf("no run matches '%s'", text);
    return (*terms && json_array_size(side->runs)) || fail_listing_runs(runs, problem, error);
}

static json_t *last_like(json_t *runs, json_t *run, json_t *other_than) {
    for (size_t i = json_array_size(runs); i-- > 0;) {
        json_t *other = json_array_get(runs, i);
        if (rows_agree(run, other, "target") && rows_agree(run, other, "model") &&
            !rows_agree(other, other_than, "tools"))
            return other;
    }
    return NULL;
}

/* Before and after each target's last change of driver or compiler. */
static gboolean sides_of_last_change(json_t *runs, Side *before, Side *after, GError **error) {
    before->runs = json_array();
    after->runs = json_array();
    size_t index;
    json_t *run;
    json_array_foreach (runs, index, run) {
        json_t *last = last_like(runs, run, NULL), *previous = last_like(runs, run, last);
        if (previous && rows_agree(run, previous, "tools"))
            json_array_append(before->runs, run);
        else if (previous && rows_agree(run, last, "tools"))
            json_array_append(after->runs, run);
    }
    return json_array_size(before->runs) ||
           fail_listing_runs(runs,
                             "no driver or compiler has changed, so name two sides, as in "
                             "`tune compare cpu opencl` or `tune compare run=1 run=2`",
                             error);
}

static json_t *winners_of(Question *question, const Side *side, const char *name, GError **error) {
    json_auto_t *numbers = json_array(), *seen = json_object();
    size_t index;
    json_t *run;
    json_array_foreach (side->runs, index, run) {
        json_array_append(numbers, json_object_get(run, "run"));
        g_autofree char *text = describe(run);
        if (!json_object_get(seen, text) && question->options.format == FORMAT_TABLE)
            g_printerr("%s: %s\n", name, text);
        json_object_set_new(seen, text, json_true());
    }
    return query_side(question->store, &question->filter, numbers, side->then, error);
}

static void copy_side(json_t *row, json_t *winner, const char *suffix) {
    const char *const shared[] = {"op", "shape", "data"};
    const char *const own[] = {"target", "device",   "residence", "time_ms",
                               "spread", "template", "params",    "variant"};
    for (size_t i = 0; winner && i < G_N_ELEMENTS(shared); i++)
        json_object_set(row, shared[i], json_object_get(winner, shared[i]));
    for (size_t i = 0; winner && i < G_N_ELEMENTS(own); i++) {
        g_autofree char *key = g_strconcat(own[i], suffix, NULL);
        json_object_set(row, key, json_object_get(winner, own[i]));
    }
}

/* Either may be NULL. */
static json_t *judge(json_t *a, json_t *b) {
    json_t *row = json_object();
    copy_side(row, a, "_a");
    copy_side(row, b, "_b");
    const char *verdict = a ? "only A" : "only B";
    if (a && b) {
        const double ratio = row_number(b, "time_ms") / row_number(a, "time_ms");
        const double noise = MAX(LEAST_NOISE, SPREADS_OF_NOISE * hypot(row_number(a, "spread"),
                                                                       row_number(b, "spread")));
        verdict = ratio > 1 + noise ? "slower" : 1 / ratio > 1 + noise ? "faster" : "tie";
        json_object_set_new(row, "ratio", json_real(ratio));
        json_object_set_new(row, "noise", json_real(noise));
    }
    const gboolean plain_a = row_flag(a, "is_default"), plain_b = row_flag(b, "is_default");
    if (plain_a || plain_b)
        json_object_set_new(row, "untuned", json_string(!plain_b ? "A" : plain_a ? "both" : "B"));
    if (a && b && !rows_agree(a, b, "residence"))
        json_object_set_new(
            row, "on_device",
            json_string(g_str_equal(row_text(a, "residence"), "device") ? "A" : "B"));
    json_object_set_new(row, "verdict", json_string(verdict));
    return row;
}

static gboolean varies(json_t *rows, const char *key) {
    for (size_t i = 1; i < json_array_size(rows); i++)
        if (!rows_agree(json_array_get(rows, 0), json_array_get(rows, i), key))
            return TRUE;
    return FALSE;
}

static char *key_of(json_t *winner, gboolean by_target, gboolean by_model) {
    return g_strjoin("\n", by_target ? row_text(winner, "target") : "",
                     by_model ? row_text(winner, "model") : "", row_text(winner, "op"),
                     row_text(winner, "shape"), row_text(winner, "data"), NULL);
}

/* Where both sides span several targets or models, each is set against itself. Shapes that
 * only one side has come last. */
static json_t *pair_up(json_t *a, json_t *b) {
    const gboolean by_target = varies(a, "target") && varies(b, "target");
    const gboolean by_model = varies(a, "model") && varies(b, "model");
    json_auto_t *partners = json_object(), *alone = json_array();
    json_t *rows = json_array(), *winner;
    size_t index;
    json_array_foreach (b, index, winner) {
        g_autofree char *key = key_of(winner, by_target, by_model);
        if (!json_object_get(partners, key))
            json_object_set_new(partners, key, json_array());
        json_array_append(json_object_get(partners, key), winner);
    }
    json_array_foreach (a, index, winner) {
        g_autofree char *key = key_of(winner, by_target, by_model);
        json_t *others = json_object_get(partners, key);
        for (size_t i = 0; i < MAX(json_array_size(others), 1); i++) {
            json_array_append_new(others ? rows : alone, judge(winner, json_array_get(others, i)));
            json_object_set_new(json_array_get(others, i), "paired", json_true());
        }
    }
    json_array_foreach (b, index, winner)
        if (!row_flag(winner, "paired"))
            json_array_append_new(alone, judge(NULL, winner));
    json_array_extend(rows, alone);
    return rows;
}

static int count_of(json_t *rows, const char *verdict) {
    int count = 0;
    for (size_t i = 0; i < json_array_size(rows); i++)
        count += g_str_equal(row_text(json_array_get(rows, i), "verdict"), verdict);
    return count;
}

static gboolean print_comparison(OutputFormat format, json_t *a, json_t *b, GError **error) {
    json_auto_t *rows = pair_up(a, b);
    if (!json_array_size(rows))
        return cli_failure(error, "neither side has a winner to compare");
    const Column columns[] = {{"op", "op", CELL_PLAIN},
                              {"shape", "shape", CELL_PLAIN},
                              {"data", varies(rows, "data") ? "data" : NULL, CELL_PLAIN},
                              {"device_a", varies(a, "device") ? "device A" : NULL, CELL_PLAIN},
                              {"device_b", varies(b, "device") ? "device B" : NULL, CELL_PLAIN},
                              {"time_ms_a", "A", CELL_TIME},
                              {"time_ms_b", "B", CELL_TIME},
                              {"ratio", "B/A", CELL_RATIO},
                              {"noise", "noise", CELL_PERCENT},
                              {"verdict", "B is", CELL_PLAIN},
                              {"untuned", "untuned", CELL_PLAIN},
                              {"on_device", "no transfers", CELL_PLAIN},
                              {.key = "target_a"},
                              {.key = "target_b"},
                              {.key = "spread_a"},
                              {.key = "spread_b"},
                              {.key = "residence_a"},
                              {.key = "residence_b"},
                              {.key = "template_a"},
                              {.key = "template_b"},
                              {.key = "params_a"},
                              {.key = "params_b"},
                              {.key = "variant_a"},
                              {.key = "variant_b"},
                              {0}};
    if (!table_print(format, columns, rows, error))
        return FALSE;
    if (format == FORMAT_TABLE)
        g_printerr("B is slower in %d, faster in %d and tied in %d.\n", count_of(rows, "slower"),
                   count_of(rows, "faster"), count_of(rows, "tie"));
    return TRUE;
}

static gboolean run(const Command *command, int argc, char **argv, GError **error) {
    g_auto(Question) question = {0};
    if (!question_parse(command, argc, argv, NULL, CLI_FORMAT, &question, error))
        return FALSE;
    char **targets = question.filter.targets;
    const gboolean two_targets = targets && g_strv_length(targets) == 2;
    const int count = question.options.argument_count;
    if (count == 1 && !two_targets)
        return cli_usage_error(
            error, "name two sides, as in `tune compare cpu opencl`, "
                   "`tune compare run=1 run=2` or `tune compare driver=g6p0 driver=g13p0`");
    if (!question_open(&question, two_targets ? 0 : MIN(count, 2), error))
        return FALSE;
    json_auto_t *runs = query_runs(question.store, &question.filter, error);
    if (!runs)
        return FALSE;

    char **names = two_targets ? targets : question.options.arguments;
    g_auto(Side) first = {0}, second = {0};
    if (!(*names ? parse_side(runs, names[0], &first, error) &&
                       parse_side(runs, names[1], &second, error)
                 : sides_of_last_change(runs, &first, &second, error)))
        return FALSE;
    json_auto_t *a = winners_of(&question, &first, "A", error);
    json_auto_t *b = a ? winners_of(&question, &second, "B", error) : NULL;
    return b && print_comparison(question.options.format, a, b, error);
}

const Command command_compare = {
    "compare", "[A B [OP...]]",
    "Set two targets, runs (run=3) or drivers (driver=TEXT) side by side", run};
