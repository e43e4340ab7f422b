#include "tuner/formats/npz.h"

#include "runtime/header/fragment.h"
#include "runtime/machine/system.h"
#include "tuner/formats/npy.h"
#include "tuner/terminal/cli.h"

#include <zip.h>

enum { NAMES_LISTED = 12 };

G_DEFINE_AUTOPTR_CLEANUP_FUNC(zip_t, zip_discard)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(zip_file_t, zip_fclose)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(zip_source_t, zip_source_free)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(zip_error_t, zip_error_fini)

gboolean npz_is_archive(GBytes *contents) {
    gsize size;
    const char *bytes = g_bytes_get_data(contents, &size);
    return size >= 2 && memcmp(bytes, "PK", 2) == 0;
}

static gboolean fail_reading(zip_error_t *cause, GError **error) {
    return cli_failure(error, "it is not a whole and readable .npz archive (%s)",
                       zip_error_strerror(cause));
}

/* The archive takes a reference of its own to the source. */
static zip_t *open_archive(zip_source_t *source, int flags, zip_error_t *cause) {
    zip_t *archive = source ? zip_open_from_source(source, flags, cause) : NULL;
    if (archive)
        zip_source_keep(source);
    return archive;
}

static gboolean find_member(zip_t *archive, const char *wanted, zip_uint64_t *found,
                            GError **error) {
    g_autoptr(GString) list = g_string_new(NULL);
    size_t arrays = 0, matches = 0;
    for (zip_int64_t index = 0; index < zip_get_num_entries(archive, 0); index++) {
        const char *file = zip_get_name(archive, (zip_uint64_t)index, 0);
        if (!file || !g_str_has_suffix(file, ".npy"))
            continue;
        g_autofree char *name = g_strndup(file, strlen(file) - strlen(".npy"));
        if (!wanted || g_str_equal(wanted, name) || g_str_equal(wanted, file)) {
            *found = (zip_uint64_t)index;
            matches++;
        }
        g_autofree char *printable = g_strescape(name, NULL);
        if (arrays++ < NAMES_LISTED)
            g_string_append_printf(list, "%s%.80s", list->len ? ", " : "", printable);
    }
    if (matches == 1)
        return TRUE;
    if (!arrays)
        return cli_failure(error, "it is an archive with no .npy array in it");
    if (wanted && matches)
        return cli_failure(error, "it names the array %s twice", wanted);
    return cli_failure(error, "%s; choose one as FILE.npz:NAME, from %s%s",
                       wanted ? "it has no such array" : "it has several arrays", list->str,
                       arrays > NAMES_LISTED ? ", ..." : "");
}

static gboolean read_exactly(zip_file_t *file, guint8 *to, size_t size, GError **error) {
    for (zip_int64_t count; size; to += count, size -= (size_t)count) {
        count = zip_fread(file, to, MIN(size, G_MAXINT32));
        if (count < 0)
            return fail_reading(zip_file_get_error(file), error);
        if (count == 0)
            return cli_failure(error, "its array is shorter than the archive says");
    }
    return TRUE;
}

/* The header comes first, so that nothing is unpacked but an array of the size that it states. */
static gboolean read_member(zip_file_t *file, guint8 *bytes, size_t size, GError **error) {
    const size_t head = MIN(size, NPY_MAX_START);
    Elements elements = {0};
    if (!read_exactly(file, bytes, head, error) || !npy_parse(bytes, size, &elements, error))
        return FALSE;
    if (elements.start + elements.count * elements.size != size)
        return cli_failure(error, "its array has more data than its shape needs");
    if (!read_exactly(file, bytes + head, size - head, error))
        return FALSE;
    /* The checksum is compared at the end. */
    const zip_int64_t beyond = zip_fread(file, &(char){0}, 1);
    if (beyond < 0)
        return fail_reading(zip_file_get_error(file), error);
    return !beyond || cli_failure(error, "its array is longer than the archive says");
}

