#include "db/renaming.h"

#include "db/privacy.h"

/* The tables whose keys have a setup in them. Each gets a temporary table, new_NAME. */
static const char *const REKEYED[] = {"setup", "run", "problem", NULL};

typedef struct {
    Rename *rename;
    void *data;
} Renamer;

/* renamed(COLUMN, VALUE) in SQL. */
static void renamed(sqlite3_context *context, G_GNUC_UNUSED int count, sqlite3_value **values) {
    const Renamer *renamer = sqlite3_user_data(context);
    const char *column = (const char *)sqlite3_value_text(values[0]);
    const char *value = (const char *)sqlite3_value_text(values[1]);
    if (value)
        sqlite3_result_text(context, renamer->rename(column, value, renamer->data), -1, g_free);
}

/* The table whose new ids a column takes, or NULL. */
static const char *rekeyed_by(const Transfer *table, const char *column) {
    const char *name = g_str_equal(column, "id") ? table->name : column;
    return g_strv_contains(REKEYED, name) ? name : NULL;
}

char *renaming_column(const Transfer *table, const char *column) {
    const char *keys = rekeyed_by(table, column);
    if (keys)
        return g_strdup_printf("(SELECT new_id FROM new_%s WHERE old_id = %s.%s)", keys,
                               table->name, column);
    return privacy_covers(column) ? g_strdup_printf("renamed('%1$s', %1$s)", column)
                                  : g_strdup(column);
}

static char *first_of_key(const Transfer *table) {
    return g_strndup(table->order, strcspn(table->order, ","));
}

/* Going through the new ids spares a sort of all results. The coalesce keeps to that plan. */
char *renaming_rows(const Transfer *table, const char *condition) {
    g_autofree char *first = first_of_key(table);
    const char *keys = rekeyed_by(table, first);
    if (!keys)
        return g_strdup_printf("FROM %s WHERE %s ORDER BY %s", table->name, condition,
                               table->order);
    return g_strdup_printf("FROM new_%1$s CROSS JOIN %2$s ON %2$s.%3$s = old_id"
                           " WHERE coalesce(%4$s, FALSE) ORDER BY new_id, old_id%5$s",
                           keys, table->name, first, condition, table->order + strlen(first));
}

/* What `count` of the columns become, from column `first` on. */
static char *renamed_columns(const Transfer *table, int first, int count) {
    g_auto(GStrv) columns = g_strsplit(table->columns, " ", -1);
    GString *list = g_string_new(NULL);
    for (int i = first; columns[i] && i - first < count; i++) {
        g_autofree char *value = renaming_column(table, columns[i]);
        g_string_append_printf(list, "%s%s", i > first ? ", " : "", value);
    }
    return g_string_free(list, FALSE);
}

gboolean renaming_begin(Store *store, Rename *rename, void *data, GError **error) {
    sqlite3_create_function_v2(store->db, "renamed", 2, SQLITE_UTF8 | SQLITE_DIRECTONLY,
                               g_memdup2(&(Renamer){rename, data}, sizeof(Renamer)), renamed, NULL,
                               NULL, g_free);
    for (const char *const *name = REKEYED; *name; name++) {
        const Transfer *table = &transfers[transfer_named(*name)];
        g_autofree char *key = renamed_columns(table, 1, table->key_columns);
        g_autofree char *sql =
            g_strdup_printf("CREATE TEMP TABLE new_%1$s (new_id INTEGER, old_id INTEGER UNIQUE,"
                            " PRIMARY KEY (new_id, old_id)) WITHOUT ROWID;"
                            "INSERT INTO new_%1$s SELECT key_id(%2$s), id FROM %1$s",
                            *name, key);
        if (!sql_script(store, sql, error))
            return FALSE;
    }
    return TRUE;
}

void renaming_end(Store *store) {
    for (const char *const *name = REKEYED; *name; name++) {
        g_autofree char *sql = g_strconcat("DROP TABLE temp.new_", *name, NULL);
        sql_script(store, sql, NULL);
    }
    sqlite3_create_function(store->db, "renamed", 2, SQLITE_UTF8, NULL, NULL, NULL, NULL);
}

/* ---- Restoring real names ---- */

