/* `tune doctor`: why a device is missing or its times will be noisy, and what to do about it. */
#include "runtime/client/worker.h"
#include "tuner/terminal/table.h"

#include <stdio.h>

static json_t *examine_compiler(Worker *worker) {
    g_autoptr(GError) error = NULL;
    const char *compiler = worker_compiler(worker, &error);
    if (compiler)
        return json_pack("{ss ss+}", "level", "ok", "finding", "the compiler is ", compiler);
    g_auto(GStrv) parts = g_strsplit(error->message, "\n", 2);
    return json_pack("{ss ss ss*}", "level", "problem", "finding", parts[0], "fix", parts[1]);
}

static void print_line(const char *label, json_t *text) {
    g_autofree char *line = table_cell(text, CELL_PLAIN);
    printf("%-8s %s\n", label, line);
}

static gboolean run(const Command *command, int argc, char **argv, GError **error) {
    g_auto(WorkerOptions) where = {0};
    g_auto(CliOptions) options = {0};
    g_autofree GOptionEntry *entries = worker_option_entries(&where, NULL);
    if (!cli_parse(command, argc, argv, entries, CLI_FORMAT, &options, error))
        return FALSE;
    if (options.argument_count)
        return cli_usage_error(error, "doctor takes no arguments, but got '%s'",
                               options.arguments[0]);
    g_autoptr(Worker) worker = worker_new(&where, error);
    json_auto_t *findings = worker ? worker_diagnose(worker, error) : NULL;
    if (!findings)
        return FALSE;
    json_array_insert_new(findings, 0, examine_compiler(worker));

    static const Column columns[] = {{.key = "level"}, {.key = "finding"}, {.key = "fix"}, {0}};
    if (options.format != FORMAT_TABLE && !table_print(options.format, columns, findings, error))
        return FALSE;
    int problems = 0;
    size_t index;
    json_t *finding;
    json_array_foreach (findings, index, finding) {
        const char *level = json_string_value(json_object_get(finding, "level"));
        problems += g_str_equal(level, "problem");
        if (options.format != FORMAT_TABLE)
            continue;
        print_line(level, json_object_get(finding, "finding"));
        if (json_object_get(finding, "fix"))
            print_line("  fix:", json_object_get(finding, "fix"));
    }
    fflush(stdout);
    return !problems || cli_failure(error, "found %d problem%s", problems, problems > 1 ? "s" : "");
}

const Command command_doctor = {"doctor", "", "Say why a device is missing, and how to fix that",
                                run};
