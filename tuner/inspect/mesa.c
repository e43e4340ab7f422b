/* Builds OpenCL programs with Mesa's compiler for Mali: the machine's own where the GPU runs under
 * it, and else the one that `./setup inspect` unpacks, under qemu and over Mesa's no-op shim. */
#include "runtime/machine/json.h"
#include "tuner/inspect/inspector.h"
#include "tuner/inspect/tools.h"
#include "tuner/inspect/valhall.h"
#include "tuner/terminal/cli.h"

#include <gio/gio.h>

#define LIBRARIES "/usr/lib/aarch64-linux-gnu"
#define SHIM LIBRARIES "/libpanfrost_noop_drm_shim.so"
#define BUILDER "build_programs"

enum { LOG_TAIL = 2000 };

static char *root_under(const char *folder) {
    g_autofree char *relative = g_build_filename(folder, "tune/mesa", NULL);
    g_autofree char *mark = g_build_filename(relative, "complete", NULL);
    return g_file_test(mark, G_FILE_TEST_EXISTS) ? g_canonicalize_filename(relative, NULL) : NULL;
}

static char *find_root(GError **error) {
    char *root = root_under(g_get_user_data_dir());
    for (const char *const *folder = g_get_system_data_dirs(); !root && *folder; folder++)
        root = root_under(*folder);
    if (!root)
        tool_missing(error, "Mesa's compiler for Mali");
    return root;
}

/* The command that runs the builder. `root` is NULL for the machine's own Mesa. */
static char **builder_command(const char *root, GError **error) {
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    if (root) {
        g_autofree char *qemu = tool_find("qemu-aarch64", "qemu-aarch64-static", error);
        if (!qemu)
            return NULL;
        /* Mesa starts five times as fast on this processor as on qemu's default one. qemu looks for
         * absolute paths under the root first. */
        g_strv_builder_add_many(words, qemu, "-cpu", "cortex-a76", "-L", root, "-E",
                                "LD_LIBRARY_PATH=" LIBRARIES, "-E", "LD_PRELOAD=" SHIM, NULL);
    }
    g_strv_builder_add(words, "./" BUILDER);
    return g_strv_builder_end(words);
}

static char **builder_environment(const Inspection *inspection, const char *root) {
    char **names = g_environ_setenv(g_get_environ(), "RUSTICL_ENABLE", "panfrost", TRUE);
    /* Rusticl would compile each kernel a second time, for launches without offsets. */
    names = g_environ_setenv(names, "RUSTICL_DEBUG", "no_variants", TRUE);
    names = g_environ_setenv(names, "MESA_SHADER_CACHE_DISABLE", "true", TRUE);
    names = g_environ_setenv(names, "BIFROST_MESA_DEBUG", "shaderdb,shaders", TRUE);
    if (!root)
        return names;
    g_autofree char *vendors = g_build_filename(root, "etc/OpenCL/vendors", NULL);
    names = g_environ_setenv(names, "OCL_ICD_VENDORS", vendors, TRUE);
    return g_environ_setenv(names, "PAN_GPU_ID", member_text(inspection->settings, "gpu_id"), TRUE);
}

static gboolean write_file(const Inspection *inspection, const char *name, const char *text,
                           GError **error) {
    g_autofree char *path = g_build_filename(inspection->folder, name, NULL);
    return g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0600, error);
}

/* NULL if there is none. */
static char *read_file(const Inspection *inspection, const char *name) {
    g_autofree char *path = g_build_filename(inspection->folder, name, NULL);
    char *text = NULL;
    g_file_get_contents(path, &text, NULL, NULL);
    return text;
}

static char *read_result(const Inspection *inspection, guint index, const char *kind) {
    g_autofree char *name = g_strdup_printf("%u.%s", index, kind);
    return read_file(inspection, name);
}

static gboolean compile_builder(const Inspection *inspection, GError **error) {
    g_autoptr(GBytes) source =
        g_resources_lookup_data("/tune/tuner/inspect/assets/" BUILDER ".c", 0, NULL);
    g_autofree char *cc = inspection->is_native ? tool_native_compiler(inspection->cc)
                                                : tool_arm64_compiler(inspection->cc, error);
    if (!cc || !write_file(inspection, BUILDER ".c", g_bytes_get_data(source, NULL), error))
        return FALSE;
    g_autofree char *folder = g_shell_quote(inspection->folder);
    g_autofree char *line =
        g_strdup_printf("%s %s/" BUILDER ".c -o %s/" BUILDER " -ldl%s", cc, folder, folder,
                        inspection->is_native ? "" : " -DOVER_SHIM -rdynamic");
    g_auto(GStrv) argv = NULL;
    if (!g_shell_parse_argv(line, NULL, &argv, error))
        return FALSE;
    g_autofree char *output = tool_run(NULL, NULL, (const char *const *)argv, error);
    return output != NULL;
}

static gboolean write_units(const Inspection *inspection, GError **error) {
    for (guint i = 0; i < inspection->units->len; i++) {
        const Unit *unit = inspection->units->pdata[i];
        g_autofree char *source = g_strdup_printf("%u.cl", i);
        g_autofree char *options = g_strdup_printf("%u.options", i);
        if (!write_file(inspection, source, unit->text, error) ||
            !write_file(inspection, options, unit->options, error))
            return FALSE;
    }
    return TRUE;
}

/* FALSE if the builder never began on the unit. */
static gboolean read_unit(const Inspection *inspection, guint index) {
    Unit *unit = inspection->units->pdata[index];
    g_autofree char *log = read_result(inspection, index, "log");
    g_autofree char *built = read_result(inspection, index, "built");
    g_autofree char *refusal = read_result(inspection, index, "refused");
    if (!log)
        return FALSE;
    if (refusal) {
        unit->failure = g_strchomp(g_steal_pointer(&refusal));
    } else if (!built) {
        const size_t length = strlen(g_strchomp(log));
        unit->failure = g_strconcat("the compiler crashed or ran out of time, after printing:\n",
                                    log + length - MIN(length, LOG_TAIL), NULL);
    } else {
        g_autoptr(GPtrArray) kernels = valhall_read(log);
        if (kernels->len == g_ascii_strtoull(built, NULL, 10))
            unit->kernels = g_steal_pointer(&kernels);
        else
            unit->failure = g_strdup_printf(
                "it builds, but the driver printed statistics for %u of its %s kernels",
                kernels->len, built);
    }
    return TRUE;
}

gboolean inspect_with_mesa(Inspection *inspection, GError **error) {
    g_autofree char *root = NULL;
    if (!inspection->is_native && !(root = find_root(error)))
        return FALSE;
    g_auto(GStrv) command = builder_command(root, error);
    g_auto(GStrv) environment = builder_environment(inspection, root);
    if (!command || !compile_builder(inspection, error) || !write_units(inspection, error))
        return FALSE;
    /* One start serves all, unless a program takes the compiler down. */
    for (guint done = 0; done < inspection->units->len;) {
        g_autoptr(GError) cause = NULL;
        g_free(tool_run(inspection->folder, environment, (const char *const *)command, &cause));
        const guint before = done;
        while (done < inspection->units->len && read_unit(inspection, done))
            done++;
        if (done == before)
            return cli_failure(error, "Mesa's compiler does not start: %s",
                               cause ? cause->message : "it built nothing");
    }
    g_autofree char *driver = read_file(inspection, "driver");
    inspection->tools = g_strconcat("Mesa ", driver, NULL);
    return TRUE;
}
