#include "db/kernel_tuner.h"

#include "db/sql.h"

#include <math.h>

/* The time of a failure in the caches of early versions. */
static const double FAILED_TIME = 1e20;

/* The depths of brackets within the file's object, and within its member "cache". */
enum { IN_FILE = 1, IN_CACHE = 2 };

/* With its quotes, or as far as the text goes. */
static size_t string_length(const char *start, const char *end) {
    const char *at = start + 1;
    while (at < end && *at != '"')
        at += *at == '\\' ? 2 : 1;
    return MIN(at + 1 - start, end - start);
}

static size_t non_finite_length(const char *at) {
    static const char *const words[] = {"NaN", "Infinity", "-Infinity"};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        if (*at == *words[i] && strncmp(at, words[i], strlen(words[i])) == 0)
            return strlen(words[i]);
    return 0;
}

GString *kernel_tuner_mend(const GString *text) {
    GString *json = g_string_sized_new(text->len);
    const char *end = text->str + text->len;
    gboolean in_cache = FALSE;
    size_t whole = 0; /* the length up to the last whole entry of a cache that is still open */
    int depth = 0;
    for (const char *at = text->str; at < end;) {
        const size_t odd = non_finite_length(at), length = *at == '"' ? string_length(at, end) : 1;
        g_string_append_len(json, odd ? "null" : at, odd ? -1 : (gssize)length);
        if (*at == '"' && depth == IN_FILE)
            in_cache = strncmp(at, "\"cache\"", length) == 0;
        const int step = (*at == '{' || *at == '[') - (*at == '}' || *at == ']');
        depth += step;
        if (step && depth <= IN_CACHE)
            whole = in_cache && depth > 0 ? json->len : 0;
        at += odd ? odd : length;
    }
    /* An entry is one line, so more than that is damage, which the parser will name. */
    if (whole && g_regex_match_simple("\\A[,\\s]*+.*+\\s*\\z", json->str + whole, G_REGEX_RAW, 0))
        g_string_append(g_string_truncate(json, whole), depth == IN_FILE ? "}" : "}}");
    return json;
}

gboolean kernel_tuner_is_cache(const json_t *file) {
    return json_is_object(json_object_get(file, "cache")) && !json_object_get(file, "results");
}

char *kernel_tuner_identity(json_t *file) {
    json_t *first = json_object_iter_value(json_object_iter(json_object_get(file, "cache")));
    json_auto_t *head = json_pack("[O? O? O? O?]", json_object_get(file, "device_name"),
                                  json_object_get(file, "kernel_name"),
                                  json_object_get(file, "problem_size"), first);
    return sql_json(head);
}

static const char *filled_text(json_t *file, const char *key) {
    const char *text = row_text(file, key);
    return text && *text ? text : NULL;
}

/* A size may be written as text too. 0 unless it is a plain whole number. */
static json_int_t size_of(const json_t *size) {
    char *rest = "";
    const double number = json_is_string(size) ? g_ascii_strtod(json_string_value(size), &rest)
                                               : json_number_value(size);
    return !*rest && number > 0 && number < 0x1p53 && number == floor(number) ? (json_int_t)number
                                                                              : 0;
}

/* The sizes are x, y and z. One that is an expression or a function is left out. */
static json_t *origin_of(json_t *file) {
    json_t *sizes = json_object_get(file, "problem_size"), *fields = json_object();
    g_autoptr(GString) shape = g_string_new(NULL);
    static const char *const axes[] = {"x", "y", "z"};
    for (size_t axis = 0; axis < G_N_ELEMENTS(axes); axis++) {
        const json_int_t size =
            size_of(axis == 0 && !json_is_array(sizes) ? sizes : json_array_get(sizes, axis));
        if (!size)
            continue;
        json_object_set_new(fields, axes[axis], json_integer(size));
        g_string_append_printf(shape, "%s%s=%" JSON_INTEGER_FORMAT, shape->len ? "," : "",
                               axes[axis], size);
    }
    return json_pack("{ss* ss* ss* ss so}", "device", filled_text(file, "device_name"), "op",
                     filled_text(file, "kernel_name"), "template", filled_text(file, "kernel_name"),
                     "shape", shape->str, "fields", fields);
}

/* Versions name a failure under "__error__", or under whichever objective the run had. */
static const char *failure_of(json_t *entry) {
    static const char *const failures[] = {"InvalidConfig", "CompilationFailedConfig",
                                           "RuntimeFailedConfig", "ErrorConfig", NULL};
    const char *key;
    json_t *value;
    json_object_foreach (entry, key, value)
        if (json_is_string(value) && g_strv_contains(failures, json_string_value(value)))
            return json_string_value(value);
    return row_number(entry, "time") >= FAILED_TIME ? "ErrorConfig" : NULL;
}

/* NULL if the entry lacks a parameter. Truth values become the 1 and 0 that ops have. */
static json_t *configuration_of(json_t *entry, json_t *names) {
    json_auto_t *configuration = json_object();
    size_t index;
    json_t *name;
    json_array_foreach (names, index, name) {
        json_t *value = json_is_string(name) ? json_object_get(entry, json_string_value(name)) : 0;
        if (!value)
            return NULL;
        json_object_set_new(configuration, json_string_value(name),
                            json_is_boolean(value) ? json_integer(json_is_true(value))
                                                   : json_incref(value));
    }
    return json_incref(configuration);
}

/* NULL if the entry is no result. */
static json_t *result_of(json_t *entry, json_t *names, json_t *origin) {
    const char *failure = failure_of(entry);
    json_t *time = json_object_get(entry, "time");
    if (!failure && !time)
        return NULL;
    return json_pack("{so ss sO* sO s{sO* sO*} s[{ss so}]}", "configuration",
                     configuration_of(entry, names), "invalidity",
                     g_strcmp0(failure, "InvalidConfig") == 0 ? "constraints" : "correct",
                     "timestamp", json_object_get(entry, "timestamp"), "tune", origin, "times",
                     "compilation", json_object_get(entry, "compile_time"), "runtimes",
                     json_object_get(entry, "times"), "measurements", "name", "time", "value",
                     failure ? json_string(failure) : json_incref(time));
}

json_t *kernel_tuner_as_t4(json_t *file, GError **error) {
    json_t *names = json_object_get(file, "tune_params_keys"), *entry;
    if (!json_is_array(names)) {
        g_set_error(error, STORE_ERROR, STORE_ERROR_FAILED,
                    "the cache does not list its parameters in \"tune_params_keys\"");
        return NULL;
    }
    json_auto_t *origin = origin_of(file), *results = json_array();
    const char *key;
    json_object_foreach (json_object_get(file, "cache"), key, entry) {
        if (json_array_append_new(results, result_of(entry, names, origin)) != 0) {
            g_set_error(error, STORE_ERROR, STORE_ERROR_FAILED,
                        "the entry \"%s\" needs a \"time\" and a value for each parameter", key);
            return NULL;
        }
    }
    return json_pack("{sO}", "results", results);
}
