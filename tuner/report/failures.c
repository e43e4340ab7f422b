#include "tuner/report/failures.h"

#include "tuner/terminal/cli.h"
#include "tuner/workload/requests.h"

/* Past MAX_GROUPS, causes are no longer told apart. */
enum { MAX_GROUPS = 200, MAX_CAUSE_CHARACTERS = 100 };

/* A compiler's first error without the place, or else the first line. */
static char *cause_of(const char *log) {
    log += strspn(log, " \t\r\n");
    const char *marked = strstr(log, "error: ");
    const char *start = marked ? marked + strlen("error: ") : log;
    char *line = g_strndup(start, strcspn(start, "\r\n"));
    if (g_utf8_strlen(line, -1) > MAX_CAUSE_CHARACTERS)
        g_strlcpy(g_utf8_offset_to_pointer(line, MAX_CAUSE_CHARACTERS - 3), "...", 4);
    return line;
}

static char *check_command(const Failure *failure, const char *const *kept) {
    g_autofree char *params = request_params_text(failure->template_name, failure->params);
    GString *command = g_string_new("tune check");
    cli_append_option(command, "--target", failure->target);
    cli_append_word(command, failure->op);
    cli_append_option(command, "--shape", failure->shape);
    cli_append_option(command, "--params", params);
    cli_append_option(command, "--seed", failure->seed);
    cli_copy_options(command, failure->run_command, kept);
    return g_string_free(command, FALSE);
}

char *failure_command(const Failure *failure) {
    return check_command(failure,
                         (const char *[]){"--templates", "--cc", "--host", "--worker", NULL});
}

static Failure read_failure(const json_t *row) {
    const char *log = row_text(row, "log");
    return (Failure){.target = row_text(row, "target"),
                     .device = row_text(row, "device"),
                     .op = row_text(row, "op"),
                     .shape = row_text(row, "shape"),
                     .template_name = row_text(row, "template"),
                     .status = row_text(row, "status"),
                     .log = log ? log : "",
                     .seed = row_text(row, "seed"),
                     .run_command = row_text(row, "run_command"),
                     .params = json_object_get(row, "params"),
                     .count = (int)row_integer(row, "count")};
}

/* Takes over `text`, and returns the row's copy. */
static const char *add_text(json_t *row, const char *key, char *text) {
    json_t *value = json_string(text);
    json_object_set_new(row, key, value);
    g_free(text);
    return json_string_value(value);
}

Failure failure_explain(json_t *row) {
    Failure failure = read_failure(row);
    failure.cause = add_text(row, "cause", cause_of(failure.log));
    /* A database may be anybody's, so it names no program to run and no host. */
    if (!g_str_equal(failure.target, "t4") && g_ascii_isalpha(*failure.op))
        failure.reproduce = add_text(
            row, "reproduce", check_command(&failure, (const char *[]){"--templates", NULL}));
    return failure;
}

typedef struct {
    json_t *row; /* the first */
    int count;
} Group;

typedef struct {
    GArray *groups;
    GHashTable *places; /* in `groups`, from 1, by kind */
} Tally;

/* Causes that differ only in their numbers are of one kind. */
static void count_failure(json_t *row, void *data) {
    const Tally *tally = data;
    const Failure failure = read_failure(row);
    g_autofree char *cause = cause_of(failure.log);
    g_autoptr(GString) kind = g_string_new(NULL);
    g_string_printf(kind, "%s\n%s\n%s\n%s\n%s\n", failure.target, failure.device, failure.op,
                    failure.template_name, failure.status);
    const gsize causeless = kind->len;
    for (const char *letter = cause; *letter; letter++)
        if (!strchr(G_CSET_DIGITS ".+-e", *letter))
            g_string_append_c(kind, *letter);
    if (!g_hash_table_contains(tally->places, kind->str) && tally->groups->len >= MAX_GROUPS)
        g_string_truncate(kind, causeless);

    guint place = GPOINTER_TO_UINT(g_hash_table_lookup(tally->places, kind->str));
    if (!place) {
        place = g_array_append_vals(tally->groups, &(Group){json_incref(row), 0}, 1)->len;
        g_hash_table_insert(tally->places, g_strdup(kind->str), GUINT_TO_POINTER(place));
    }
    g_array_index(tally->groups, Group, place - 1).count++;
}

static int most_frequent_first(const void *a, const void *b) {
    return ((const Group *)b)->count - ((const Group *)a)->count;
}

json_t *failure_groups(Store *store, const StoreFilter *filter, const char *status, gboolean stale,
                       GError **error) {
    g_autoptr(GArray) groups = g_array_new(FALSE, FALSE, sizeof(Group));
    g_autoptr(GHashTable) places = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const gboolean ok = query_failures(store, filter, status, stale, count_failure,
                                       &(Tally){groups, places}, error);
    g_array_sort(groups, most_frequent_first);
    json_auto_t *rows = json_array();
    for (guint i = 0; i < groups->len; i++) {
        const Group *group = &g_array_index(groups, Group, i);
        json_object_set_new(group->row, "count", json_integer(group->count));
        json_array_append_new(rows, group->row);
    }
    return ok ? json_incref(rows) : NULL;
}
