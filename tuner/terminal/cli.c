#include "tuner/terminal/cli.h"

#include <gio/gio.h>

void cli_options_clear(CliOptions *options) {
    g_free(options->db);
    g_strfreev(options->templates);
    g_strfreev(options->arguments);
}

gboolean cli_parse(const Command *command, int argc, char **argv, const GOptionEntry *entries,
                   CliGroups groups, CliOptions *options, GError **error) {
    gboolean json = FALSE, csv = FALSE;
    const GOptionEntry db[] = {{"db", 0, 0, G_OPTION_ARG_FILENAME, &options->db,
                                "The database (default: $TUNE_DB, else results/tune.db)", "FILE"},
                               {0}};
    const GOptionEntry format[] = {{"json", 0, 0, G_OPTION_ARG_NONE, &json, "Print JSON", NULL},
                                   {"csv", 0, 0, G_OPTION_ARG_NONE, &csv, "Print CSV", NULL},
                                   {0}};
    const GOptionEntry templates[] = {{"templates", 0, 0, G_OPTION_ARG_FILENAME_ARRAY,
                                       &options->templates, "Load more ops and targets", "DIR"},
                                      {0}};
    const GOptionEntry rest[] = {{G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY,
                                  &options->arguments, NULL, command->arguments},
                                 {0}};

    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_summary(context, command->summary);
    if (entries)
        g_option_context_add_main_entries(context, entries, NULL);
    if (groups & CLI_DB)
        g_option_context_add_main_entries(context, db, NULL);
    if (groups & CLI_FORMAT)
        g_option_context_add_main_entries(context, format, NULL);
    if (groups & CLI_TEMPLATES)
        g_option_context_add_main_entries(context, templates, NULL);
    g_option_context_add_main_entries(context, rest, NULL);
    if (!g_option_context_parse(context, &argc, &argv, error))
        return FALSE;
    if (json && csv)
        return cli_usage_error(error, "give --json or --csv, not both");

    options->format = json ? FORMAT_JSON : csv ? FORMAT_CSV : FORMAT_TABLE;
    options->db_is_given = options->db != NULL;
    if (!options->db) {
        const char *named = g_getenv("TUNE_DB");
        options->db = g_strdup(named && *named ? named : "results/tune.db");
    }
    if (!options->arguments)
        options->arguments = g_new0(char *, 1);
    options->argument_count = (int)g_strv_length(options->arguments);
    return TRUE;
}

gboolean cli_usage_error(GError **error, const char *format, ...) {
    va_list values;
    va_start(values, format);
    g_propagate_error(error,
                      g_error_new_valist(G_OPTION_ERROR, G_OPTION_ERROR_FAILED, format, values));
    va_end(values);
    return FALSE;
}

gboolean cli_failure(GError **error, const char *format, ...) {
    va_list values;
    va_start(values, format);
    g_propagate_error(error, g_error_new_valist(G_IO_ERROR, G_IO_ERROR_FAILED, format, values));
    va_end(values);
    return FALSE;
}

gboolean cli_seed(const char *text, guint64 *seed, GError **error) {
    *seed = g_random_int();
    return !text || g_ascii_string_to_unsigned(text, 10, 0, G_MAXINT64, seed, NULL) ||
           cli_usage_error(error, "--seed %s: not a whole number from 0 to 2^63 - 1", text);
}

void cli_append_word(GString *line, const char *word) {
    static const char plain[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_=,.:/@+";
    g_autofree char *quoted = *word && !word[strspn(word, plain)] ? NULL : g_shell_quote(word);
    g_string_append_printf(line, " %s", quoted ? quoted : word);
}

void cli_append_option(GString *line, const char *option, const char *value) {
    if (!value)
        return;
    cli_append_word(line, option);
    cli_append_word(line, value);
}

void cli_copy_options(GString *line, const char *other, const char *const *options) {
    g_auto(GStrv) words = NULL;
    g_shell_parse_argv(other ? other : "", NULL, &words, NULL);
    for (char **word = words; word && *word; word++) {
        g_auto(GStrv) parts = g_strsplit(*word, "=", 2);
        if (parts[0] && g_strv_contains(options, parts[0]))
            cli_append_option(line, parts[0], parts[1] ? parts[1] : word[1]);
    }
}

gboolean cli_count(const char *option, const char *text, int most, int *count, GError **error) {
    gint64 value = 0;
    if (text && !g_ascii_string_to_signed(text, 10, 1, most, &value, NULL))
        return cli_usage_error(error, "%s %s: give a whole number from 1 to %d", option, text,
                               most);
    *count = (int)value;
    return TRUE;
}

char *cli_command_line(int argc, char **argv) {
    g_autoptr(GString) line = g_string_new("tune");
    for (int i = 1; i < argc; i++)
        cli_append_word(line, argv[i]);
    return g_utf8_make_valid(line->str, -1);
}
