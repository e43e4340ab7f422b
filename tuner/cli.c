#include "tuner/cli.h"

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
