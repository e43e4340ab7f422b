#include "db/privacy.h"

#include "db/sql.h"

enum { ALIAS_DIGITS = 12, MARK_DIGITS = 8, MAX_SECRET_BYTES = 1024 };

#define ADDRESS "(?<![\\w.+-])[\\w.+-]++@[\\w.-]+"
#define PATH_CHARACTER "[^\\s:;,'\"`()<>\\x{2018}\\x{2019}]"
/* It goes on past spaces as far as its last slash. "w/ Radeon" and "1080/PCIe" are no paths. */
#define ROOTED_PATH                                                                                \
    "(?<![\\w/.~>])(-[A-Za-z]+)?(~\\w*|\\.{1,2}|\\w+:/)?/(?![*/])"                                 \
    "([^\\n:;,'\"`()<>\\x{2018}\\x{2019}]{0,1024}/)?" PATH_CHARACTER "+"
#define RELATIVE_PATH                                                                              \
    "(?<!" PATH_CHARACTER ")(?=" PATH_CHARACTER "*?\\w/[\\w.])" PATH_CHARACTER "++"
/* Any other word of --cc could be a relative path, a host or a macro's private value. */
#define PLAIN_FLAG                                                                                 \
    "-(O\\w*|g\\w*|[fW][\\w-]+|m[\\w.,+=-]+|-target=[\\w.-]+|std=\\w+|pipe|pthread)|<hidden-\\w+>"

/* The names of devices and tools must stay recognisable, so they lose less than logs do. */
struct Privacy {
    GList *names, *names_and_words; /* longest first */
    GRegex *in_names, *in_logs, *compiler_options;
};

/* Sets of literal text. */
typedef struct {
    GHashTable *names; /* of hosts and users */
    GHashTable *words; /* of command lines, and boot ids */
} Secrets;

static void add_secret(GHashTable *set, const char *text) {
    if (text && *text && strlen(text) <= MAX_SECRET_BYTES)
        g_hash_table_add(set, g_utf8_make_valid(text, -1));
}

/* Adds what the first group of each match holds. */
static void add_matches(GHashTable *set, const char *pattern, const char *text) {
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(regex, text, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *found = g_match_info_fetch(match, 1);
        add_secret(set, found);
    }
}

static gboolean is_alias(const char *machine) {
    return g_str_has_prefix(machine, PRIVACY_ALIAS) &&
           strlen(machine) == strlen(PRIVACY_ALIAS) + ALIAS_DIGITS &&
           strspn(machine + strlen(PRIVACY_ALIAS), "0123456789abcdef") == ALIAS_DIGITS;
}

/* A worker calls its machine by the host's name and six digits. */
static void learn_machine(Secrets *secrets, const char *machine) {
    if (is_alias(machine))
        return;
    add_secret(secrets->names, machine);
    add_matches(secrets->names, "^(.+)-[0-9a-f]{6}$", machine);
    add_matches(secrets->names, "^([A-Za-z][^.]*)\\.", machine);
}

static void learn_command(Secrets *secrets, const char *command) {
    add_matches(secrets->words, "/(?:home|Users)/([\\w.-]+)", command);
    add_matches(secrets->words, "--host[ =]'?(?:ssh://)?([\\w.-]+)@", command);
    add_matches(secrets->words, "--host[ =]'?(?:ssh://)?(?:[\\w.-]+@)?([\\w.-]+)", command);
    /* Only the quotes tell where a path with spaces ends. */
    add_matches(secrets->words, "(/[^'\"]* [^'\"]*)['\"]", command);
}

static gboolean learn_run(sqlite3_stmt *row, void *data, G_GNUC_UNUSED GError **error) {
    Secrets *secrets = data;
    g_autofree char *machine = NULL, *command = NULL, *boot_id = NULL;
    sql_scan(row, "sss", &machine, &command, &boot_id);
    if (machine)
        learn_machine(secrets, machine);
    if (command)
        learn_command(secrets, command);
    add_secret(secrets->words, boot_id);
    return TRUE;
}

