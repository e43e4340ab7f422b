#include "tuner/session/verify.h"

#include "db/row.h"
#include "tuner/workload/requests.h"

/* The rest wait for the next run. */
enum { MAX_CHOICES_AT_ONCE = 256 };

struct Verifier {
    Site *site;
    /* By the hash of a reference, sets of a variant's hash followed by a signature. A variant that
     * was wrong on a tuned shape has failed without a signature. */
    json_t *passed, *failed;
    GHashTable *seconds; /* double *, by Op: how long its latest verification took */
    GHashTable *reaches; /* how many combinations of choices reach a variant, by its hash */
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

gboolean verifier_reload(Verifier *verifier, GError **error) {
    json_auto_t *findings = store_findings(verifier->site->store, verifier->site->run, error);
    json_object_clear(verifier->passed);
    json_object_clear(verifier->failed);
    size_t index;
    json_t *finding;
    json_array_foreach (findings, index, finding)
        if (row_text(finding, "reference"))
            note(verifier, row_text(finding, "reference"), row_text(finding, "hash"),
                 row_text(finding, "signature"), g_str_equal(row_text(finding, "status"), "ok"));
    return findings != NULL;
}

void verifier_free(Verifier *verifier) {
    json_decref(verifier->passed);
    json_decref(verifier->failed);
    g_hash_table_unref(verifier->seconds);
    g_hash_table_unref(verifier->reaches);
    g_free(verifier);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Verifier, verifier_free)

Verifier *verifier_new(Site *site, GError **error) {
    g_autoptr(Verifier) verifier = g_new(Verifier, 1);
    *verifier = (Verifier){site, json_object(), json_object(),
                           g_hash_table_new_full(NULL, NULL, NULL, g_free),
                           g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    return verifier_reload(verifier, error) ? g_steal_pointer(&verifier) : NULL;
}

void verifier_bar(Verifier *verifier, const Op *op, const char *hash) {
    note(verifier, op->reference_hash, hash, NULL, FALSE);
}

gboolean verifier_is_barred(const Verifier *verifier, const Op *op, const char *hash) {
    return is_in(verifier->failed, op, hash, NULL);
}

gboolean verifier_has_passed(const Verifier *verifier, const Shape *shape, const char *hash) {
    return is_in(verifier->passed, shape->op, hash, shape->signature);
}

gboolean verifier_check(Verifier *verifier, const Shape *shape, const Variant *variant,
                        WorkerResult *result, GError **error) {
    const Site *site = verifier->site;
    const WorkerVariant request = request_variant(variant);
    const gboolean is_new = !verifier_has_passed(verifier, shape, variant->hash);
    if (!worker_compile(site->worker, &request, 1, TRUE, error))
        return FALSE;
    const double start = budget_now(site->shared.budget);
    if (!request_verify(site->shared.generator, site->worker, shape, variant, is_new,
                        site->shared.options->seed, result, error))
        return FALSE;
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
    const StoreVerification outcome = {shape->choices, shape->signature, reference,
                                       verdict_name(result->verdict), result->log};
    return store_verification(site->store, site->run, &stored, &outcome, error);
}

static void warn(const Verifier *verifier, const Shape *shape, const Variant *variant,
                 const WorkerResult *result) {
    g_autofree char *params = request_params_text(variant->template_name, variant->params);
    const char *log = result->log ? result->log : "";
    progress_say(verifier->site->shared.progress, "warning: %s %s: %s will not ship%s%s: %s: %.*s",
                 verifier->site->setup.target, variant->op, params, *shape->choices ? " for " : "",
                 shape->choices, verdict_name(result->verdict), (int)strcspn(log, "\n"), log);
}

/* Checks the shapes (Shape *) whose choices have no outcome yet. Sets *refused if one fails. */
static gboolean check_each(Verifier *verifier, const GPtrArray *shapes, const Variant *variant,
                           gboolean *refused, GError **error) {
    int checked = 0;
    for (guint i = 0; i < shapes->len && checked < MAX_CHOICES_AT_ONCE; i++) {
        const Shape *shape = shapes->pdata[i];
        if (verifier_has_passed(verifier, shape, variant->hash) ||
            is_in(verifier->failed, shape->op, variant->hash, shape->signature))
            continue;
        g_auto(WorkerResult) result = {0};
        if (!budget_tick(verifier->site->shared.budget, error) ||
            !verifier_check(verifier, shape, variant, &result, error))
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
                              GError **error) {
    g_autoptr(GPtrArray) shapes = reach_of(verifier, shape, winner, error);
    gboolean refused = FALSE;
    return shapes && check_each(verifier, shapes, winner, &refused, error);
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

gboolean verifier_check_defaults(Verifier *verifier, const Op *op, GError **error) {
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
            if (!check_each(verifier, fallback->shapes, fallback->variant, &refused, error))
                return FALSE;
        }
    }
    return TRUE;
}
