#include "db/query.h"
#include "db/sql.h"

enum { NAMES_LISTED = 12 };

/* `rows` have a `name` each. */
static gboolean fail_listing(Store *store, json_t *rows, const char *kind, const char *wanted,
                             GError **error) {
    g_autoptr(GString) list = g_string_new(NULL);
    for (size_t i = 0; i < MIN(json_array_size(rows), NAMES_LISTED); i++)
        g_string_append_printf(list, "\n  %s", row_text(json_array_get(rows, i), "name"));
    return store_fail(store, error, STORE_ERROR_FAILED, "no results for %s%s%s%s%s", kind, wanted,
                      list->len ? "; it has" : "; it has none at all", list->str,
                      json_array_size(rows) > NAMES_LISTED ? "\n  ..." : "");
}

static gboolean check_names(Store *store, char **names, const char *kind, const char *sql,
                            GError **error) {
    json_auto_t *rows = sql_rows(store, error, sql, "");
    for (; rows && names && *names; names++) {
        size_t i = 0;
        while (i < json_array_size(rows) &&
               g_strcmp0(row_text(json_array_get(rows, i), "name"), *names) != 0)
            i++;
        if (i == json_array_size(rows))
            return fail_listing(store, rows, kind, *names, error);
    }
    return rows != NULL;
}

gboolean query_check_filter(Store *store, const StoreFilter *filter, GError **error) {
    gint64 matches;
    if (!check_names(store, filter->targets, "the target ",
                     "SELECT DISTINCT target AS name FROM setup ORDER BY 1", error) ||
        !check_names(store, filter->ops, "the op ",
                     "SELECT DISTINCT op AS name FROM problem ORDER BY 1", error) ||
        !sql_integer(store, error, &matches,
                     "SELECT 1 FROM problem p JOIN setup s ON s.id = p.setup WHERE " FILTER_SQL
                     " LIMIT 1",
                     FILTER_TYPES, FILTER_VALUES(filter)))
        return FALSE;
    if (matches || !(filter->targets || filter->fields))
        return TRUE;
    json_auto_t *rows =
        sql_rows(store, error,
                 "SELECT DISTINCT target || ' ' || op || ' ' || shape AS name"
                 " FROM problem p JOIN setup s ON s.id = p.setup WHERE " FILTER_SQL " ORDER BY 1",
                 FILTER_TYPES, NULL, filter->ops, NULL);
    return rows && fail_listing(store, rows, "that target, op and shape", "", error);
}

#define BEST_COLUMNS                                                                               \
    "target, device, model, op, shape, template, params, time_ms, spread, gflops, gb_per_s,"       \
    " roofline, gain, stale, prepare_ms, write_ms, kernel_ms, read_ms, data, threads, driver,"     \
    " machine, variant, problem_id, variant_id"

static gboolean add_landmarks(Store *store, json_t *winner, GError **error) {
    json_auto_t *rows =
        sql_rows(store, error,
                 "SELECT name, time_ms / ? AS gain FROM label"
                 " JOIN measurement USING (problem, variant)"
                 " WHERE problem = ? AND name <> 'default' AND time_ms",
                 "di", row_number(winner, "time_ms"), row_integer(winner, "problem_id"));
    json_auto_t *gains = json_object();
    size_t index;
    json_t *row;
    json_array_foreach (rows, index, row)
        json_object_set(gains, row_text(row, "name"), json_object_get(row, "gain"));
    if (json_object_size(gains))
        json_object_set(winner, "landmarks", gains);
    return rows != NULL;
}

static gboolean lists(json_t *list, json_t *value) {
    size_t index;
    json_t *element;
    json_array_foreach (list, index, element)
        if (json_equal(element, value))
            return TRUE;
    return FALSE;
}

static gboolean add_runners_up(Store *store, json_t *winner, int count, json_t *best,
                               GError **error) {
    json_auto_t *rows =
        sql_rows(store, error,
                 "SELECT " BEST_COLUMNS " FROM results WHERE problem_id = ?1 AND variant_id IN ("
                 " SELECT variant FROM measurement WHERE problem = ?1 AND status = 'ok'"
                 " AND variant <> ?2 AND (NOT outdated OR ?3) ORDER BY time_ms LIMIT ?4)"
                 " ORDER BY time_ms, variant",
                 "iinn", row_integer(winner, "problem_id"), row_integer(winner, "variant_id"),
                 row_flag(winner, "stale"), count);
    size_t index;
    json_t *row;
    json_array_foreach (rows, index, row) {
        const gboolean tie =
            lists(json_object_get(winner, "ties"), json_object_get(row, "variant"));
        json_object_set_new(row, "rank", json_integer((json_int_t)index + 2));
        json_object_set_new(row, "tie", json_boolean(tie));
        json_array_append(best, row);
    }
    return rows != NULL;
}

json_t *query_best(Store *store, const StoreFilter *filter, int top, GError **error) {
    json_auto_t *winners =
        sql_rows(store, error,
                 "SELECT " BEST_COLUMNS ", ties, 1 AS rank FROM winners"
                 " WHERE " FILTER_SQL " ORDER BY target, model, op, flops, shape",
                 FILTER_TYPES, FILTER_VALUES(filter));
    if (!winners)
        return NULL;
    json_auto_t *best = json_array();
    size_t index;
    json_t *winner;
    json_array_foreach (winners, index, winner) {
        json_object_set_new(winner, "tie",
                            json_boolean(json_array_size(json_object_get(winner, "ties"))));
        json_array_append(best, winner);
        if (!add_landmarks(store, winner, error) ||
            (top > 1 && !add_runners_up(store, winner, top - 1, best, error)))
            return NULL;
    }
    return json_incref(best);
}
