#include "tuner/formats/gguf.h"
#include "tuner/session/session.h"
#include "tuner/terminal/signals.h"
#include "tuner/workload/model.h"
#include "tuner/workload/requests.h"
#include "tuner/workload/target.h"
#include "tuner/workload/workload.h"

enum { MAX_SHARDS = 100000, DRAWS_WITHOUT_BUDGET = 16 };
#define MAX_BUDGET (365 * 86400.0)

/* The options as typed. */
typedef struct {
    char **targets, **shapes, **workloads, **data, **params, **retry;
    char *budget, *evaluations, *draws, *threads, *finals, *shard, *strategy, *seed, *cache,
        *residence;
    gboolean dry_run;
    WorkerOptions worker;
    CliOptions common;
} Request;

static void request_clear(Request *request) {
    char **lists[] = {request->targets, request->shapes, request->workloads,
                      request->data,    request->params, request->retry};
    char *texts[] = {request->budget,    request->evaluations, request->threads, request->finals,
                     request->shard,     request->strategy,    request->seed,    request->cache,
                     request->residence, request->draws};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        g_strfreev(lists[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    worker_options_clear(&request->worker);
    cli_options_clear(&request->common);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Request, request_clear)

static gboolean parse_request(const Command *command, int argc, char **argv, Request *request,
                              GError **error) {
    const GOptionEntry own[] = {
        {"target", 0, 0, G_OPTION_ARG_STRING_ARRAY, &request->targets,
         "What to tune for; repeats, within one budget (see `tune targets`)", "TARGET"},
        {"shape", 0, 0, G_OPTION_ARG_STRING_ARRAY, &request->shapes,
         "A problem, or ranges such as n=1e4..1e7; repeats (default: the op's ranges)", "F=V,..."},
        {"workload", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &request->workloads,
         "Tune the shapes in a text file or a GGUF model, each in proportion to its use", "FILE"},
        {"data", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &request->data,
         "Your own array, such as a .npy, for the op's next input", "FILE"},
        {"budget", 0, 0, G_OPTION_ARG_STRING, &request->budget,
         "How long to run, such as 90s or 1h30m (default: until gains stop, or 8h)", "TIME"},
        {"evals", 0, 0, G_OPTION_ARG_STRING, &request->evaluations,
         "Measure at most N new variants of each shape", "N"},
        {"draws", 0, 0, G_OPTION_ARG_STRING, &request->draws,
         "Draw at most N new shapes from each op's ranges; 0 tunes the default shapes alone", "N"},
        {"params", 0, 0, G_OPTION_ARG_STRING_ARRAY, &request->params,
         "Search only these values, such as unroll=4:8,isa=avx2; repeats, to add more",
         "P=V:V,..."},
        {"finals", 0, 0, G_OPTION_ARG_STRING, &request->finals,
         "How long to race each shape's fastest variants (default: 15% of its search)", "TIME"},
        {"threads", 0, 0, G_OPTION_ARG_STRING, &request->threads,
         "Threads for the processor's variants (default: all)", "N"},
        {"retry", 0, 0, G_OPTION_ARG_STRING_ARRAY, &request->retry,
         "Forget the results with this status, and try those variants again", "STATUS"},
        {"shard", 0, 0, G_OPTION_ARG_STRING, &request->shard,
         "Tune only part I, from 1, of the shapes dealt into N parts", "I/N"},
        {"strategy", 0, 0, G_OPTION_ARG_STRING, &request->strategy,
         "auto (the default), model, exhaustive or random", "NAME"},
        {"seed", 0, 0, G_OPTION_ARG_STRING, &request->seed,
         "For the inputs and the search (default: new each run)", "N"},
        {"cache", 0, 0, G_OPTION_ARG_STRING, &request->cache,
         "Time with the data hot or cold in cache (default: the op's choice)", "hot|cold"},
        {"residence", 0, 0, G_OPTION_ARG_STRING, &request->residence,
         "Where tensors are for OpenCL (default: the op's choice)", "host|device"},
        {"dry-run", 0, 0, G_OPTION_ARG_NONE, &request->dry_run,
         "List what would be searched, and measure and store nothing", NULL},
        {0}};
    g_autofree GOptionEntry *entries = worker_option_entries(&request->worker, own);
    if (!cli_parse(command, argc, argv, entries, CLI_DB | CLI_FORMAT | CLI_TEMPLATES,
                   &request->common, error))
        return FALSE;
    if (!request->targets && request->common.argument_count)
        return cli_usage_error(error,
                               "'%s' is no command (see `tune --help`). To tune an op, add "
                               "--target, such as --target cpu",
                               request->common.arguments[0]);
    if (!request->targets)
        return cli_usage_error(error, "give a --target, such as cpu; `tune targets` lists them");
    for (char **target = request->targets; *target; target++)
        if (g_strv_contains((const char **)target + 1, *target))
            return cli_usage_error(error, "--target %s is given twice", *target);
    return TRUE;
}

/* Reads 90, 90s, 1.5m, 1h30m or 2d. */
static gboolean parse_time(const char *option, const char *text, double *seconds, GError **error) {
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"ms", 1e-3}, {"min", 60}, {"sec", 1},  {"s", 1},
                 {"m", 60},    {"h", 3600}, {"d", 86400}};
    *seconds = 0;
    const char *at = text;
    while (at && (g_ascii_isdigit(*at) || *at == '.')) {
        g_autofree char *digits = g_strndup(at, strspn(at, "0123456789."));
        char *end;
        const double number = g_ascii_strtod(digits, &end);
        const gboolean alone = at == text && !at[end - digits];
        double unit = alone;
        at += end - digits;
        at += strspn(at, " ");
        for (size_t i = 0; i < G_N_ELEMENTS(units) && !unit; i++) {
            if (g_ascii_strncasecmp(at, units[i].name, strlen(units[i].name)) == 0) {
                unit = units[i].seconds;
                at += strlen(units[i].name);
            }
        }
        *seconds += number * unit;
        at = unit && !*end ? at + strspn(at, " ") : NULL;
    }
    return !text || (at && !*at && *seconds > 0 && *seconds <= MAX_BUDGET) ||
           cli_usage_error(error,
                           "%s %s: give a time above 0 and up to a year, such as 90s, 20m "
                           "or 1h30m",
                           option, text);
}

