/* Verifies variants on the edge shapes, and takes no times. */
#include "runtime/machine/json.h"
#include "tuner/report/failures.h"
#include "tuner/terminal/progress.h"
#include "tuner/terminal/table.h"
#include "tuner/workload/requests.h"
#include "tuner/workload/target.h"
#include "tuner/workload/workload.h"

enum { DEFAULT_SAMPLE = 2, BATCH = 16 };

/* How a variant runs here, and then whether it failed. */
typedef enum { NATIVE, EMULATED, SKIPPED, FAILED, COUNTS } Count;

/* The counts of a kind of variant. Its names are interned. */
typedef struct {
    const char *target, *op, *template_name, *isa;
    int counts[COUNTS];
} Tally;

typedef struct {
    Generator *generator;
    Worker *worker;
    Progress *progress;
    const CliOptions *options;
    const char *command; /* this one */
    const char *narrow;
    int sample;
    guint64 seed;
    GRand *random;
    GHashTable *seen; /* this target's variants, and its spaces with their latest subject */
    GArray *tallies;
    int totals[COUNTS];

    const char *target;
    Facts device;  /* that runs the variants */
    Facts subject; /* whose variants they are: `device`, or a stand-in */
    double done;   /* the fraction of the subject's shapes */
} Check;

static void count(Check *check, const Variant *variant, Count kind) {
    const Tally fresh = {.target = g_intern_string(check->target),
                         .op = g_intern_string(variant->op),
                         .template_name = g_intern_string(variant->template_name),
                         .isa = g_intern_string(member_text(variant->params, "isa"))};
    guint at = 0;
    while (at < check->tallies->len &&
           memcmp(&g_array_index(check->tallies, Tally, at), &fresh, offsetof(Tally, counts)) != 0)
        at++;
    if (at == check->tallies->len)
        g_array_append_val(check->tallies, fresh);
    g_array_index(check->tallies, Tally, at).counts[kind]++;
    check->totals[kind]++;
}

static Count how_it_runs(const Check *check, const Variant *variant) {
    Count how = NATIVE;
    for (char **feature = variant->features; *feature; feature++) {
        if (g_strv_contains(check->device.features, *feature))
            continue;
        if (!worker_emulates(*feature))
            return SKIPPED;
        how = EMULATED;
    }
    return how;
}

static void report_failure(Check *check, const Shape *shape, const Variant *variant,
                           const WorkerResult *result) {
    g_autofree char *params = request_params_text(variant->template_name, variant->params);
    g_autofree char *seed = g_strdup_printf("%" G_GUINT64_FORMAT, check->seed);
    g_autofree char *command = failure_command(&(Failure){.target = check->target,
                                                          .op = variant->op,
                                                          .shape = shape->text,
                                                          .template_name = variant->template_name,
                                                          .params = variant->params,
                                                          .seed = seed,
                                                          .run_command = check->command});
    progress_say(check->progress, "%s: %s %s: %s", verdict_name(result->verdict), variant->op,
                 params, result->log ? result->log : "");
    progress_say(check->progress, "  to reproduce: %s", command);
    count(check, variant, FAILED);
}

static gboolean verify(Check *check, const WorkItem *item, const Variant *variant,
                       WorkerResult *result, GError **error) {
    g_autoptr(GPtrArray) problems =
        generator_tile_edges(check->generator, item->shape, variant, error);
    if (problems && !item->optional) {
        GPtrArray *nearby = generator_shape_edges(check->generator, item->shape, variant, error);
        if (!nearby)
            return FALSE;
        g_ptr_array_extend_and_steal(problems, nearby);
        g_ptr_array_add(problems, shape_ref(item->shape));
    }
    return problems && request_check(check->worker, problems, check->seed, variant, result, error);
}

