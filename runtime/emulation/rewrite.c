/* Threads the sub-groups' local memory through a program. It reads tokens, not C: a function is a
 * name and parentheses before a brace at the top level, and a macro is a function too. */
#include "runtime/emulation/emulation.h"

enum { TRADES = 1, SYNCHRONISES = 2, TAKES_SLOTS = 4 };

typedef struct {
    GPtrArray *tokens;  /* their texts, which together are the whole source */
    GHashTable *traits; /* of the names seen so far */
} Program;

static GPtrArray *split_tokens(const char *source) {
    g_autoptr(GRegex) pattern = g_regex_new(
        "\\w+|(?:\\s|//[^\\n]*|/\\*.*?\\*/)++|\"(?:\\\\.|[^\"\\\\])*\"|'(?:\\\\.|[^'\\\\])*'|.",
        G_REGEX_DOTALL | G_REGEX_RAW, 0, NULL);
    GPtrArray *tokens = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(pattern, source, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL))
        g_ptr_array_add(tokens, g_match_info_fetch(match, 0));
    return tokens;
}

static const char *token(const Program *program, guint index) {
    return index < program->tokens->len ? program->tokens->pdata[index] : "";
}

static gboolean is(const Program *program, guint index, const char *text) {
    return g_str_equal(token(program, index), text);
}

static guint next(const Program *program, guint index) {
    const char *after = token(program, index + 1);
    return index + 1 + (g_ascii_isspace(*after) || (after[0] == '/' && after[1]));
}

static guint closing(const Program *program, guint index, const char *open, const char *close) {
    for (int depth = 0; index < program->tokens->len; index++)
        if ((depth += is(program, index, open) - is(program, index, close)) == 0)
            break;
    return index;
}

static guint directive_end(const Program *program, guint index) {
    while (index < program->tokens->len &&
           (!strchr(token(program, index), '\n') || is(program, index - 1, "\\")))
        index++;
    return index;
}

static guint traits_of(const Program *program, const char *name) {
    if (g_str_has_prefix(name, "sub_group_") || g_str_has_suffix(name, "_ds_bpermute"))
        return TRADES;
    if (g_str_equal(name, "barrier") || g_str_has_prefix(name, "work_group_") ||
        g_str_has_prefix(name, "async_work_group_"))
        return SYNCHRONISES;
    return GPOINTER_TO_UINT(g_hash_table_lookup(program->traits, name));
}

static guint traits_between(const Program *program, guint first, guint end) {
    guint traits = 0;
    for (guint i = first; i < end; i++)
        traits |= traits_of(program, token(program, i));
    return traits & (TRADES | SYNCHRONISES);
}

static void define(Program *program, guint name, guint traits) {
    g_hash_table_insert(program->traits, (void *)token(program, name), GUINT_TO_POINTER(traits));
}

/* Finds what each function does, and returns the indexes of the braces that open kernels. */
static GHashTable *survey(Program *program, GHashTable *kernels) {
    GHashTable *bodies = g_hash_table_new(NULL, NULL);
    gboolean in_kernel = FALSE;
    guint name = 0;
    for (guint i = 0; i < program->tokens->len; i++) {
        if (is(program, i, "#")) {
            const guint end = directive_end(program, i), word = next(program, i);
            if (is(program, word, "define"))
                define(program, next(program, word), traits_between(program, word, end));
            i = end;
        } else if (is(program, i, "__kernel") || is(program, i, "kernel")) {
            in_kernel = TRUE;
        } else if (is(program, next(program, i), "(") && !g_ascii_isspace(*token(program, i))) {
            name = is(program, i, "__attribute__") ? name : i;
            i = closing(program, next(program, i), "(", ")");
        } else if (is(program, i, "{")) {
            const guint end = closing(program, i, "{", "}"),
                        traits = traits_between(program, i, end);
            define(program, name, traits & TRADES && !in_kernel ? traits | TAKES_SLOTS : traits);
            if (traits & TRADES && in_kernel) {
                g_hash_table_add(bodies, GUINT_TO_POINTER(i));
                g_hash_table_insert(kernels, g_strdup(token(program, name)),
                                    GINT_TO_POINTER((traits & SYNCHRONISES) != 0));
            }
            in_kernel = FALSE;
            name = i = end;
        }
    }
    return bodies;
}

char *emulation_rewrite(const char *source, GHashTable *kernels) {
    g_autoptr(GPtrArray) tokens = split_tokens(source);
    g_autoptr(GHashTable) traits = g_hash_table_new(g_str_hash, g_str_equal);
    Program program = {tokens, traits};
    g_autoptr(GHashTable) bodies = survey(&program, kernels);
    GString *text = g_string_new(NULL);
    int depth = 0;
    for (guint i = 0, directive = 0; i < tokens->len; i++) {
        g_string_append(text, token(&program, i));
        if (is(&program, i, "#") && i >= directive)
            directive = directive_end(&program, i);
        depth += is(&program, i, "{") - is(&program, i, "}");
        if (g_hash_table_contains(bodies, GUINT_TO_POINTER(i)))
            g_string_append_printf(text, " EMULATED_DECLARE(%d)", EMULATED_MAX_GROUP);
        if (!(traits_of(&program, token(&program, i)) & TAKES_SLOTS) ||
            !is(&program, next(&program, i), "("))
            continue;
        i = next(&program, i);
        const guint first = next(&program, i);
        if (is(&program, first, "void") && is(&program, next(&program, first), ")"))
            i = first;
        g_string_append_printf(text, "(%s%s",
                               depth || i < directive ? "emulated_slots" : "EMULATED_SLOTS",
                               is(&program, next(&program, i), ")") ? "" : ", ");
    }
    return g_string_free(text, FALSE);
}
