#include "tuner/workload/workload.h"

#include "tuner/terminal/cli.h"

#include <gio/gio.h>
#include <math.h>

enum { MAX_FILE_BYTES = 16 << 20, MAX_LINE_BYTES = 4096 };

static void item_clear(void *data) {
    WorkItem *item = data;
    shape_unref(item->shape);
    g_clear_pointer(&item->range, range_unref);
    g_free(item->data_hash);
    for (int i = 0; i < WORKER_MAX_TENSORS; i++)
        g_bytes_unref(item->data[i]);
}

static void item_release(void *item) {
    g_rc_box_release_full(item, item_clear);
}

GPtrArray *workload_new(void) {
    return g_ptr_array_new_with_free_func(item_release);
}

GPtrArray *workload_copy(const GPtrArray *workload) {
    GPtrArray *copy = workload_new();
    for (guint i = 0; i < workload->len; i++)
        g_ptr_array_add(copy, g_rc_box_acquire(workload->pdata[i]));
    return copy;
}

gboolean workload_has_op(const GPtrArray *workload, const Op *op) {
    for (guint i = 0; i < workload->len; i++)
        if (((WorkItem *)workload->pdata[i])->shape->op == op)
            return TRUE;
    return FALSE;
}

const char *workload_item_text(const WorkItem *item) {
    return item->range ? item->range->text : item->shape->text;
}

static int compare_items(const WorkItem *a, const WorkItem *b) {
    return a->shape->op == b->shape->op ? strcmp(workload_item_text(a), workload_item_text(b))
                                        : strcmp(a->shape->op->name, b->shape->op->name);
}

static WorkItem *add_item(GPtrArray *workload, Shape *shape, Range *range, double weight) {
    WorkItem wanted = {.shape = shape, .range = range, .weight = weight};
    for (guint i = 0; i < workload->len; i++) {
        WorkItem *item = workload->pdata[i];
        if (compare_items(item, &wanted) == 0) {
            /* A shape named twice is called twice. */
            item->weight = (item->weight ? item->weight : 1) + (weight ? weight : 1);
            return item;
        }
    }
    WorkItem *item = g_rc_box_dup(sizeof wanted, &wanted);
    shape_ref(shape);
    if (range)
        range_ref(range);
    g_ptr_array_add(workload, item);
    return item;
}

WorkItem *workload_add(GPtrArray *workload, Shape *shape, double weight) {
    return add_item(workload, shape, NULL, weight);
}

/* A range of one shape, such as n=8..8, is that shape. */
static WorkItem *add_range(GPtrArray *workload, Range *range, double weight) {
    const gboolean is_one = g_str_equal(range->text, range->least->text);
    return add_item(workload, range->least, is_one ? NULL : range, weight);
}

gboolean workload_add_op_ranges(GPtrArray *workload, Generator *generator, const Op *op,
                                GError **error) {
    gboolean has_ranges = FALSE;
    for (size_t i = 0; i < op->field_count; i++)
        has_ranges |= op->fields[i].most > op->fields[i].least;
    if (!has_ranges)
        return TRUE;
    g_autoptr(GPtrArray) ranges = generator_ranges(generator, op, NULL, error);
    for (guint i = 0; ranges && i < ranges->len; i++)
        add_range(workload, ranges->pdata[i], 0)->optional = TRUE;
    return ranges != NULL;
}

typedef gboolean Adder(GPtrArray *workload, Generator *generator, const Op *op, const char *text,
                       double weight, GError **error);

static gboolean add_shape(GPtrArray *workload, Generator *generator, const Op *op, const char *text,
                          double weight, GError **error) {
    g_autoptr(Shape) shape = generator_shape(generator, op, text, error);
    return shape && workload_add(workload, shape, weight);
}

static gboolean add_either(GPtrArray *workload, Generator *generator, const Op *op,
                           const char *text, double weight, GError **error) {
    if (!strstr(text, ".."))
        return add_shape(workload, generator, op, text, weight, error);
    g_autoptr(GPtrArray) ranges = generator_ranges(generator, op, text, error);
    /* A target may lack some of the choices, such as f64. */
    for (guint i = 0; ranges && i < ranges->len; i++)
        add_range(workload, ranges->pdata[i], weight)->optional = ranges->len > 1;
    return ranges != NULL;
}

