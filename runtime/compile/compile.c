#include "runtime/compile/compile.h"

#include "runtime/compile/jobs.h"
#include "runtime/header/os/system.h"
#include "runtime/machine/error.h"
#include "runtime/machine/folder.h"
#include "runtime/machine/system.h"

#include <glib/gstdio.h>

#define CODE_FLAGS "-O2 -std=c11"

/* Parsing this header takes ten times as long as compiling a small variant. */
#define INTRINSICS "<immintrin.h>"

/* Four fifths of it are AVX-512, which makes even the precompiled header slow to load. So files get
 * the part up to AVX2 until one needs more. The macros are gcc's and clang's guards for the whole.
 */
static const char narrow_intrinsics[] = "#include \"fragment.h\"\n"
                                        "#define _IMMINTRIN_H_INCLUDED\n"
                                        "#define __IMMINTRIN_H\n"
                                        "#include <smmintrin.h>\n"
                                        "#include <avxintrin.h>\n"
                                        "#include <avx2intrin.h>\n"
                                        "#include <fmaintrin.h>\n"
                                        "#include <f16cintrin.h>\n";

typedef enum { HEADER_PLAIN, HEADER_NARROW, HEADER_WHOLE, HEADER_COUNT } Header;
static const char *const header_names[] = {"fragment.h", "avx2.h", "intrinsics.h"};

/* Reading libc takes the linker a quarter of a small file's time, so a batch finds its symbols when
 * it is loaded. It then gets the oldest version of each, and glibc's oldest memcpy is slow. */
#define QUICK_LINK "-nostdlib -lgcc"
#define QUICK_LINK_PRELUDE "__asm__(\".weakref memcpy, memmove\");\n"

/* These bound what one compiler process holds, so that a small board can run one on each core. */
enum { MAX_FILE_TEXT = 512 * 1024, MEMORY_PER_JOB = 512 << 20, SETUP_SECONDS = 120 };

struct Compiler {
    char **command;
    char *folder;
    char *identity;
    char *target;
    gboolean (*abandoned)(void);
    Header intrinsics;
    gboolean precompiled[HEADER_COUNT]; /* or tried to be */
};

/* The units of one library. */
typedef struct {
    size_t first, count;
} Span;

/* What a job makes: a span's library, or with an empty span the precompiled header. */
typedef struct {
    Span span;
    Header header;
} Product;

static gboolean write_text(const Compiler *compiler, const char *name, const char *text,
                           GError **error) {
    g_autofree char *path = g_build_filename(compiler->folder, name, NULL);
    return g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0600, error);
}

static void remove_file(const Compiler *compiler, const char *name) {
    g_autofree char *path = g_build_filename(compiler->folder, name, NULL);
    g_unlink(path);
}

/* `arguments` are our own words, none with a space in it. */
static Job *start(const Compiler *compiler, const char *arguments, double seconds, GError **error) {
    g_auto(GStrv) words = g_strsplit(arguments, " ", -1);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)compiler->command);
    g_strv_builder_addv(builder, (const char **)words);
    g_auto(GStrv) argv = g_strv_builder_end(builder);
    return job_start(argv, compiler->folder, seconds, error);
}

/* The first line that the compiler prints. */
static char *ask(const Compiler *compiler, const char *arguments, GError **error) {
    Job *started = start(compiler, arguments, SETUP_SECONDS, error);
    if (!started)
        return NULL;
    g_autoptr(GPtrArray) jobs = g_ptr_array_new_with_free_func((GDestroyNotify)job_free);
    g_ptr_array_add(jobs, started);
    g_autoptr(Job) job = jobs_wait(jobs, compiler->abandoned, error);
    if (job && !job->succeeded)
        worker_fail(error, WORKER_ERROR_SETUP, "it fails on %s: %s", arguments, job->log->str);
    return job && job->succeeded ? g_strndup(job->log->str, strcspn(job->log->str, "\n")) : NULL;
}

static gboolean identify(Compiler *compiler, const char *cc, GError **error) {
    if (!g_shell_parse_argv(cc, NULL, &compiler->command, error))
        return FALSE;
    if (strchr(compiler->command[0], '/')) {
        g_autofree char *relative = compiler->command[0];
        compiler->command[0] = g_canonicalize_filename(relative, NULL);
    }
    g_autofree char *version = ask(compiler, "--version", error);
    if (!version || !(compiler->target = ask(compiler, "-dumpmachine", error)))
        return FALSE;
    /* gcc opens with whatever name it was called by. */
    const char *after_name = version + strcspn(version, " ");
    const gboolean is_gcc = g_str_has_prefix(after_name, " (");
    g_autofree char *options = g_strjoinv(" ", compiler->command + 1);
    compiler->identity = g_strdup_printf("%s%s, %s, %s%s" CODE_FLAGS, is_gcc ? "gcc" : "",
                                         is_gcc ? after_name : version, compiler->target, options,
                                         *options ? " " : "");
    return TRUE;
}