static gboolean check_word(const char *option, const char *word, const char *allowed,
                           GError **error) {
    g_auto(GStrv) words = g_strsplit(allowed, ", ", -1);
    return !word || g_strv_contains((const char **)words, word) ||
           cli_usage_error(error, "%s %s: give one of %s", option, word, allowed);
}

/* A run that only --evals ends is meant to be short. */
static gboolean is_counted(const Request *request) {
    return request->evaluations && !request->budget;
}

static gboolean parse_draws(const Request *request, int *draws, GError **error) {
    gint64 count = is_counted(request) ? DRAWS_WITHOUT_BUDGET : -1;
    if (request->draws &&
        !g_ascii_string_to_signed(request->draws, 10, 0, WORKLOAD_MAX_SHAPES, &count, NULL))
        return cli_usage_error(error, "--draws %s: give a whole number from 0 to %d",
                               request->draws, WORKLOAD_MAX_SHAPES);
    *draws = (int)count;
    return TRUE;
}

static gboolean read_options(const Request *request, SessionOptions *options, GError **error) {
    *options = (SessionOptions){.db = request->common.db,
                                .worker = request->worker,
                                .narrow = request->params,
                                .retry = request->retry,
                                .cache = request->cache,
                                .residence = request->residence};
    for (char **status = request->retry; status && *status; status++)
        if (!check_word("--retry", *status, "compile, launch, wrong, crash, timeout, slow", error))
            return FALSE;
    return parse_time("--budget", request->budget, &options->budget, error) &&
           parse_time("--finals", request->finals, &options->finals, error) &&
           cli_count("--evals", request->evaluations, G_MAXINT, &options->evaluations, error) &&
           parse_draws(request, &options->draws, error) &&
           cli_count("--threads", request->threads, CLI_MAX_THREADS, &options->threads, error) &&
           check_word("--cache", request->cache, "hot, cold", error) &&
           check_word("--residence", request->residence, "host, device", error) &&
           search_parse_strategy(request->strategy, &options->strategy, error) &&
           cli_seed(request->seed, &options->seed, error);
}

/* What the user asked for, which is the same on every target. */
static GPtrArray *read_workload(const Request *request, Generator *generator, const GPtrArray *ops,
                                GPtrArray *models, GError **error) {
    g_autoptr(GPtrArray) workload = workload_new();
    if (request->data) {
        if (request->common.argument_count != 1 || request->workloads) {
            cli_usage_error(error, "--data goes with exactly one op, and no --workload");
            return NULL;
        }
        return workload_add_data(workload, generator, ops->pdata[0], request->data, request->shapes,
                                 error)
                   ? g_steal_pointer(&workload)
                   : NULL;
    }
    g_autoptr(GHashTable) taken = g_hash_table_new(NULL, NULL);
    for (char **path = request->workloads; path && *path; path++)
        if (gguf_is_meant(*path)
                ? !model_add(workload, models, generator, ops, *path, request->shapes, taken, error)
                : !workload_add_file(workload, generator, ops, *path, error))
            return NULL;
    for (char **shape = request->shapes; shape && *shape; shape++)
        if (!g_hash_table_contains(taken, *shape) &&
            !workload_add_shape_or_range(workload, generator, ops, *shape, error))
            return NULL;
    return g_steal_pointer(&workload);
}