GPtrArray *workload_ops(Generator *generator, char *const *names, GError **error) {
    if (!names || !*names)
        return generator_ops(generator, error);
    g_autoptr(GPtrArray) ops = g_ptr_array_new();
    for (; *names; names++) {
        const Op *op = generator_op(generator, *names, error);
        if (!op)
            return NULL;
        if (!g_ptr_array_find(ops, op, NULL))
            g_ptr_array_add(ops, (void *)op);
    }
    return g_steal_pointer(&ops);
}

static gboolean add_for_ops(GPtrArray *workload, Generator *generator, const GPtrArray *ops,
                            Adder *add, const char *text, GError **error) {
    g_autoptr(GString) refusals = g_string_new(NULL);
    gboolean taken = FALSE;
    for (guint i = 0; i < ops->len; i++) {
        const Op *op = ops->pdata[i];
        g_autoptr(GError) refusal = NULL;
        if (add(workload, generator, op, text, 0, &refusal)) {
            taken = TRUE;
        } else if (ops->len == 1 || refusal->domain != G_OPTION_ERROR) {
            g_propagate_error(error, g_steal_pointer(&refusal));
            return FALSE;
        } else {
            g_string_append_printf(refusals, "\n  %s: %s", op->name, refusal->message);
        }
    }
    return taken || cli_usage_error(error, "the shape '%s' suits no op:%s", text, refusals->str);
}

gboolean workload_add_shapes(GPtrArray *workload, Generator *generator, const GPtrArray *ops,
                             char *const *shapes, GError **error) {
    for (; shapes && *shapes; shapes++)
        if (!add_for_ops(workload, generator, ops, add_shape, *shapes, error))
            return FALSE;
    return TRUE;
}

gboolean workload_add_shape_or_range(GPtrArray *workload, Generator *generator,
                                     const GPtrArray *ops, const char *text, GError **error) {
    return add_for_ops(workload, generator, ops, add_either, text, error);
}

/* ---- Plain text: lines of OP [FIELD=VALUE,...] [weight=CALLS] [# comment] ---- */

/* Gives the name in FIELD=VALUE the op's own capitals. An exact match wins over any other. */
static void respell_field(char *word, const Op *op) {
    const size_t length = strcspn(word, "=");
    const char *match = NULL;
    for (size_t i = 0; i < op->field_count; i++) {
        const char *name = op->fields[i].name;
        if (strlen(name) == length && g_ascii_strncasecmp(name, word, length) == 0 &&
            (!match || strncmp(name, word, length) == 0))
            match = name;
    }
    for (size_t i = 0; match && i < length; i++)
        word[i] = match[i];
}

static gboolean add_line(GPtrArray *workload, Generator *generator, const GPtrArray *ops,
                         const char *line, gboolean *added, GError **error) {
    g_autoptr(GRegex) any_space = g_regex_new("\\p{Zs}", 0, 0, NULL);
    g_autofree char *content =
        g_regex_replace_literal(any_space, line, (gssize)strcspn(line, "#"), 0, " ", 0, NULL);
    g_auto(GStrv) sides = g_strsplit(content, "=", -1);
    for (char **side = sides; *side; side++)
        g_strstrip(*side);
    g_autofree char *tight = g_strjoinv("=", sides);
    g_auto(GStrv) words = g_strsplit_set(tight, " \t,", -1);
    if (!words[0])
        return TRUE;
    g_autofree char *lower = g_ascii_strdown(words[0], -1);
    const Op *op = generator_op(generator, words[0], NULL);
    op = op ? op : generator_op(generator, lower, error);
    if (!op)
        return FALSE;

    double weight = 0;
    g_autoptr(GString) fields = g_string_new(NULL);
    for (char **word = words + 1; *word; word++) {
        if (g_ascii_strncasecmp(*word, "weight=", strlen("weight=")) == 0) {
            char *end;
            const gboolean repeated = weight > 0;
            weight = g_ascii_strtod(*word + strlen("weight="), &end);
            if (repeated || *end || !(weight > 0 && weight <= 1e15))
                return cli_usage_error(error, "'%s': give one weight, above 0 and up to 1e15",
                                       *word);
        } else if (**word) {
            respell_field(*word, op);
            g_string_append_printf(fields, "%s%s", fields->len ? "," : "", *word);
        }
    }
    const gboolean is_wanted = g_ptr_array_find((GPtrArray *)ops, op, NULL);
    g_autoptr(GPtrArray) ignored = workload_new();
    if (!add_either(is_wanted ? workload : ignored, generator, op, fields->str, weight, error))
        return FALSE;
    *added |= is_wanted;
    return workload->len <= WORKLOAD_MAX_SHAPES ||
           cli_usage_error(error, "a workload may have %d different shapes", WORKLOAD_MAX_SHAPES);
}

