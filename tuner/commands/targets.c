#include "runtime/machine/json.h"
#include "tuner/terminal/table.h"
#include "tuner/workload/target.h"

static char *describe(const Facts *device) {
    g_autofree char *memory = g_format_size_full((guint64)device->memory, G_FORMAT_SIZE_IEC_UNITS);
    if (device->is_opencl)
        return g_strdup_printf("%s, %lld compute units, %s, driver %s", facts_type(device),
                               device->compute_units, memory, device->driver);
    g_autofree char *features = g_strjoinv(" ", (char **)device->features);
    return g_strdup_printf("%d threads, %s, %s", device->threads, memory, features);
}

static void complete_row(json_t *row) {
    const Facts device = facts_from_json(json_object_get(row, "facts"));
    g_autofree char *details =
        device.json ? describe(&device) : g_strdup(member_text(row, "summary"));
    json_object_update_new(row, json_pack("{sb ss ss*}", "present", device.json != NULL, "details",
                                          details, "device", device.json ? device.name : NULL));
}

static gboolean run(const Command *command, int argc, char **argv, GError **error) {
    static const Column columns[] = {{"target", "target", CELL_PLAIN},
                                     {"device", "device here", CELL_PLAIN},
                                     {"details", "details", CELL_PLAIN},
                                     {.key = "present"},
                                     {.key = "backend"},
                                     {.key = "summary"},
                                     {.key = "facts"},
                                     {0}};
    g_auto(WorkerOptions) remote = {0};
    g_autofree GOptionEntry *entries = worker_option_entries(&remote, NULL);
    g_auto(CliOptions) options = {0};
    if (!cli_parse(command, argc, argv, entries, CLI_FORMAT | CLI_TEMPLATES, &options, error))
        return FALSE;
    if (options.argument_count)
        return cli_usage_error(error, "unexpected argument '%s'", options.arguments[0]);

    g_autoptr(Generator) generator = generator_new(options.templates, error);
    g_autoptr(Worker) worker = generator ? worker_new(&remote, error) : NULL;
    json_auto_t *found = worker ? worker_devices(worker, TRUE, error) : NULL;
    json_auto_t *rows =
        found ? generator_call(generator, "targets", "survey",
                               json_pack("[O]", json_object_get(found, "devices")), error)
              : NULL;
    if (!rows)
        return FALSE;
    size_t index;
    json_t *item;
    json_array_foreach (json_object_get(found, "problems"), index, item) {
        g_autofree char *problem = table_cell(item, CELL_PLAIN);
        g_printerr("warning: %s\n", problem);
    }
    json_array_foreach (rows, index, item)
        complete_row(item);
    return table_print(options.format, columns, rows, error);
}

const Command command_targets = {"targets", "", "List the targets, and the devices found for them",
                                 run};
