/* Reads the rows that queries give. Text is NULL, and a number 0, where there is none. */
#ifndef DB_ROW_H
#define DB_ROW_H

#include <glib.h>
#include <jansson.h>

static inline const char *row_text(const json_t *row, const char *key) {
    return json_string_value(json_object_get(row, key));
}

static inline double row_number(const json_t *row, const char *key) {
    return json_number_value(json_object_get(row, key));
}

static inline gint64 row_integer(const json_t *row, const char *key) {
    return json_integer_value(json_object_get(row, key));
}

static inline gboolean row_flag(const json_t *row, const char *key) {
    return json_is_true(json_object_get(row, key));
}

static inline gboolean rows_agree(const json_t *a, const json_t *b, const char *key) {
    return json_equal(json_object_get(a, key), json_object_get(b, key));
}

/* Gets each row of a long result in turn, and borrows it. */
typedef void RowVisitor(json_t *row, void *data);

#endif
