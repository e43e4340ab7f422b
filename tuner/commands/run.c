/* tune run: applies an op to files, through the dispatch that a baked header has. */
#include "runtime/header/api/dispatch.h"
#include "runtime/header/api/lifetime.h"
#include "tuner/bake/bake.h"
#include "tuner/bake/call.h"
#include "tuner/bake/library_cache.h"
#include "tuner/terminal/cli.h"
#include "tuner/terminal/table.h"
#include "tuner/workload/requests.h"
#include "tuner/workload/target.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_REPEAT = 1000000, MAX_DEVICES = 64, VERIFYING_SEED = 1 };

typedef struct {
    CliOptions common;
    char *target, *cc;
    char **shape;
    CallFiles files; /* the inputs are borrowed */
    int repeat, threads;
} Options;

static void options_clear(Options *options) {
    cli_options_clear(&options->common);
    g_free(options->target);
    g_strfreev(options->shape);
    g_free(options->cc);
    g_strfreev(options->files.outputs);
    g_free(options->files.load);
    g_free(options->files.save);
    g_strfreev(options->files.add);
    g_strfreev(options->files.remove);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, options_clear)

/* ---- What to run ---- */

typedef struct {
    const char *op;
    const Target *target; /* NULL leaves the choice to dispatch */
} Wanted;

static gboolean is_wanted(const StoreWinner *winner, const void *data) {
    const Wanted *wanted = data;
    const Target *target = wanted->target;
    if (!g_str_equal(winner->op, wanted->op))
        return FALSE;
    return !target || g_str_equal(winner->target, target->name) ||
           (g_str_equal(winner->backend, target->device.backend) &&
            g_str_equal(winner->device, target->device.name));
}

static gboolean gather(Generator *generator, const Wanted *wanted, const CliOptions *options,
                       Stored *stored, GError **error) {
    const gboolean has_db = options->db_is_given || g_file_test(options->db, G_FILE_TEST_EXISTS);
    g_autoptr(Store) store = has_db ? store_open(options->db, STORE_READ, error) : NULL;
    return (store || !has_db) && bake_gather(store, generator, is_wanted, wanted, stored, error);
}

/* Verifies the user's default that the call would get if it were verified, and adds the outcome to
 * the findings. A tuning run does that for a header, but `run` needs none. */
static gboolean verify_default(Generator *generator, Worker *worker, const Op *op,
                               const Target *place, json_t *unverified, json_t *findings,
                               GError **error) {
    g_autoptr(Default) fallback = generator_read_default(op, unverified);
    const Variant *variant = fallback->variant;
    if (!worker_select(worker, place->device.json, 0, NULL, error))
        return FALSE;
    for (guint i = 0; i < fallback->shapes->len; i++) {
        const Shape *shape = fallback->shapes->pdata[i];
        g_auto(WorkerResult) result = {0};
        if (!request_verify(generator, worker, shape, variant, TRUE, VERIFYING_SEED, &result,
                            error))
            return FALSE;
        if (result.verdict == VERDICT_COMPILE)
            return cli_failure(error, "the code does not compile:\n%s", result.log);
        if (result.verdict != VERDICT_OK)
            g_printerr("warning: the default of template %s is not used: %s: %s\n",
                       variant->template_name, verdict_name(result.verdict), result.log);
        json_array_append_new(
            findings, json_pack("{ss ss ss ss ss}", "hash", variant->hash, "signature",
                                shape->signature, "reference", op->reference_hash, "status",
                                verdict_name(result.verdict), "device", place->device.name));
    }
    return TRUE;
}

/* Bakes the stored winners, and the defaults that pass. */
static gboolean bake_for(Generator *generator, Worker *worker, const Call *request,
                         const CliOptions *options, const Target *target, const Target *processor,
                         Baked *baked, GError **error) {
    const Op *op = request->op;
    g_auto(Stored) stored = {0};
    if (!gather(generator, &(Wanted){op->name, target}, options, &stored, error))
        return FALSE;
    json_auto_t *single = json_pack(
        "{ss sO so*}", "shape", request->shape->text, "processor", processor->device.json, "target",
        target ? json_pack("{ss sO}", "name", target->name, "facts", target->device.json) : NULL);
    /* Generating takes longer than most calls. Sizes play no part in it, but a user's files do. */
    json_auto_t *inputs = json_pack("[ssOOO?]", op->name, request->shape->choices, stored.record,
                                    processor->device.json, json_object_get(single, "target"));
    const gboolean is_built_in = inputs && !options->templates;
    if (is_built_in && baked_read(baked, library_cache_recall_source(inputs)))
        return TRUE;
    while (bake_text(generator, "library", json_pack("[sOO]", op->name, stored.record, single),
                     baked, error)) {
        if (is_built_in)
            library_cache_keep_source(inputs, baked->record);
        if (!baked->unverified)
            return TRUE;
        if (!verify_default(generator, worker, op, target ? target : processor, baked->unverified,
                            stored.findings, error))
            break;
    }
    return FALSE;
}

