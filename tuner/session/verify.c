#include "tuner/session/verify.h"

#include "db/row.h"
#include "tuner/workload/requests.h"

/* The rest wait for the next run. */
enum { MAX_CHOICES_AT_ONCE = 256 };

/* Of a variant's faults, the latest that are tried again. */
enum { MAX_FAULTS_REPEATED = 4 };

/* On an op's other kind of data: the most that a winner may take of the default's time, and how
 * often the two are timed before that counts. */
#define MOST_OVER_DEFAULT 1.5
enum { OTHER_DATA_ROUNDS = 3 };

/* The key among references for a crash, which none has a part in. */
#define ANY_REFERENCE ""

struct Verifier {
    Site *site;
    /* By the hash of a reference, sets of a variant's hash followed by a signature. A variant that
     * had a fault on a tuned shape has failed without a signature. */
    json_t *passed, *failed;
    json_t *faults;      /* by a variant's hash, its findings that are faults, on any setup */
    GHashTable *checked; /* in this run: a set of a variant's hash followed by a shape */
    GHashTable *seconds; /* double *, by Op: how long its latest verification took */
    GHashTable *reaches; /* how many combinations of choices reach a variant, by its hash */
    GHashTable *steady;  /* in this run: a set of the hashes that have passed on other data */
};

static json_t *set_of(json_t *sets, const char *reference) {
    if (!json_object_get(sets, reference))
        json_object_set_new(sets, reference, json_object());
    return json_object_get(sets, reference);
}

static void note(Verifier *verifier, const char *reference, const char *hash, const char *signature,
                 gboolean passed) {
    g_autofree char *key = g_strconcat(hash, signature, NULL);
    json_object_del(set_of(passed ? verifier->failed : verifier->passed, reference), key);
    json_object_set_new(set_of(passed ? verifier->passed : verifier->failed, reference), key,
                        json_true());
}

static gboolean is_in(const json_t *sets, const Op *op, const char *hash, const char *signature) {
    g_autofree char *key = g_strconcat(hash, signature, NULL);
    return json_object_get(json_object_get(sets, op->reference_hash), key) != NULL;
}

/* A fault puts in doubt what the variant has passed, until it has been through that shape again. */
static void note_fault(Verifier *verifier, json_t *finding) {
    const char *hash = row_text(finding, "hash"), *signature = row_text(finding, "signature");
    if (!json_object_get(verifier->faults, hash))
        json_object_set_new(verifier->faults, hash, json_array());
    json_array_insert(json_object_get(verifier->faults, hash), 0, finding);
    g_autofree char *doubted = g_strconcat(hash, signature, NULL);
    const char *reference, *key;
    json_t *set, *value;
    void *next;
    json_object_foreach (verifier->passed, reference, set)
        json_object_foreach_safe (set, next, key, value)
            if (g_str_has_prefix(key, doubted))
                json_object_del(set, key);
}

static void take_up(Verifier *verifier, json_t *finding) {
    const char *status = row_text(finding, "status");
    const char *reference = g_str_equal(status, "crash") && !row_text(finding, "signature")
                                ? ANY_REFERENCE
                                : row_text(finding, "reference");
    if (row_flag(finding, "is_fault"))
        note_fault(verifier, finding);
    if (reference && row_flag(finding, "is_own"))
        note(verifier, reference, row_text(finding, "hash"), row_text(finding, "signature"),
             g_str_equal(status, "ok"));
}

gboolean verifier_reload(Verifier *verifier, GError **error) {
    json_auto_t *findings = store_findings(verifier->site->store, verifier->site->run, error);
    json_object_clear(verifier->passed);
    json_object_clear(verifier->failed);
    json_object_clear(verifier->faults);
    size_t index;
    json_t *finding;
    json_array_foreach (findings, index, finding)
        take_up(verifier, finding);
    return findings != NULL;
}

void verifier_free(Verifier *verifier) {
    json_decref(verifier->passed);
    json_decref(verifier->failed);
    json_decref(verifier->faults);
    g_hash_table_unref(verifier->checked);
    g_hash_table_unref(verifier->seconds);
    g_hash_table_unref(verifier->reaches);
    g_hash_table_unref(verifier->steady);
    g_free(verifier);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Verifier, verifier_free)

