/* Reads CSV (RFC 4180) a row at a time. Semicolons or tabs may stand for the commas. */
#ifndef TUNER_FORMATS_CSV_H
#define TUNER_FORMATS_CSV_H

#include <glib.h>

typedef struct {
    char *path;
    char *text;
    char *next;
    char separator;
    size_t next_line;
    size_t line;      /* where the current row starts, from 1 */
    GPtrArray *cells; /* its cells, trimmed; they live as long as the reader */
} Csv;

Csv *csv_open(const char *path, GError **error);
void csv_free(Csv *csv);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Csv, csv_free)

/* Moves to the next row that is not blank. At the end, returns FALSE with no error. */
gboolean csv_next(Csv *csv, GError **error);

/* Sets an error that names the file and the current line, and returns FALSE. */
gboolean csv_fail(const Csv *csv, GError **error, const char *format, ...) G_GNUC_PRINTF(3, 4);

#endif