/* `names` has the real values by column and hidden value. */
static char *real_name(const char *column, const char *value, void *names) {
    const char *real = row_text(json_object_get(names, column), value);
    return g_strdup(real ? real : value);
}

/* Fills `names`, and returns whether any setup has a hidden value that is in it. */
static gboolean find_real_names(const Privacy *privacy, json_t *setups, json_t *names) {
    const char *column;
    size_t index;
    json_t *setup, *value;
    json_array_foreach (setups, index, setup) {
        json_auto_t *hidden = json_copy(setup);
        privacy_hide_row(privacy, hidden);
        json_object_foreach (setup, column, value) {
            if (!json_object_get(names, column))
                json_object_set_new(names, column, json_object());
            if (!rows_agree(setup, hidden, column))
                json_object_set(json_object_get(names, column), row_text(hidden, column), value);
        }
    }
    json_array_foreach (setups, index, setup)
        json_object_foreach (setup, column, value)
            if (json_is_string(value) &&
                row_text(json_object_get(names, column), json_string_value(value)))
                return TRUE;
    return FALSE;
}

/* SQL for whether a row's key changes, or NULL if none does. */
static char *moving_rows(const Transfer *table) {
    g_autofree char *first = first_of_key(table);
    const char *keys = rekeyed_by(table, first);
    return keys ? g_strdup_printf("%s IN (SELECT old_id FROM new_%s WHERE new_id <> old_id)", first,
                                  keys)
                : NULL;
}

/* Of two rows that are equally late, the one that was never hidden has more in it. */
static gboolean copy_moving(Store *store, const Transfer *table, GError **error) {
    g_autofree char *moving = moving_rows(table);
    if (!moving)
        return TRUE;
    g_auto(GStrv) columns = g_strsplit(table->columns, " ", -1);
    g_autofree char *ours = g_strjoinv(", ", columns), *theirs = g_strjoinv(", excluded.", columns);
    g_autofree char *values = renamed_columns(table, 0, G_MAXINT);
    g_autofree char *later =
        table->rank ? g_strdup_printf("excluded.%1$s > %1$s", table->rank) : g_strdup("FALSE");
    g_autofree char *sql =
        g_strdup_printf("INSERT INTO %1$s (%2$s) SELECT %3$s FROM %1$s WHERE %4$s"
                        " ON CONFLICT DO UPDATE SET (%2$s) = (excluded.%5$s) WHERE %6$s",
                        table->name, ours, values, moving, theirs, later);
    return sql_script(store, sql, error);
}

static gboolean delete_moving(Store *store, const Transfer *table, GError **error) {
    g_autofree char *moving = moving_rows(table);
    g_autofree char *sql =
        moving ? g_strdup_printf("DELETE FROM %s WHERE %s", table->name, moving) : NULL;
    return !sql || sql_script(store, sql, error);
}

static gboolean move_rows(Store *store, GError **error) {
    gboolean ok = sql_script(store,
                             "DELETE FROM roof; DELETE FROM attempt WHERE problem IN"
                             " (SELECT old_id FROM new_problem WHERE new_id <> old_id)",
                             error);
    for (int i = 0; ok && i < TRANSFER_COUNT; i++)
        ok = copy_moving(store, &transfers[i], error);
    for (int i = TRANSFER_COUNT; ok && i-- > 0;)
        ok = delete_moving(store, &transfers[i], error);
    return ok;
}

gboolean renaming_restore(Store *store, GError **error) {
    gint64 mixed;
    if (!sql_integer(store, error, &mixed,
                     "SELECT count(DISTINCT machine GLOB '" PRIVACY_ALIAS "*') > 1 FROM setup", ""))
        return FALSE;
    if (!mixed)
        return TRUE;
    g_autoptr(Privacy) privacy = privacy_new(store, error);
    json_auto_t *setups = privacy ? sql_rows(store, error, "SELECT * FROM setup", "") : NULL;
    json_auto_t *names = json_object();
    if (!setups || !find_real_names(privacy, setups, names))
        return setups != NULL;
    const gboolean ok = renaming_begin(store, real_name, names, error) && move_rows(store, error);
    renaming_end(store);
    return ok;
}
