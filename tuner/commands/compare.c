#include "tuner/commands/shared/question.h"
#include "tuner/terminal/table.h"

#include <math.h>

/* The sides were not timed together, so they drift apart by more than their own spreads show. */
static const double LEAST_NOISE = 0.03, SPREADS_OF_NOISE = 2;

enum { RUNS_LISTED = 5 };

/* Some runs: the winners of their setups now, or with `then` the ones that they chose. */
typedef struct {
    GPtrArray *runs; /* QueryRun *, borrowed */
    gboolean then;
} Side;

static void side_clear(Side *side) {
    g_ptr_array_unref(side->runs);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Side, side_clear)

static char *describe(const QueryRun *run) {
    g_autofree char *text = g_strdup_printf(
        "target=%s, device=%s%s%s, compiler=%s, machine=%s", run->target, run->device,
        *run->driver ? ", driver=" : "", run->driver, run->compiler, run->machine);
    return table_text(text);
}

/* A line for each setup, since a night may be many runs of one. */
static gboolean fail_listing_runs(const GPtrArray *runs, const char *problem, GError **error) {
    json_auto_t *setups = json_object();
    json_t *numbers;
    for (guint i = 0; i < runs->len; i++) {
        const QueryRun *run = runs->pdata[i];
        g_autofree char *text = describe(run);
        if (!(numbers = json_object_get(setups, text)))
            json_object_set_new(setups, text, numbers = json_array());
        json_array_append_new(numbers, json_integer(run->number));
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
static GPtrArray *narrow(const GPtrArray *runs, const char *key, const char *value) {
    g_autoptr(GPtrArray) exact = g_ptr_array_new(), partial = g_ptr_array_new();
    const gboolean whole = g_str_equal(key, "target");
    for (guint i = 0; i < runs->len; i++) {
        json_t *cell = json_object_get(((QueryRun *)runs->pdata[i])->row, key);
        g_autofree char *text = table_cell(cell, CELL_PLAIN);
        if (g_str_equal(text, value))
            g_ptr_array_add(exact, runs->pdata[i]);
        else if (json_is_string(cell) && !whole && strstr(text, value))
            g_ptr_array_add(partial, runs->pdata[i]);
    }
    return g_ptr_array_ref(exact->len ? exact : partial);
}

#define KEY "(?:target|run|driver|device|compiler|machine|threads)="

/* KEY=VALUE,... where a bare value is a run's number or a target. */
static gboolean parse_side(GPtrArray *runs, const char *text, Side *side, GError **error) {
    g_auto(GStrv) terms = g_regex_split_simple(", ?(?=" KEY ")", text, 0, 0);
    g_ptr_array_extend(side->runs, runs, NULL, NULL);
    for (char **term = terms; *term; term++) {
        const gboolean keyed = g_regex_match_simple("^" KEY, *term, 0, 0);
        g_auto(GStrv) parts = g_strsplit(*term, "=", 2);
        const char *key = keyed                                   ? parts[0]
                          : (*term)[strspn(*term, G_CSET_DIGITS)] ? "target"
                                                                  : "run";
        g_autoptr(GPtrArray) wider = side->runs;
        side->runs = narrow(wider, key, keyed ? parts[1] : *term);
        side->then |= g_str_equal(key, "run");
    }
    g_autofree char *problem = g_strdup_printf("no run matches '%s'", text);
    return (*terms && side->runs->len) || fail_listing_runs(runs, problem, error);
}

static gboolean same_tools(const QueryRun *a, const QueryRun *b) {
    return a && b && g_str_equal(a->tools, b->tools);
}

static const QueryRun *last_like(const GPtrArray *runs, const QueryRun *run,
                                 const QueryRun *other_than) {
    for (guint i = runs->len; i-- > 0;) {
        const QueryRun *other = runs->pdata[i];
        if (g_str_equal(run->target, other->target) && g_str_equal(run->model, other->model) &&
            !same_tools(other, other_than))
            return other;
    }
    return NULL;
}

/* Before and after each target's last change of driver or compiler. */
static gboolean sides_of_last_change(GPtrArray *runs, Side *before, Side *after, GError **error) {
    for (guint i = 0; i < runs->len; i++) {
        QueryRun *run = runs->pdata[i];
        const QueryRun *last = last_like(runs, run, NULL), *previous = last_like(runs, run, last);
        if (same_tools(run, previous))
            g_ptr_array_add(before->runs, run);
        else if (previous && same_tools(run, last))
            g_ptr_array_add(after->runs, run);
    }
    return before->runs->len ||
           fail_listing_runs(runs,
                             "no driver or compiler has changed, so name two sides, as in "
                             "`tune compare cpu opencl` or `tune compare run=1 run=2`",
                             error);
}

static GPtrArray *winners_of(Question *question, const Side *side, const char *name,
                             GError **error) {
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < side->runs->len && question->options.format == FORMAT_TABLE; i++) {
        char *text = describe(side->runs->pdata[i]);
        if (g_hash_table_add(seen, text))
            g_printerr("%s: %s\n", name, text);
    }
    return query_side(question->store, &question->filter, side->runs, side->then, error);
}

/* The row gets each of a winner's columns twice: as it is, and with the side's suffix. */
static void copy_side(json_t *row, const QueryWinner *winner, const char *suffix) {
    const char *column;
    json_t *value;
    json_object_foreach (winner ? winner->row : NULL, column, value) {
        g_autofree char *key = g_strconcat(column, suffix, NULL);
        json_object_set(row, column, value);
        json_object_set(row, key, value);
    }
}

typedef enum { SLOWER, FASTER, TIE, ONLY_A, ONLY_B, OUTCOMES } Outcome;
static const char *const OUTCOME_NAMES[] = {"slower", "faster", "tie", "only A", "only B"};

/* Makes the row of two winners, either of which may be NULL, and counts its outcome. */
static json_t *judge(const QueryWinner *a, const QueryWinner *b, int counts[OUTCOMES]) {
    json_t *row = json_object();
    copy_side(row, a, "_a");
    copy_side(row, b, "_b");
    Outcome outcome = a ? ONLY_A : ONLY_B;
    if (a && b) {
        const double ratio = b->time_ms / a->time_ms;
        const double noise = MAX(LEAST_NOISE, SPREADS_OF_NOISE * hypot(a->spread, b->spread));
        outcome = ratio > 1 + noise ? SLOWER : 1 / ratio > 1 + noise ? FASTER : TIE;
        json_object_set_new(row, "ratio", json_real(ratio));
        json_object_set_new(row, "noise", json_real(noise));
        if (a->on_device != b->on_device)
            json_object_set_new(row, "on_device", json_string(a->on_device ? "A" : "B"));
    }
    const gboolean plain_a = a && a->is_default, plain_b = b && b->is_default;
    if (plain_a || plain_b)
        json_object_set_new(row, "untuned", json_string(!plain_b ? "A" : plain_a ? "both" : "B"));
    json_object_set_new(row, "verdict", json_string(OUTCOME_NAMES[outcome]));
    counts[outcome]++;
    return row;
}

/* What is not the same in all of a side's winners. */
typedef struct {
    gboolean target, model, device;
} Variety;

static Variety variety_of(const GPtrArray *winners) {
    Variety varies = {0};
    for (guint i = 1; i < winners->len; i++) {
        const QueryWinner *first = winners->pdata[0], *winner = winners->pdata[i];
        varies.target |= !g_str_equal(first->target, winner->target);
        varies.model |= !g_str_equal(first->model, winner->model);
        varies.device |= !g_str_equal(first->device, winner->device);
    }
    return varies;
}

/* Where both sides span several targets or models, each is set against itself. */
static char *key_of(const QueryWinner *winner, Variety a, Variety b) {
    return g_strjoin("\n", a.target && b.target ? winner->target : "",
                     a.model && b.model ? winner->model : "", winner->op, winner->shape,
                     winner->data, NULL);
}

/* Shapes that only one side has come last. */
static json_t *pair_up(const GPtrArray *a, const GPtrArray *b, int counts[OUTCOMES]) {
    const Variety in_a = variety_of(a), in_b = variety_of(b);
    g_autoptr(GHashTable) partners =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) paired = g_hash_table_new(NULL, NULL);
    json_auto_t *alone = json_array();
    json_t *rows = json_array();
    for (guint i = 0; i < b->len; i++) {
        g_autofree char *key = key_of(b->pdata[i], in_a, in_b);
        if (!g_hash_table_contains(partners, key))
            g_hash_table_insert(partners, g_strdup(key), g_ptr_array_new());
        g_ptr_array_add(g_hash_table_lookup(partners, key), b->pdata[i]);
    }
    for (guint i = 0; i < a->len; i++) {
        g_autofree char *key = key_of(a->pdata[i], in_a, in_b);
        const GPtrArray *others = g_hash_table_lookup(partners, key);
        if (!others)
            json_array_append_new(alone, judge(a->pdata[i], NULL, counts));
        for (guint at = 0; others && at < others->len; at++) {
            json_array_append_new(rows, judge(a->pdata[i], others->pdata[at], counts));
            g_hash_table_add(paired, others->pdata[at]);
        }
    }
    for (guint i = 0; i < b->len; i++)
        if (!g_hash_table_contains(paired, b->pdata[i]))
            json_array_append_new(alone, judge(NULL, b->pdata[i], counts));
    json_array_extend(rows, alone);
    return rows;
}

