/* Builds C for arm64 as the worker would, and has llvm-mca model its loops. */
#include "runtime/compile/compile.h"
#include "runtime/machine/json.h"
#include "tuner/inspect/arm64.h"
#include "tuner/inspect/inspector.h"
#include "tuner/inspect/tools.h"
#include "tuner/terminal/cli.h"

static gboolean model_library(const Inspection *inspection, const char *objdump, const char *mca,
                              const char *library, Unit *unit, GError **error) {
    const char *folder = inspection->folder;
    g_autofree char *listing = tool_run(
        folder, NULL,
        (const char *[]){objdump, "-d", "--no-show-raw-insn", "--section=.text", library, NULL},
        error);
    if (!listing)
        return FALSE;
    unit->kernels = arm64_read(listing);
    if (unit->kernels->len == 0)
        return TRUE;
    g_autofree char *regions = arm64_regions(unit->kernels);
    g_autofree char *path = g_build_filename(folder, "loops.s", NULL);
    g_autofree char *cpu = g_strconcat("-mcpu=", member_text(inspection->settings, "cpu"), NULL);
    const char *argv[] = {mca,
                          "-mtriple=aarch64",
                          cpu,
                          "--json",
                          "--instruction-info=false",
                          "--resource-pressure=false",
                          path,
                          NULL};
    g_autofree char *report =
        g_file_set_contents(path, regions, -1, error) ? tool_run(folder, NULL, argv, error) : NULL;
    return report &&
           arm64_read_cycles(unit->kernels, report,
                             member_number(inspection->settings, "products_per_cycle"), error);
}

static char *describe_tools(const Inspection *inspection, const char *mca, const Compiler *compiler,
                            GError **error) {
    g_autofree char *about = tool_run(NULL, NULL, (const char *[]){mca, "--version", NULL}, error);
    if (!about)
        return NULL;
    const char *version = about + strcspn(about, "0123456789");
    return g_strdup_printf("llvm-mca %.*s as %s, on code from %s", (int)strcspn(version, " \n"),
                           version, member_text(inspection->settings, "cpu"),
                           compiler_identity(compiler));
}

gboolean inspect_with_mca(Inspection *inspection, GError **error) {
    g_autofree char *mca = tool_find("llvm-mca-19", "llvm-mca", error);
    g_autofree char *objdump = mca ? tool_find("llvm-objdump-19", "llvm-objdump", error) : NULL;
    g_autofree char *cc = objdump ? tool_arm64_compiler(inspection->cc, error) : NULL;
    g_autoptr(Compiler) compiler = cc ? compiler_new(cc, inspection->folder, NULL, error) : NULL;
    if (!compiler || !(inspection->tools = describe_tools(inspection, mca, compiler, error)))
        return FALSE;
    if (!g_str_has_prefix(compiler_target(compiler), "aarch64"))
        return cli_failure(error, "the compiler '%s' builds for %s; name one for arm64 with --cc",
                           cc, compiler_target(compiler));

    const GPtrArray *units = inspection->units;
    g_autofree CompileUnit *builds = g_new0(CompileUnit, units->len);
    for (guint i = 0; i < units->len; i++)
        builds[i].text = ((Unit *)units->pdata[i])->text;
    const CompileBatch batch = {.units = builds,
                                .count = units->len,
                                .alone = TRUE,
                                .seconds = DEFAULT_COMPILE_SECONDS,
                                .prefix = "variant"};
    gboolean ok = compiler_build(compiler, &batch, error);
    for (guint i = 0; i < units->len; i++) {
        Unit *unit = units->pdata[i];
        g_autofree char *library = builds[i].library;
        unit->failure = builds[i].log;
        ok = ok && (!library || model_library(inspection, objdump, mca, library, unit, error));
    }
    return ok;
}
