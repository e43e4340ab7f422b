#include "tuner/output.h"

#include "tuner/cli.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <stdio.h>
#include <stdlib.h>

static gboolean write_through(const char *path, const void *bytes, size_t size, GError **error) {
    FILE *file = fopen(path, "we");
    const gboolean written = file && fwrite(bytes, 1, size, file) == size;
    return (file && fclose(file) == 0 && written) ||
           cli_failure(error, "cannot write %s: %s", path, g_strerror(errno));
}

gboolean output_replace(const char *path, const void *bytes, size_t size, GError **error) {
    if (g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return write_through(path, bytes, size, error);
    g_autofree char *linked = realpath(path, NULL);
    if (g_file_set_contents(linked ? linked : path, bytes, (gssize)size, error))
        return TRUE;
    g_prefix_error(error, "cannot write %s: ", path);
    return FALSE;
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
