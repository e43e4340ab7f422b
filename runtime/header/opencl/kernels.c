/* Building OpenCL programs on first use, and keeping their kernels. */
#include "runtime/header/opencl/device.h"

static int tuned_cl_build_failure(tuned_ctx *ctx, tuned_cl_program_id program, int code) {
    const tuned_cl *cl = ctx->cl;
    size_t size = 0;
    cl->api.GetProgramBuildInfo(program, cl->device, TUNED_CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = (char *)tuned_alloc(ctx, size + 1);
    if (log) {
        memset(log, 0, size + 1);
        cl->api.GetProgramBuildInfo(program, cl->device, TUNED_CL_PROGRAM_BUILD_LOG, size, log,
                                    NULL);
    }
    tuned_explain(ctx, "clBuildProgram failed with OpenCL error %d: %s", code, log ? log : "");
    tuned_dealloc(ctx, log);
    return TUNED_ERROR_BUILD;
}

static int tuned_cl_compile(tuned_ctx *ctx, const tuned_cl_program *source,
                            tuned_cl_kernel *entry) {
    const tuned_cl *cl = ctx->cl;
    int code = 0;
    entry->is_from_binary = 0;
    entry->program =
        cl->api.CreateProgramWithSource(cl->context, (uint32_t)source->line_count,
                                        (const char **)(uintptr_t)source->lines, NULL, &code);
    if (code)
        return tuned_cl_status(ctx, "clCreateProgramWithSource", code);
    code = cl->api.BuildProgram(entry->program, 1, &cl->device, entry->source_options, NULL, NULL);
    return code ? tuned_cl_build_failure(ctx, entry->program, code) : TUNED_OK;
}

/* Takes the program from another kernel of it, else from the cache folder, else from source. */
static int tuned_cl_find_program(tuned_ctx *ctx, const tuned_cl_program *source, uint64_t key,
                                 tuned_cl_kernel *entry) {
    const tuned_cl *cl = ctx->cl;
    for (const tuned_cl_kernel *other = cl->kernels; other; other = other->next) {
        if (other->program_id == entry->program_id &&
            !strcmp(other->source_options, entry->source_options)) {
            entry->program = other->program;
            entry->is_from_binary = other->is_from_binary;
            return tuned_cl_status(ctx, "clRetainProgram", cl->api.RetainProgram(other->program));
        }
    }
    entry->program = tuned_cl_load_binary(ctx, key, entry->options);
    entry->is_from_binary = entry->program != NULL;
    return entry->program ? TUNED_OK : tuned_cl_compile(ctx, source, entry);
}

static int tuned_cl_create_kernel(tuned_ctx *ctx, const tuned_cl_program *source,
                                  tuned_cl_kernel *entry) {
    const tuned_cl *cl = ctx->cl;
    const uint64_t key =
        ctx->shared->cache_folder ? tuned_cl_binary_key(cl, source, entry->source_options) : 0;
    int status = tuned_cl_find_program(ctx, source, key, entry), code = 0;
    if (!status)
        entry->kernel = cl->api.CreateKernel(entry->program, entry->name, &code);
    if (code && entry->is_from_binary) {
        cl->api.ReleaseProgram(entry->program);
        if (!(status = tuned_cl_compile(ctx, source, entry)))
            entry->kernel = cl->api.CreateKernel(entry->program, entry->name, &code);
    }
    if (status)
        return status;
    if (code)
        return TUNED_FAIL(ctx, TUNED_ERROR_BUILD, "clCreateKernel(%s) failed with OpenCL error %d",
                          entry->name, code);
    /* A driver may generate a kernel's code only now, so each one may add to the binary. */
    if (!entry->is_from_binary)
        tuned_cl_save_binary(ctx, key, entry->program);
    return TUNED_OK;
}

static void tuned_cl_free_kernel(tuned_ctx *ctx, tuned_cl_kernel *entry) {
    if (entry->kernel)
        ctx->cl->api.ReleaseKernel(entry->kernel);
    if (entry->program)
        ctx->cl->api.ReleaseProgram(entry->program);
    tuned_dealloc(ctx, entry);
}

static int tuned_cl_add_kernel(tuned_ctx *ctx, const tuned_cl_launch *launch, const char *options,
                               int registers) {
    tuned_cl *cl = ctx->cl;
    char suffix[48] = "";
    if (registers)
        snprintf(suffix, sizeof suffix, " -fregister-allocation=%d", registers);
    const size_t options_size = strlen(options) + 1, name_size = strlen(launch->kernel) + 1;
    const size_t source_options_size = options_size + strlen(suffix);
    tuned_cl_kernel *entry = (tuned_cl_kernel *)tuned_alloc(
        ctx, sizeof *entry + options_size + name_size + source_options_size);
    if (!entry)
        return TUNED_FAIL(ctx, TUNED_ERROR_MEMORY, "no memory for a kernel");
    memset(entry, 0, sizeof *entry);
    char *texts = (char *)(entry + 1), *source_options = texts + options_size + name_size;
    snprintf(source_options, source_options_size, "%s%s", options, suffix);
    entry->program_id = launch->program->id;
    entry->registers = registers;
    entry->options = (const char *)memcpy(texts, options, options_size);
    entry->name = (const char *)memcpy(texts + options_size, launch->kernel, name_size);
    entry->source_options = source_options;

    const int status = tuned_cl_create_kernel(ctx, launch->program, entry);
    if (status) {
        tuned_cl_free_kernel(ctx, entry);
        return status;
    }
    cl->api.GetKernelWorkGroupInfo(entry->kernel, cl->device, TUNED_CL_KERNEL_LOCAL_MEM_SIZE,
                                   sizeof entry->local_memory, &entry->local_memory, NULL);
    entry->next = cl->kernels;
    cl->kernels = entry;
    return TUNED_OK;
}

int tuned_cl_fetch_kernel(tuned_ctx *ctx, const tuned_cl_launch *launch) {
    const char *options = launch->options ? launch->options : "";
    const int registers =
        ctx->cl->scheduling & TUNED_CL_SCHEDULING_REGISTERS ? launch->schedule.registers : 0;
    for (tuned_cl_kernel **link = &ctx->cl->kernels; *link; link = &(*link)->next) {
        tuned_cl_kernel *entry = *link;
        if (entry->program_id == launch->program->id && !strcmp(entry->name, launch->kernel) &&
            entry->registers == registers && !strcmp(entry->options, options)) {
            *link = entry->next;
            entry->next = ctx->cl->kernels;
            ctx->cl->kernels = entry;
            return TUNED_OK;
        }
    }
    return tuned_cl_add_kernel(ctx, launch, options, registers);
}

void tuned_cl_drop_kernels(tuned_ctx *ctx) {
    while (ctx->cl->kernels) {
        tuned_cl_kernel *entry = ctx->cl->kernels;
        ctx->cl->kernels = entry->next;
        tuned_cl_free_kernel(ctx, entry);
    }
}
