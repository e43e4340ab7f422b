#include "tuner/formats/gguf.h"

#include "tuner/terminal/cli.h"

#include <stdio.h>

enum { MAX_HEADER_BYTES = 128 << 20, MAX_TENSORS = 65536, MAX_KEYS = 65536, MAX_FILES = 1000 };
enum { MAX_NAME_BYTES = 1024, MAX_DIMS = 4, MAX_NESTING = 4, DEFAULT_ALIGNMENT = 32 };
enum { VALUE_STRING = 8, VALUE_ARRAY = 9, VALUE_KINDS = 13 };

/* By GGUF's number for the type. */
static const struct {
    const char *name;
    guint values, bytes; /* of a block */
} types[] = {[0] = {"f32", 1, 4},         [1] = {"f16", 1, 2},         [2] = {"q4_0", 32, 18},
             [3] = {"q4_1", 32, 20},      [6] = {"q5_0", 32, 22},      [7] = {"q5_1", 32, 24},
             [8] = {"q8_0", 32, 34},      [10] = {"q2_k", 256, 84},    [11] = {"q3_k", 256, 110},
             [12] = {"q4_k", 256, 144},   [13] = {"q5_k", 256, 176},   [14] = {"q6_k", 256, 210},
             [15] = {"q8_k", 256, 292},   [16] = {"iq2_xxs", 256, 66}, [17] = {"iq2_xs", 256, 74},
             [18] = {"iq3_xxs", 256, 98}, [19] = {"iq1_s", 256, 50},   [20] = {"iq4_nl", 32, 18},
             [21] = {"iq3_s", 256, 110},  [22] = {"iq2_s", 256, 82},   [23] = {"iq4_xs", 256, 136},
             [24] = {"i8", 1, 1},         [25] = {"i16", 1, 2},        [26] = {"i32", 1, 4},
             [27] = {"i64", 1, 8},        [28] = {"f64", 1, 8},        [29] = {"iq1_m", 256, 56},
             [30] = {"bf16", 1, 2},       [34] = {"tq1_0", 256, 54},   [35] = {"tq2_0", 256, 66},
             [39] = {"mxfp4", 32, 17},    [40] = {"nvfp4", 64, 36},    [41] = {"q1_0", 128, 18}};

/* After the first fault every read gives zeros, so that callers need only check in their loops. */
typedef struct {
    const guint8 *data;
    guint64 size, at;
    const char *fault;
    guint64 alignment, files, experts_used;
    GHashTable *tensor_names; /* from all of a split model's files */
    char message[MAX_NAME_BYTES + 64];
} Reader;

typedef struct {
    json_t *tensor;
    guint64 offset, bytes; /* no bytes for a type that is newer than the table above */
} Extent;

static void fault(Reader *reader, const char *reason) {
    reader->fault = reader->fault ? reader->fault : reason;
}

static const guint8 *take(Reader *reader, guint64 count, guint64 each) {
    if (count > (reader->size - reader->at) / each)
        fault(reader, "it is cut short or damaged: its header runs past its end");
    else if (reader->at + count * each > MAX_HEADER_BYTES)
        fault(reader, "its header is longer than the limit of 128 MiB");
    if (reader->fault)
        return NULL;
    reader->at += count * each;
    return reader->data + reader->at - count * each;
}

static guint64 take_number(Reader *reader, guint size) {
    const guint8 *bytes = take(reader, 1, size);
    guint64 number = 0;
    while (bytes && size--)
        number = number << 8 | bytes[size];
    return number;
}

static char *take_name(Reader *reader) {
    const guint64 length = take_number(reader, 8);
    const guint8 *bytes = take(reader, length, 1);
    if (length > MAX_NAME_BYTES)
        fault(reader, "a name is longer than the limit of 1024 bytes");
    return reader->fault ? g_strdup("") : g_utf8_make_valid((const char *)bytes, (gssize)length);
}

