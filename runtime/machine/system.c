#include "runtime/machine/system.h"

#include <gio/gio.h>
#include <glob.h>
#include <math.h>
#include <unistd.h>

static const char *system_root(void) {
    const char *root = g_getenv("TUNE_SYSTEM_ROOT");
    return root ? root : "";
}

char **system_glob(const char *pattern) {
    g_autoptr(GString) rooted = g_string_new(NULL);
    for (const char *letter = system_root(); *letter; letter++)
        g_string_append_printf(rooted, "%s%c", strchr("*?[]{}\\", *letter) ? "\\" : "", *letter);
    g_string_append(rooted, pattern);
    glob_t found = {0};
    char **paths = glob(rooted->str, GLOB_BRACE, NULL, &found) == 0 ? g_strdupv(found.gl_pathv)
                                                                    : g_new0(char *, 1);
    globfree(&found);
    return paths;
}

gboolean system_has(const char *pattern) {
    g_auto(GStrv) paths = system_glob(pattern);
    return paths[0] != NULL;
}

const char *system_display(const char *path) {
    return g_str_has_prefix(path, system_root()) ? path + strlen(system_root()) : path;
}

char *system_text(const char *folder, const char *name) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    char *text;
    return g_file_get_contents(path, &text, NULL, NULL) ? g_strstrip(text) : g_strdup("");
}

char *system_value(const char *path) {
    return system_text(*system_root() ? system_root() : "/", path);
}

double system_number(const char *folder, const char *name) {
    g_autofree char *text = system_text(folder, name);
    char *end;
    const double number = g_ascii_strtod(text, &end);
    return end == text ? NAN : number;
}

gint64 system_memory(void) {
    double bytes = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    bytes = fmin(bytes, system_number("/sys/fs/cgroup/memory", "memory.limit_in_bytes"));
    /* With cgroup v2 the file has one line, 0::PATH, and every group above PATH limits it too. */
    g_autofree char *membership = system_text("/proc/self", "cgroup");
    g_autofree char *group = g_strconcat(
        "/sys/fs/cgroup", g_str_has_prefix(membership, "0::") ? membership + 3 : "", NULL);
    for (; g_str_has_prefix(group, "/sys/fs/cgroup"); *strrchr(group, '/') = '\0')
        bytes = fmin(bytes, system_number(group, "memory.max"));
    return (gint64)bytes;
}

const char *runtime_file(const char *path) {
    g_autofree char *name = g_strconcat("/tune/runtime/", path, NULL);
    g_autoptr(GBytes) bytes = g_resources_lookup_data(name, 0, NULL);
    return bytes ? g_bytes_get_data(bytes, NULL) : NULL;
}