static int longest_first(gconstpointer a, gconstpointer b) {
    return strlen(a) != strlen(b) ? (int)strlen(b) - (int)strlen(a) : strcmp(a, b);
}

static GList *sorted_into(GList *list, GHashTable *set) {
    GHashTableIter each;
    void *text;
    for (g_hash_table_iter_init(&each, set); g_hash_table_iter_next(&each, &text, NULL);)
        list = g_list_prepend(list, g_strdup(text));
    return g_list_sort(list, longest_first);
}

Privacy *privacy_new(Store *store, GError **error) {
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) words = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Secrets secrets = {names, words};
    add_secret(names, g_get_user_name());
    learn_machine(&secrets, g_get_host_name());
    if (!sql_each(store, error, learn_run, &secrets,
                  "SELECT DISTINCT machine, command, boot_id FROM setup s"
                  " LEFT JOIN run r ON r.setup = s.id",
                  ""))
        return NULL;
    Privacy *privacy = g_new(Privacy, 1);
    *privacy = (Privacy){
        .names = sorted_into(NULL, names),
        .names_and_words = sorted_into(sorted_into(NULL, names), words),
        .in_names = g_regex_new(ROOTED_PATH "|" ADDRESS, 0, 0, NULL),
        .in_logs = g_regex_new(ROOTED_PATH "|" ADDRESS "|" RELATIVE_PATH, 0, 0, NULL),
        .compiler_options = g_regex_new("(?<= )(?!(" PLAIN_FLAG ")( |$))[^ ]+", 0, 0, NULL)};
    return privacy;
}

void privacy_free(Privacy *privacy) {
    g_list_free_full(privacy->names, g_free);
    g_list_free_full(privacy->names_and_words, g_free);
    g_regex_unref(privacy->in_names);
    g_regex_unref(privacy->in_logs);
    g_regex_unref(privacy->compiler_options);
    g_free(privacy);
}

/* The plus keeps a host called debian from changing the version "3.1+debian". */
static gboolean is_in_word(char character) {
    return g_ascii_isalnum(character) || character == '_' || character == '+';
}

static void replace_word(GString *text, const char *word, const char *mark) {
    const size_t length = strlen(word);
    const char *found;
    for (size_t at = 0; (found = strstr(text->str + at, word)); at++) {
        at = (size_t)(found - text->str);
        if ((at && is_in_word(*word) && is_in_word(found[-1])) || is_in_word(found[length]))
            continue;
        g_string_insert(g_string_erase(text, (gssize)at, (gssize)length), (gssize)at, mark);
        at += strlen(mark) - 1;
    }
}

/* Text that is too much for the pattern goes altogether. */
static char *replace_matches(const GRegex *pattern, const char *text, const char *mark) {
    char *replaced = g_regex_replace_literal(pattern, text, -1, 0, mark, 0, NULL);
    return replaced ? replaced : g_strdup(mark);
}

/* Known paths go before the pattern can cut them in two, and known names only after it. */
static char *replace_secrets(const char *text, const GRegex *pattern, const GList *secrets,
                             const char *mark) {
    g_autoptr(GString) before = g_string_new(text);
    for (const GList *secret = secrets; secret; secret = secret->next)
        if (*(const char *)secret->data == '/')
            replace_word(before, secret->data, "/_");
    g_autofree char *matched = replace_matches(pattern, before->str, mark);
    GString *after = g_string_new(matched);
    for (const GList *secret = secrets; secret; secret = secret->next)
        replace_word(after, secret->data, mark);
    return g_string_free(after, FALSE);
}

/* It has a hash of the whole text, so that two texts which differ only in secrets still differ. */
static char *mark_for(const char *text) {
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
    return g_strdup_printf("<hidden-%.*s>", MARK_DIGITS, hash);
}

