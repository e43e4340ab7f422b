#include "db/delta.h"

/* A shared stretch is found by a window of WINDOW bytes at the start of one of its lines. */
enum { WINDOW = 48, MAX_BASES = 64, MAX_BASE_BYTES = 1 << 19 };

typedef struct {
    StoreId id;
    GString *text;
    GHashTable *windows; /* from a window's hash to its first place in the text */
} Base;

typedef struct {
    const char *start;
    void *hash;
} Window;

static GArray *windows_of(const char *text) {
    GArray *windows = g_array_new(FALSE, FALSE, sizeof(Window));
    const char *end = text + strlen(text);
    for (const char *line = text; end - line >= WINDOW; line = strchrnul(line, '\n') + 1) {
        guint hash = 0;
        for (int i = 0; i < WINDOW; i++)
            hash = hash * 31 + (guchar)line[i];
        g_array_append_vals(windows, &(Window){line, GUINT_TO_POINTER(hash)}, 1);
    }
    return windows;
}

static void base_free(void *data) {
    Base *base = data;
    g_string_free(base->text, TRUE);
    g_hash_table_unref(base->windows);
    g_free(base);
}

void bases_add(Bases *bases, StoreId id, const char *text) {
    if (strlen(text) > MAX_BASE_BYTES)
        return;
    Base *base = g_new(Base, 1);
    *base = (Base){id, g_string_new(text), g_hash_table_new(NULL, NULL)};
    g_autoptr(GArray) windows = windows_of(base->text->str);
    for (guint i = windows->len; i-- > 0;) {
        const Window *window = &g_array_index(windows, Window, i);
        g_hash_table_insert(base->windows, window->hash, (void *)window->start);
    }
    g_queue_push_head(bases, base);
    if (bases->length > MAX_BASES)
        base_free(g_queue_pop_tail(bases));
}

void bases_clear(Bases *bases) {
    g_queue_clear_full(bases, base_free);
}

static const Base *most_like(Bases *bases, const GArray *windows) {
    GList *best = NULL;
    guint most = 0;
    for (GList *link = bases->head; link; link = link->next) {
        guint shared = 0;
        for (guint i = 0; i < windows->len; i++)
            shared += g_hash_table_contains(((Base *)link->data)->windows,
                                            g_array_index(windows, Window, i).hash);
        if (shared > most) {
            most = shared;
            best = link;
        }
    }
    if (!best)
        return NULL;
    g_queue_unlink(bases, best);
    g_queue_push_head_link(bases, best);
    return best->data;
}

/* Stretches hold only ASCII, so that no piece starts or ends inside a character. */
static gboolean same_ascii(char a, char b) {
    return a == b && a && (guchar)a < 0x80;
}

static void add_literal(json_t *pieces, const char *start, const char *end) {
    if (end > start)
        json_array_append_new(pieces, json_stringn_nocheck(start, end - start));
}

char *delta_encode(Bases *bases, const char *text, StoreId *base) {
    g_autoptr(GArray) windows = windows_of(text);
    const Base *like = most_like(bases, windows);
    if (!like)
        return NULL;
    *base = like->id;
    json_auto_t *pieces = json_array();
    const char *done = text;
    for (guint i = 0; i < windows->len; i++) {
        const Window *window = &g_array_index(windows, Window, i);
        const char *ours = window->start;
        const char *theirs = ours < done ? NULL : g_hash_table_lookup(like->windows, window->hash);
        json_int_t length = 0;
        while (theirs && same_ascii(ours[length], theirs[length]))
            length++;
        if (length < WINDOW)
            continue;
        for (; ours > done && theirs > like->text->str && same_ascii(ours[-1], theirs[-1]);
             length++) {
            ours--;
            theirs--;
        }
        add_literal(pieces, done, ours);
        json_array_append_new(pieces,
                              json_pack("[II]", (json_int_t)(theirs - like->text->str), length));
        done = ours + length;
    }
    add_literal(pieces, done, strchr(done, '\0'));
    return json_dumps(pieces, JSON_COMPACT);
}