/* ---- Running it, in another process, so that a driver can neither print nor crash here ---- */

typedef struct {
    gboolean finished, ok, is_usage_error;
    char message[4096];
    CallReport report;
} Outcome;

/* The context that owns the queue lasts as long as the process. */
static gboolean open_queue(int index, struct _cl_command_queue **queue, GError **error) {
    tuned_cl_device_id devices[MAX_DEVICES];
    tuned_cl_api api;
    tuned_ctx *owner = NULL;
    if (!tuned_cl_load(&api) || index >= tuned_cl_devices(&api, devices, MAX_DEVICES))
        return cli_failure(error, "the OpenCL device has gone; see `tune doctor`");
    if (tuned_create(&owner, &(tuned_options){0}) || tuned_cl_attach(owner, devices[index]) ||
        tuned_queue(owner, queue))
        return cli_failure(error, "%s", tuned_reason(owner));
    return TRUE;
}

static gboolean execute(const Call *request, const tuned_catalog *catalog, const Options *options,
                        const Target *target, CallReport *report, GError **error) {
    tuned_options settings = {.threads = options->threads};
    const gboolean on_device = target && target->device.is_opencl;
    if (on_device && !open_queue(target->device.index, &settings.queue, error))
        return FALSE;
    if (target)
        settings.target = on_device ? "opencl" : "cpu";
    tuned_ctx *ctx;
    if (tuned_open_catalog(&ctx, &settings, catalog))
        return cli_failure(error, "%s", tuned_reason(NULL));
    /* A device's first call builds its programs, which is no part of a call's time. */
    const int repeat = options->repeat ? options->repeat : on_device;
    if (!call_run(request, ctx, catalog->ops, repeat, report, error))
        return FALSE;
    if (*tuned_reason(ctx))
        g_printerr("warning: %s\n", tuned_reason(ctx));
    return TRUE;
}

static gboolean await_child(pid_t child, const Outcome *outcome, GError **error) {
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) < 0)
        return cli_failure(error, "cannot run a process: %s", g_strerror(errno));
    if (!outcome->finished)
        return cli_failure(error, "the variant or its driver ended the process: %s",
                           WIFSIGNALED(status) ? g_strsignal(WTERMSIG(status)) : "it exited");
    return outcome->ok ||
           (outcome->is_usage_error ? cli_usage_error : cli_failure)(error, "%s", outcome->message);
}