gboolean workload_add_text(GPtrArray *workload, Generator *generator, const GPtrArray *ops,
                           const char *path, const char *text, size_t length, GError **error) {
    if (length > MAX_FILE_BYTES)
        return cli_failure(error, "%s: a text workload may have %d MiB", path,
                           MAX_FILE_BYTES >> 20);
    if (!g_utf8_validate_len(text, length, NULL))
        return cli_failure(error, "%s is not UTF-8 text; save it as that", path);
    g_autofree char *whole = g_strndup(text, length);
    const char *at = whole ? whole : "";
    if (g_str_has_prefix(at, "\xef\xbb\xbf"))
        at += 3;

    gboolean added = FALSE;
    for (int number = 1; *at; number++) {
        const size_t width = strcspn(at, "\r\n");
        if (width > MAX_LINE_BYTES)
            return cli_failure(error, "%s:%d: a line may have %d bytes", path, number,
                               MAX_LINE_BYTES);
        g_autofree char *line = g_strndup(at, width);
        if (!add_line(workload, generator, ops, line, &added, error)) {
            g_prefix_error(error, "%s:%d: ", path, number);
            return FALSE;
        }
        at += width;
        at += at[0] == '\r' && at[1] == '\n' ? 2 : *at != '\0';
    }
    return added ||
           cli_failure(error, "%s has no shape to tune; a line reads like `knn n=5000,dim=32`",
                       path);
}

gboolean workload_add_file(GPtrArray *workload, Generator *generator, const GPtrArray *ops,
                           const char *path, GError **error) {
    /* A stream, so that a pipe will do and a huge file is not read whole. */
    g_autoptr(GFile) file = g_file_new_for_path(path);
    g_autoptr(GFileInputStream) stream = g_file_read(file, NULL, error);
    g_autofree char *text = g_malloc(MAX_FILE_BYTES + 1);
    size_t length;
    return stream &&
           g_input_stream_read_all(G_INPUT_STREAM(stream), text, MAX_FILE_BYTES + 1, &length, NULL,
                                   error) &&
           workload_add_text(workload, generator, ops, path, text, length, error);
}

/* ---- Shards ---- */

static int compare_heaviest_first(const void *left, const void *right) {
    const WorkItem *a = *(WorkItem *const *)left, *b = *(WorkItem *const *)right;
    const double work_a = (a->weight ? a->weight : 1) * (a->shape->flops + a->shape->bytes);
    const double work_b = (b->weight ? b->weight : 1) * (b->shape->flops + b->shape->bytes);
    return work_a != work_b ? (work_a < work_b) - (work_a > work_b) : compare_items(a, b);
}

static char *item_key(const WorkItem *item) {
    return g_strconcat(item->shape->op->name, " ", workload_item_text(item), NULL);
}

void workload_shard(GPtrArray *workloads, guint index, guint count) {
    g_autoptr(GPtrArray) items = g_ptr_array_new();
    for (guint i = 0; i < workloads->len; i++)
        g_ptr_array_extend(items, workloads->pdata[i], NULL, NULL);
    g_ptr_array_sort(items, compare_heaviest_first);

    /* Dealt back and forth, so that parts differ by at most one shape and little in work. */
    g_autoptr(GHashTable) parts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < items->len; i++) {
        g_autofree char *key = item_key(items->pdata[i]);
        const guint dealt = g_hash_table_size(parts), seat = dealt % count;
        const guint part = dealt / count % 2 ? count - 1 - seat : seat;
        if (!g_hash_table_contains(parts, key))
            g_hash_table_insert(parts, g_steal_pointer(&key), GUINT_TO_POINTER(part));
    }
    for (guint i = 0; i < workloads->len; i++) {
        GPtrArray *workload = workloads->pdata[i];
        for (guint at = workload->len; at-- > 0;) {
            g_autofree char *key = item_key(workload->pdata[at]);
            if (GPOINTER_TO_UINT(g_hash_table_lookup(parts, key)) != index)
                g_ptr_array_remove_index(workload, at);
        }
    }
}