static gboolean check_batch(Check *check, const WorkItem *item, GPtrArray *batch, GError **error) {
    const Shape *shape = item->shape;
    if (!request_compile(check->worker, batch, FALSE, error))
        return FALSE;
    for (guint i = 0; i < batch->len; i++) {
        const Variant *variant = batch->pdata[i];
        if (progress_due(check->progress)) {
            const int *totals = check->totals;
            g_autofree char *status =
                g_strdup_printf("%d passed, %d failed: %s %s %s",
                                totals[NATIVE] + totals[EMULATED] - totals[FAILED], totals[FAILED],
                                check->subject.name, variant->op, shape->text);
            progress_show(check->progress, check->done, status);
        }
        g_auto(WorkerResult) result = {0};
        if (!verify(check, item, variant, &result, error))
            return FALSE;
        count(check, variant, how_it_runs(check, variant));
        if (result.verdict != VERDICT_OK)
            report_failure(check, shape, variant, &result);
    }
    g_ptr_array_set_size(batch, 0);
    return TRUE;
}

/* The parameters of the space's default and landmarks, and of random points, `sample` in all. */
static json_t *sample_space(Check *check, const Space *space, int sample) {
    json_t *points = json_pack("[O]", json_array_get(space->starts, 0)), *params;
    g_autofree guint8 *taken = g_malloc0(space->point_count);
    const size_t wanted = MIN((size_t)sample, space->point_count);
    const char *label;
    json_object_foreach (space->landmarks, label, params)
        if (json_array_size(points) < wanted && !json_equal(params, json_array_get(points, 0)))
            json_array_append(points, params);
    size_t index;
    json_array_foreach (points, index, params)
        taken[MAX(space_find(space, params), 0)] = TRUE;
    while (json_array_size(points) < wanted) {
        const size_t point = (size_t)g_rand_int_range(check->random, 0, (gint32)space->point_count);
        if (!taken[point])
            json_array_append_new(points, space_params(space, point));
        taken[point] = TRUE;
    }
    return points;
}

static gboolean check_space(Check *check, const WorkItem *item, const Space *space,
                            GError **error) {
    /* Shapes that the user did not give count only for their choices. */
    const char *kind = item->optional ? item->shape->choices : item->shape->text;
    const char *isa = json_string_value(json_array_get(space->params[0].values, 0));
    char *key = g_strjoin(" ", item->shape->op->name, space->template_name, isa, kind, NULL);
    const json_t *earlier = g_hash_table_lookup(check->seen, key);
    g_hash_table_insert(check->seen, key, check->subject.json);
    if (earlier == check->subject.json)
        return TRUE;
    g_autoptr(GPtrArray) batch = g_ptr_array_new_with_free_func((GDestroyNotify)variant_unref);
    /* Another driver of the same device adds only its default, unless the user asked for more. */
    json_auto_t *points =
        sample_space(check, space, !earlier || check->sample > DEFAULT_SAMPLE ? check->sample : 1);
    size_t index;
    json_t *params;
    json_array_foreach (points, index, params) {
        g_autoptr(Variant) variant =
            generator_variant(check->generator, item->shape, check->subject.json,
                              space->template_name, params, error);
        if (!variant)
            return FALSE;
        if (!g_hash_table_add(check->seen, g_strconcat(variant->hash, kind, NULL)))
            continue;
        if (how_it_runs(check, variant) == SKIPPED)
            count(check, variant, SKIPPED);
        else
            g_ptr_array_add(batch, g_steal_pointer(&variant));
        if (batch->len == BATCH && !check_batch(check, item, batch, error))
            return FALSE;
    }
    return check_batch(check, item, batch, error);
}

/* Sets *refusal, and succeeds, if the subject has no variant for the shape. */
static gboolean check_item(Check *check, const WorkItem *item, GError **refusal, GError **error) {
    Shape *shape = item->shape;
    g_autoptr(GPtrArray) spaces = generator_spaces(check->generator, shape, check->subject.json,
                                                   check->narrow, TRUE, refusal);
    if (!spaces)
        return TRUE;
    for (guint i = 0; i < spaces->len; i++)
        if (!check_space(check, item, spaces->pdata[i], error))
            return FALSE;
    return TRUE;
}

