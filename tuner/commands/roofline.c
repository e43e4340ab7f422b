#include "tuner/formats/database.h"
#include "tuner/roofline/rig.h"
#include "tuner/terminal/table.h"
#include "tuner/workload/requests.h"

enum { DEFAULT_MIB = 512, MAX_MIB = 1 << 16 };

static gboolean print_ceilings(OutputFormat format, json_t *ceilings, GError **error) {
    static const Column columns[] = {
        {"kind", "ceiling", CELL_PLAIN},   {"level", "cache", CELL_PLAIN},
        {"capacity", "holds", CELL_BYTES}, {"rate", "rate", CELL_RATE},
        {"unit", "unit", CELL_PLAIN},      {0}};
    return table_print(format, columns, ceilings, error);
}

static gboolean print_all(OutputFormat format, json_t *all, GError **error) {
    static const Column sweep[] = {{"format", "format", CELL_PLAIN},
                                   {"threads", "threads", CELL_PLAIN},
                                   {"scalar_gb_per_s", "scalar GB/s", CELL_RATE},
                                   {"gb_per_s", "tuned GB/s", CELL_RATE},
                                   {"gain", "gain", CELL_RATIO},
                                   {"share", "of memory", CELL_PERCENT},
                                   {"drift", "drift", CELL_RATE},
                                   {0}};
    static const Column models[] = {{"model", "model", CELL_PLAIN},
                                    {"format", "format", CELL_PLAIN},
                                    {"bytes", "weights", CELL_BYTES},
                                    {"scalar_tokens_per_s", "scalar tokens/s", CELL_RATE},
                                    {"tokens_per_s", "tuned tokens/s", CELL_RATE},
                                    {"ceiling_tokens_per_s", "ceiling", CELL_RATE},
                                    {0}};
    if (format == FORMAT_JSON)
        return table_print_json(all, JSON_INDENT(2) | JSON_REAL_PRECISION(6), error);
    if (!print_ceilings(format, json_object_get(all, "ceilings"), error))
        return FALSE;
    if (format == FORMAT_CSV || !json_object_get(all, "sweep"))
        return TRUE;
    putchar('\n');
    if (!table_print(format, sweep, json_object_get(all, "sweep"), error))
        return FALSE;
    putchar('\n');
    return table_print(format, models, json_object_get(all, "models"), error);
}

/* Ceilings are printed even if the sweep fails, as they have been stored. */
static gboolean measure(const Rig *rig, gint64 swept_bytes, OutputFormat format, GError **error) {
    double bandwidth = 0;
    json_t *ceilings = rig_ceilings(rig, &bandwidth, error);
    if (!ceilings)
        return FALSE;
    json_auto_t *all = json_pack("{ssssso}", "target", rig->target->name, "device",
                                 rig->target->device.name, "ceilings", ceilings);
    const gboolean swept =
        !swept_bytes ||
        json_object_update_new(all, rig_sweep(rig, swept_bytes, bandwidth, error)) == 0;
    if (!swept && g_error_matches(*error, WORKER_ERROR, WORKER_ERROR_PROBLEM))
        g_prefix_error(error, "give a smaller --size: ");
    progress_hide(rig->progress);
    return print_all(format, all, swept ? error : NULL) && swept;
}

static void say(const char *message, void *progress) {
    if (!g_str_has_prefix(message, "worker: "))
        progress_say(progress, "%s", message);
}

static gboolean run(const Command *command, int argc, char **argv, GError **error) {
    g_autofree char *line = cli_command_line(argc, argv);
    g_autofree char *name = NULL, *threads_text = NULL, *size_text = NULL;
    gboolean sweeps = TRUE;
    const GOptionEntry own[] = {
        {"target", 0, 0, G_OPTION_ARG_STRING, &name, "What to measure (default: cpu)", "TARGET"},
        {"threads", 0, 0, G_OPTION_ARG_STRING, &threads_text,
         "Threads for a processor (default: all)", "N"},
        {"size", 0, 0, G_OPTION_ARG_STRING, &size_text,
         "The size of the weights to sweep (default: 512)", "MIB"},
        {"no-sweep", 0, G_OPTION_FLAG_REVERSE, G_OPTION_ARG_NONE, &sweeps,
         "Measure only the ceilings", NULL},
        {0}};
    g_autoptr(Progress) progress = progress_new();
    g_auto(WorkerOptions) worker_options = {.notice = say, .data = progress};
    g_autofree GOptionEntry *entries = worker_option_entries(&worker_options, own);
    g_auto(CliOptions) options = {0};
    int threads, mib;
    if (!cli_parse(command, argc, argv, entries, CLI_DB | CLI_FORMAT | CLI_TEMPLATES, &options,
                   error) ||
        !cli_count("--threads", threads_text, CLI_MAX_THREADS, &threads, error) ||
        !cli_count("--size", size_text, MAX_MIB, &mib, error))
        return FALSE;
    if (options.argument_count)
        return cli_usage_error(error, "unexpected '%s'; name a target with --target",
                               options.arguments[0]);

    g_autoptr(Generator) generator = generator_new(options.templates, error);
    g_autoptr(Worker) worker = generator ? worker_new(&worker_options, error) : NULL;
    g_autoptr(Target) target =
        worker ? target_resolve(generator, worker, name ? name : "cpu", error) : NULL;
    g_autoptr(GStringChunk) strings = g_string_chunk_new(256);
    StoreRun record = {.command = line};
    if (!target || !target_select(target, worker, threads, strings, &record.setup, error))
        return FALSE;
    g_autoptr(Store) store = database_open(options.db, error);
    const StoreId id = store ? target_add_run(target, worker, store, record, error) : 0;
    const Rig rig = {generator, worker, target, store, id, progress};
    const gint64 bytes = (gint64)(mib ? mib : DEFAULT_MIB) << 20;
    return id &&
           measure(&rig, sweeps && options.format != FORMAT_CSV ? bytes : 0, options.format, error);
}

const Command command_roofline = {"roofline", "[--target TARGET]",
                                  "Measure a device's bandwidth and peaks, and tokens a second",
                                  run};
