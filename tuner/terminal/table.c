#include "tuner/terminal/table.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>

/* A streamed table takes its column widths from this many rows. */
enum { MEASURED_ROWS = 2000 };

/* Fifteen digits print 0.1 as 0.1. */
#define JSON_STYLE (JSON_ENCODE_ANY | JSON_REAL_PRECISION(15))

typedef struct {
    size_t width;
    gboolean numeric, filled;
} Layout;

struct Table {
    OutputFormat format;
    const Column *columns;
    size_t column_count, row_count;
    gboolean hide_empty;
    Layout *layouts;
    json_t *held; /* rows that wait for the widths; NULL once those are known */
};

static char *significant(double value, const char *unit) {
    const double size = fabs(value);
    if (size < 0.9995)
        return g_strdup_printf("%.3g%s", value, unit);
    return g_strdup_printf("%.*f%s", size < 9.995 ? 2 : size < 99.95 ? 1 : 0, value, unit);
}

char *table_time(double milliseconds) {
    if (milliseconds >= 999.5)
        return significant(milliseconds / 1e3, " s");
    if (milliseconds >= 0.9995)
        return significant(milliseconds, " ms");
    if (milliseconds >= 0.9995e-3)
        return significant(milliseconds * 1e3, " us");
    return significant(milliseconds * 1e6, " ns");
}

static char *number_text(json_t *value, CellKind kind) {
    const double number = json_number_value(value);
    switch (kind) {
    case CELL_TIME:
        return table_time(number);
    case CELL_PERCENT:
        return g_strdup_printf("%.1f%%", 100 * number);
    case CELL_RATIO:
        return number < 0.1 ? significant(number, "x") : g_strdup_printf("%.2fx", number);
    case CELL_RATE:
        return significant(number, "");
    case CELL_BYTES:
        return g_format_size_full((guint64)number, G_FORMAT_SIZE_IEC_UNITS);
    default:
        if (json_is_integer(value))
            return g_strdup_printf("%" JSON_INTEGER_FORMAT, json_integer_value(value));
        return g_strdup_printf(fabs(number) < 1e6 ? "%.6g" : "%.15g", number);
    }
}

/* How far the text is printable ASCII, as nearly all is. */
static size_t plain_length(const char *text) {
    size_t length = 0;
    while (g_ascii_isprint(text[length]))
        length++;
    return length;
}

/* A terminal would obey control characters, so they are spelled out. */
static void append_printable(GString *out, const char *bytes) {
    const size_t plain = plain_length(bytes);
    g_string_append_len(out, bytes, (gssize)plain);
    bytes += plain;
    if (!*bytes)
        return;
    g_autofree char *valid = g_utf8_make_valid(bytes, -1);
    for (const char *text = valid; *text; text = g_utf8_next_char(text)) {
        const gunichar character = g_utf8_get_char(text);
        if (character == '\n')
            g_string_append(out, "\\n");
        else if (g_unichar_iscntrl(character))
            g_string_append_printf(out, "\\x%02x", character);
        else
            g_string_append_unichar(out, character);
    }
}

static void append_value(GString *out, json_t *value, CellKind kind) {
    const char *key;
    json_t *element;
    size_t index = 0;
    if (json_is_string(value)) {
        append_printable(out, json_string_value(value));
    } else if (json_is_number(value)) {
        g_autofree char *text = number_text(value, kind);
        g_string_append(out, text);
    } else if (json_is_object(value)) {
        json_object_foreach (value, key, element) {
            g_string_append(out, index++ ? "," : "");
            append_printable(out, key);
            g_string_append_c(out, '=');
            append_value(out, element, kind);
        }
    } else if (json_is_array(value)) {
        json_array_foreach (value, index, element) {
            g_string_append(out, index ? " " : "");
            append_value(out, element, kind);
        }
    } else {
        g_string_append(out, json_is_true(value) ? "yes" : json_is_false(value) ? "no" : "-");
    }
}

char *table_cell(json_t *value, CellKind kind) {
    GString *out = g_string_new(NULL);
    append_value(out, value, kind);
    return g_string_free(out, FALSE);
}

char *table_text(const char *text) {
    GString *out = g_string_new(NULL);
    append_printable(out, text);
    return g_string_free(out, FALSE);
}

static size_t display_width(const char *text) {
    size_t width = plain_length(text);
    for (text += width; *text; text = g_utf8_next_char(text)) {
        const gunichar character = g_utf8_get_char(text);
        width += g_unichar_iszerowidth(character) ? 0 : g_unichar_iswide(character) ? 2 : 1;
    }
    return width;
}

/* With no row, the titles. */
static char *cell_of(const Column *column, json_t *row) {
    return row ? table_cell(json_object_get(row, column->key), column->kind)
               : table_text(column->title);
}

