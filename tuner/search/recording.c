#include "tuner/search/recording.h"

#include "tuner/formats/csv.h"
#include "tuner/terminal/cli.h"

enum { MAX_PARAMS = 64, MAX_VALUES = 255 };

typedef struct {
    const char *name;
    gssize cell;         /* its place in a row, or -1 when the file lacks it */
    GPtrArray *values;   /* json_t *, as first seen */
    GHashTable *indexes; /* a cell's text -> 1 + its place among the values */
} Field;

typedef struct {
    size_t row, line;
    double time;
    guint8 indexes[1 + MAX_PARAMS]; /* a value of each field */
} Row;

typedef struct {
    Csv *csv;
    size_t cell_count;
    gssize time_cell;
    GArray *fields; /* the template, then the parameters */
    GArray *rows;
} Sheet;

static void value_unref(void *value) {
    json_decref(value);
}

static void field_clear(void *data) {
    Field *field = data;
    g_ptr_array_unref(field->values);
    g_hash_table_unref(field->indexes);
}

static void sheet_clear(Sheet *sheet) {
    g_clear_pointer(&sheet->csv, csv_free);
    g_array_unref(sheet->fields);
    g_array_unref(sheet->rows);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Sheet, sheet_clear)

static Field *field_at(const Sheet *sheet, size_t index) {
    return &g_array_index(sheet->fields, Field, index);
}

static void add_field(Sheet *sheet, const char *name, gssize cell) {
    Field field = {name, cell, g_ptr_array_new_with_free_func(value_unref),
                   g_hash_table_new(g_str_hash, g_str_equal)};
    g_array_append_val(sheet->fields, field);
}

/* ---- Text to rows ---- */

static int compare_fields(const void *a, const void *b) {
    return strcmp(((const Field *)a)->name, ((const Field *)b)->name);
}

static gboolean read_header(Sheet *sheet, GError **error) {
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    sheet->cell_count = sheet->csv->cells->len;
    add_field(sheet, "template", -1);
    for (gssize cell = 0; cell < (gssize)sheet->cell_count; cell++) {
        char *name = sheet->csv->cells->pdata[cell];
        if (!*name) /* row numbers, or a spreadsheet's empty column */
            continue;
        if (!g_hash_table_add(seen, name))
            return csv_fail(sheet->csv, error, "two columns are named '%s'", name);
        if (g_ascii_strcasecmp(name, "time_ms") == 0)
            sheet->time_cell = cell;
        else if (g_ascii_strcasecmp(name, "template") == 0)
            field_at(sheet, 0)->cell = cell;
        else if (sheet->fields->len > MAX_PARAMS)
            return csv_fail(sheet->csv, error, "there are over %d parameters", MAX_PARAMS);
        else
            add_field(sheet, name, cell);
    }
    if (sheet->time_cell < 0 || sheet->fields->len == 1)
        return csv_fail(sheet->csv, error, "the first row must name the parameters and time_ms");
    qsort(field_at(sheet, 1), sheet->fields->len - 1, sizeof(Field), compare_fields);
    return TRUE;
}

static gboolean parse_number(const char *text, double *number) {
    char *end;
    *number = g_ascii_strtod(text, &end);
    return end != text && !*end && isfinite(*number);
}

static json_t *parse_value(const char *text) {
    double number;
    if (!parse_number(text, &number))
        return json_string(text);
    gboolean whole = fabs(number) < 0x1p53 && number == trunc(number);
    return whole ? json_integer((json_int_t)number) : json_real(number);
}

static gboolean same_value(const void *a, const void *b) {
    return json_equal(a, b);
}

