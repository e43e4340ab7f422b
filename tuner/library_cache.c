#include "tuner/library_cache.h"

#include "runtime/compile.h"
#include "tuner/cli.h"

#include <dlfcn.h>
#include <gio/gio.h>
#include <glib/gstdio.h>
#include <stdint.h>
#include <unistd.h>
#include <utime.h>

enum { MAX_LIBRARIES = 64 };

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

static void *load(const char *cc, const char *source, const char *folder, const char *name,
                  gboolean keep, GError **error) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    void *library = dlopen(path, RTLD_NOW);
    if (!library) {
        remove_oldest_beyond_limit(folder);
        if (compile_library(cc, source, path, error) && !(library = dlopen(path, RTLD_NOW)))
            cli_failure(error, "cannot load the compiled variants: %s", dlerror());
    }
    if (keep)
        g_utime(path, NULL);
    else
        g_unlink(path);
    return library;
}

void *library_cache_load(const char *cc, const char *source, const char *symbol, GError **error) {
    g_autofree char *name = library_name(cc, source);
    g_autofree char *cache = g_build_filename(g_get_user_cache_dir(), "tune", "run", NULL);
    const gboolean keep = g_mkdir_with_parents(cache, 0700) == 0 && access(cache, W_OK) == 0;
    g_autofree char *temporary = keep ? NULL : g_dir_make_tmp("tune-run-XXXXXX", error);
    if (!keep && !temporary)
        return NULL;
    void *library = load(cc, source, keep ? cache : temporary, name, keep, error);
    if (temporary)
        g_rmdir(temporary);
    return library ? dlsym(library, symbol) : NULL;
}
