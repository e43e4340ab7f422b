#include "tuner/formats/output.h"

#include "db/exchange.h"
#include "runtime/machine/folder.h"
#include "tuner/terminal/table.h"

#include <errno.h>
#include <gio/gunixoutputstream.h>
#include <glib/gstdio.h>
#include <linux/limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ACCESS_LIST "system.posix_acl_access"

/* A file in the making, in a private folder beside the one that it will replace. */
typedef struct {
    const char *path;
    FILE *file;
    Folder *folder; /* NULL for a device or a pipe, like the rest */
    char *target, *temporary;
    char *former; /* a second name for the file that it replaces, if there is one */
} Draft;

static void draft_clear(Draft *draft) {
    g_clear_pointer(&draft->file, fclose);
    g_clear_pointer(&draft->folder, folder_free);
    g_free(draft->target);
    g_free(draft->temporary);
    g_free(draft->former);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Draft, draft_clear)

static gboolean fail(const char *path, GError **error) {
    return cli_failure(error, "cannot write %s: %s", path, g_strerror(errno));
}

static gboolean is_database(const char *path) {
    char start[16] = {0};
    FILE *file = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? fopen(path, "re") : NULL;
    const gboolean read = file && fread(start, sizeof start - 1, 1, file) == 1;
    if (file)
        fclose(file);
    return read && g_str_equal(start, SQLITE_MAGIC);
}

static gboolean is_stream(const char *path) {
    return g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_test(path, G_FILE_TEST_IS_REGULAR);
}

static gboolean refuse_database(const char *path, GError **error) {
    return cli_usage_error(error, "%s is a database; give -o another file", path);
}

static gboolean draft_open(Draft *draft, const char *path, GError **error) {
    draft->path = path;
    if (is_database(path))
        return refuse_database(path, error);
    if (is_stream(path))
        return (draft->file = fopen(path, "we")) || fail(path, error);
    char *linked = realpath(path, NULL);
    draft->target = linked ? linked : g_strdup(path);
    g_autofree char *parent = g_path_get_dirname(draft->target);
    if (!(draft->folder = folder_new_draft(parent)))
        return fail(path, error);
    draft->temporary = g_build_filename(draft->folder->path, "draft", NULL);
    return (draft->file = fopen(draft->temporary, "wxe")) || fail(path, error);
}

/* File systems without owners or modes refuse these calls, and have nothing to keep. */
static void copy_permissions(const char *from, const GStatBuf *status, int to) {
    g_autofree char *list = g_malloc(XATTR_SIZE_MAX);
    const ssize_t size = getxattr(from, ACCESS_LIST, list, XATTR_SIZE_MAX);
    if (size > 0)
        fsetxattr(to, ACCESS_LIST, list, (size_t)size, 0);
    else
        fremovexattr(to, ACCESS_LIST);
    mode_t mode = status->st_mode & ACCESSPERMS;
    /* Another group must not gain what only the file's own had. */
    if (fchown(to, status->st_uid, status->st_gid) != 0 && fchown(to, -1, status->st_gid) != 0)
        mode &= ~S_IRWXG | (mode & S_IRWXO) << 3;
    fchmod(to, mode);
}

/* Does all that is slow or likely to fail. Waiting for the disk can take longer than all else, and
 * matters only if a crash could otherwise lose an older file. */
static gboolean draft_finish(Draft *draft, GError **error) {
    GStatBuf status;
    if (fflush(draft->file) != 0)
        return fail(draft->path, error);
    if (draft->folder && g_stat(draft->target, &status) == 0) {
        copy_permissions(draft->target, &status, fileno(draft->file));
        if (fsync(fileno(draft->file)) != 0)
            return fail(draft->path, error);
        draft->former = g_build_filename(draft->folder->path, "former", NULL);
    }
    return fclose(g_steal_pointer(&draft->file)) == 0 || fail(draft->path, error);
}

static void take_back(const Draft *draft) {
    if (draft->former)
        g_rename(draft->former, draft->target);
    else if (draft->folder)
        g_unlink(draft->target);
}