/* The place of a cell's value among those of its field, which is MAX_VALUES for one too many. */
static guint intern(Field *field, char *text) {
    guint index = GPOINTER_TO_UINT(g_hash_table_lookup(field->indexes, text));
    if (index)
        return index - 1;
    g_ptr_array_add(field->values, parse_value(text));
    guint last = field->values->len - 1;
    g_ptr_array_find_with_equal_func(field->values, field->values->pdata[last], same_value, &index);
    if (index < last) /* another spelling, such as 16.0 */
        g_ptr_array_remove_index(field->values, last);
    g_hash_table_insert(field->indexes, text, GUINT_TO_POINTER(index + 1));
    return index;
}

/* As spreadsheets, NumPy, pandas and R write the time of a failure. */
static gboolean is_missing(const char *time) {
    return g_regex_match_simple("^(-?nan|inf(inity)?|#?n/?a|null|none)$", time, G_REGEX_CASELESS,
                                0);
}

static gboolean read_row(Sheet *sheet, GError **error) {
    const Csv *csv = sheet->csv;
    if (csv->cells->len != sheet->cell_count)
        return csv_fail(csv, error, "this row has %u cells and the header has %zu", csv->cells->len,
                        sheet->cell_count);
    Row row = {.row = sheet->rows->len, .line = csv->line, .time = SEARCH_FAILED};
    const char *time = csv->cells->pdata[sheet->time_cell];
    double number;
    if (parse_number(time, &number) && number > 0)
        row.time = number;
    else if (*time && !is_missing(time))
        return csv_fail(csv, error,
                        "time_ms is '%s': give a positive number with a decimal point, or nothing "
                        "for a failure",
                        time);
    for (guint i = 0; i < sheet->fields->len; i++) {
        Field *field = field_at(sheet, i);
        guint index = intern(field, field->cell < 0 ? "" : csv->cells->pdata[field->cell]);
        if (index == MAX_VALUES)
            return csv_fail(csv, error, "'%s' has over %d values, too many for a parameter",
                            field->name, MAX_VALUES);
        row.indexes[i] = (guint8)index;
    }
    g_array_append_val(sheet->rows, row);
    return TRUE;
}

/* A header has two names at least. */
static gboolean is_title(const Csv *csv) {
    guint filled = 0;
    for (guint cell = 0; cell < csv->cells->len; cell++)
        filled += *(const char *)csv->cells->pdata[cell] != '\0';
    return filled < 2;
}

static gboolean read_sheet(Sheet *sheet, GError **error) {
    g_autoptr(GError) broken = NULL;
    for (gboolean is_first = TRUE; csv_next(sheet->csv, &broken); is_first = FALSE)
        if (!(is_first && is_title(sheet->csv)) &&
            !(sheet->fields->len == 0 ? read_header : read_row)(sheet, error))
            return FALSE;
    if (broken) {
        g_propagate_error(error, g_steal_pointer(&broken));
        return FALSE;
    }
    return sheet->rows->len > 0 || cli_failure(error, "%s has no data rows", sheet->csv->path);
}

/* ---- Rows to spaces ---- */

/* Numbers in order, then strings. */
static int compare_values(const void *left, const void *right) {
    json_t *a = *(json_t *const *)left, *b = *(json_t *const *)right;
    if (json_is_string(a) || json_is_string(b))
        return g_strcmp0(json_string_value(a), json_string_value(b));
    return json_number_value(a) < json_number_value(b) ? -1 : !json_equal(a, b);
}

/* Returns the sorted values that `rows` have for a field, and renumbers the rows to match. */
static json_t *used_values(const Sheet *sheet, size_t index, Row *rows, size_t count) {
    const GPtrArray *all = field_at(sheet, index)->values;
    gboolean used[MAX_VALUES] = {0};
    for (size_t i = 0; i < count; i++)
        used[rows[i].indexes[index]] = TRUE;
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    for (guint value = 0; value < all->len; value++)
        if (used[value])
            g_ptr_array_add(sorted, all->pdata[value]);
    g_ptr_array_sort(sorted, compare_values);

    guint renumbered[MAX_VALUES] = {0};
    for (guint value = 0; value < all->len; value++)
        g_ptr_array_find(sorted, all->pdata[value], &renumbered[value]);
    for (size_t i = 0; i < count; i++)
        rows[i].indexes[index] = (guint8)renumbered[rows[i].indexes[index]];
    json_t *values = json_array();
    for (guint value = 0; value < sorted->len; value++)
        json_array_append(values, sorted->pdata[value]);
    return values;
}

