/* Short ways to read and make JSON values. */
#ifndef RUNTIME_MACHINE_JSON_H
#define RUNTIME_MACHINE_JSON_H

#include <glib.h>
#include <jansson.h>

/* Members of an object, as "" or 0 when they are missing. */
const char *member_text(const json_t *object, const char *key);
double member_number(const json_t *object, const char *key);
gint64 member_integer(const json_t *object, const char *key);
gboolean member_flag(const json_t *object, const char *key);

/* JSON for what others wrote: bytes that are not UTF-8 are replaced. */
json_t *text_to_json(const char *text);

/* JSON has no NAN, so it travels as null. */
json_t *reading_to_json(double value);
double member_reading(const json_t *object, const char *key);

gboolean list_has(const json_t *list, const json_t *value);

#endif