/* No signal that can be held off comes between two renames. */
static gboolean put_in_place(const Draft *drafts, size_t count, GError **error) {
    for (size_t i = 0; i + 1 < count; i++)
        if (drafts[i].former && link(drafts[i].target, drafts[i].former) != 0)
            g_debug("%s cannot be taken back: %s", drafts[i].path, g_strerror(errno));
    sigset_t all, usual;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &usual);
    size_t done = 0;
    while (done < count &&
           (!drafts[done].folder || g_rename(drafts[done].temporary, drafts[done].target) == 0))
        done++;
    const gboolean ok = done == count || fail(drafts[done].path, error);
    while (!ok && done-- > 0)
        take_back(&drafts[done]);
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
    return ok;
}

static gboolean draft_write(const Draft *draft, const void *bytes, size_t size, GError **error) {
    return !size || fwrite(bytes, 1, size, draft->file) == size || fail(draft->path, error);
}

static gboolean draft_fill(Draft *draft, const OutputFile *file, GError **error) {
    return draft_write(draft, file->head, file->head_size, error) &&
           draft_write(draft, file->body, file->body_size, error) && draft_finish(draft, error);
}

gboolean output_replace_all(const OutputFile *files, size_t count, GError **error) {
    g_autofree Draft *drafts = g_new0(Draft, count);
    gboolean ok = TRUE;
    /* What goes down a pipe cannot be taken back, so those wait until the files are ready. */
    for (size_t i = 0; ok && i < count; i++)
        ok = is_stream(files[i].path) || (draft_open(&drafts[i], files[i].path, error) &&
                                          draft_fill(&drafts[i], &files[i], error));
    for (size_t i = 0; ok && i < count; i++)
        ok = drafts[i].path || (draft_open(&drafts[i], files[i].path, error) &&
                                draft_fill(&drafts[i], &files[i], error));
    ok = ok && put_in_place(drafts, count, error);
    for (size_t i = 0; i < count; i++)
        draft_clear(&drafts[i]);
    return ok;
}

/* Puts a compressed copy of the draft in its place. The plain one lasts as long as it is open. */
static gboolean draft_compress(Draft *draft, GError **error) {
    g_autoptr(GFile) file = g_file_new_for_path(draft->temporary);
    g_autoptr(GFileInputStream) plain = g_file_read(file, NULL, error);
    if (!plain)
        return FALSE;
    g_unlink(draft->temporary);
    if (!(draft->file = freopen(draft->temporary, "wxe", draft->file)))
        return fail(draft->path, error);
    g_autoptr(GZlibCompressor) gzip = g_zlib_compressor_new(G_ZLIB_COMPRESSOR_FORMAT_GZIP, -1);
    g_autoptr(GOutputStream) raw = g_unix_output_stream_new(fileno(draft->file), FALSE);
    g_autoptr(GOutputStream) packed = g_converter_output_stream_new(raw, G_CONVERTER(gzip));
    if (g_output_stream_splice(packed, G_INPUT_STREAM(plain), G_OUTPUT_STREAM_SPLICE_CLOSE_TARGET,
                               NULL, error) >= 0)
        return TRUE;
    g_prefix_error(error, "cannot write %s: ", draft->path);
    return FALSE;
}

gboolean output_print(const char *path, const char *db,
                      gboolean (*print)(void *data, GError **error), void *data, GError **error) {
    if (!path || g_str_equal(path, "-"))
        return print(data, error) && table_flush(error);
    if (output_is_same_file(path, db))
        return refuse_database(path, error);
    g_auto(Draft) draft = {0};
    if (!draft_open(&draft, path, error))
        return FALSE;
    const int terminal = dup(STDOUT_FILENO);
    dup2(fileno(draft.file), STDOUT_FILENO);
    gboolean ok = print(data, error);
    ok = table_flush(ok ? error : NULL) && ok;
    dup2(terminal, STDOUT_FILENO);
    close(terminal);
    if (ok && draft.folder && g_str_has_suffix(path, ".gz"))
        ok = draft_compress(&draft, error);
    return ok && draft_finish(&draft, error) && put_in_place(&draft, 1, error);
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
