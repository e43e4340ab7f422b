#include "runtime/machine/diagnose.h"

#include "runtime/machine/system.h"

#include <unistd.h>

#define LIBRARY_FOLDERS "{/usr,/usr/local,}/{lib,lib64,lib/*-linux-gnu,lib/*-linux-gnu/mali}"
#define VENDORS "/etc/OpenCL/vendors"
#define MESA_FIX                                                                                   \
    "Install mesa-opencl-icd of Mesa 25.2 or later. On Debian 13, enable trixie-backports and "    \
    "run "                                                                                         \
    "`sudo apt install -t trixie-backports mesa-opencl-icd`. Mesa 24.1 is the first to drive "     \
    "this "                                                                                        \
    "GPU, so Debian 12's 22.3 does not."

typedef struct {
    json_t *findings;
    gboolean lists_opencl, lists_mali, lists_nvidia;
    GString *registered; /* the libraries that the loader is told of, a line each */
} Examination;

G_GNUC_PRINTF(4, 5)
static void report(Examination *examination, const char *level, const char *fix, const char *format,
                   ...) {
    va_list values;
    va_start(values, format);
    g_autofree char *finding = g_strdup_vprintf(format, values);
    va_end(values);
    json_array_append_new(examination->findings,
                          json_pack("{ss so so*}", "level", level, "finding", text_to_json(finding),
                                    "fix", fix ? text_to_json(fix) : NULL));
}

/* Rusticl gives Mesa's version as the driver's. */
static void examine_mesa(Examination *examination, const Facts *mali) {
    char *rest;
    const gint64 year = g_ascii_strtoll(mali->driver, &rest, 10);
    if (g_str_equal(mali->platform, "rusticl") && *rest == '.' &&
        (year < 25 || (year == 25 && g_ascii_strtoll(rest + 1, NULL, 10) < 2)))
        report(examination, "warning", MESA_FIX,
               "Mesa %s does not use the GPU's int8 dot products, so int8 kernels are slow",
               mali->driver);
}

static void examine_listing(Examination *examination, const Listing *listing) {
    for (guint i = 0; i < listing->devices->len; i++) {
        const Facts *device = &g_array_index(listing->devices, Facts, i);
        examination->lists_opencl |= device->is_opencl;
        const gboolean is_mali = strstr(device->name, "Mali") != NULL;
        examination->lists_mali |= is_mali;
        examination->lists_nvidia |= strstr(device->vendor, "NVIDIA") != NULL;
        if (device->is_opencl)
            report(examination, "ok", NULL, "opencl:%d is %s (%s)", device->index, device->name,
                   device->platform);
        else
            report(examination, "ok", NULL, "cpu is %s, %d threads", device->name, device->threads);
        if (is_mali)
            examine_mesa(examination, device);
    }
    for (guint i = 0; i < listing->problems->len; i++) {
        const char *text = listing->problems->pdata[i];
        if (g_str_has_prefix(text, LISTING_NO_LOADER))
            report(examination, "warning", "sudo apt install ocl-icd-libopencl1", "%s", text);
        else if (g_str_has_prefix(text, LISTING_BAD_FEATURE))
            report(examination, "warning", NULL, "%s", text);
        else if (g_str_has_prefix(text, LISTING_NAMELESS))
            report(examination, "problem",
                   "The driver loads but cannot reach its GPU: see the findings below, and install "
                   "the build of it that matches the kernel driver.",
                   "%s", text);
        else
            report(examination, "problem",
                   "On a Mali, update mali_csffw.bin to the one that came with libmali. Otherwise "
                   "move the files out of " VENDORS " one at a time to find the driver at fault.",
                   "%s", text);
    }
}

/* The loader reads $OCL_ICD_VENDORS for its own: a folder, a vendor file or a library. */
static void read_vendors(Examination *examination) {
    const char *override = g_getenv("OCL_ICD_VENDORS");
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(g_free);
    g_auto(GStrv) standard = system_glob(VENDORS);
    const char *folder = override && *override ? override : standard[0];
    g_autoptr(GDir) entries = folder ? g_dir_open(folder, 0, NULL) : NULL;
    for (const char *name; entries && (name = g_dir_read_name(entries));)
        if (g_str_has_suffix(name, ".icd"))
            g_ptr_array_add(files, g_build_filename(folder, name, NULL));
    if (folder && !entries && g_str_has_suffix(folder, ".icd"))
        g_ptr_array_add(files, g_strdup(folder));
    else if (folder && !entries)
        g_string_append(examination->registered, folder);

    for (guint i = 0; i < files->len; i++) {
        g_autofree char *library = system_text(files->pdata[i], NULL);
        g_string_append_printf(examination->registered, "%s\n", library);
        if (g_path_is_absolute(library) && !system_has(library) && access(library, F_OK) != 0)
            report(examination, "problem", "Install that driver again, or correct the path.",
                   "%s names %s, which does not exist", system_display(files->pdata[i]), library);
    }
}

