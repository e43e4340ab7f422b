#include "tuner/commands/shared/question.h"

#include "tuner/terminal/spool.h"

#include <math.h>

void question_clear(Question *question) {
    store_close(question->store);
    g_strfreev(question->filter.targets);
    json_decref(question->filter.fields);
    cli_options_clear(&question->options);
}

/* Sizes are stored in digits, but may be typed as 100_000, 1e6 or 2^20. */
static json_t *field_value(const char *text) {
    if (!g_regex_match_simple("^[0-9][0-9_.]*([eE^]\\+?[0-9]+)?$", text, 0, 0))
        return json_string(text);
    g_autoptr(GString) digits = g_string_new(text);
    g_string_replace(digits, "_", "", 0);
    char *end;
    const double base = g_ascii_strtod(digits->str, &end);
    return json_sprintf("%.17g", *end == '^' ? pow(base, g_ascii_strtod(end + 1, NULL)) : base);
}

static gboolean parse_fields(const char *shape, json_t *fields, GError **error) {
    g_auto(GStrv) pairs = g_strsplit(shape, ",", -1);
    for (char **pair = pairs; *pair; pair++) {
        if (!*g_strstrip(*pair))
            continue;
        g_auto(GStrv) parts = g_strsplit(*pair, "=", 2);
        if (!parts[1] || !*g_strstrip(parts[0]) || !*g_strstrip(parts[1]))
            return cli_usage_error(error, "--shape takes FIELD=VALUE,..., not '%s'", *pair);
        if (json_object_get(fields, parts[0]))
            return cli_usage_error(error, "--shape gives %s twice", parts[0]);
        json_object_set_new(fields, parts[0], field_value(parts[1]));
    }
    return TRUE;
}

gboolean question_parse(const Command *command, int argc, char **argv, const GOptionEntry *entries,
                        CliGroups groups, Question *question, GError **error) {
    g_auto(GStrv) shapes = NULL;
    const GOptionEntry filters[] = {{"target", 0, 0, G_OPTION_ARG_STRING_ARRAY,
                                     &question->filter.targets, "Only this target; may repeat",
                                     "TARGET"},
                                    {"shape", 0, 0, G_OPTION_ARG_STRING_ARRAY, &shapes,
                                     "Only shapes with these fields", "F=V,..."}};
    g_autoptr(GArray) all = g_array_new(TRUE, TRUE, sizeof(GOptionEntry));
    g_array_append_vals(all, filters, G_N_ELEMENTS(filters));
    for (; entries && entries->long_name; entries++)
        g_array_append_vals(all, entries, 1);
    if (!cli_parse(command, argc, argv, (GOptionEntry *)(void *)all->data,
                   groups | CLI_DB | CLI_TEMPLATES, &question->options, error))
        return FALSE;
    g_autofree char *shape = shapes ? g_strjoinv(",", shapes) : NULL;
    question->filter.fields = shape ? json_object() : NULL;
    return !shape || parse_fields(shape, question->filter.fields, error);
}

gboolean question_open(Question *question, int first_op, GError **error) {
    question->filter.ops = question->options.arguments + first_op;
    spool_stdout();
    question->store = store_open(question->options.db, STORE_READ, error);
    return question->store && store_begin(question->store, error) &&
           query_check_filter(question->store, &question->filter, error);
}
