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

gboolean list_has(const json_t *list, const json_t *value) {
    size_t index;
    json_t *element;
    json_array_foreach (list, index, element)
        if (json_equal(element, value))
            return TRUE;
    return FALSE;
}
