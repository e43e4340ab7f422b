/* tune bake: the stored winners as one header. */
#include "tuner/bake/bake.h"
#include "tuner/bake/formats.h"
#include "tuner/formats/output.h"
#include "tuner/terminal/cli.h"
#include "tuner/terminal/table.h"

/* An empty list names everything. */
typedef struct {
    char **targets;
    char **ops; /* borrowed */
    char **only, **isas;
    gboolean is_untuned;
} Selection;

static void selection_clear(Selection *selection) {
    g_strfreev(selection->targets);
    g_strfreev(selection->only);
    g_strfreev(selection->isas);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Selection, selection_clear)

static gboolean is_named(char **names, const char *name) {
    return !names || !*names || g_strv_contains((const char *const *)names, name);
}

static gboolean is_selected(const StoreWinner *winner, const void *data) {
    const Selection *selection = data;
    return (selection->is_untuned || is_named(selection->targets, winner->target)) &&
           is_named(selection->ops, winner->op);
}

static int compare_names(const void *a, const void *b) {
    return strcmp(a, b);
}

/* The distinct targets or ops of the winners, sorted, as a vector that borrows them. */
static const char **names_of(const GPtrArray *winners, gboolean of_ops) {
    g_autoptr(GTree) sorted = g_tree_new(compare_names);
    for (guint i = 0; i < winners->len; i++) {
        const StoreWinner *winner = winners->pdata[i];
        g_tree_insert(sorted, (char *)(of_ops ? winner->op : winner->target), NULL);
    }
    const char **names = g_new0(const char *, g_tree_nnodes(sorted) + 1), **next = names;
    for (GTreeNode *node = g_tree_node_first(sorted); node; node = g_tree_node_next(node))
        *next++ = g_tree_node_key(node);
    return names;
}

static json_t *json_names(const char *const *names) {
    json_t *list = json_array();
    for (; names && *names; names++)
        json_array_append_new(list, json_string_nocheck(*names));
    return list;
}

/* As generator/lua/bake/selection.lua has it. */
static json_t *json_selection(const Selection *selection) {
    return json_pack("{so so so*}", "only", json_names((const char **)selection->only), "isas",
                     json_names((const char **)selection->isas), "untuned",
                     selection->is_untuned ? json_names((const char **)selection->targets) : NULL);
}

static gboolean check_complete(const char *const *won_targets, const char *const *won_ops,
                               const Selection *selection, const char *db, GError **error) {
    g_autofree char *ops = g_strjoinv(" ", selection->ops);
    const char *first = selection->targets ? selection->targets[0] : "cpu";
    for (char **target = selection->targets; target && *target; target++)
        if (!g_strv_contains(won_targets, *target))
            return cli_failure(
                error, "%s has no winner%s%s on target %s\nTune it first: tune --target %s %s", db,
                *ops ? " of " : "", ops, *target, *target, ops);
    for (char **op = selection->ops; *op; op++)
        if (!g_strv_contains(won_ops, *op))
            return cli_failure(error,
                               "%s has no winner of %s\nTune it first: tune --target %s %s\n"
                               "Or do without: tune bake --untuned %s",
                               db, *op, first, *op, ops);
    return *won_ops || cli_failure(error, "%s has no winners\nTune first: tune --target cpu", db);
}

static gboolean report(const char *path, const Baked *baked, OutputFormat format, GError **error) {
    static const Column columns[] = {{"header", "header", CELL_PLAIN},
                                     {"targets", "targets", CELL_PLAIN},
                                     {"ops", "ops", CELL_PLAIN},
                                     {"shapes", "shapes", CELL_PLAIN},
                                     {"variants", "variants", CELL_PLAIN},
                                     {"bytes", "size", CELL_BYTES},
                                     {0}};
    json_auto_t *rows = json_pack(
        "[{so sO sO sI sI sI}]", "header", json_string_nocheck(path), "targets",
        json_object_get(baked->record, "targets"), "ops", json_object_get(baked->record, "ops"),
        "shapes", (json_int_t)baked->shapes, "variants", (json_int_t)baked->variants, "bytes",
        (json_int_t)strlen(baked->text));
    return table_print(format, columns, rows, error);
}

/* The ops of the header: with --untuned those that are named, else those that have winners. */
static json_t *ops_to_bake(Generator *generator, const Stored *stored, const Selection *selection,
                           const char *db, GError **error) {
    if (selection->is_untuned)
        return *selection->ops ? json_names((const char **)selection->ops)
                               : generator_call(generator, "ops", "names", json_array(), error);
    g_autofree const char **won_targets = names_of(stored->winners, FALSE);
    g_autofree const char **won_ops = names_of(stored->winners, TRUE);
    return check_complete(won_targets, won_ops, selection, db, error) ? json_names(won_ops) : NULL;
}

