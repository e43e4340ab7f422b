#include "runtime/machine/json.h"

#include <math.h>

const char *member_text(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

double member_number(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}

gint64 member_integer(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

gboolean member_flag(const json_t *object, const char *key) {
    return json_is_true(json_object_get(object, key));
}

json_t *text_to_json(const char *text) {
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return json_string(valid);
}

json_t *reading_to_json(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

double member_reading(const json_t *object, const char *key) {
    return json_is_number(json_object_get(object, key)) ? member_number(object, key) : NAN;
}

gboolean has_feature(const json_t *facts, const char *name) {
    size_t index;
    json_t *feature;
    json_array_foreach (json_object_get(facts, "features"), index, feature)
        if (g_strcmp0(json_string_value(feature), name) == 0)
            return TRUE;
    return FALSE;
}

gboolean is_gpu(const json_t *facts) {
    return g_str_equal(member_text(facts, "type"), "gpu");
}