/* The target to run on. If that stands in for an absent one, sets *stand_ins to its facts. */
static Target *find_host(Check *check, json_t **stand_ins, GError **error) {
    g_autoptr(Profile) profile = target_profile(check->generator, check->target, error);
    if (!profile)
        return NULL;
    g_autoptr(GError) absence = NULL;
    Target *host = target_resolve(check->generator, check->worker, check->target, &absence);
    if (host)
        return host;
    *stand_ins = json_incref(profile->is_opencl ? target_stand_ins(profile, absence) : NULL);
    if (*stand_ins && (host = target_resolve(check->generator, check->worker, "opencl", NULL)))
        progress_say(check->progress,
                     "%s is not here: checking its variants, under its limits, on %s",
                     check->target, host->device.name);
    else
        g_propagate_error(error, g_steal_pointer(&absence));
    return host;
}

static gboolean check_target(Check *check, const GPtrArray *workload, GError **error) {
    json_auto_t *stand_ins = NULL;
    g_autoptr(Target) host = find_host(check, &stand_ins, error);
    if (!host)
        return FALSE;
    check->device = host->device;
    g_hash_table_remove_all(check->seen);
    /* A shape may have no variant under one driver, and an op none for one of its choices. */
    g_autoptr(GHashTable) covered = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) refusals =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_error_free);
    const size_t subjects = MAX(json_array_size(stand_ins), 1);
    for (size_t index = 0; index < subjects; index++) {
        json_t *imitated = json_array_get(stand_ins, index);
        check->subject = imitated ? facts_from_json(imitated) : check->device;
        if (!worker_select(check->worker, check->device.json, 0, imitated, error))
            return FALSE;
        for (guint i = 0; i < workload->len; i++) {
            const WorkItem *item = workload->pdata[i];
            check->done = ((double)index + (double)i / workload->len) / (double)subjects;
            g_autoptr(GError) refusal = NULL;
            if (!check_item(check, item, &refusal, error))
                return FALSE;
            void *op = (void *)item->shape->op;
            if (!refusal)
                g_hash_table_add(covered, op);
            else if (!g_hash_table_contains(refusals, op))
                g_hash_table_insert(refusals, op, g_steal_pointer(&refusal));
        }
    }
    for (guint i = 0; i < workload->len; i++) {
        const Op *op = ((WorkItem *)workload->pdata[i])->shape->op;
        const GError *refusal = g_hash_table_lookup(refusals, op);
        if (!refusal || g_hash_table_contains(covered, op))
            continue;
        if (check->options->argument_count || g_hash_table_size(covered) == 0) {
            g_propagate_error(error, g_error_copy(refusal));
            return FALSE;
        }
        progress_say(check->progress, "skipping %s: %s", op->name, refusal->message);
        g_hash_table_remove(refusals, op);
    }
    return TRUE;
}

/* The given shapes, or one for each combination of each op's choices and then its default shapes,
 * as some templates suit only certain sizes. */
static GPtrArray *list_work(Generator *generator, char **names, char **shapes, GError **error) {
    g_autoptr(GPtrArray) ops = workload_ops(generator, names, error);
    g_autoptr(GPtrArray) workload = workload_new();
    if (!ops || !workload_add_shapes(workload, generator, ops, shapes, error))
        return NULL;
    for (guint i = 0; i < ops->len && !shapes; i++) {
        g_autoptr(GPtrArray) choices = generator_choice_shapes(generator, ops->pdata[i], error);
        GPtrArray *sizes =
            choices ? generator_default_shapes(generator, ops->pdata[i], error) : NULL;
        if (!sizes)
            return NULL;
        g_ptr_array_extend_and_steal(choices, sizes);
        for (guint at = 0; at < choices->len; at++)
            workload_add(workload, choices->pdata[at], 0)->optional = TRUE;
    }
    return g_steal_pointer(&workload);
}