static gboolean bake(CliOptions *options, Selection *selection, const BakeFormat *format,
                     const char *path, const char *prefix, GError **error) {
    g_autoptr(Generator) generator = generator_new(options->templates, error);
    if (!generator ||
        !bake_format_select(format, generator, &options->arguments, &selection->only, error))
        return FALSE;
    selection->ops = options->arguments;
    for (char **op = options->arguments; *op; op++)
        if (!generator_op(generator, *op, error))
            return FALSE;
    const gboolean is_built_in = selection->is_untuned && !options->db_is_given;
    g_autoptr(Store) store =
        is_built_in ? store_open_seeds(error) : store_open(options->db, STORE_READ, error);
    g_auto(Stored) stored = {0};
    if (!store || !bake_gather(store, generator, is_selected, selection, &stored, error))
        return FALSE;
    for (guint i = 0; is_built_in && i < stored.winners->len; i++)
        json_object_set_new(((StoreWinner *)stored.winners->pdata[i])->row, "is_built_in",
                            json_true());
    json_t *ops = ops_to_bake(generator, &stored, selection, options->db, error);
    json_auto_t *chosen = json_selection(selection);
    g_auto(Baked) baked = {0};
    if (!ops || !bake_text(generator, "bake",
                           json_pack("[oOsO]", ops, stored.record,
                                     format->module ? "tuned" : prefix, chosen),
                           &baked, error))
        return FALSE;

    if (!bake_format_write(format, generator, &baked, prefix, chosen, path, error))
        return FALSE;
    if (!is_built_in)
        bake_warn(&baked, options);
    bake_warn_of_ops(&baked, options);
    return g_str_equal(path, "-") || report(path, &baked, options->format, error);
}

static gboolean run(const Command *command, int argc, char **argv, GError **error) {
    g_autofree char *path = NULL, *prefix = NULL, *format_name = NULL;
    g_auto(Selection) selection = {0};
    const GOptionEntry entries[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &path,
         "The header or folder to write (default: tuned.h; - is stdout)", "PATH"},
        {"format", 0, 0, G_OPTION_ARG_STRING, &format_name,
         "A header, a Python package, or a back end for llama.cpp (default: c)", "c|python|ggml"},
        {"target", 0, 0, G_OPTION_ARG_STRING_ARRAY, &selection.targets,
         "A target to include (default: all that have winners)", "TARGET"},
        {"untuned", 0, 0, G_OPTION_ARG_NONE, &selection.is_untuned,
         "Need no winners: take the built-in results, and defaults for the rest", NULL},
        {"only", 0, 0, G_OPTION_ARG_STRING_ARRAY, &selection.only,
         "The choices to serve (default: all)", "F=V,..."},
        {"isa", 0, 0, G_OPTION_ARG_STRING_ARRAY, &selection.isas,
         "The instruction sets to serve (default: all)", "NAME,..."},
        {"prefix", 0, 0, G_OPTION_ARG_STRING, &prefix, "Use this name in place of tuned", "NAME"},
        {0}};
    g_auto(CliOptions) options = {0};
    if (!cli_parse(command, argc, argv, entries, CLI_DB | CLI_FORMAT | CLI_TEMPLATES, &options,
                   error))
        return FALSE;
    if (prefix && !g_regex_match_simple("^[A-Za-z][A-Za-z0-9_]{0,63}\\z", prefix, 0, 0))
        return cli_usage_error(
            error, "--prefix needs a letter and then up to 63 letters, digits or underscores");
    if (prefix && g_str_has_suffix(prefix, "_"))
        prefix[strlen(prefix) - 1] = '\0';
    const BakeFormat *format = bake_format_find(format_name, error);
    if (!format)
        return FALSE;
    const gboolean has_bad_prefix = prefix && !format->takes_prefix;
    if (format->module && (has_bad_prefix || !g_strcmp0(path, "-")))
        return cli_usage_error(error, "--format %s writes a folder, and takes no %s", format->name,
                               has_bad_prefix ? "--prefix" : "-o -");
    const char *header = path ? path : format->default_path;
    if (output_is_same_file(header, options.db))
        return cli_usage_error(error, "%s is the database; give -o another file", header);
    return bake(&options, &selection, format, header, prefix ? prefix : "tuned", error);
}

const Command command_bake = {"bake", "[OP...]", "Write the winners as one C header", run};