Compiler *compiler_new(const char *cc, const char *folder, gboolean (*abandoned)(void),
                       GError **error) {
    if (!cc || !*cc)
        cc = g_getenv("CC") && *g_getenv("CC") ? g_getenv("CC") : "cc";
    g_autoptr(Compiler) compiler = g_new0(Compiler, 1);
    compiler->folder = g_strdup(folder);
    compiler->abandoned = abandoned;
    compiler->intrinsics = HEADER_NARROW;
    compiler->precompiled[HEADER_PLAIN] = TRUE; /* it is quick to read */
    g_autoptr(GError) cause = NULL;
    if (!identify(compiler, cc, &cause)) {
        worker_fail(error, WORKER_ERROR_SETUP,
                    "cannot use the C compiler '%s': %s\nInstall gcc or clang, or name another "
                    "with --cc.",
                    cc, g_strchomp(cause->message));
        return NULL;
    }
    const gboolean written =
        write_text(compiler, "api.h", runtime_file("header/api.h"), error) &&
        write_text(compiler, "fragment.h", runtime_file("header/fragment.h"), error) &&
        write_text(compiler, header_names[HEADER_NARROW], narrow_intrinsics, error) &&
        write_text(compiler, header_names[HEADER_WHOLE],
                   "#include \"fragment.h\"\n#include " INTRINSICS "\n", error);
    return written ? g_steal_pointer(&compiler) : NULL;
}

void compiler_free(Compiler *compiler) {
    g_strfreev(compiler->command);
    g_free(compiler->folder);
    g_free(compiler->identity);
    g_free(compiler->target);
    g_free(compiler);
}

const char *compiler_identity(const Compiler *compiler) {
    return compiler->identity;
}

const char *compiler_target(const Compiler *compiler) {
    return compiler->target;
}

static gboolean mentions(const CompileUnit *units, Span span, const char *word) {
    for (const CompileUnit *unit = units + span.first; unit < units + span.first + span.count;
         unit++)
        if (strstr(unit->text, word) || (unit->shared && strstr(unit->shared, word)))
            return TRUE;
    return FALSE;
}

static Header choose_header(Compiler *compiler, const CompileUnit *units, Span span) {
    if (!mentions(units, span, INTRINSICS))
        return HEADER_PLAIN;
    if (mentions(units, span, "_mm512"))
        compiler->intrinsics = HEADER_WHOLE;
    return compiler->intrinsics;
}

static Job *start_precompiling(Compiler *compiler, Header header, GError **error) {
    compiler->precompiled[header] = TRUE;
    /* gcc's collector would take a fifth of the time. */
    g_autofree char *arguments = g_strdup_printf(
        CODE_FLAGS " -fPIC -x c-header %s -o %s.unfinished%s", header_names[header],
        header_names[header],
        g_str_has_prefix(compiler->identity, "gcc") ? " --param=ggc-min-heapsize=262144" : "");
    return start(compiler, arguments, SETUP_SECONDS, error);
}

/* Both gcc and clang find NAME.h.gch by themselves, and do without until it is there. */
static void publish_precompiled(const Compiler *compiler, Header header) {
    g_autofree char *path = g_build_filename(compiler->folder, header_names[header], NULL);
    g_autofree char *unfinished = g_strconcat(path, ".unfinished", NULL);
    g_autofree char *finished = g_strconcat(path, ".gch", NULL);
    g_rename(unfinished, finished);
}

/* Cuts the units into runs of about equal text, one for each core or a multiple of that. */
static GArray *plan_files(const CompileUnit *units, size_t count, gboolean alone, size_t cores) {
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += strlen(units[i].text);
    const size_t files = cores * (1 + total / (cores * MAX_FILE_TEXT));
    GArray *spans = g_array_new(FALSE, FALSE, sizeof(Span));
    size_t before = 0, current = SIZE_MAX;
    for (size_t i = 0; i < count; i++) {
        const size_t size = strlen(units[i].text);
        const size_t file = alone ? i : (before + size / 2) * files / (total + 1);
        if (file != current)
            g_array_append_vals(spans, &(Span){i, 0}, 1);
        g_array_index(spans, Span, spans->len - 1).count++;
        current = file;
        before += size;
    }
    return spans;
}

static char *file_name(const char *prefix, Span span, const char *extension) {
    return g_strdup_printf("%s-%zu-%zu.%s", prefix, span.first, span.count, extension);
}

static Job *start_file(const Compiler *compiler, const CompileBatch *batch, Span span,
                       Header header, GError **error) {
    const CompileUnit *units = batch->units;
    g_autoptr(GString) text = g_string_new(batch->alone ? "" : QUICK_LINK_PRELUDE);
    g_autoptr(GHashTable) included = g_hash_table_new(NULL, NULL);
    for (size_t i = span.first; i < span.first + span.count; i++) {
        if (units[i].shared && g_hash_table_add(included, (void *)units[i].shared))
            g_string_append(text, units[i].shared);
        g_string_append(text, units[i].text);
    }
    g_autofree char *source = file_name(batch->prefix, span, "c");
    g_autofree char *library = file_name(batch->prefix, span, "so");
    g_autofree char *arguments = g_strdup_printf(
        CODE_FLAGS " -fPIC -shared -pipe -Werror=implicit-function-declaration -include %s %s "
                   "-o %s %s",
        header_names[header], source, library, batch->alone ? "-lm" : QUICK_LINK);
    if (!write_text(compiler, source, text->str, error))
        return NULL;
    const double seconds = batch->seconds * (1 + (double)(span.count - 1) / 32);
    return start(compiler, arguments, seconds, error);
}

