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

enum { MAX_LIBRARIES = 64, SEAL_SIZE = 64 };

static void add_file_identity(GString *key, const char *path) {
    GStatBuf file;
    if (path && g_stat(path, &file) == 0)
        g_string_append_printf(key, "\n%s %jd %jd.%ld", path, (intmax_t)file.st_size,
                               (intmax_t)file.st_mtim.tv_sec, file.st_mtim.tv_nsec);
}

/* The program's own file stands for the headers and flags that it compiles with. */
static char *library_name(const char *cc, const char *source) {
    const char *command = cc ? cc : g_getenv("CC");
    g_autoptr(GString) key = g_string_new(command && *command ? command : "cc");
    g_autofree char *compiler = g_find_program_in_path(key->str);
    add_file_identity(key, compiler);
    add_file_identity(key, "/proc/self/exe");
    g_string_append(key, source);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, key->str, -1);
    return g_strconcat(hash, ".so", NULL);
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
    if (oldest && count >= MAX_LIBRARIES)
        g_unlink(oldest);
}

/* A cached library ends with this hash of its name and contents, which the loader passes over. The
 * loader itself checks too little: it crashes on a file that is cut, and runs one that is damaged.
 */
static char *seal_of(const char *name, const char *bytes, size_t size) {
    return g_compute_hmac_for_data(G_CHECKSUM_SHA256, (const guchar *)name, strlen(name),
                                   (const guchar *)bytes, size);
}

static gboolean is_intact(const char *path, const char *name) {
    g_autofree char *bytes = NULL;
    gsize size;
    if (!g_file_get_contents(path, &bytes, &size, NULL) || size < SEAL_SIZE)
        return FALSE;
    g_autofree char *seal = seal_of(name, bytes, size - SEAL_SIZE);
    return memcmp(seal, bytes + size - SEAL_SIZE, SEAL_SIZE) == 0;
}

static gboolean keep(const char *built, const char *cache, const char *name) {
    g_autofree char *bytes = NULL, *path = g_build_filename(cache, name, NULL);
    gsize size;
    if (g_mkdir_with_parents(cache, 0700) != 0 || !g_file_get_contents(built, &bytes, &size, NULL))
        return FALSE;
    g_unlink(path);
    remove_oldest_beyond_limit(cache);
    g_autofree char *seal = seal_of(name, bytes, size);
    g_autoptr(GString) sealed = g_string_append(g_string_new_len(bytes, (gssize)size), seal);
    return g_file_set_contents(path, sealed->str, (gssize)sealed->len, NULL);
}

static void *load(const char *path, const char *symbol, GError **error) {
    void *library = dlopen(path, RTLD_NOW);
    if (!library)
        cli_failure(error, "cannot load the compiled variants: %s", dlerror());
    return library ? dlsym(library, symbol) : NULL;
}

void *library_cache_load(const char *cc, const char *source, const char *symbol, GError **error) {
    g_autofree char *name = library_name(cc, source);
    g_autofree char *cache = g_build_filename(g_get_user_cache_dir(), "tune", "run", NULL);
    g_autofree char *path = g_build_filename(cache, name, NULL);
    void *address = is_intact(path, name) ? load(path, symbol, NULL) : NULL;
    if (address) {
        g_utime(path, NULL);
        return address;
    }
    g_autoptr(Folder) folder = folder_new(error);
    g_autofree char *built = folder ? g_build_filename(folder->path, name, NULL) : NULL;
    if (!built || !compile_library(cc, source, built, error))
        return NULL;
    /* A cache that is full or read-only costs only time. */
    return load(keep(built, cache, name) ? path : built, symbol, error);
}