static char *hide_all(G_GNUC_UNUSED const Privacy *privacy, G_GNUC_UNUSED const char *text) {
    return g_strdup("");
}

static char *hide_machine(G_GNUC_UNUSED const Privacy *privacy, const char *machine) {
    if (!*machine || is_alias(machine))
        return g_strdup(machine);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, machine, -1);
    return g_strdup_printf(PRIVACY_ALIAS "%.*s", ALIAS_DIGITS, hash);
}

static char *hide_in_log(const Privacy *privacy, const char *log) {
    return replace_secrets(log, privacy->in_logs, privacy->names_and_words, "<hidden>");
}

static char *hide_in_name(const Privacy *privacy, const char *name) {
    g_autofree char *mark = mark_for(name);
    return replace_secrets(name, privacy->in_names, privacy->names, mark);
}

/* A compiler is "VERSION, TARGET, OPTIONS". */
static char *hide_in_compiler(const Privacy *privacy, const char *compiler) {
    g_autofree char *mark = mark_for(compiler);
    g_auto(GStrv) parts = g_strsplit(compiler, ", ", 3);
    if (g_strv_length(parts) < 3)
        return hide_in_name(privacy, compiler);
    g_autofree char *given = g_strconcat(" ", parts[2], NULL);
    g_autofree char *options = replace_matches(privacy->compiler_options, given, mark);
    g_autofree char *whole = g_strconcat(parts[0], ", ", parts[1], ",", options, NULL);
    return replace_secrets(whole, privacy->in_names, privacy->names, mark);
}

static void hide_in_fact(const Privacy *privacy, const char *name, json_t *fact) {
    /* These hold tune's own words, which stay even on a host that is called gpu. */
    static const char *const fixed[] = {"backend", "type", "arch", "features", NULL};
    const char *key;
    size_t index;
    json_t *part;
    if (g_strv_contains(fixed, name))
        return;
    json_object_foreach (fact, key, part)
        hide_in_fact(privacy, key, part);
    json_array_foreach (fact, index, part)
        hide_in_fact(privacy, name, part);
    if (json_is_string(fact)) {
        g_autofree char *hidden = hide_in_name(privacy, json_string_value(fact));
        json_string_set(fact, hidden);
    }
}

static char *hide_in_facts(const Privacy *privacy, const char *text) {
    json_auto_t *facts = json_loads(text, 0, NULL);
    hide_in_fact(privacy, "", facts);
    return facts ? sql_json(facts) : g_strdup("{}");
}

typedef char *Hide(const Privacy *privacy, const char *value);

static Hide *rule_for(const char *column) {
    static const struct {
        const char *column;
        Hide *hide;
    } rules[] = {
        {"machine", hide_machine}, {"device", hide_in_name}, {"model", hide_in_name},
        {"driver", hide_in_name},  {"flags", hide_in_name},  {"compiler", hide_in_compiler},
        {"facts", hide_in_facts},  {"log", hide_in_log},     {"command", hide_all},
        {"run_command", hide_all}, {"boot_id", hide_all}};
    for (size_t i = 0; i < G_N_ELEMENTS(rules); i++)
        if (g_str_equal(rules[i].column, column))
            return rules[i].hide;
    return NULL;
}

gboolean privacy_covers(const char *column) {
    return rule_for(column) != NULL;
}

char *privacy_hide(const Privacy *privacy, const char *column, const char *value) {
    g_autofree char *valid = g_utf8_make_valid(value, -1);
    return rule_for(column)(privacy, valid);
}

void privacy_hide_row(const Privacy *privacy, json_t *row) {
    const char *column;
    json_t *value;
    json_object_foreach (row, column, value) {
        if (!privacy || !json_is_string(value) || !privacy_covers(column))
            continue;
        g_autofree char *hidden = privacy_hide(privacy, column, json_string_value(value));
        json_object_set_new(row, column, json_string(hidden));
    }
}
