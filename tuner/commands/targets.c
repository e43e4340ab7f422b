#include "runtime/machine/json.h"
#include "tuner/terminal/table.h"
#include "tuner/workload/target.h"

extern const Command command_targets;

static char *describe(json_t *facts) {
    g_autofree char *memory = table_cell(json_object_get(facts, "memory"), CELL_BYTES);
    if (target_is_opencl(facts))
        return g_strdup_printf("%s, %.0f compute units, %s, driver %s", member_text(facts, "type"),
                               member_number(facts, "compute_units"), memory,
                               member_text(facts, "driver"));
    g_autofree char *features = table_cell(json_object_get(facts, "features"), CELL_PLAIN);
    return g_strdup_printf("%.0f threads, %s, %s", member_number(facts, "threads"), memory,
                           features);
}

static void complete_row(json_t *row) {
    json_t *facts = json_object_get(row, "facts");
    g_autofree char *details = facts ? describe(facts) : g_strdup(member_text(row, "summary"));
    json_object_set_new(row, "present", json_boolean(facts));
    json_object_set_new(row, "details", json_string(details));
    if (facts)
        json_object_set(row, "device", json_object_get(facts, "name"));
}

static gboolean run(int argc, char **argv, GError **error) {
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
    if (!cli_parse(&command_targets, argc, argv, entries, CLI_FORMAT | CLI_TEMPLATES, &options,
                   error))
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
