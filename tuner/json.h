/* Short ways to read members of JSON objects. */
#ifndef TUNER_JSON_H
#define TUNER_JSON_H

#include <jansson.h>

/* NULL if the member is missing or no string. */
static inline const char *member_text(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

/* 0 if the member is missing or no number. */
static inline double member_number(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}

#endif
