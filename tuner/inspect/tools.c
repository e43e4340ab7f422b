#include "tuner/inspect/tools.h"

#include "tuner/terminal/cli.h"

#include <sys/utsname.h>

gboolean tool_missing(GError **error, const char *what) {
    return cli_failure(
        error, "inspect needs %s. To get it, run `./setup inspect` in tune's source folder.", what);
}

char *tool_find(const char *name, const char *other, GError **error) {
    char *path = g_find_program_in_path(name);
    if (!path && other)
        path = g_find_program_in_path(other);
    if (!path)
        tool_missing(error, name);
    return path;
}

char *tool_native_compiler(const char *given) {
    const char *cc = given ? given : g_getenv("CC");
    return g_strdup(cc && *cc ? cc : "cc");
}

char *tool_arm64_compiler(const char *given, GError **error) {
    struct utsname system;
    if (given || (uname(&system) == 0 && g_str_equal(system.machine, "aarch64")))
        return tool_native_compiler(given);
    g_autofree char *path = tool_find("aarch64-linux-gnu-gcc", NULL, error);
    return path ? g_shell_quote(path) : NULL;
}

char *tool_run(const char *folder, char **environment, const char *const *argv, GError **error) {
    g_autofree char *output = NULL;
    g_autofree char *complaint = NULL;
    int status;
    if (!g_spawn_sync(folder, (char **)argv, environment, G_SPAWN_SEARCH_PATH, NULL, NULL, &output,
                      &complaint, &status, error))
        return NULL;
    g_autoptr(GError) cause = NULL;
    if (g_spawn_check_wait_status(status, &cause))
        return g_steal_pointer(&output);
    cli_failure(error, "%s failed: %s", argv[0],
                *g_strstrip(complaint) ? complaint : cause->message);
    return NULL;
}
