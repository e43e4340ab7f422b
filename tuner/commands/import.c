#include "tuner/commands/shared/merging.h"

typedef struct {
    char *op, *device;
} Names;

static gboolean import_file(Store *store, const char *path, void *data, GError **error) {
    const Names *names = data;
    g_autoptr(GBufferedInputStream) stream = exchange_open(path, error);
    if (!stream)
        return FALSE;
    char start[100] = {0};
    g_buffered_input_stream_peek(stream, start, 0, sizeof start - 1);
    if (g_str_equal(start, SQLITE_MAGIC))
        return cli_failure(error, "%s is a database, not text; use `tune merge`", path);
    if (!exchange_is_export(start))
        return t4_read(store, G_INPUT_STREAM(stream), path, names->op, names->device, error);
    if (names->op || names->device)
        return cli_usage_error(
            error, "--op and --device are for other tuners' files, and %s is an export", path);
    return exchange_read(store, G_INPUT_STREAM(stream), path, error);
}

static gboolean run(const Command *command, int argc, char **argv, GError **error) {
    g_autofree char *op = NULL, *device = NULL;
    const GOptionEntry entries[] = {
        {"op", 0, 0, G_OPTION_ARG_STRING, &op, "The op of another tuner's results", "NAME"},
        {"device", 0, 0, G_OPTION_ARG_STRING, &device, "The device of another tuner's results",
         "NAME"},
        {0}};
    g_auto(CliOptions) options = {0};
    if (!cli_parse(command, argc, argv, entries, CLI_DB | CLI_FORMAT, &options, error))
        return FALSE;
    if (!options.argument_count)
        return cli_usage_error(error, "name an export or another tuner's results, or - for stdin");
    return merge_files(&options, import_file, &(Names){op, device}, error);
}

const Command command_import = {"import", "FILE...",
                                "Add an export, or another tuner's results, to the database", run};
