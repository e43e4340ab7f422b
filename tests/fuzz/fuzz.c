/* libFuzzer's entry to the parser that $PARSER names. Each kind of outcome goes to ./outcomes. */
#include "tests/fuzz/parsers.h"

#include <stdint.h>
#include <stdio.h>

enum { KIND_LETTERS = 14, MAX_KINDS = 1000 };

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

/* Lua, Jansson and SQLite are not instrumented, so a new kind of refusal counts as new coverage. */
__attribute__((section("__libfuzzer_extra_counters"), used)) static uint8_t refusals[MAX_KINDS];

static const Parser *chosen(void) {
    for (const Parser *parser = parsers; parser->name; parser++)
        if (g_strcmp0(parser->name, g_getenv("PARSER")) == 0)
            return parser;
    g_error("PARSER names no parser");
}

/* Messages quote the input, so only the last plain words of one tell its kind. The syntax errors
 * of Lua and JSON are all of one kind. */
static void note_outcome(const char *message) {
    static GHashTable *kinds;
    static GRegex *quoted;
    static FILE *list;
    if (!kinds) {
        kinds = g_hash_table_new(g_str_hash, g_str_equal);
        quoted = g_regex_new("(?s).* near .*|\\(line .*|not JSON.*|'.*'|\\S*[^a-z ,;()]\\S*|[^a-z]",
                             G_REGEX_RAW, 0, NULL);
        list = fopen("outcomes", "ae");
    }
    g_autofree char *words = g_regex_replace_literal(quoted, message, -1, 0, "", 0, NULL);
    const char *kind = words + MAX(strlen(words), KIND_LETTERS) - KIND_LETTERS;
    refusals[g_str_hash(kind) % MAX_KINDS] = 1;
    if (g_hash_table_size(kinds) < MAX_KINDS && !g_hash_table_contains(kinds, kind)) {
        g_hash_table_add(kinds, g_strdup(kind));
        g_autofree char *line = g_strescape(message, NULL);
        (void)fprintf(list, "%.200s\n", line);
        (void)fflush(list);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autoptr(GString) text = g_string_new_len((const char *)data, (gssize)size);
    g_autoptr(GError) error = NULL;
    if (chosen()->parse(text->str, size, &error) == (error != NULL))
        g_error("a refusal needs an error, and only a refusal");
    note_outcome(error ? error->message : "accepted");
    return 0;
}

/* Random bytes seldom leave JSON or Lua well formed, so most changes swap one whole value. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
    static const char *const odd[] = {"0",
                                      "-1",
                                      "1",
                                      "0.5",
                                      "1e308",
                                      "-1e308",
                                      "1e-320",
                                      "9223372036854775807",
                                      "-9223372036854775807",
                                      "4294967296",
                                      "\"\"",
                                      "\"x\"",
                                      "\"*/\\n%s<\u00e9'\"",
                                      "true",
                                      "false",
                                      "null",
                                      "nil",
                                      "{}",
                                      "[]",
                                      "[1]",
                                      "{1}",
                                      "{\"x\"}",
                                      "{\"a\":[{}]}"};
    static GRegex *literal;
    if (!literal)
        literal = g_regex_new("\"[^\"\n]*\"(?!:)|(?<=[ :\\[,])([-0-9][0-9.e]*|true|false)|"
                              "\\{[^{}]*\\}|\\[[^][]*\\]",
                              G_REGEX_RAW, 0, NULL);
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(GString) text = g_string_new_len((const char *)data, (gssize)size);
    int spans[2][2];
    gboolean found = chosen()->has_literals && size && g_rand_int_range(random, 0, 10);
    for (int i = 0; found && i < 2; i++) {
        g_autoptr(GMatchInfo) match = NULL;
        found = g_regex_match_full(literal, text->str, (gssize)size,
                                   g_rand_int_range(random, 0, (int)size), 0, &match, NULL) &&
                g_match_info_fetch_pos(match, 0, &spans[i][0], &spans[i][1]);
    }
    if (!found)
        return LLVMFuzzerMutate(data, size, max_size);
    g_autofree char *value = g_rand_int_range(random, 0, 4)
                                 ? g_strdup(odd[g_rand_int_range(random, 0, G_N_ELEMENTS(odd))])
                                 : g_strndup(text->str + spans[1][0], spans[1][1] - spans[1][0]);
    g_string_insert(g_string_erase(text, spans[0][0], spans[0][1] - spans[0][0]), spans[0][0],
                    value);
    memcpy(data, text->str, MIN(text->len, max_size));
    return MIN(text->len, max_size);
}
