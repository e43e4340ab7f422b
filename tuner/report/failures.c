#include "tuner/report/failures.h"

#include "tuner/terminal/cli.h"
#include "tuner/workload/requests.h"

/* Past MAX_GROUPS, causes are no longer told apart. */
enum { MAX_GROUPS = 200, MAX_CAUSE_CHARACTERS = 100 };

/* A compiler's first error without the place, or else the first line. */
static char *cause_of(const char *log) {
    log = log ? log + strspn(log, " \t\r\n") : "";
    const char *marked = strstr(log, "error: ");
    const char *start = marked ? marked + strlen("error: ") : log;
    char *line = g_strndup(start, strcspn(start, "\r\n"));
    if (g_utf8_strlen(line, -1) > MAX_CAUSE_CHARACTERS)
        g_strlcpy(g_utf8_offset_to_pointer(line, MAX_CAUSE_CHARACTERS - 3), "...", 4);
    return line;
}

static char *check_command(const char *target, const char *op, const char *shape,
                           const char *params, const char *seed, const char *run_command,
                           const char *const *kept) {
    GString *command = g_string_new("tune check");
    cli_append_option(command, "--target", target);
    cli_append_word(command, op);
    cli_append_option(command, "--shape", shape);
    cli_append_option(command, "--params", params);
    cli_append_option(command, "--seed", seed);
    cli_copy_options(command, run_command, kept);
    return g_string_free(command, FALSE);
}

char *failure_command(const char *target, const char *op, const char *shape, const char *params,
                      const char *seed, const char *run_command) {
    const char *const kept[] = {"--templates", "--cc", "--host", "--worker", NULL};
    return check_command(target, op, shape, params, seed, run_command, kept);
}

void failure_explain(json_t *row) {
    g_autofree char *cause = cause_of(row_text(row, "log"));
    json_object_set_new(row, "cause", json_string(cause));
    if (g_str_equal(row_text(row, "target"), "t4") || !g_ascii_isalpha(*row_text(row, "op")))
        return;

    /* A database may be anybody's, so it names no program to run and no host. */
    const char *const kept[] = {"--templates", NULL};
    g_autofree char *params =
        request_params_text(row_text(row, "template"), json_object_get(row, "params"));
    g_autofree char *command =
        check_command(row_text(row, "target"), row_text(row, "op"), row_text(row, "shape"), params,
                      row_text(row, "seed"), row_text(row, "run_command"), kept);
    json_object_set_new(row, "reproduce", json_string(command));
}

/* Causes that differ only in their numbers are of one kind. */
static void count_failure(json_t *row, void *groups) {
    g_autofree char *cause = cause_of(row_text(row, "log"));
    g_autoptr(GString) key = g_string_new(NULL);
    g_string_printf(key, "%s\n%s\n%s\n%s\n%s\n", row_text(row, "target"), row_text(row, "device"),
                    row_text(row, "op"), row_text(row, "template"), row_text(row, "status"));
    const gsize causeless = key->len;
    for (const char *letter = cause; *letter; letter++)
        if (!strchr(G_CSET_DIGITS ".+-e", *letter))
            g_string_append_c(key, *letter);
    if (!json_object_get(groups, key->str) && json_object_size(groups) >= MAX_GROUPS)
        g_string_truncate(key, causeless);

    json_t *group = json_object_get(groups, key->str);
    if (!group) {
        group = row;
        failure_explain(group);
        json_object_set(groups, key->str, group);
    }
    json_object_set_new(group, "count", json_integer(row_integer(group, "count") + 1));
}

static int most_frequent_first(const void *left, const void *right) {
    const gint64 a = row_integer(*(json_t *const *)left, "count");
    const gint64 b = row_integer(*(json_t *const *)right, "count");
    return (a < b) - (a > b);
}

json_t *failure_groups(Store *store, const StoreFilter *filter, const char *status, gboolean stale,
                       GError **error) {
    json_auto_t *groups = json_object();
    if (!query_failures(store, filter, status, stale, count_failure, groups, error))
        return NULL;
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    const char *key;
    json_t *group;
    json_object_foreach (groups, key, group)
        g_ptr_array_add(sorted, group);
    g_ptr_array_sort(sorted, most_frequent_first);
    json_t *rows = json_array();
    for (guint i = 0; i < sorted->len; i++)
        json_array_append(rows, sorted->pdata[i]);
    return rows;
}
