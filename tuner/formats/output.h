/* Writing a file that the user named. */
#ifndef TUNER_FORMATS_OUTPUT_H
#define TUNER_FORMATS_OUTPUT_H

#include <glib.h>

typedef struct {
    const char *path;
    const void *head, *body; /* its contents, one after the other */
    size_t head_size, body_size;
} OutputFile;

/* Replaces the files, or those that they link to: all of them whole, or none. Each keeps its
 * permissions, and its owner and group where this user may give them. A device or pipe is simply
 * written to. */
gboolean output_replace_all(const OutputFile *files, size_t count, GError **error);

/* The same for what `print` writes to stdout, where it stays if `path` is NULL or "-". A file
 * named *.gz is compressed. Refuses to
 * replace the results in `db`, or any SQLite file. */
gboolean output_print(const char *path, const char *db,
                      gboolean (*print)(void *data, GError **error), void *data, GError **error);

gboolean output_is_same_file(const char *a, const char *b);

#endif