static GBytes *extract(zip_t *archive, zip_uint64_t index, GError **error) {
    zip_stat_t member;
    g_autoptr(zip_file_t) file =
        zip_stat_index(archive, index, 0, &member) == 0 ? zip_fopen_index(archive, index, 0) : NULL;
    if (!file) {
        fail_reading(zip_get_error(archive), error);
        return NULL;
    }
    const guint64 limit = (guint64)system_memory() / 2;
    g_autofree guint8 *bytes = member.size <= limit ? g_try_malloc(member.size + 1) : NULL;
    if (!bytes) {
        g_autofree char *size = g_format_size(member.size);
        cli_failure(error, "its array unpacks to %s, and may take half of the memory at most",
                    size);
        return NULL;
    }
    return read_member(file, bytes, member.size, error)
               ? g_bytes_new_take(g_steal_pointer(&bytes), member.size)
               : NULL;
}

GBytes *npz_extract(GBytes *contents, const char *name, GError **error) {
    g_auto(zip_error_t) cause = {0};
    g_autoptr(zip_source_t) source = zip_source_buffer_create(
        g_bytes_get_data(contents, NULL), g_bytes_get_size(contents), 0, &cause);
    g_autoptr(zip_t) archive = open_archive(source, ZIP_RDONLY, &cause);
    if (!archive) {
        fail_reading(&cause, error);
        return NULL;
    }
    zip_uint64_t index = 0;
    return find_member(archive, name, &index, error) ? extract(archive, index, error) : NULL;
}

/* `header` must last until the archive is closed. */
static gboolean add_member(zip_t *archive, const char *name, GBytes *header,
                           const tuned_tensor *tensor) {
    const zip_buffer_fragment_t pieces[] = {
        {(zip_uint8_t *)g_bytes_get_data(header, NULL), g_bytes_get_size(header)},
        {tensor->data, tuned_bytes(tensor)}};
    zip_source_t *source = zip_source_buffer_fragment(archive, pieces, pieces[1].length ? 2 : 1, 0);
    g_autofree char *file = g_strconcat(name, ".npy", NULL);
    const zip_int64_t index = source ? zip_file_add(archive, file, source, ZIP_FL_ENC_UTF_8) : -1;
    if (index < 0) {
        zip_source_free(source);
        return FALSE;
    }
    /* With zip's first day, 1 January 1980, equal arrays give equal files. */
    return zip_set_file_compression(archive, (zip_uint64_t)index, ZIP_CM_STORE, 0) == 0 &&
           zip_file_set_dostime(archive, (zip_uint64_t)index, 0, 1 << 5 | 1, 0) == 0;
}

static GBytes *contents_of(zip_source_t *source) {
    zip_stat_t whole;
    if (zip_source_stat(source, &whole) != 0 || zip_source_open(source) != 0)
        return NULL;
    g_autofree void *bytes = g_try_malloc(whole.size);
    const gboolean ok =
        bytes && zip_source_read(source, bytes, whole.size) == (zip_int64_t)whole.size;
    zip_source_close(source);
    return ok ? g_bytes_new_take(g_steal_pointer(&bytes), whole.size) : NULL;
}

GBytes *npz_encode(const char *const *names, const tuned_tensor *const *tensors, size_t count,
                   GError **error) {
    g_autoptr(GPtrArray) headers = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    g_autoptr(zip_source_t) source = zip_source_buffer_create(NULL, 0, 0, NULL);
    zip_t *archive = open_archive(source, ZIP_TRUNCATE, NULL);
    gboolean ok = archive != NULL;
    for (size_t i = 0; ok && i < count; i++) {
        g_ptr_array_add(headers, npy_header(tensors[i]));
        ok = add_member(archive, names[i], headers->pdata[i], tensors[i]);
    }
    ok = ok && zip_close(archive) == 0;
    if (!ok)
        zip_discard(archive);
    /* Nothing here touches a disk. */
    GBytes *contents = ok ? contents_of(source) : NULL;
    if (!contents)
        cli_failure(error, "it is too large for memory as .npz; use .npy");
    return contents;
}