static gboolean is_registered(const Examination *examination, const char *pattern) {
    return g_regex_match_simple(pattern, examination->registered->str,
                                G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

static void report_unregistered(Examination *examination, const char *library, const char *file) {
    g_autofree char *quoted = g_shell_quote(system_display(library));
    g_autofree char *fix = g_strdup_printf(
        "sudo mkdir -p " VENDORS " && echo %s | sudo tee " VENDORS "/%s", quoted, file);
    report(examination, "problem", fix, "%s is installed, but no vendor file such as %s names it",
           system_display(library), file);
}

static void examine_access(Examination *examination, const char *pattern, const char *group) {
    g_auto(GStrv) nodes = system_glob(pattern);
    for (char **node = nodes; *node; node++)
        if (access(*node, R_OK | W_OK) == 0)
            return;
    g_autofree char *fix =
        g_strdup_printf("sudo usermod -aG %s \"$USER\"  # then log in again", group);
    if (nodes[0])
        report(examination, "problem", fix, "this user may not open %s", system_display(nodes[0]));
    else
        report(examination, "problem",
               "See `dmesg | grep -iE 'mali|panthor'`. In a container, pass the device in.",
               "%s does not exist", pattern);
}

static void examine_kbase(Examination *examination, const char *libmali) {
    if (!libmali)
        report(examination, "problem", "Install Rockchip's libmali-valhall-g610 package.",
               "the GPU is bound to Arm's kernel driver, but libmali is not installed");
    else if (!is_registered(examination, "mali"))
        report_unregistered(examination, libmali, "mali.icd");
    examine_access(examination, "/dev/mali0", "video");
    if (!system_has("{,/usr}/lib/firmware/mali_csffw.bin*"))
        report(examination, "problem",
               "Copy the mali_csffw.bin that came with libmali to /lib/firmware, and reboot.",
               "the GPU's firmware, /lib/firmware/mali_csffw.bin, is missing");
}

static void examine_panthor(Examination *examination, const char *libmali) {
    const char *enabled = g_getenv("RUSTICL_ENABLE");
    const size_t before = json_array_size(examination->findings);
    if (libmali)
        report(
            examination, "problem",
            "Use Mesa's Rusticl, or boot a kernel with Arm's mali driver and no Panthor overlay.",
            "libmali is installed, but the GPU is bound to Panthor, which it cannot use");
    if (!is_registered(examination, "rusticl"))
        report(examination, "problem", MESA_FIX,
               "the GPU is bound to Panthor, but Mesa's Rusticl is not installed");
    if (!enabled || !strstr(enabled, "panfrost"))
        report(examination, "problem", "export RUSTICL_ENABLE=panfrost",
               "Rusticl hides the GPU, since RUSTICL_ENABLE does not name panfrost");
    examine_access(examination, "/dev/dri/renderD*", "render");
    if (!system_has("{,/usr}/lib/firmware/arm/mali/*/mali_csffw.bin*"))
        report(examination, "problem", "Install a recent linux-firmware, and reboot.",
               "the GPU's firmware, /lib/firmware/arm/mali/arch10.8/mali_csffw.bin, is missing");
    if (json_array_size(examination->findings) == before)
        report(examination, "problem", MESA_FIX,
               "Rusticl is installed and enabled but lists no Mali, so Mesa may be too old");
}

static void examine_mali(Examination *examination) {
    if (examination->lists_mali)
        return;
    g_auto(GStrv) libmali = system_glob(LIBRARY_FOLDERS "/lib{mali,MaliOpenCL}*.so*");
    if (system_has("/sys/bus/platform/drivers/panthor/*.gpu*"))
        examine_panthor(examination, libmali[0]);
    else if (system_has("{/sys/bus/platform/drivers/mali/*.gpu*,/dev/mali0}"))
        examine_kbase(examination, libmali[0]);
    else if (libmali[0] || system_has("/sys/bus/platform/devices/fb000000.gpu*"))
        report(examination, "problem",
               "Boot a kernel with the mali or panthor driver, and see `dmesg | grep -iE "
               "'mali|panthor'`: neither starts without mali_csffw.bin.",
               "no kernel driver is bound to the Mali GPU");
}

static void examine_nvidia(Examination *examination) {
    if (examination->lists_nvidia)
        return;
    g_auto(GStrv) library = system_glob(LIBRARY_FOLDERS "/libnvidia-opencl.so.1");
    if (library[0] && !is_registered(examination, "nvidia"))
        report_unregistered(examination, library[0], "nvidia.icd");
    else if (!library[0] && system_has("/dev/nvidiactl"))
        report(examination, "problem",
               "Install the driver's OpenCL package; give a container the `compute` capability.",
               "there is an NVIDIA GPU, but no libnvidia-opencl.so.1");
}

static void examine_governors(Examination *examination, const char *part, const char *pattern,
                              const char *file) {
    g_auto(GStrv) folders = system_glob(pattern);
    for (char **folder = folders; *folder; folder++) {
        g_autofree char *governor = system_text(*folder, file);
        if (!*governor || g_str_equal(governor, "performance") ||
            g_str_equal(governor, "userspace"))
            continue;
        g_autofree char *fix = g_strdup_printf("echo performance | sudo tee %s/%s", pattern, file);
        report(examination, "warning", fix,
               "the %s governor is %s, so its clock moves and times are noisy", part, governor);
        return;
    }
}

json_t *diagnose(const Listing *listing) {
    g_autoptr(GString) registered = g_string_new(NULL);
    Examination examination = {.findings = json_array(), .registered = registered};
    examine_listing(&examination, listing);
    const size_t before = json_array_size(examination.findings);
    read_vendors(&examination);
    examine_mali(&examination);
    examine_nvidia(&examination);
    if (!examination.lists_opencl && !listing->problems->len &&
        json_array_size(examination.findings) == before)
        report(&examination, "warning",
               "Install your GPU's OpenCL driver, or pocl-opencl-icd to run kernels on the CPU.",
               "no OpenCL driver lists a device");
    examine_governors(&examination, "CPU", SYSTEM_CPU_CLOCKS, "scaling_governor");
    examine_governors(&examination, "GPU", SYSTEM_GPU_CLOCKS, "governor");
    examine_governors(&examination, "memory", SYSTEM_MEMORY_CLOCKS, "governor");
    return examination.findings;
}