/* Adds the target's default shapes of each op that has no shape yet, and perhaps the op's ranges.
 */
static gboolean add_default_shapes(GPtrArray *workload, Generator *generator,
                                   const Profile *profile, const GPtrArray *ops,
                                   gboolean with_ranges, GError **error) {
    const char *name;
    json_t *listed;
    /* It may be misspelt, or in a folder that this command was not given. */
    json_object_foreach (profile->shapes, name, listed)
        if (!generator_op(generator, name, NULL))
            g_printerr("warning: the profile '%s' has shapes for '%s', which is no op here\n",
                       profile->name, name);
    for (guint i = 0; i < ops->len; i++) {
        if (workload_has_op(workload, ops->pdata[i]))
            continue;
        g_autoptr(GPtrArray) shapes = target_shapes(generator, profile, ops->pdata[i], error);
        if (!shapes)
            return FALSE;
        for (guint at = 0; at < shapes->len; at++)
            workload_add(workload, shapes->pdata[at], 0)->optional = TRUE;
        if (with_ranges && !workload_add_op_ranges(workload, generator, ops->pdata[i], error))
            return FALSE;
    }
    return TRUE;
}

static gboolean keep_shard(GPtrArray *workloads, const char *text, GError **error) {
    g_auto(GStrv) parts = g_strsplit(text, "/", -1);
    guint64 index, count;
    if (g_strv_length(parts) != 2 ||
        !g_ascii_string_to_unsigned(parts[1], 10, 1, MAX_SHARDS, &count, NULL) ||
        !g_ascii_string_to_unsigned(parts[0], 10, 1, count, &index, NULL))
        return cli_usage_error(error, "--shard %s: give I/N, with I from 1 to N and N up to %d",
                               text, MAX_SHARDS);
    workload_shard(workloads, (guint)index - 1, (guint)count);
    return TRUE;
}

/* A workload for each target. */
static GPtrArray *list_work(const Request *request, int draws, Generator *generator,
                            GPtrArray *models, GError **error) {
    g_autoptr(GPtrArray) ops = workload_ops(generator, request->common.arguments, error);
    g_autoptr(GPtrArray) asked = ops ? read_workload(request, generator, ops, models, error) : NULL;
    if (!asked)
        return NULL;
    g_autoptr(GPtrArray) workloads =
        g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    const gboolean with_defaults = asked->len == 0 || request->common.argument_count > 0;
    const gboolean with_ranges = request->draws ? draws > 0 : !is_counted(request);
    for (char **name = request->targets; *name; name++) {
        GPtrArray *workload = workload_copy(asked);
        g_ptr_array_add(workloads, workload);
        g_autoptr(Profile) profile = target_profile(generator, *name, error);
        if (!profile || (with_defaults && !add_default_shapes(workload, generator, profile, ops,
                                                              with_ranges, error)))
            return NULL;
    }
    if (request->shard && !keep_shard(workloads, request->shard, error))
        return NULL;
    return g_steal_pointer(&workloads);
}

static gboolean run(const Command *command, int argc, char **argv, GError **error) {
    g_autofree char *line = cli_command_line(argc, argv);
    g_auto(Request) request = {0};
    SessionOptions options;
    if (!parse_request(command, argc, argv, &request, error) ||
        !read_options(&request, &options, error))
        return FALSE;
    g_autoptr(GPtrArray) models = models_new();
    options.command = line;
    options.models = models;
    g_autoptr(Generator) generator = generator_new(request.common.templates, error);
    g_autoptr(GPtrArray) workloads =
        generator ? list_work(&request, options.draws, generator, models, error) : NULL;
    if (!workloads)
        return FALSE;

    signals_catch();
    Session *session = session_new(generator, &options);
    const OutputFormat format = request.common.format;
    const gboolean ok = session_plan(session, request.targets, workloads, error) &&
                        (request.dry_run ? session_print_plan(session, format, error)
                                         : session_run(session, format, error));
    session_free(session);
    signals_obey();
    return ok;
}

const Command command_tune = {"tune", "--target TARGET [OP...]",
                              "Search for the fastest variants, and store every result", run};
