#include "tuner/report/report.h"

#include "db/privacy.h"
#include "tuner/report/best.h"
#include "tuner/report/effects.h"
#include "tuner/report/failures.h"
#include "tuner/session/regret.h"

#include <gio/gio.h>

/* These bound the page's size and the time to make it, whatever the database holds. */
enum {
    MAX_WINNER_ROWS = 2000,
    MAX_SEARCHES = 200,
    SAMPLED_IN_ALL = 400000,
    SAMPLED_PER_SEARCH = 20000
};

#define CHART_LIBRARY "/tune/chart.js"

/* Resources are static and end in a zero byte. */
static const char *resource_text(const char *path) {
    g_autoptr(GBytes) bytes = g_resources_lookup_data(path, 0, NULL);
    return bytes ? g_bytes_get_data(bytes, NULL) : "";
}

gboolean report_has_charts(void) {
    return *resource_text(CHART_LIBRARY) != '\0';
}

/* Escapes every argument. */
G_GNUC_PRINTF(2, 3) static void append_html(GString *html, const char *format, ...) {
    va_list values;
    va_start(values, format);
    g_autofree char *text = g_markup_vprintf_escaped(format, values);
    va_end(values);
    g_string_append(html, text);
}

static gboolean is_shown(const Column *column, json_t *rows) {
    size_t index;
    json_t *row;
    json_array_foreach (rows, index, row) {
        json_t *value = json_object_get(row, column->key);
        if (column->title && value && !json_is_null(value))
            return TRUE;
    }
    return FALSE;
}

static void append_cell(GString *html, const Column *column, json_t *row) {
    g_autofree char *text = table_cell(json_object_get(row, column->key), column->kind);
    append_html(html, "<td class=\"%s\">%s</td>",
                column->kind == CELL_PLAIN ? column->key : "number", text);
}

static void append_table(GString *html, const Column *columns, json_t *rows) {
    g_string_append(html, "<div class=\"scroll\"><table><thead><tr>");
    for (const Column *column = columns; column->key; column++)
        if (column->title)
            append_html(html, "<th class=\"%s\">%s</th>",
                        column->kind == CELL_PLAIN ? "" : "number", column->title);
    g_string_append(html, "</tr></thead><tbody>\n");
    for (size_t i = 0; i < MIN(json_array_size(rows), MAX_WINNER_ROWS); i++) {
        g_string_append(html, "<tr>");
        for (const Column *column = columns; column->key; column++)
            if (column->title)
                append_cell(html, column, json_array_get(rows, i));
        g_string_append(html, "</tr>\n");
    }
    g_string_append(html, "</tbody></table></div>");
}

static char *winners_html(json_t *winners) {
    if (!json_array_size(winners))
        return g_strdup("<p class=\"empty\">No winners yet.</p>");
    g_autofree Column *columns = best_columns(winners);
    for (Column *column = columns; column->key; column++)
        column->title = is_shown(column, winners) ? column->title : NULL;
    GString *html = g_string_new(NULL);
    append_table(html, columns, winners);
    g_autofree char *advice = best_advice(winners);
    append_html(html, "<p class=\"empty\">%zu in all; click one to chart its search. %s</p>",
                json_array_size(winners), advice ? advice : "");
    if (json_array_size(winners) > MAX_WINNER_ROWS)
        append_html(html,
                    "<p class=\"empty\">These are the first %d; tune best lists them all.</p>",
                    MAX_WINNER_ROWS);
    return g_string_free(html, FALSE);
}

static char *regrets_html(json_t *regrets) {
    if (!json_array_size(regrets))
        return g_strdup("");
    GString *html = g_string_new("<section class=\"wide\"><h2>Regret on other shapes</h2>");
    append_table(html, regret_columns, regrets);
    append_html(html, "<p class=\"empty\">%s</p></section>", regret_meaning);
    return g_string_free(html, FALSE);
}

static char *failures_html(json_t *groups) {
    GString *html = g_string_new(json_array_size(groups) ? NULL : "<p class=\"empty\">None.</p>");
    size_t index;
    json_t *group;
    json_array_foreach (groups, index, group) {
        const Failure failure = failure_explain(group);
        append_html(html,
                    "<details><summary><b>%d &times; %s</b> %s %s %s: %s</summary><pre>%s</pre>",
                    failure.count, failure.status, failure.target, failure.op,
                    failure.template_name, failure.cause, failure.log);
        if (failure.reproduce)
            append_html(html, "<pre>$ %s</pre>", failure.reproduce);
        g_string_append(html, "</details>\n");
    }
    return g_string_free(html, FALSE);
}

static void append_detail(GString *html, const Privacy *privacy, const char *lead,
                          const char *column, const char *value) {
    g_autofree char *shown = privacy ? privacy_hide(privacy, column, value) : g_strdup(value);
    g_string_append(html, *shown ? lead : "");
    append_html(html, "%s", shown);
}

