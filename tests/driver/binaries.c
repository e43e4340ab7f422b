/* Program binaries, and what it costs to generate code, which waits for a program's first kernel.
 *
 *   MALI_TEST_BUILD_SECONDS=S   it takes that much processor time, or with the fault `idle-build`
 *                               sleeps that long
 *   MALI_TEST_BUILDS=FILE       it adds a line to this file
 *
 * A binary is the source, with the options and whether its code has been generated. The driver
 * aborts on a damaged one. With the fault `no-binaries`, no kernel can be made from a sound one. */
#include "tests/driver/driver.h"

#include <stdio.h>
#include <time.h>

typedef struct {
    char *source, *options;
    gboolean is_from_binary, has_code;
} Program;

static cl_icd_dispatch below;
static GHashTable *programs; /* a reused address is entered again */

static void program_free(void *data) {
    Program *program = data;
    g_free(program->source);
    g_free(program->options);
    g_free(program);
}

/* Its lines are a checksum of the rest, 0 or 1 for `has_code`, the options and the source. */
static char *binary_of(const Program *program) {
    g_autofree char *rest =
        g_strdup_printf("%d\n%s\n%s", program->has_code, program->options, program->source);
    return g_strdup_printf("%u\n%s", g_str_hash(rest), rest);
}

static cl_program create(cl_context context, Program program, cl_int *code) {
    cl_program made =
        below.clCreateProgramWithSource(context, 1, (const char **)&program.source, NULL, code);
    g_hash_table_insert(programs, made, g_memdup2(&program, sizeof program));
    return made;
}

static cl_program from_source(cl_context context, cl_uint count, const char **lines,
                              const size_t *lengths, cl_int *code) {
    return create(context, (Program){.source = joined_source(count, lines, lengths)}, code);
}

static cl_program from_binary(cl_context context, G_GNUC_UNUSED cl_uint count,
                              G_GNUC_UNUSED const cl_device_id *devices, const size_t *sizes,
                              const unsigned char **binaries, G_GNUC_UNUSED cl_int *statuses,
                              cl_int *code) {
    g_autofree char *text = g_strndup((const char *)binaries[0], sizes[0]);
    g_auto(GStrv) parts = g_strsplit(text, "\n", 4);
    if (g_strv_length(parts) != 4 ||
        g_ascii_strtoull(text, NULL, 10) != g_str_hash(strchr(text, '\n') + 1))
        abort();
    return create(context,
                  (Program){g_strdup(parts[3]), g_strdup(parts[2]), TRUE, *parts[1] == '1'}, code);
}

static cl_int build(cl_program id, cl_uint count, const cl_device_id *devices, const char *options,
                    void (*notify)(cl_program, void *), void *user) {
    Program *program = g_hash_table_lookup(programs, id);
    if (!program->is_from_binary) {
        g_free(program->options);
        program->options = g_strdup(options ? options : "");
    } else if (options && strstr(options, "-fregister-allocation")) {
        return CL_INVALID_BUILD_OPTIONS;
    }
    return below.clBuildProgram(id, count, devices, program->options, notify, user);
}

static double processor_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void generate_code(void) {
    const char *setting = g_getenv("MALI_TEST_BUILD_SECONDS"), *path = g_getenv("MALI_TEST_BUILDS");
    const double seconds = setting ? g_ascii_strtod(setting, NULL) : 0;
    if (fault_is_on("idle-build"))
        g_usleep((gulong)(seconds * G_USEC_PER_SEC));
    else
        for (const double end = processor_seconds() + seconds; processor_seconds() < end;)
            continue;
    FILE *log = path ? fopen(path, "a") : NULL;
    if (log) {
        fputs("built\n", log);
        fclose(log);
    }
}

static cl_kernel create_kernel(cl_program id, const char *name, cl_int *code) {
    Program *program = g_hash_table_lookup(programs, id);
    if (program->is_from_binary && fault_is_on("no-binaries")) {
        *code = CL_INVALID_PROGRAM_EXECUTABLE;
        return NULL;
    }
    if (!program->has_code)
        generate_code();
    program->has_code = TRUE;
    return below.clCreateKernel(id, name, code);
}

static cl_int program_info(cl_program id, cl_program_info name, size_t room, void *value,
                           size_t *written) {
    if (name != CL_PROGRAM_BINARY_SIZES && name != CL_PROGRAM_BINARIES)
        return below.clGetProgramInfo(id, name, room, value, written);
    g_autofree char *binary = binary_of(g_hash_table_lookup(programs, id));
    if (value && name == CL_PROGRAM_BINARY_SIZES)
        *(size_t *)value = strlen(binary);
    else if (value)
        memcpy(*(void **)value, binary, strlen(binary));
    if (written)
        *written = sizeof(size_t);
    return CL_SUCCESS;
}

void binaries_install(cl_icd_dispatch *table) {
    below = *table;
    programs = g_hash_table_new_full(NULL, NULL, NULL, program_free);
    table->clCreateProgramWithSource = from_source;
    table->clCreateProgramWithBinary = from_binary;
    table->clBuildProgram = build;
    table->clCreateKernel = create_kernel;
    table->clGetProgramInfo = program_info;
}