static gboolean conclude(Check *check, GError **error) {
    static const Column columns[] = {{"target", "target", CELL_PLAIN},
                                     {"op", "op", CELL_PLAIN},
                                     {"template", "template", CELL_PLAIN},
                                     {"isa", "isa", CELL_PLAIN},
                                     {"native", "native", CELL_PLAIN},
                                     {"emulated", "emulated", CELL_PLAIN},
                                     {"skipped", "skipped", CELL_PLAIN},
                                     {"failed", "failed", CELL_PLAIN},
                                     {0}};
    json_auto_t *rows = json_array();
    for (guint i = 0; i < check->tallies->len; i++) {
        const Tally *tally = &g_array_index(check->tallies, Tally, i);
        const int *counts = tally->counts;
        json_array_append_new(rows, json_pack("{ss ss ss ss si si si si}", "target", tally->target,
                                              "op", tally->op, "template", tally->template_name,
                                              "isa", tally->isa, "native", counts[NATIVE],
                                              "emulated", counts[EMULATED], "skipped",
                                              counts[SKIPPED], "failed", counts[FAILED]));
    }
    const int *totals = check->totals;
    progress_say(check->progress,
                 "%d variants run natively, %d emulated, %d skipped; no times were taken",
                 totals[NATIVE], totals[EMULATED], totals[SKIPPED]);
    return table_print(check->options->format, columns, rows, error) &&
           (!totals[FAILED] || cli_failure(error, "%d of the variants failed", totals[FAILED]));
}

static void print_notice(const char *message, void *progress) {
    progress_say(progress, "%s", message);
}

static gboolean run(const Command *command, int argc, char **argv, GError **error) {
    g_auto(GStrv) targets = NULL;
    g_auto(GStrv) shapes = NULL;
    g_auto(GStrv) narrow = NULL;
    g_autofree char *seed = NULL;
    g_auto(CliOptions) options = {0};
    g_autofree char *line = cli_command_line(argc, argv);
    Check check = {.options = &options, .command = line, .sample = DEFAULT_SAMPLE};
    const GOptionEntry own[] = {
        {"target", 0, 0, G_OPTION_ARG_STRING_ARRAY, &targets, "Whose variants; repeats", "TARGET"},
        {"shape", 0, 0, G_OPTION_ARG_STRING_ARRAY, &shapes,
         "Check this shape and its edges (default: the edges of every choice)", "F=V,..."},
        {"params", 0, 0, G_OPTION_ARG_STRING_ARRAY, &narrow, "Check only these values",
         "P=V:V,..."},
        {"evals", 0, 0, G_OPTION_ARG_INT, &check.sample,
         "Variants of each template, vocabulary and choice (default: 2)", "N"},
        {"seed", 0, 0, G_OPTION_ARG_STRING, &seed,
         "For the inputs and the sample (default: new each run)", "N"},
        {0}};
    g_auto(WorkerOptions) remote = {0};
    g_autofree GOptionEntry *entries = worker_option_entries(&remote, own);
    if (!cli_parse(command, argc, argv, entries, CLI_FORMAT | CLI_TEMPLATES, &options, error) ||
        !cli_seed(seed, &check.seed, error))
        return FALSE;
    if (!targets)
        return cli_usage_error(error, "give a --target, such as cpu; `tune targets` lists them");
    if (narrow && narrow[1])
        return cli_usage_error(error, "give --params once, as in unroll=2:4,isa=avx2");
    if (check.sample < 1)
        return cli_usage_error(error, "--evals must be at least 1");

    g_autoptr(Generator) generator = check.generator = generator_new(options.templates, error);
    g_autoptr(GPtrArray) workload =
        generator ? list_work(generator, options.arguments, shapes, error) : NULL;
    g_autoptr(Progress) progress = check.progress = progress_new();
    remote.notice = print_notice;
    remote.data = progress;
    g_autoptr(Worker) worker = check.worker = workload ? worker_new(&remote, error) : NULL;
    if (!worker)
        return FALSE;
    g_autoptr(GRand) random = check.random = g_rand_new_with_seed((guint32)check.seed);
    g_autoptr(GHashTable) seen = check.seen =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GArray) tallies = check.tallies = g_array_new(FALSE, FALSE, sizeof(Tally));
    check.narrow = narrow ? narrow[0] : NULL;
    for (char **target = targets; *target; target++) {
        check.target = *target;
        if (!check_target(&check, workload, error))
            return FALSE;
    }
    return conclude(&check, error);
}

const Command command_check = {"check", "--target TARGET [OP...]",
                               "Verify variants without timing them", run};