/* Records a library or a unit's failure, or queues smaller files to find the unit at fault. */
static gboolean settle_file(Compiler *compiler, const Job *job, const CompileBatch *batch,
                            GArray *queue, GError **error) {
    CompileUnit *units = batch->units;
    const char *prefix = batch->prefix;
    const Product *product = job->data;
    const Span span = product->span;
    g_autofree char *source = file_name(prefix, span, "c");
    remove_file(compiler, source);
    if (!job->succeeded && (strstr(job->log->str, "No space left on device") ||
                            strstr(job->log->str, "Disk quota exceeded")))
        return worker_fail(error, WORKER_ERROR_SETUP,
                           "the disk that holds %s is full; free some space or set TMPDIR",
                           compiler->folder);
    const double elapsed = (double)(g_get_monotonic_time() - job->started);
    for (size_t i = span.first; i < span.first + span.count; i++) {
        units[i].milliseconds += elapsed / 1000 / (double)span.count;
        if (job->succeeded)
            units[i].library = file_name(prefix, span, "so");
    }
    if (job->succeeded)
        return TRUE;
    if (product->header == HEADER_NARROW && !job->timed_out) {
        compiler->intrinsics = HEADER_WHOLE;
        g_array_append_val(queue, span);
        return TRUE;
    }
    if (span.count == 1) {
        units[span.first].log = job->timed_out
                                    ? g_strdup_printf("not compiled after %.3g s", elapsed / 1e6)
                                    : g_strchomp(g_strdup(job->log->str));
        return TRUE;
    }
    /* A file with an error fails before code is generated, so halving is cheap. Waiting is not. */
    const size_t step = job->timed_out ? 1 : (span.count + 1) / 2;
    for (size_t done = 0; done < span.count; done += step)
        g_array_append_vals(queue, &(Span){span.first + done, MIN(step, span.count - done)}, 1);
    return TRUE;
}

gboolean compiler_build(Compiler *compiler, const CompileBatch *batch, GError **error) {
    const size_t cores = (size_t)MAX(1, MIN(tuned_cpu_threads(), system_memory() / MEMORY_PER_JOB));
    g_autoptr(GArray) queue = plan_files(batch->units, batch->count, batch->alone, cores);
    g_autoptr(GPtrArray) running = g_ptr_array_new_with_free_func((GDestroyNotify)job_free);
    for (guint next = 0; next < queue->len || running->len;) {
        if (next < queue->len && running->len < cores) {
            const Span span = g_array_index(queue, Span, next);
            const Header header = choose_header(compiler, batch->units, span);
            const gboolean ready = compiler->precompiled[header];
            Job *started = ready ? start_file(compiler, batch, span, header, error)
                                 : start_precompiling(compiler, header, error);
            if (!started)
                return FALSE;
            started->data =
                g_memdup2(&(Product){ready ? span : (Span){0}, header}, sizeof(Product));
            next += ready;
            g_ptr_array_add(running, started);
            continue;
        }
        g_autoptr(Job) job = jobs_wait(running, compiler->abandoned, error);
        const Product *product = job ? job->data : NULL;
        if (!job || (product->span.count && !settle_file(compiler, job, batch, queue, error)))
            return FALSE;
        if (!product->span.count && job->succeeded)
            publish_precompiled(compiler, product->header);
    }
    return TRUE;
}

gboolean compile_library(const char *cc, const char *source, const char *path, GError **error) {
    g_autoptr(Folder) folder = folder_new(error);
    g_autoptr(Compiler) compiler = folder ? compiler_new(cc, folder->path, NULL, error) : NULL;
    CompileUnit unit = {.text = source};
    if (!compiler)
        return FALSE;
    /* Precompiling would not pay for one file. */
    compiler->intrinsics = HEADER_WHOLE;
    compiler->precompiled[HEADER_WHOLE] = TRUE;
    if (!compiler_build(compiler,
                        &(CompileBatch){&unit, 1, TRUE, DEFAULT_COMPILE_SECONDS, "library"}, error))
        return FALSE;
    g_autofree char *log = unit.log;
    g_autofree char *name = unit.library;
    if (!name)
        return worker_fail(error, WORKER_ERROR_PROBLEM, "the code does not compile:\n%s", log);
    g_autofree char *built = g_build_filename(folder->path, name, NULL);
    g_autofree char *bytes = NULL;
    gsize size;
    return g_file_get_contents(built, &bytes, &size, error) &&
           g_file_set_contents(path, bytes, (gssize)size, error);
}
