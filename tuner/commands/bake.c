/* tune bake: the stored winners as one header. */
#include "tuner/bake/bake.h"
#include "tuner/formats/output.h"
#include "tuner/terminal/cli.h"
#include "tuner/terminal/table.h"

#include <stdio.h>

extern const Command command_bake;

/* An empty list names everything. */
typedef struct {
    char **targets;
    char **ops;
} Selection;

static gboolean is_named(char **names, const char *name) {
    return !names || !*names || g_strv_contains((const char *const *)names, name);
}

static gboolean is_selected(json_t *winner, gconstpointer data) {
    const Selection *selection = data;
    return is_named(selection->targets, row_text(winner, "target")) &&
           is_named(selection->ops, row_text(winner, "op"));
}

static gboolean has_winner(json_t *winners, const char *key, const char *name) {
    size_t index;
    json_t *winner;
    json_array_foreach (winners, index, winner)
        if (g_str_equal(row_text(winner, key), name))
            return TRUE;
    return FALSE;
}

static gboolean check_complete(json_t *winners, const Selection *selection, const char *db,
                               GError **error) {
    g_autofree char *ops = g_strjoinv(" ", selection->ops);
    const char *first = selection->targets ? selection->targets[0] : "cpu";
    for (char **target = selection->targets; target && *target; target++)
        if (!has_winner(winners, "target", *target))
            return cli_failure(
                error, "%s has no winner%s%s on target %s\nTune it first: tune --target %s %s", db,
                *ops ? " of " : "", ops, *target, *target, ops);
    for (char **op = selection->ops; *op; op++)
        if (!has_winner(winners, "op", *op))
            return cli_failure(error, "%s has no winner of %s\nTune it first: tune --target %s %s",
                               db, *op, first, *op);
    return json_array_size(winners) ||
           cli_failure(error, "%s has no winners\nTune first: tune --target cpu", db);
}

static int compare_names(gconstpointer a, gconstpointer b) {
    return strcmp(a, b);
}

/* The distinct values of a column, sorted. */
static json_t *distinct(json_t *rows, const char *key) {
    g_autoptr(GList) names = NULL;
    size_t index;
    json_t *row;
    json_array_foreach (rows, index, row)
        if (!g_list_find_custom(names, row_text(row, key), compare_names))
            names = g_list_insert_sorted(names, (char *)row_text(row, key), compare_names);
    json_t *list = json_array();
    for (GList *name = names; name; name = name->next)
        json_array_append_new(list, json_string(name->data));
    return list;
}

static gboolean write_header(const char *path, json_t *text, GError **error) {
    if (!g_str_equal(path, "-"))
        return output_replace(path, NULL, 0, json_string_value(text), json_string_length(text),
                              error);
    fputs(json_string_value(text), stdout);
    return table_flush(error);
}

static gboolean report(const char *path, json_t *winners, json_t *baked, OutputFormat format,
                       GError **error) {
    static const Column columns[] = {{"header", "header", CELL_PLAIN},
                                     {"targets", "targets", CELL_PLAIN},
                                     {"ops", "ops", CELL_PLAIN},
                                     {"shapes", "shapes", CELL_PLAIN},
                                     {"variants", "variants", CELL_PLAIN},
                                     {"bytes", "size", CELL_BYTES},
                                     {0}};
    json_auto_t *rows =
        json_pack("[{sosososOsOsI}]", "header", json_string_nocheck(path), "targets",
                  distinct(winners, "target"), "ops", distinct(winners, "op"), "shapes",
                  json_object_get(baked, "shapes"), "variants", json_object_get(baked, "variants"),
                  "bytes", (json_int_t)json_string_length(json_object_get(baked, "text")));
    return g_str_equal(path, "-") || table_print(format, columns, rows, error);
}

static gboolean bake(const CliOptions *options, char **targets, const char *path,
                     const char *prefix, GError **error) {
    g_autoptr(Generator) generator = generator_new(options->templates, error);
    if (!generator)
        return FALSE;
    for (char **op = options->arguments; *op; op++)
        if (!generator_op(generator, *op, error))
            return FALSE;
    g_autoptr(Store) store = store_open(options->db, STORE_READ, error);
    const Selection selection = {targets, options->arguments};
    json_auto_t *stored =
        store ? bake_gather(store, generator, is_selected, &selection, error) : NULL;
    json_t *winners = json_object_get(stored, "winners");
    if (!stored || !check_complete(winners, &selection, options->db, error))
        return FALSE;

    json_auto_t *baked =
        generator_call(generator, "header", "bake",
                       json_pack("[oOs]", distinct(winners, "op"), stored, prefix), error);
    if (!baked || !write_header(path, json_object_get(baked, "text"), error))
        return FALSE;
    bake_warn(baked, options);
    return report(path, winners, baked, options->format, error);
}

static gboolean run(int argc, char **argv, GError **error) {
    g_autofree char *path = NULL, *prefix = NULL;
    g_auto(GStrv) targets = NULL;
    const GOptionEntry entries[] = {{"output", 'o', 0, G_OPTION_ARG_FILENAME, &path,
                                     "The header to write (default: tuned.h; - is stdout)", "FILE"},
                                    {"target", 0, 0, G_OPTION_ARG_STRING_ARRAY, &targets,
                                     "A target to include (default: all that have winners)",
                                     "TARGET"},
                                    {"prefix", 0, 0, G_OPTION_ARG_STRING, &prefix,
                                     "Begin names with this in place of tuned", "NAME"},
                                    {0}};
    g_auto(CliOptions) options = {0};
    if (!cli_parse(&command_bake, argc, argv, entries, CLI_DB | CLI_FORMAT | CLI_TEMPLATES,
                   &options, error))
        return FALSE;
    if (prefix && !g_regex_match_simple("^[A-Za-z][A-Za-z0-9_]{0,63}\\z", prefix, 0, 0))
        return cli_usage_error(
            error, "--prefix needs a letter and then up to 63 letters, digits or underscores");
    if (prefix && g_str_has_suffix(prefix, "_"))
        prefix[strlen(prefix) - 1] = '\0';
    const char *header = path ? path : "tuned.h";
    if (output_is_same_file(header, options.db))
        return cli_usage_error(error, "%s is the database; give -o another file", header);
    return bake(&options, targets, header, prefix ? prefix : "tuned", error);
}

const Command command_bake = {"bake", "[OP...]", "Write the winners as one C header", run};