/* The same for a name that is not among the `seen`, which it joins. */
static char *take_new_name(Reader *reader, GHashTable *seen, const char *kind) {
    const guint64 start = reader->at;
    char *name = take_name(reader);
    if (!reader->fault &&
        !g_hash_table_add(seen, g_bytes_new(reader->data + start, reader->at - start))) {
        g_autofree char *printable = g_strescape(name, NULL);
        g_snprintf(reader->message, sizeof reader->message,
                   "it is damaged: it names the %s \"%s\" twice", kind, printable);
        fault(reader, reader->message);
    }
    return name;
}

static GHashTable *name_set_new(void) {
    return g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
}

/* Passes over `count` values, and returns the value if it is a single number. */
static guint64 take_values(Reader *reader, guint64 kind, guint64 count, int depth) {
    static const guint8 sizes[VALUE_KINDS] = {1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};
    if (kind >= VALUE_KINDS || depth > MAX_NESTING) {
        fault(reader, "it is damaged: a value in its header is of no known kind");
        return 0;
    }
    if (sizes[kind] && depth == 0)
        return take_number(reader, sizes[kind]);
    if (sizes[kind]) {
        take(reader, count, sizes[kind]);
        return 0;
    }
    for (; count > 0 && !reader->fault; count--) {
        if (kind == VALUE_STRING) {
            take(reader, take_number(reader, 8), 1);
        } else {
            const guint64 inner = take_number(reader, 4);
            take_values(reader, inner, take_number(reader, 8), depth + 1);
        }
    }
    return 0;
}

static void take_metadata(Reader *reader, guint64 count) {
    g_autoptr(GHashTable) keys = name_set_new();
    for (; count > 0 && !reader->fault; count--) {
        g_autofree char *key = take_new_name(reader, keys, "key");
        const guint64 value = take_values(reader, take_number(reader, 4), 1, 0);
        if (g_str_equal(key, "general.alignment"))
            reader->alignment = value;
        else if (g_str_equal(key, "split.count"))
            reader->files = value;
        else if (g_str_has_suffix(key, ".expert_used_count"))
            reader->experts_used = MIN(value, G_MAXINT32);
    }
    const guint64 alignment = reader->alignment;
    if (!alignment || alignment & (alignment - 1) || alignment > MAX_HEADER_BYTES)
        fault(reader, "it is damaged: its alignment is not a modest power of two");
}

static Extent take_tensor(Reader *reader, json_t *tensors) {
    g_autofree char *name = take_new_name(reader, reader->tensor_names, "tensor");
    const guint64 rank = take_number(reader, 4);
    if (rank > MAX_DIMS)
        fault(reader, "it is damaged: a tensor has more than four dimensions");
    json_t *dims = json_array();
    guint64 values = 1, row = 1;
    for (guint64 axis = 0; axis < rank && !reader->fault; axis++) {
        const guint64 size = take_number(reader, 8);
        if (!g_uint64_checked_mul(&values, values, size) || (values | size) >> 56)
            fault(reader, "it is damaged: a tensor is larger than any file");
        row = axis ? row : size;
        json_array_append_new(dims, json_integer((json_int_t)size));
    }
    const guint64 type = take_number(reader, 4), offset = take_number(reader, 8);
    const gboolean known = type < G_N_ELEMENTS(types) && types[type].name;
    if (known && row % types[type].values)
        fault(reader, "it is damaged: a tensor's rows are not whole blocks");
    g_autofree char *number = g_strdup_printf("type %u", (guint)type);
    json_t *tensor = json_pack("{ssssso}", "name", name, "type", known ? types[type].name : number,
                               "dims", dims);
    json_array_append_new(tensors, tensor);
    return (Extent){tensor, offset, known ? values / types[type].values * types[type].bytes : 0};
}

static int compare_extents(const void *left, const void *right) {
    const Extent *a = left, *b = right;
    return a->offset != b->offset ? (a->offset > b->offset) - (a->offset < b->offset)
                                  : (a->bytes > b->bytes) - (a->bytes < b->bytes);
}