static gboolean execute_apart(const Call *request, const tuned_catalog *catalog,
                              const Options *options, const Target *target, CallReport *report,
                              GError **error) {
    Outcome *outcome =
        mmap(NULL, sizeof *outcome, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (outcome == MAP_FAILED)
        return cli_failure(error, "out of memory");
    const pid_t child = fork();
    if (child == 0) {
        GError *failure = NULL;
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(STDERR_FILENO, STDOUT_FILENO);
        outcome->ok = execute(request, catalog, options, target, &outcome->report, &failure);
        if (failure) {
            outcome->is_usage_error = failure->domain == G_OPTION_ERROR;
            g_strlcpy(outcome->message, failure->message, sizeof outcome->message);
        }
        outcome->finished = TRUE;
        _exit(0);
    }
    const gboolean ok = await_child(child, outcome, error);
    *report = outcome->report;
    munmap(outcome, sizeof *outcome);
    return ok;
}

/* ---- The command ---- */

static gboolean print_report(Generator *generator, const Call *request, const CallReport *report,
                             const Options *options, GError **error) {
    static const Column columns[] = {{"op", "op", CELL_PLAIN},
                                     {"shape", "shape", CELL_PLAIN},
                                     {"time_ms", "time", CELL_TIME},
                                     {"prepare_ms", "prepare", CELL_TIME},
                                     {"variant", "variant", CELL_PLAIN},
                                     {"first_id", "first id", CELL_PLAIN},
                                     {0}};
    json_t *values = json_array();
    for (int field = 0; field < TUNED_MAX_FIELDS; field++)
        json_array_append_new(values, json_integer(report->shape[field]));
    json_t *shape =
        generator_call(generator, "call", "spell",
                       json_pack("[sob]", request->op->name, values, request->runs), error);
    if (!shape)
        return FALSE;
    json_auto_t *row =
        json_pack("{sssosososo}", "op", request->op->name, "shape", shape, "time_ms",
                  request->runs ? json_real(report->time_ms) : json_null(), "prepare_ms",
                  request->op->prepared ? json_real(report->prepare_ms) : json_null(), "variant",
                  request->runs ? json_string_nocheck(report->variant) : json_null());
    json_object_set_new(row, "first_id",
                        request->added->len ? json_integer(report->first_id) : json_null());
    if (options->common.format == FORMAT_JSON)
        return table_print_json(row, JSON_INDENT(2) | JSON_REAL_PRECISION(6), error);
    json_auto_t *rows = json_pack("[O]", row);
    return table_print(options->common.format, columns, rows, error);
}

static gboolean apply(Generator *generator, const Call *request, const Options *options,
                      GError **error) {
    g_autoptr(Worker) worker = worker_new(&(WorkerOptions){.cc = options->cc}, error);
    g_autoptr(Target) processor = worker ? target_resolve(generator, worker, "cpu", error) : NULL;
    g_autoptr(Target) target = NULL;
    if (!processor ||
        (options->target && !(target = target_resolve(generator, worker, options->target, error))))
        return FALSE;
    g_auto(Baked) baked = {0};
    if (!bake_for(generator, worker, request, &options->common, target, processor, &baked, error))
        return FALSE;
    g_clear_pointer(&worker, worker_free);
    bake_warn(&baked, &options->common);
    const tuned_catalog *const *catalog =
        library_cache_load(options->cc, baked.text, "tuned_library", error);
    CallReport report = {0};
    return catalog && execute_apart(request, *catalog, options, target, &report, error) &&
           print_report(generator, request, &report, options, error);
}

/* Lets one -o take several files: those that follow it each get their own. */
static GPtrArray *repeat_output_option(int argc, char **argv) {
    GPtrArray *words = g_ptr_array_new();
    gboolean in_outputs = FALSE;
    for (int index = 0; index < argc; index++) {
        in_outputs = in_outputs && argv[index][0] != '-' && array_names_file(argv[index]);
        if (in_outputs)
            g_ptr_array_add(words, "-o");
        g_ptr_array_add(words, argv[index]);
        in_outputs = in_outputs || (index && (g_str_equal(argv[index - 1], "-o") ||
                                              g_str_equal(argv[index - 1], "--output")));
    }
    g_ptr_array_add(words, NULL);
    return words;
}

static gboolean run(const Command *command, int argc, char **argv, GError **error) {
    g_auto(Options) options = {.repeat = G_MININT};
    const GOptionEntry entries[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME_ARRAY, &options.files.outputs,
         "Where to write the outputs, in the op's order", "OUT.npy..."},
        {"target", 0, 0, G_OPTION_ARG_STRING, &options.target,
         "Where to run (default: wherever a header would)", "TARGET"},
        {"shape", 0, 0, G_OPTION_ARG_STRING_ARRAY, &options.shape,
         "The fields that the files do not give, and any scalars", "F=V,..."},
        {"load", 0, 0, G_OPTION_ARG_FILENAME, &options.files.load,
         "Use a saved handle in place of the prepared inputs", "FILE"},
        {"add", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options.files.add,
         "Add these rows to the index", "ROWS.npy"},
        {"remove", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options.files.remove,
         "Remove these ids from the index, after any --add", "IDS.npy"},
        {"save", 0, 0, G_OPTION_ARG_FILENAME, &options.files.save,
         "Save the handle; without -o, nothing is run", "FILE"},
        {"repeat", 0, 0, G_OPTION_ARG_INT, &options.repeat, "Report the median time of N calls",
         "N"},
        {"threads", 0, 0, G_OPTION_ARG_INT, &options.threads, "Use at most N threads", "N"},
        {"cc", 0, 0, G_OPTION_ARG_STRING, &options.cc, "The C compiler (default: $CC, else cc)",
         "COMMAND"},
        {0}};
    g_autoptr(GPtrArray) words = repeat_output_option(argc, argv);
    if (!cli_parse(command, (int)words->len - 1, (char **)words->pdata, entries,
                   CLI_DB | CLI_FORMAT | CLI_TEMPLATES, &options.common, error))
        return FALSE;
    if (!options.common.argument_count)
        return cli_usage_error(error, "name the op to run; `tune ops` lists them");
    if (options.repeat == G_MININT)
        options.repeat = 0;
    else if (options.repeat < 1 || options.repeat > MAX_REPEAT)
        return cli_usage_error(error, "--repeat must be from 1 to %d", MAX_REPEAT);
    if (options.threads < 0)
        return cli_usage_error(error, "--threads must be positive");

    char **arguments = options.common.arguments;
    g_autoptr(Generator) generator = generator_new(options.common.templates, error);
    const Op *op = generator ? generator_op(generator, arguments[0], error) : NULL;
    g_autofree char *shape = options.shape ? g_strjoinv(",", options.shape) : NULL;
    g_auto(Call) request = {0};
    options.files.inputs = arguments + 1;
    return op && call_load(&request, generator, op, shape, &options.files, error) &&
           apply(generator, &request, &options, error);
}

const Command command_run = {"run", "OP IN.npy... -o OUT.npy...",
                             "Apply an op to .npy files, as a baked header would", run};
