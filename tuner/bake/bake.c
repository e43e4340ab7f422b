#include "tuner/bake/bake.h"

#include "db/privacy.h"

/* Trying the old parameters takes one evaluation, and the default that they are held against
 * another. */
#define MENDING_EVALUATIONS "2"

static gboolean check_op(Generator *generator, const char *name, GError **error) {
    g_autoptr(GError) unknown = NULL;
    return generator_op(generator, name, &unknown) ||
           cli_failure(error,
                       "the database has winners for %s, which cannot be loaded: %s\n"
                       "Add its folder with --templates DIR, or name the ops that you want.",
                       name, unknown->message);
}

static gboolean gather(Store *store, Generator *generator, WinnerFilter filter, gconstpointer data,
                       json_t *stored, GError **error) {
    g_autoptr(Privacy) privacy = privacy_new(store, error);
    json_auto_t *rows = privacy ? store_winners(store, error) : NULL;
    json_t *winners = json_object_get(stored, "winners"), *row;
    gboolean has_device = FALSE;
    size_t index;
    json_array_foreach (rows, index, row) {
        if (!filter(row, data))
            continue;
        if (!check_op(generator, row_text(row, "op"), error))
            return FALSE;
        /* A header names its compiler, and goes into its user's repository. */
        g_autofree char *compiler = privacy_hide(privacy, "compiler", row_text(row, "compiler"));
        json_object_set_new(row, "compiler", json_string(compiler));
        has_device |= g_strcmp0(row_text(row, "backend"), "simd") != 0;
        json_array_append(winners, row);
    }
    return rows && store_add_times(store, winners, error) &&
           json_object_set_new(stored, "findings", store_findings(store, 0, error)) == 0 &&
           (!has_device ||
            json_object_set_new(stored, "baselines", store_baselines(store, error)) == 0);
}

json_t *bake_gather(Store *store, Generator *generator, WinnerFilter filter, gconstpointer data,
                    GError **error) {
    json_auto_t *stored = json_pack("{s[]s[]s[]}", "winners", "baselines", "findings");
    if (store && !store_begin(store, error))
        return NULL;
    if (store && !store_end(store, gather(store, generator, filter, data, stored, error), error))
        return NULL;
    return json_incref(stored);
}

/* ---- Warnings ---- */

static void append_option(GString *command, const char *option, const char *value) {
    g_autofree char *word = value ? cli_shell_word(value) : NULL;
    if (word)
        g_string_append_printf(command, " %s %s", option, word);
}

/* The command that tunes a winner's op as it was tuned before, but for its shapes. */
static char *command_for(json_t *winner, const CliOptions *options) {
    GString *command = g_string_new("tune");
    append_option(command, "--target", row_text(winner, "target"));
    g_string_append_printf(command, " %s --evals " MENDING_EVALUATIONS, row_text(winner, "op"));
    if (row_integer(winner, "threads"))
        g_string_append_printf(command, " --threads %" G_GINT64_FORMAT,
                               row_integer(winner, "threads"));
    append_option(command, "--cache", row_text(winner, "cache"));
    append_option(command, "--residence", row_text(winner, "residence"));
    append_option(command, "--db", options->db_is_given ? options->db : NULL);
    for (char **folder = options->templates; folder && *folder; folder++)
        append_option(command, "--templates", *folder);
    return g_string_free(command, FALSE);
}

/* Prints as few commands as will tune the shapes of these winners. */
static void print_commands(json_t *winners, const CliOptions *options) {
    json_auto_t *commands = json_object();
    size_t index;
    json_t *winner, *line;
    json_array_foreach (winners, index, winner) {
        g_autofree char *start = command_for(winner, options);
        g_autofree char *shape = cli_shell_word(row_text(winner, "shape"));
        const char *so_far = row_text(commands, start);
        g_autofree char *longer = g_strconcat(so_far ? so_far : start, " --shape ", shape, NULL);
        json_object_set_new_nocheck(commands, start, json_string_nocheck(longer));
    }
    const char *start;
    json_object_foreach (commands, start, line)
        g_printerr("  %s\n", json_string_value(line));
}

static void warn_of(json_t *winners, const char *what, const char *advice,
                    const CliOptions *options) {
    const size_t count = json_array_size(winners);
    if (count == 0)
        return;
    g_printerr("warning: %zu winner%s: %s. %s:\n", count, count == 1 ? "" : "s", what, advice);
    print_commands(winners, options);
}

void bake_warn(json_t *baked, const CliOptions *options) {
    json_t *lapses = json_object_get(baked, "lapses");
    warn_of(json_object_get(lapses, "unverified"),
            "not verified with today's template, reference and tolerance, so a default or the "
            "reference serves instead",
            "This tries the old parameters first", options);
    warn_of(json_object_get(lapses, "failed"),
            "failed a verification, so a default or the reference serves instead",
            "The view `verifications` says why, and this finds another", options);
    warn_of(json_object_get(lapses, "template"),
            "the template is missing or no longer suits, so a default or the reference serves "
            "instead",
            "Add its folder with --templates DIR, or find another", options);
    warn_of(json_object_get(baked, "stale"), "stale, as a later run had another compiler or driver",
            "They ship, and this renews them", options);
    const size_t retired = json_array_size(json_object_get(lapses, "shape"));
    if (retired)
        g_printerr("note: %zu of the stored shapes no longer fit their ops, and are left out\n",
                   retired);
    if (row_integer(baked, "untimed"))
        g_printerr("note: %" G_GINT64_FORMAT
                   " of the winners come from templates that have changed, "
                   "and were not timed again\n",
                   row_integer(baked, "untimed"));
}