static int compare_rows(const void *a, const void *b) {
    return memcmp(((const Row *)a)->indexes, ((const Row *)b)->indexes, 1 + MAX_PARAMS);
}

static void add_space(Recording *recording, const Sheet *sheet, json_t *template_name, Row *rows,
                      size_t count) {
    size_t width = sheet->fields->len - 1;
    Space *space = g_new(Space, 1);
    *space = (Space){.template_name = json_is_string(template_name)
                                          ? g_strdup(json_string_value(template_name))
                                          : g_strdup_printf("%g", json_number_value(template_name)),
                     .params = g_new(SpaceParam, width),
                     .param_count = width,
                     .points = g_malloc_n(count, width),
                     .point_count = count,
                     .complete = TRUE,
                     .starts = json_array(),
                     .landmarks = json_object()};
    for (size_t param = 0; param < width; param++)
        space->params[param] = (SpaceParam){g_strdup(field_at(sheet, param + 1)->name),
                                            used_values(sheet, param + 1, rows, count)};
    for (size_t point = 0; point < count; point++) {
        memcpy(space->points + point * width, rows[point].indexes + 1, width);
        Recorded result = {{recording->spaces->len, point}, rows[point].row, rows[point].time};
        g_array_append_val(recording->results, result);
    }
    g_ptr_array_add(recording->spaces, space);
}

static gboolean add_spaces(Recording *recording, Sheet *sheet, GError **error) {
    Row *rows = (Row *)sheet->rows->data;
    size_t count = sheet->rows->len;
    for (guint index = 0; index < sheet->fields->len; index++) {
        json_decref(used_values(sheet, index, rows, count));
        g_ptr_array_sort(field_at(sheet, index)->values, compare_values);
    }
    g_array_sort(sheet->rows, compare_rows);
    for (size_t first = 0, end = 1; end <= count; end++) {
        if (end < count && compare_rows(&rows[end - 1], &rows[end]) == 0)
            return cli_failure(error, "%s:%zu: these parameters are on line %zu too",
                               sheet->csv->path, rows[end].line, rows[end - 1].line);
        if (end == count || rows[end].indexes[0] != rows[first].indexes[0]) {
            add_space(recording, sheet, field_at(sheet, 0)->values->pdata[rows[first].indexes[0]],
                      rows + first, end - first);
            first = end;
        }
    }
    return TRUE;
}

Recording *recording_read(const char *path, GError **error) {
    g_auto(Sheet) sheet = {.csv = csv_open(path, error),
                           .time_cell = -1,
                           .fields = g_array_new(FALSE, FALSE, sizeof(Field)),
                           .rows = g_array_new(FALSE, FALSE, sizeof(Row))};
    g_array_set_clear_func(sheet.fields, field_clear);
    if (!sheet.csv || !read_sheet(&sheet, error))
        return NULL;
    g_autoptr(Recording) recording = g_new(Recording, 1);
    recording->spaces = g_ptr_array_new_with_free_func((GDestroyNotify)space_free);
    recording->results = g_array_new(FALSE, FALSE, sizeof(Recorded));
    return add_spaces(recording, &sheet, error) ? g_steal_pointer(&recording) : NULL;
}

void recording_free(Recording *recording) {
    g_ptr_array_unref(recording->spaces);
    g_array_unref(recording->results);
    g_free(recording);
}

const Recorded *recording_at(const Recording *recording, SearchPoint at) {
    size_t index = at.point;
    for (size_t space = 0; space < at.space; space++)
        index += ((const Space *)recording->spaces->pdata[space])->point_count;
    return &g_array_index(recording->results, Recorded, index);
}
