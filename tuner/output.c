#include "tuner/output.h"

#include "tuner/table.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* A file in the making, beside the one that it will replace. */
typedef struct {
    const char *path;
    char *target, *temporary; /* NULL for a device or a pipe */
    FILE *file;
} Draft;

static gboolean fail(const char *path, GError **error) {
    return cli_failure(error, "cannot write %s: %s", path, g_strerror(errno));
}

static gboolean is_database(const char *path) {
    char start[16] = {0};
    FILE *file = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? fopen(path, "re") : NULL;
    const gboolean read = file && fread(start, sizeof start - 1, 1, file) == 1;
    if (file)
        fclose(file);
    return read && g_str_equal(start, "SQLite format 3");
}

static gboolean refuse_database(const char *path, GError **error) {
    return cli_usage_error(error, "%s is a database; give -o another file", path);
}

static gboolean draft_open(Draft *draft, const char *path, GError **error) {
    *draft = (Draft){.path = path};
    if (is_database(path))
        return refuse_database(path, error);
    if (!g_file_test(path, G_FILE_TEST_EXISTS) || g_file_test(path, G_FILE_TEST_IS_REGULAR)) {
        char *linked = realpath(path, NULL);
        draft->target = linked ? linked : g_strdup(path);
        draft->temporary = g_strdup_printf("%s.%08x", draft->target, g_random_int());
    }
    draft->file = draft->temporary ? fopen(draft->temporary, "wxe") : fopen(path, "we");
    return draft->file || fail(path, error);
}

/* Waiting for the disk can take longer than all else, and matters only if a crash could otherwise
 * lose an older file. */
static gboolean put_in_place(const Draft *draft) {
    return (!g_file_test(draft->target, G_FILE_TEST_EXISTS) || fsync(fileno(draft->file)) == 0) &&
           g_rename(draft->temporary, draft->target) == 0;
}

/* Puts it in place if `ok`, and else drops it. */
static gboolean draft_close(Draft *draft, gboolean ok, GError **error) {
    if (ok && (fflush(draft->file) != 0 || (draft->temporary && !put_in_place(draft))))
        ok = fail(draft->path, error);
    if (draft->file)
        fclose(draft->file);
    if (!ok && draft->file && draft->temporary)
        g_unlink(draft->temporary);
    g_free(draft->target);
    g_free(draft->temporary);
    return ok;
}

static gboolean draft_write(const Draft *draft, const void *bytes, size_t size, GError **error) {
    return !size || fwrite(bytes, 1, size, draft->file) == size || fail(draft->path, error);
}

gboolean output_replace(const char *path, const void *head, size_t head_size, const void *body,
                        size_t body_size, GError **error) {
    Draft draft;
    const gboolean ok = draft_open(&draft, path, error) &&
                        draft_write(&draft, head, head_size, error) &&
                        draft_write(&draft, body, body_size, error);
    return draft_close(&draft, ok, error);
}

gboolean output_print(const char *path, const char *db,
                      gboolean (*print)(void *data, GError **error), void *data, GError **error) {
    if (!path || g_str_equal(path, "-"))
        return print(data, error) && table_flush(error);
    if (output_is_same_file(path, db))
        return refuse_database(path, error);
    Draft draft;
    if (!draft_open(&draft, path, error))
        return draft_close(&draft, FALSE, error);
    const int terminal = dup(STDOUT_FILENO);
    dup2(fileno(draft.file), STDOUT_FILENO);
    gboolean ok = print(data, error);
    ok = table_flush(ok ? error : NULL) && ok;
    dup2(terminal, STDOUT_FILENO);
    close(terminal);
    return draft_close(&draft, ok, error);
}

gboolean output_is_same_file(const char *a, const char *b) {
    GStatBuf first, second;
    if (g_stat(a, &first) == 0 && g_stat(b, &second) == 0)
        return S_ISREG(first.st_mode) && first.st_dev == second.st_dev &&
               first.st_ino == second.st_ino;
    g_autofree char *whole_a = g_canonicalize_filename(a, NULL);
    g_autofree char *whole_b = g_canonicalize_filename(b, NULL);
    return g_str_equal(whole_a, whole_b);
}