static gboolean print_comparison(OutputFormat format, const GPtrArray *a, const GPtrArray *b,
                                 GError **error) {
    int counts[OUTCOMES] = {0};
    json_auto_t *rows = pair_up(a, b, counts);
    if (!json_array_size(rows))
        return cli_failure(error, "neither side has a winner to compare");
    gboolean data_varies = FALSE;
    for (size_t i = 1; i < json_array_size(rows); i++)
        data_varies |= !rows_agree(json_array_get(rows, 0), json_array_get(rows, i), "data");
    const Column columns[] = {{"op", "op", CELL_PLAIN},
                              {"shape", "shape", CELL_PLAIN},
                              {"data", data_varies ? "data" : NULL, CELL_PLAIN},
                              {"device_a", variety_of(a).device ? "device A" : NULL, CELL_PLAIN},
                              {"device_b", variety_of(b).device ? "device B" : NULL, CELL_PLAIN},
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
        g_printerr("B is slower in %d, faster in %d and tied in %d.\n", counts[SLOWER],
                   counts[FASTER], counts[TIE]);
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
    g_autoptr(GPtrArray) runs = query_runs(question.store, &question.filter, error);
    if (!runs)
        return FALSE;

    char **names = two_targets ? targets : question.options.arguments;
    g_auto(Side) first = {g_ptr_array_new(), FALSE}, second = {g_ptr_array_new(), FALSE};
    if (!(*names ? parse_side(runs, names[0], &first, error) &&
                       parse_side(runs, names[1], &second, error)
                 : sides_of_last_change(runs, &first, &second, error)))
        return FALSE;
    g_autoptr(GPtrArray) a = winners_of(&question, &first, "A", error);
    g_autoptr(GPtrArray) b = a ? winners_of(&question, &second, "B", error) : NULL;
    return b && print_comparison(question.options.format, a, b, error);
}

const Command command_compare = {
    "compare", "[A B [OP...]]",
    "Set two targets, runs (run=3) or drivers (driver=TEXT) side by side", run};