static void print_aligned(const Table *table, json_t *row) {
    g_autoptr(GString) line = g_string_new(NULL);
    for (size_t i = 0; i < table->column_count; i++) {
        const Layout *layout = &table->layouts[i];
        if (!table->columns[i].title || (table->hide_empty && !layout->filled))
            continue;
        g_autofree char *cell = cell_of(&table->columns[i], row);
        const int gap = (int)(layout->width - MIN(layout->width, display_width(cell)));
        g_string_append_printf(line, "%*s%s%*s  ", layout->numeric ? gap : 0, "", cell,
                               layout->numeric ? 0 : gap, "");
    }
    puts(g_strchomp(line->str));
}

static void measure(Layout *layout, const Column *column, json_t *row) {
    g_autofree char *cell = cell_of(column, row);
    json_t *value = json_object_get(row, column->key);
    layout->width = MAX(layout->width, display_width(cell));
    layout->numeric |= json_is_number(value);
    layout->filled |= value && !json_is_null(value);
}

static void release_held(Table *table) {
    json_auto_t *rows = g_steal_pointer(&table->held);
    size_t index;
    json_t *row;
    for (size_t i = 0; i < table->column_count; i++) {
        if (!table->columns[i].title)
            continue;
        measure(&table->layouts[i], &table->columns[i], NULL);
        json_array_foreach (rows, index, row)
            measure(&table->layouts[i], &table->columns[i], row);
    }
    if (json_array_size(rows))
        print_aligned(table, NULL);
    json_array_foreach (rows, index, row)
        print_aligned(table, row);
}

/* RFC 4180. An apostrophe keeps a spreadsheet from taking text for a formula. */
static void print_csv_text(const char *text) {
    const char first = text[strspn(text, " ")];
    const gboolean formula = first && strchr("=+-@\t\r\n", first);
    const gboolean quoted = strpbrk(text, ",;\"\t\r\n") != NULL;
    fputs(quoted ? "\"" : "", stdout);
    fputs(formula ? "'" : "", stdout);
    for (; *text; text++) {
        if (*text == '"')
            putchar('"');
        putchar(*text);
    }
    fputs(quoted ? "\"" : "", stdout);
}

static void print_csv_value(json_t *value) {
    if (json_is_string(value)) {
        print_csv_text(json_string_value(value));
    } else if (json_is_object(value) || json_is_array(value)) {
        g_autofree char *text = json_dumps(value, JSON_STYLE | JSON_COMPACT);
        print_csv_text(text);
    } else if (value && !json_is_null(value)) {
        json_dumpf(value, stdout, JSON_STYLE);
    }
}

static void print_json(const Table *table, json_t *row) {
    json_auto_t *object = json_object();
    for (const Column *column = table->columns; column->key; column++) {
        json_t *value = json_object_get(row, column->key);
        /* A file's name need not be UTF-8. */
        g_autofree char *valid =
            json_is_string(value) ? g_utf8_make_valid(json_string_value(value), -1) : NULL;
        json_object_set_new(object, column->key,
                            valid   ? json_string(valid)
                            : value ? json_incref(value)
                                    : json_null());
    }
    g_autofree char *text = json_dumps(object, JSON_STYLE);
    printf("%s\n  %s", table->row_count ? "," : "", text);
}

Table *table_new(OutputFormat format, const Column *columns) {
    Table *table = g_new0(Table, 1);
    table->format = format;
    table->columns = columns;
    while (columns[table->column_count].key)
        table->column_count++;
    table->layouts = g_new0(Layout, table->column_count);
    if (format == FORMAT_TABLE)
        table->held = json_array();
    if (format == FORMAT_JSON)
        putchar('[');
    for (size_t i = 0; format == FORMAT_CSV && i < table->column_count; i++) {
        print_csv_text(columns[i].key);
        putchar(columns[i + 1].key ? ',' : '\n');
    }
    return table;
}

void table_add(Table *table, json_t *row) {
    if (table->format == FORMAT_JSON) {
        print_json(table, row);
    } else if (table->format == FORMAT_CSV) {
        for (const Column *column = table->columns; column->key; column++) {
            print_csv_value(json_object_get(row, column->key));
            putchar(column[1].key ? ',' : '\n');
        }
    } else if (table->held) {
        json_array_append(table->held, row);
        if (!table->hide_empty && json_array_size(table->held) == MEASURED_ROWS)
            release_held(table);
    } else {
        print_aligned(table, row);
    }
    table->row_count++;
}

gboolean table_finish(Table *table, GError **error) {
    if (table->held)
        release_held(table);
    if (table->format == FORMAT_JSON)
        puts(table->row_count ? "\n]" : "]");
    g_free(table->layouts);
    g_free(table);
    return table_flush(error);
}

gboolean table_flush(GError **error) {
    if (fflush(stdout) != 0 || ferror(stdout))
        return cli_failure(error, "cannot write the output: %s", g_strerror(errno));
    return TRUE;
}

gboolean table_print_json(json_t *value, size_t style, GError **error) {
    json_dumpf(value, stdout, style);
    putchar('\n');
    return table_flush(error);
}

gboolean table_print(OutputFormat format, const Column *columns, json_t *rows, GError **error) {
    Table *table = table_new(format, columns);
    table->hide_empty = TRUE;
    size_t index;
    json_t *row;
    json_array_foreach (rows, index, row)
        table_add(table, row);
    return table_finish(table, error);
}
