/* Runs the search on a recorded space, as a tuning run would on a device. */
#include "tuner/search/recording.h"
#include "tuner/terminal/table.h"

typedef struct {
    int evaluations;
    gint64 seed;
    char *strategy;
    char **warm;
} ReplayOptions;

static void replay_options_clear(ReplayOptions *options) {
    g_free(options->strategy);
    g_strfreev(options->warm);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ReplayOptions, replay_options_clear)

static gboolean warm_from(Search *search, const Recording *target, const char *path,
                          GError **error) {
    g_autoptr(Recording) recording = recording_read(path, error);
    if (!recording)
        return FALSE;
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    const Space *space = target->spaces->pdata[0];
    for (size_t param = 0; param < space->param_count; param++)
        g_hash_table_add(names, space->params[param].name);
    gboolean related = FALSE;
    space = recording->spaces->pdata[0];
    for (size_t param = 0; param < space->param_count; param++)
        related |= g_hash_table_contains(names, space->params[param].name);
    if (!related)
        return cli_failure(error, "%s shares no parameter with the space to search", path);

    for (guint i = 0; i < recording->results->len; i++) {
        const Recorded *result = &g_array_index(recording->results, Recorded, i);
        space = recording->spaces->pdata[result->at.space];
        json_auto_t *params = space_params(space, result->at.point);
        search_warm(search, path, space->template_name, params, result->time);
    }
    return TRUE;
}

/* Returns the best result that the search asked for, or NULL if all failed. */
static const Recorded *evaluate(Search *search, const Recording *recording, size_t evaluations,
                                json_t *tried) {
    const Recorded *best = NULL;
    SearchPoint batch[SEARCH_MAX_BATCH];
    for (size_t count = 1; count > 0; evaluations -= count) {
        count = search_ask(search, batch, MIN(search_batch_size(search), evaluations));
        for (size_t i = 0; i < count; i++) {
            const Recorded *result = recording_at(recording, batch[i]);
            search_tell(search, batch[i], result->time);
            json_array_append_new(tried, json_integer((json_int_t)result->row));
            if (result->time < (best ? best->time : SEARCH_FAILED))
                best = result;
        }
    }
    return best;
}

static json_t *summarise(const Search *search, const Recording *recording, const Recorded *best,
                         json_t *tried) {
    double optimum = SEARCH_FAILED;
    for (guint i = 0; i < recording->results->len; i++)
        optimum = MIN(optimum, g_array_index(recording->results, Recorded, i).time);
    const Space *space = best ? recording->spaces->pdata[best->at.space] : NULL;
    return json_pack(
        "{ss sI sI so? so? sf ss* so? so? sO}", "strategy",
        search_strategy_name(search_strategy(search)), "points",
        (json_int_t)recording->results->len, "evaluations", (json_int_t)json_array_size(tried),
        "time_ms", best ? json_real(best->time) : NULL, "optimum_ms",
        isinf(optimum) ? NULL : json_real(optimum), "score", best ? optimum / best->time : 0,
        "template", space && *space->template_name ? space->template_name : NULL, "params",
        best ? space_params(space, best->at.point) : NULL, "row",
        best ? json_integer((json_int_t)best->row) : NULL, "tried", tried);
}

static gboolean print_summary(json_t *summary, OutputFormat format, GError **error) {
    static const Column columns[] = {{"strategy", "strategy", CELL_PLAIN},
                                     {"points", "points", CELL_PLAIN},
                                     {"evaluations", "evaluations", CELL_PLAIN},
                                     {"time_ms", "best found", CELL_TIME},
                                     {"optimum_ms", "best recorded", CELL_TIME},
                                     {"score", "score", CELL_PERCENT},
                                     {"template", "template", CELL_PLAIN},
                                     {"params", "parameters", CELL_PLAIN},
                                     {"row", NULL, CELL_PLAIN},
                                     {"tried", NULL, CELL_PLAIN},
                                     {0}};
    if (format == FORMAT_JSON)
        return table_print_json(summary, JSON_REAL_PRECISION(15), error);
    json_auto_t *rows = json_pack("[O]", summary);
    return table_print(format, columns, rows, error);
}

static gboolean run(const Command *command, int argc, char **argv, GError **error) {
    g_auto(CliOptions) options = {0};
    g_auto(ReplayOptions) replay = {.evaluations = 100};
    const GOptionEntry entries[] = {
        {"evals", 0, 0, G_OPTION_ARG_INT, &replay.evaluations, "Times to look up (default: 100)",
         "N"},
        {"seed", 0, 0, G_OPTION_ARG_INT64, &replay.seed, "The random seed (default: 0)", "S"},
        {"strategy", 0, 0, G_OPTION_ARG_STRING, &replay.strategy,
         "auto (the default), model, exhaustive or random", "NAME"},
        {"warm", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &replay.warm,
         "Start from a related recording; repeats", "OTHER.csv"},
        {0}};
    SearchStrategy strategy;
    if (!cli_parse(command, argc, argv, entries, CLI_FORMAT, &options, error) ||
        !search_parse_strategy(replay.strategy, &strategy, error))
        return FALSE;
    if (options.argument_count != 1)
        return cli_usage_error(error, "give one recorded space: tune replay SPACE.csv");
    if (replay.evaluations < 1)
        return cli_usage_error(error, "--evals must be at least 1, not %d", replay.evaluations);

    g_autoptr(Recording) recording = recording_read(options.arguments[0], error);
    if (!recording)
        return FALSE;
    g_autoptr(Search) search =
        search_new(recording->spaces, strategy, (guint32)(replay.seed ^ (replay.seed >> 32)));
    for (char **path = replay.warm; path && *path; path++)
        if (!warm_from(search, recording, *path, error))
            return FALSE;

    json_auto_t *tried = json_array();
    const Recorded *best = evaluate(search, recording, (size_t)replay.evaluations, tried);
    json_auto_t *summary = summarise(search, recording, best, tried);
    return print_summary(summary, options.format, error);
}

const Command command_replay = {"replay", "SPACE.csv", "Run the search on a recorded space", run};