Verifier *verifier_new(Site *site, GError **error) {
    g_autoptr(Verifier) verifier = g_new(Verifier, 1);
    *verifier = (Verifier){site,
                           json_object(),
                           json_object(),
                           json_object(),
                           g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                           g_hash_table_new_full(NULL, NULL, NULL, g_free),
                           g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                           g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    return verifier_reload(verifier, error) ? g_steal_pointer(&verifier) : NULL;
}

void verifier_bar(Verifier *verifier, const Op *op, const char *hash) {
    note(verifier, op->reference_hash, hash, NULL, FALSE);
}

gboolean verifier_is_barred(const Verifier *verifier, const Op *op, const char *hash) {
    return is_in(verifier->failed, op, hash, NULL) ||
           json_object_get(json_object_get(verifier->failed, ANY_REFERENCE), hash);
}

gboolean verifier_has_passed(const Verifier *verifier, const Shape *shape, const char *hash) {
    return is_in(verifier->passed, shape->op, hash, shape->signature);
}

/* Runs the shapes that the variant had a fault on, and their edges, as a new reference or setup
 * may have forgiven it or not. One that only other choices had does not count here. */
static gboolean repeat_faults(Verifier *verifier, const Shape *shape, const Variant *variant,
                              WorkerResult *result, GError **error) {
    const Site *site = verifier->site;
    Generator *generator = site->shared.generator;
    const json_t *faults = json_object_get(verifier->faults, variant->hash);
    for (size_t i = 0; i < MIN(json_array_size(faults), MAX_FAULTS_REPEATED); i++) {
        const json_t *fault = json_array_get(faults, i);
        g_autoptr(Shape) failed =
            generator_shape(generator, shape->op, row_text(fault, "shape"), NULL);
        if (!failed ||
            (row_text(fault, "signature") && !g_str_equal(failed->choices, shape->choices)))
            continue;
        g_autoptr(GPtrArray) shapes = generator_shape_edges(generator, failed, variant, error);
        const WorkerProblem whole = request_problem(failed, site->shared.options->seed);
        if (shapes && worker_admit(site->worker, &whole, NULL))
            g_ptr_array_add(shapes, shape_ref(failed));
        g_auto(WorkerResult) again = {0};
        if (!shapes || !request_check(site->worker, shapes, whole.seed, variant, &again, error))
            return FALSE;
        if (again.verdict != VERDICT_OK && again.verdict != VERDICT_DECLINED) {
            worker_result_clear(result);
            *result = again;
            again.log = NULL;
            break;
        }
    }
    return TRUE;
}

static gboolean check_choices(Verifier *verifier, const Shape *shape, const Variant *variant,
                              WorkerResult *result, GError **error) {
    const Site *site = verifier->site;
    const WorkerVariant request = request_variant(variant);
    const gboolean is_new = !verifier_has_passed(verifier, shape, variant->hash);
    if (!worker_compile(site->worker, &request, 1, TRUE, error))
        return FALSE;
    const double start = budget_now(site->shared.budget);
    if (!request_verify(site->shared.generator, site->worker, shape, variant, is_new,
                        site->shared.options->seed, result, error) ||
        (is_new && result->verdict == VERDICT_OK &&
         !repeat_faults(verifier, shape, variant, result, error)))
        return FALSE;
    g_hash_table_add(verifier->checked, g_strconcat(variant->hash, shape->text, NULL));
    /* Where it has passed, the op may well refuse every size near a second shape. */
    if (!is_new && result->verdict == VERDICT_DECLINED)
        result->verdict = VERDICT_OK;
    if (is_new) {
        const double seconds = budget_now(site->shared.budget) - start;
        g_hash_table_insert(verifier->seconds, (Op *)shape->op,
                            g_memdup2(&seconds, sizeof seconds));
    }
    const char *reference = shape->op->reference_hash;
    note(verifier, reference, variant->hash, shape->signature, result->verdict == VERDICT_OK);
    const StoreVariant stored = request_store_variant(variant);
    const StoreVerification outcome = {
        shape->text, shape->choices, shape->signature, reference, verdict_name(result->verdict),
        result->log};
    if (verdict_is_fault(result->verdict)) {
        json_auto_t *fault = json_pack("{ss ss ss}", "hash", variant->hash, "signature",
                                       shape->signature, "shape", shape->text);
        note_fault(verifier, fault);
    }
    return store_verification(site->store, site->run, &stored, &outcome, error);
}

gboolean verifier_check(Verifier *verifier, const Shape *shape, const Variant *variant,
                        WorkerResult *result, GError **error) {
    if (!check_choices(verifier, shape, variant, result, error))
        return FALSE;
    g_autoptr(GPtrArray) calls =
        generator_call_shapes(verifier->site->shared.generator, shape, error);
    for (guint i = 0; calls && i < calls->len && result->verdict == VERDICT_OK; i++) {
        const Shape *call = calls->pdata[i];
        if (!verifier_has_passed(verifier, call, variant->hash) &&
            !check_choices(verifier, call, variant, result, error))
            return FALSE;
        /* A handle then takes such calls to another variant. */
        if (result->verdict == VERDICT_DECLINED)
            result->verdict = VERDICT_OK;
    }
    return calls != NULL;
}

gboolean verifier_check_other_data(Verifier *verifier, const Task *task, const Variant *variant,
                                   WorkerResult *result, GError **error) {
    WorkerProblem problem = task->problem;
    problem.pattern = task->shape->op->other_data;
    if (!problem.pattern || task->item->data_hash ||
        (task->kind == TASK_DRAWN && g_hash_table_contains(verifier->steady, variant->hash)))
        return TRUE;
    g_autoptr(Variant) fallback = task_generate(task, NULL, NULL, error);
    if (!fallback || g_str_equal(fallback->hash, variant->hash))
        return fallback != NULL;
    const WorkerEffort effort = {.budget_ms = 5, .min_samples = 1};
    double least_ratio = INFINITY;
    for (int round = 0; round < OTHER_DATA_ROUNDS && least_ratio > MOST_OVER_DEFAULT; round++) {
        g_auto(WorkerResult) own = {0}, usual = {0};
        if (!site_measure(task->site, &problem, fallback, &effort, &usual, error) ||
            !site_measure(task->site, &problem, variant, &effort, &own, error))
            return FALSE;
        if (usual.verdict != VERDICT_OK)
            return TRUE;
        if (own.verdict != VERDICT_OK) {
            worker_result_clear(result);
            *result = own;
            own.log = NULL;
            return TRUE;
        }
        least_ratio = MIN(least_ratio, own.time_ms / usual.time_ms);
    }
    if (least_ratio <= MOST_OVER_DEFAULT) {
        g_hash_table_add(verifier->steady, g_strdup(variant->hash));
        return TRUE;
    }
    worker_result_clear(result);
    *result = (WorkerResult){
        .verdict = VERDICT_SLOW,
        .log = g_strdup_printf("%.1f times the default's time on the op's other kind of data",
                               least_ratio)};
    return TRUE;
}

static void warn(const Verifier *verifier, const Shape *shape, const Variant *variant,
                 const WorkerResult *result) {
    g_autofree char *params = request_params_text(variant->template_name, variant->params);
    const char *log = result->log ? result->log : "";
    progress_say(verifier->site->shared.progress, "warning: %s %s: %s will not ship%s%s: %s: %.*s",
                 verifier->site->setup.target, variant->op, params, *shape->choices ? " for " : "",
                 shape->choices, verdict_name(result->verdict), (int)strcspn(log, "\n"), log);
}

/* Checks the shapes (Shape *) whose choices have no outcome yet, and with `each_size` those too
 * whose choices have passed only around other sizes. Sets *refused if one fails. */
static gboolean check_each(Verifier *verifier, const GPtrArray *shapes, const Variant *variant,
                           gboolean each_size, gboolean *refused, GError **error) {
    int checked = 0;
    for (guint i = 0; i < shapes->len && checked < MAX_CHOICES_AT_ONCE; i++) {
        const Shape *shape = shapes->pdata[i];
        g_autofree char *key = g_strconcat(variant->hash, shape->text, NULL);
        const gboolean is_due = each_size && !g_hash_table_contains(verifier->checked, key);
        if ((verifier_has_passed(verifier, shape, variant->hash) && !is_due) ||
            is_in(verifier->failed, shape->op, variant->hash, shape->signature))
            continue;
        g_auto(WorkerResult) result = {0};
        if (!budget_tick(verifier->site->shared.budget, error) ||
            !check_choices(verifier, shape, variant, &result, error))
            return FALSE;
        checked++;
        *refused |= result.verdict != VERDICT_OK;
        if (result.verdict != VERDICT_OK && result.verdict != VERDICT_DECLINED)
            warn(verifier, shape, variant, &result);
    }
    return TRUE;
}

static GPtrArray *reach_of(const Verifier *verifier, const Shape *shape, const Variant *variant,
                           GError **error) {
    const Site *site = verifier->site;
    return generator_reach(site->shared.generator, shape, site->target->device.json, variant,
                           error);
}

gboolean verifier_check_reach(Verifier *verifier, const Shape *shape, const Variant *winner,
                              gboolean is_new, GError **error) {
    g_autoptr(GPtrArray) shapes = reach_of(verifier, shape, winner, error);
    gboolean refused = FALSE;
    return shapes && check_each(verifier, shapes, winner, is_new, &refused, error);
}

double verifier_reach_seconds(Verifier *verifier, const Shape *shape, const Variant *winner) {
    if (!g_hash_table_contains(verifier->reaches, winner->hash)) {
        g_autoptr(GPtrArray) shapes = reach_of(verifier, shape, winner, NULL);
        g_hash_table_insert(verifier->reaches, g_strdup(winner->hash),
                            GUINT_TO_POINTER(shapes ? shapes->len : 0));
    }
    const int reach = GPOINTER_TO_INT(g_hash_table_lookup(verifier->reaches, winner->hash));
    const double *seconds = g_hash_table_lookup(verifier->seconds, shape->op);
    return seconds ? CLAMP(reach - 1, 0, MAX_CHOICES_AT_ONCE) * *seconds : 0;
}

/* Compiles on all cores those that are about to be checked. */
static gboolean compile_unverified(const Verifier *verifier, const GPtrArray *defaults,
                                   GError **error) {
    g_autoptr(GPtrArray) variants = g_ptr_array_new();
    for (guint i = 0; i < defaults->len && variants->len < MAX_CHOICES_AT_ONCE; i++) {
        const Default *fallback = defaults->pdata[i];
        if (!verifier_has_passed(verifier, fallback->shapes->pdata[0], fallback->variant->hash))
            g_ptr_array_add(variants, fallback->variant);
    }
    return request_compile(verifier->site->worker, variants, TRUE, error);
}

gboolean verifier_check_defaults(Verifier *verifier, const Shape *shape, GError **error) {
    const Op *op = shape->op;
    const Site *site = verifier->site;
    /* Where a default fails, that of the next template takes its place. */
    for (gboolean refused = TRUE; refused;) {
        g_autoptr(GPtrArray) defaults =
            generator_own_defaults(site->shared.generator, op, site->target->device.json,
                                   set_of(verifier->failed, op->reference_hash), error);
        if (!defaults || !compile_unverified(verifier, defaults, error))
            return FALSE;
        refused = FALSE;
        for (guint i = 0; i < defaults->len; i++) {
            const Default *fallback = defaults->pdata[i];
            g_autoptr(GPtrArray) sized = reach_of(verifier, shape, fallback->variant, error);
            if (!sized || !check_each(verifier, sized, fallback->variant, TRUE, &refused, error) ||
                !check_each(verifier, fallback->shapes, fallback->variant, FALSE, &refused, error))
                return FALSE;
        }
    }
    return TRUE;
}