static char *summary_html(const Privacy *privacy, const GPtrArray *runs, json_t *counts) {
    GString *html = g_string_new("<p>");
    size_t index;
    json_t *row;
    json_array_foreach (counts, index, row)
        append_html(html, "%s<b>%" G_GINT64_FORMAT "</b> %s", index ? ", " : "",
                    row_integer(row, "count"), row_text(row, "status"));
    g_string_append(html, "</p>");
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = runs->len; i-- > 0;) {
        const QueryRun *run = runs->pdata[i];
        if (!g_hash_table_add(seen, g_strjoin("\n", run->target, run->model, NULL)))
            continue;
        append_html(html, "<p><b>%s</b>", run->target);
        append_detail(html, privacy, " ", "device", run->device);
        append_detail(html, privacy, " &middot; ", "driver", run->driver);
        append_detail(html, privacy, " &middot; ", "compiler", run->compiler);
        append_html(html, " &middot; last run %s UTC</p>", run->started);
    }
    return g_string_free(html, FALSE);
}

static json_t *pick(json_t *row, const char *const *keys) {
    json_t *part = json_object();
    for (; *keys; keys++)
        json_object_set(part, *keys, json_object_get(row, *keys));
    return part;
}

/* The winners as the charts need them, the first MAX_SEARCHES with how they were found. */
static json_t *charted_winners(Store *store, json_t *winners, GError **error) {
    const char *const keys[] = {"target", "device", "backend", "machine",   "threads",
                                "op",     "shape",  "time_ms", "kernel_ms", "gain",
                                "flops",  "bytes",  NULL};
    const size_t count = MIN(json_array_size(winners), MAX_WINNER_ROWS);
    json_auto_t *charted = json_array();
    for (size_t i = 0; i < count; i++) {
        json_t *winner = json_array_get(winners, i), *entry = pick(winner, keys);
        json_array_append_new(charted, entry);
        const Best best = best_read(winner);
        const int limit = MIN(SAMPLED_PER_SEARCH, SAMPLED_IN_ALL / (int)MIN(count, MAX_SEARCHES));
        if (i < MAX_SEARCHES &&
            (json_object_set_new(entry, "progress",
                                 query_progress(store, best.problem, best.stale, error)) ||
             json_object_set_new(entry, "templates",
                                 report_effects(store, best.problem, best.stale, limit, error))))
            return NULL;
    }
    return json_incref(charted);
}

/* Returns `rows`, which may be NULL. */
static json_t *hidden(const Privacy *privacy, json_t *rows) {
    size_t index;
    json_t *row;
    json_array_foreach (rows, index, row)
        privacy_hide_row(privacy, row);
    return rows;
}

/* JSON with no '<' cannot end the script element that holds it. */
static char *chart_data(Store *store, const StoreFilter *filter, const Privacy *privacy,
                        json_t *winners, GError **error) {
    json_auto_t *data = json_object();
    if (json_object_set_new(data, "winners", charted_winners(store, winners, error)) ||
        json_object_set_new(data, "ceilings", hidden(privacy, query_ceilings(store, error))) ||
        json_object_set_new(data, "runs", hidden(privacy, query_conditions(store, filter, error))))
        return NULL;
    g_autofree char *text = json_dumps(data, JSON_COMPACT | JSON_REAL_PRECISION(6));
    g_auto(GStrv) pieces = g_strsplit(text, "<", -1);
    return g_strjoinv("\\u003c", pieces);
}

static gboolean fill_slot(const GMatchInfo *match, GString *page, void *parts) {
    g_autofree char *name = g_match_info_fetch(match, 1);
    g_string_append(page, g_hash_table_lookup(parts, name));
    return FALSE;
}

char *report_html(Store *store, const StoreFilter *filter, gboolean identifying, GError **error) {
    g_autoptr(Privacy) privacy = NULL;
    if (!identifying && !(privacy = privacy_new(store, error)))
        return NULL;
    json_auto_t *winners = hidden(privacy, query_best(store, filter, 1, error));
    g_autoptr(GPtrArray) runs = winners ? query_runs(store, filter, error) : NULL;
    json_auto_t *counts = runs ? query_counts(store, filter, error) : NULL;
    json_auto_t *failures =
        counts ? hidden(privacy, failure_groups(store, filter, NULL, FALSE, error)) : NULL;
    json_auto_t *regrets = failures ? hidden(privacy, query_regrets(store, filter, error)) : NULL;
    char *data = regrets ? chart_data(store, filter, privacy, winners, error) : NULL;
    if (!data)
        return NULL;

    g_autoptr(GHashTable) parts = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    g_hash_table_insert(parts, "data", data);
    g_hash_table_insert(parts, "summary", summary_html(privacy, runs, counts));
    g_hash_table_insert(parts, "winners", winners_html(winners));
    g_hash_table_insert(parts, "regrets", regrets_html(regrets));
    g_hash_table_insert(parts, "failures", failures_html(failures));
    g_hash_table_insert(parts, "style",
                        g_strdup(resource_text("/tune/tuner/report/assets/report.css")));
    g_hash_table_insert(parts, "script",
                        g_strdup(resource_text("/tune/tuner/report/assets/report.js")));
    g_hash_table_insert(parts, "library", g_strdup(resource_text(CHART_LIBRARY)));
    /* One pass, so that stored text which looks like a slot is not filled in turn. */
    g_autoptr(GRegex) slot = g_regex_new("\\{\\{(\\w+)\\}\\}", 0, 0, NULL);
    return g_regex_replace_eval(slot, resource_text("/tune/tuner/report/assets/report.html"), -1, 0,
                                0, fill_slot, parts, error);
}
