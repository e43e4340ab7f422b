#include "tuner/bake/library_cache.h"

#include "runtime/compile/compile.h"
#include "runtime/machine/folder.h"
#include "tuner/terminal/cli.h"

#include <dlfcn.h>
#include <gio/gio.h>
#include <glib/gstdio.h>
#include <stdint.h>
#include <unistd.h>
#include <utime.h>

enum { MAX_ENTRIES = 64, SEAL_SIZE = 64 };

static void add_file_identity(GString *key, const char *path) {
    GStatBuf file;
    if (path && g_stat(path, &file) == 0)
        g_string_append_printf(key, "\n%s %jd %jd.%ld", path, (intmax_t)file.st_size,
                               (intmax_t)file.st_mtim.tv_sec, file.st_mtim.tv_nsec);
}

/* The program's own file stands for its templates, and the headers and flags that it compiles with.
 */
static char *entry_name(GString *key, const char *text, const char *ending) {
    add_file_identity(key, "/proc/self/exe");
    g_string_append(key, text);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, key->str, -1);
    return g_strconcat(hash, ending, NULL);
}

static char *library_name(const char *cc, const char *source) {
    const char *command = cc ? cc : g_getenv("CC");
    g_autoptr(GString) key = g_string_new(command && *command ? command : "cc");
    g_autofree char *compiler = g_find_program_in_path(key->str);
    add_file_identity(key, compiler);
    return entry_name(key, source, ".so");
}

static char *cache_path(const char *kind, const char *name) {
    return g_build_filename(g_get_user_cache_dir(), "tune", kind, name, NULL);
}

static void remove_oldest_beyond_limit(const char *folder) {
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    g_autofree char *oldest = NULL;
    time_t oldest_time = 0;
    int count = 0;
    for (const char *name; listing && (name = g_dir_read_name(listing)); count++) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        GStatBuf file;
        if (g_stat(path, &file) == 0 && S_ISREG(file.st_mode) &&
            (!oldest || file.st_mtime < oldest_time)) {
            g_free(oldest);
            oldest = g_steal_pointer(&path);
            oldest_time = file.st_mtime;
        }
    }
    if (oldest && count >= MAX_ENTRIES)
        g_unlink(oldest);
}

/* An entry ends with this hash of its name and contents, which the loader passes over. The
 * loader itself checks too little: it crashes on a file that is cut, and runs one that is damaged.
 */
static char *seal_of(const char *name, const char *bytes, size_t size) {
    return g_compute_hmac_for_data(G_CHECKSUM_SHA256, (const guchar *)name, strlen(name),
                                   (const guchar *)bytes, size);
}

/* What an entry holds, if it is intact. That counts as a use of it. */
static char *recall(const char *kind, const char *name) {
    g_autofree char *bytes = NULL, *path = cache_path(kind, name);
    gsize size;
    if (!g_file_get_contents(path, &bytes, &size, NULL) || size < SEAL_SIZE)
        return NULL;
    g_autofree char *seal = seal_of(name, bytes, size - SEAL_SIZE);
    if (memcmp(seal, bytes + size - SEAL_SIZE, SEAL_SIZE) != 0)
        return NULL;
    g_utime(path, NULL);
    bytes[size - SEAL_SIZE] = '\0';
    return g_steal_pointer(&bytes);
}

static gboolean keep(const char *kind, const char *name, const char *bytes, size_t size) {
    g_autofree char *folder = cache_path(kind, NULL), *path = cache_path(kind, name);
    if (g_mkdir_with_parents(folder, 0700) != 0)
        return FALSE;
    g_unlink(path);
    remove_oldest_beyond_limit(folder);
    g_autofree char *seal = seal_of(name, bytes, size);
    g_autoptr(GString) sealed = g_string_append(g_string_new_len(bytes, (gssize)size), seal);
    return g_file_set_contents(path, sealed->str, (gssize)sealed->len, NULL);
}

static char *source_name(const json_t *inputs) {
    g_autoptr(GString) key = g_string_new(NULL);
    g_autofree char *text = json_dumps(inputs, JSON_COMPACT | JSON_SORT_KEYS);
    return text ? entry_name(key, text, ".json") : NULL;
}

json_t *library_cache_recall_source(const json_t *inputs) {
    g_autofree char *name = source_name(inputs), *text = name ? recall("sources", name) : NULL;
    return text ? json_loads(text, 0, NULL) : NULL;
}

void library_cache_keep_source(const json_t *inputs, const json_t *baked) {
    g_autofree char *name = source_name(inputs), *text = json_dumps(baked, JSON_COMPACT);
    if (name && text)
        keep("sources", name, text, strlen(text));
}

static void *load(const char *path, const char *symbol, GError **error) {
    void *library = dlopen(path, RTLD_NOW);
    if (!library)
        cli_failure(error, "cannot load the compiled variants: %s", dlerror());
    return library ? dlsym(library, symbol) : NULL;
}

void *library_cache_load(const char *cc, const char *source, const char *symbol, GError **error) {
    g_autofree char *name = library_name(cc, source);
    g_autofree char *path = cache_path("run", name), *cached = recall("run", name);
    void *address = cached ? load(path, symbol, NULL) : NULL;
    if (address)
        return address;
    g_autoptr(Folder) folder = folder_new(error);
    g_autofree char *built = folder ? g_build_filename(folder->path, name, NULL) : NULL;
    if (!built || !compile_library(cc, source, built, error))
        return NULL;
    /* A cache that is full or read-only costs only time. */
    g_autofree char *bytes = NULL;
    gsize size;
    const gboolean is_kept =
        g_file_get_contents(built, &bytes, &size, NULL) && keep("run", name, bytes, size);
    return load(is_kept ? path : built, symbol, error);
}