/* A tensor of an unknown type is taken to reach the next. */
static void measure_tensors(Reader *reader, GArray *extents) {
    const guint64 start = (reader->at + reader->alignment - 1) & ~(reader->alignment - 1);
    const guint64 room = reader->size - MIN(start, reader->size);
    g_array_sort(extents, compare_extents);
    for (guint i = 0; i < extents->len && !reader->fault; i++) {
        const Extent *extent = &g_array_index(extents, Extent, i);
        const guint64 end = i + 1 < extents->len ? MIN(extent[1].offset, room) : room;
        if (extent->offset > room || extent->bytes > room - extent->offset)
            fault(reader, "it is cut short: its weights run past its end");
        else if (extent->bytes > end - extent->offset)
            fault(reader, "it is damaged: two tensors overlap");
        const guint64 bytes = extent->bytes ? extent->bytes : end - extent->offset;
        json_object_set_new(extent->tensor, "bytes", json_integer((json_int_t)bytes));
    }
}

static void take_file(Reader *reader, json_t *tensors) {
    if (reader->size < 4 || memcmp(reader->data, "GGUF", 4) != 0)
        fault(reader, "it is not a GGUF file");
    take(reader, 4, 1);
    const guint64 version = take_number(reader, 4);
    if (version != 2 && version != 3)
        fault(reader, "only little-endian GGUF of version 2 or 3 can be read");
    const guint64 count = take_number(reader, 8), keys = take_number(reader, 8);
    if (count > MAX_TENSORS - json_array_size(tensors) || keys > MAX_KEYS)
        fault(reader, "it claims more than the limit of 65536 tensors or keys");
    take_metadata(reader, keys);
    g_autoptr(GArray) extents = g_array_new(FALSE, FALSE, sizeof(Extent));
    while (extents->len < count && !reader->fault) {
        const Extent extent = take_tensor(reader, tensors);
        g_array_append_val(extents, extent);
    }
    measure_tensors(reader, extents);
}

static gboolean read_file(const char *path, Reader *reader, json_t *tensors, GError **error) {
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, error);
    if (!file)
        return FALSE;
    *reader = (Reader){.data = (const guint8 *)g_mapped_file_get_contents(file),
                       .size = g_mapped_file_get_length(file),
                       .alignment = DEFAULT_ALIGNMENT,
                       .experts_used = reader->experts_used,
                       .tensor_names = reader->tensor_names};
    take_file(reader, tensors);
    return !reader->fault || cli_failure(error, "%s: %s", path, reader->fault);
}

static gboolean read_parts(const char *path, Reader *reader, json_t *tensors, GError **error) {
    const guint count = (guint)MIN(reader->files, MAX_FILES + 1);
    g_autofree char *ending = g_strdup_printf("-of-%05u.gguf", count);
    const int stem = (int)strlen(path) - (int)strlen("00001") - (int)strlen(ending);
    if (count > MAX_FILES || stem < 0 || !g_str_has_suffix(path, ending))
        return cli_failure(error,
                           "%s is part of a split model, whose files (1000 at most) must be "
                           "named NAME-00001%s and so on",
                           path, ending);
    json_array_clear(tensors);
    g_hash_table_remove_all(reader->tensor_names);
    for (guint part = 1; part <= count; part++) {
        g_autofree char *other = g_strdup_printf("%.*s%05u%s", stem, path, part, ending);
        if (!read_file(other, reader, tensors, error))
            return FALSE;
    }
    return TRUE;
}

json_t *gguf_read(const char *path, GError **error) {
    json_auto_t *tensors = json_array();
    g_autoptr(GHashTable) names = name_set_new();
    Reader reader = {.tensor_names = names};
    if (!read_file(path, &reader, tensors, error) ||
        (reader.files > 1 && !read_parts(path, &reader, tensors, error)))
        return NULL;
    return json_pack("{sIsO}", "experts_used", (json_int_t)reader.experts_used, "tensors", tensors);
}

gboolean gguf_is_meant(const char *path) {
    FILE *file = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? fopen(path, "rbe") : NULL;
    if (!file)
        return FALSE;
    char magic[4];
    const gboolean starts = fread(magic, 4, 1, file) == 1 && memcmp(magic, "GGUF", 4) == 0;
    (void)fclose(file);
    return starts || g_str_has_suffix(path, ".gguf");
}
