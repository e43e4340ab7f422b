#include "tuner/bake.h"

#include "runtime/support/fragment.h"
#include "tuner/cli.h"

static gboolean check_usable(Generator *generator, json_t *winner, GError **error) {
    const char *name = row_text(winner, "op"), *target = row_text(winner, "target");
    const char *shape = row_text(winner, "shape");
    g_autoptr(GError) unknown = NULL;
    const Op *op = generator_op(generator, name, &unknown);
    if (!op)
        return cli_failure(error,
                           "the database has winners for %s, which cannot be loaded: %s\n"
                           "Add its folder with --templates DIR, or name the ops that you want.",
                           name, unknown->message);
    const gboolean same_support =
        json_integer_value(json_object_get(winner, "support_version")) == TUNED_SUPPORT_VERSION;
    if (same_support && g_strcmp0(row_text(winner, "signature"), op->signature) == 0)
        return TRUE;
    return cli_failure(error,
                       "the winner of %s %s on %s can no longer be used: %s\n"
                       "Tune it again: tune --target %s %s --shape %s",
                       name, shape, target,
                       same_support ? "the op's tensors or fields have changed"
                                    : "another version of tune made it",
                       target, name, shape);
}

static gboolean add_variant(Store *store, json_t *variants, const char *hash, GError **error) {
    if (json_object_get(variants, hash))
        return TRUE;
    json_t *variant = store_variant(store, hash, error);
    return variant && json_object_set_new(variants, hash, variant) == 0;
}

static gboolean gather(Store *store, Generator *generator, WinnerFilter filter, gconstpointer data,
                       json_t *stored, GError **error) {
    json_auto_t *rows = store_winners(store, error);
    json_t *winners = json_object_get(stored, "winners"), *row;
    gboolean has_device = FALSE;
    size_t index;
    json_array_foreach (rows, index, row) {
        if (!filter(row, data))
            continue;
        if (!check_usable(generator, row, error) ||
            !add_variant(store, json_object_get(stored, "variants"), row_text(row, "variant"),
                         error))
            return FALSE;
        has_device |= g_strcmp0(row_text(row, "backend"), "simd") != 0;
        json_array_append(winners, row);
    }
    return rows && store_add_times(store, winners, error) &&
           (!has_device ||
            json_object_set_new(stored, "baselines", store_baselines(store, error)) == 0);
}

json_t *bake_gather(Store *store, Generator *generator, WinnerFilter filter, gconstpointer data,
                    GError **error) {
    json_auto_t *stored = json_pack("{s[]s[]s{}}", "winners", "baselines", "variants");
    if (store && !store_begin(store, error))
        return NULL;
    if (store && !store_end(store, gather(store, generator, filter, data, stored, error), error))
        return NULL;
    return json_incref(stored);
}
