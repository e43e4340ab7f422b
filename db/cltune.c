#include "db/cltune.h"

#include "db/sql.h"

#define ARGUMENT "arg_"

/* CLTune gives a failure the greatest float as its time. */
static const double FAILED_TIME = 1e38;

gboolean cltune_is_results(const json_t *file) {
    const json_t *first = json_array_get(json_object_get(file, "results"), 0);
    return json_object_get(first, "parameters") && !json_object_get(first, "configuration");
}

/* The sizes are the arguments that are whole numbers. */
static json_t *origin_of(json_t *file) {
    json_t *fields = json_object(), *value;
    g_autoptr(GString) shape = g_string_new(NULL);
    const char *key;
    json_object_foreach (file, key, value) {
        gint64 size;
        if (!g_str_has_prefix(key, ARGUMENT) || !json_is_string(value) ||
            !g_ascii_string_to_signed(json_string_value(value), 10, 1, G_MAXINT64, &size, NULL))
            continue;
        const char *name = key + strlen(ARGUMENT);
        json_object_set_new(fields, name, json_integer(size));
        g_string_append_printf(shape, "%s%s=%" G_GINT64_FORMAT, shape->len ? "," : "", name, size);
    }
    return json_pack("{ss* ss so}", "device", row_text(file, "device"), "shape", shape->str,
                     "fields", fields);
}

/* NULL if the entry is no result. */
static json_t *result_of(json_t *entry, json_t *shared) {
    const char *kernel = row_text(entry, "kernel");
    if (!kernel || !*kernel || !json_is_number(json_object_get(entry, "time")))
        return NULL;
    json_t *origin = json_pack("{ss ss}", "op", kernel, "template", kernel);
    json_object_update(origin, shared);
    const double time = row_number(entry, "time");
    return json_pack("{so sO ss s[{ss sf}]}", "tune", origin, "configuration",
                     json_object_get(entry, "parameters"), "invalidity",
                     time < FAILED_TIME ? "correct" : "runtime", "measurements", "name", "time",
                     "value", time);
}

json_t *cltune_as_t4(json_t *file, GError **error) {
    json_auto_t *origin = origin_of(file), *results = json_array();
    size_t index;
    json_t *entry;
    json_array_foreach (json_object_get(file, "results"), index, entry) {
        if (json_array_append_new(results, result_of(entry, origin)) != 0) {
            g_set_error(error, STORE_ERROR, STORE_ERROR_FAILED,
                        "result %zu needs a \"kernel\", a \"time\" and \"parameters\"", index + 1);
            return NULL;
        }
    }
    return json_pack("{sO}", "results", results);
}
