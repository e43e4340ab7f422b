#include "tuner/commands/shared/merging.h"

static gboolean merge_file(Store *store, const char *path, G_GNUC_UNUSED void *data,
                           GError **error) {
    g_autoptr(Store) other = store_open(path, STORE_READ, error);
    return other && store_merge(store, other, error);
}

static gboolean run(const Command *command, int argc, char **argv, GError **error) {
    g_autofree char *output = NULL;
    const GOptionEntry entries[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output, "The same as --db", "FILE"}, {0}};
    g_auto(CliOptions) options = {0};
    if (!cli_parse(command, argc, argv, entries, CLI_DB | CLI_FORMAT, &options, error))
        return FALSE;
    if (!options.argument_count)
        return cli_usage_error(error,
                               "name the databases to add: tune merge a.db b.db --db all.db");
    if (output) {
        g_free(options.db);
        options.db = g_steal_pointer(&output);
    }
    return merge_files(&options, merge_file, NULL, error);
}

const Command command_merge = {"merge", "DB...", "Add other databases to this one, or back one up",
                               run};
