#include "tuner/formats/csv.h"

#include "tuner/terminal/cli.h"

#include <glib/gstdio.h>

enum { MAX_MIB = 256 };

static const char BYTE_ORDER_MARK[] = "\xEF\xBB\xBF";

Csv *csv_open(const char *path, GError **error) {
    GStatBuf status;
    if (g_stat(path, &status) == 0 &&
        (status.st_size >> 20 >= MAX_MIB || S_ISCHR(status.st_mode))) {
        cli_failure(error, "%s is not a file of under %d MiB", path, MAX_MIB);
        return NULL;
    }
    g_autofree char *text = NULL;
    gsize size;
    if (!g_file_get_contents(path, &text, &size, error))
        return NULL;
    if (!g_utf8_validate_len(text, size, NULL)) {
        cli_failure(error, "%s is not UTF-8 text: save it as CSV in UTF-8", path);
        return NULL;
    }
    char *start = text + (g_str_has_prefix(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);
    const char *separator = strpbrk(start, ",;\t");
    Csv *csv = g_new(Csv, 1);
    *csv = (Csv){.path = g_strdup(path),
                 .text = g_steal_pointer(&text),
                 .next = start,
                 .separator = *(separator ? separator : ","),
                 .next_line = 1,
                 .cells = g_ptr_array_new()};
    return csv;
}

void csv_free(Csv *csv) {
    g_free(csv->path);
    g_free(csv->text);
    g_ptr_array_unref(csv->cells);
    g_free(csv);
}

gboolean csv_fail(const Csv *csv, GError **error, const char *format, ...) {
    va_list values;
    va_start(values, format);
    g_autofree char *message = g_strdup_vprintf(format, values);
    va_end(values);
    return cli_failure(error, "%s:%zu: %s", csv->path, csv->line, message);
}

/* Unquotes the next cell in place and adds it to the row. Returns the character that ended it, or
 * a quote if that was never closed. */
static char read_cell(Csv *csv) {
    char *cell = csv->next + strspn(csv->next, " "), *from = cell, *to = cell;
    if (*from == '"') {
        for (from++; *from != '"' || *++from == '"'; from++) {
            if (!*from)
                return '"';
            csv->next_line += *from == '\n';
            *to++ = *from;
        }
    }
    while (*from && *from != csv->separator && *from != '\n' && *from != '\r')
        *to++ = *from++;
    char end = *from;
    csv->next = from + (end != '\0') + (end == '\r' && from[1] == '\n');
    *to = '\0';
    g_ptr_array_add(csv->cells, g_strstrip(cell));
    return end;
}

gboolean csv_next(Csv *csv, GError **error) {
    while (*csv->next) {
        csv->line = csv->next_line++;
        g_ptr_array_set_size(csv->cells, 0);
        char end;
        do
            end = read_cell(csv);
        while (end == csv->separator);
        if (end == '"')
            return csv_fail(csv, error, "a quote is never closed");
        for (guint i = 0; i < csv->cells->len; i++)
            if (*(char *)csv->cells->pdata[i])
                return TRUE;
    }
    return FALSE;
}
