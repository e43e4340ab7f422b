/* Building OpenCL programs on first use, and launching their kernels. */
#include "runtime/header/opencl/device.h"

typedef struct tuned_cl_kernel {
    struct tuned_cl_kernel *next;
    uint64_t program_id;
    const char *options, *name; /* in the same block */
    int registers, group_batch;
    tuned_cl_program_id program;
    tuned_cl_kernel_id kernel;
    uint64_t local_memory; /* what it declares, without its arguments */
} tuned_cl_kernel;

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

static int tuned_cl_build(tuned_ctx *ctx, const tuned_cl_program *source, tuned_cl_kernel *entry) {
    const tuned_cl *cl = ctx->cl;
    for (const tuned_cl_kernel *other = cl->kernels; other; other = other->next) {
        if (other->program_id == entry->program_id && other->registers == entry->registers &&
            !strcmp(other->options, entry->options)) {
            entry->program = other->program;
            return tuned_cl_status(ctx, "clRetainProgram", cl->api.RetainProgram(other->program));
        }
    }
    int code = 0;
    entry->program =
        cl->api.CreateProgramWithSource(cl->context, (uint32_t)source->line_count,
                                        (const char **)(uintptr_t)source->lines, NULL, &code);
    if (code)
        return tuned_cl_status(ctx, "clCreateProgramWithSource", code);
    const size_t size = strlen(entry->options) + 64;
    char *options = (char *)tuned_alloc(ctx, size);
    if (!options)
        return TUNED_FAIL(ctx, TUNED_ERROR_MEMORY, "no memory for a program");
    snprintf(options, size, entry->registers ? "%s -fregister-allocation=%d" : "%s", entry->options,
             entry->registers);
    code = cl->api.BuildProgram(entry->program, 1, &cl->device, options, NULL, NULL);
    tuned_dealloc(ctx, options);
    return code ? tuned_cl_build_failure(ctx, entry->program, code) : TUNED_OK;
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
    const size_t options_size = strlen(options) + 1, name_size = strlen(launch->kernel) + 1;
    tuned_cl_kernel *entry =
        (tuned_cl_kernel *)tuned_alloc(ctx, sizeof *entry + options_size + name_size);
    if (!entry)
        return TUNED_FAIL(ctx, TUNED_ERROR_MEMORY, "no memory for a kernel");
    memset(entry, 0, sizeof *entry);
    char *texts = (char *)(entry + 1);
    entry->program_id = launch->program->id;
    entry->registers = registers;
    entry->options = (const char *)memcpy(texts, options, options_size);
    entry->name = (const char *)memcpy(texts + options_size, launch->kernel, name_size);

    int status = tuned_cl_build(ctx, launch->program, entry), code = 0;
    if (!status)
        entry->kernel = cl->api.CreateKernel(entry->program, entry->name, &code);
    if (code)
        status = TUNED_FAIL(ctx, TUNED_ERROR_BUILD,
                            "clCreateKernel(%s) failed with OpenCL error %d", entry->name, code);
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

/* Leaves the launch's kernel first in the list, where the next call finds it soonest. */
static int tuned_cl_fetch_kernel(tuned_ctx *ctx, const tuned_cl_launch *launch) {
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

static int tuned_cl_set_arguments(tuned_ctx *ctx, const tuned_cl_kernel *entry,
                                  const tuned_cl_arg *args, int count) {
    const tuned_cl *cl = ctx->cl;
    uint64_t local_memory = entry->local_memory;
    for (int index = 0; index < count; index++) {
        const int code = cl->api.SetKernelArg(entry->kernel, (uint32_t)index, args[index].size,
                                              args[index].value);
        if (code)
            return TUNED_FAIL(ctx, TUNED_ERROR_LAUNCH,
                              "clSetKernelArg(%s, %d) failed with OpenCL error %d", entry->name,
                              index, code);
        if (!args[index].value)
            local_memory += args[index].size;
    }
    if (local_memory > (uint64_t)cl->limits.local_memory)
        return TUNED_FAIL(ctx, TUNED_ERROR_LAUNCH,
                          "%s needs %llu bytes of local memory; the device has %lld", entry->name,
                          (unsigned long long)local_memory, (long long)cl->limits.local_memory);
    return TUNED_OK;
}

static int tuned_cl_set_group_batch(tuned_ctx *ctx, tuned_cl_kernel *entry, int group_batch) {
    const tuned_cl *cl = ctx->cl;
    if (entry->group_batch == group_batch || !(cl->scheduling & TUNED_CL_SCHEDULING_BATCH_SIZE))
        return TUNED_OK;
    const uint32_t value = (uint32_t)group_batch;
    const int code = cl->api.SetKernelExecInfo(
        entry->kernel, TUNED_CL_KERNEL_WORKGROUP_BATCH_SIZE_ARM, sizeof value, &value);
    if (!code)
        entry->group_batch = group_batch;
    return tuned_cl_status(ctx, "clSetKernelExecInfo", code);
}

static int tuned_cl_enqueue(tuned_ctx *ctx, tuned_cl_kernel_id kernel, const size_t *offset,
                            const size_t *size, const size_t *group_size) {
    tuned_cl *cl = ctx->cl;
    if (cl->queue_depth && cl->queued >= cl->queue_depth) {
        const int status = tuned_cl_wait(ctx);
        if (status)
            return status;
    }
    const int code = cl->api.EnqueueNDRangeKernel(cl->queue, kernel, group_size[2] ? 3 : 2, offset,
                                                  size, group_size, 0, NULL, NULL);
    if (code)
        return tuned_cl_status(ctx, "clEnqueueNDRangeKernel", code);
    cl->queued += cl->queue_depth != 0;
    cl->launches++;
    return TUNED_OK;
}

/* Each slice is flushed as a job of its own, since the driver's time limit is on jobs. */
static int tuned_cl_enqueue_slices(tuned_ctx *ctx, tuned_cl_kernel_id kernel,
                                   const tuned_cl_launch *launch) {
    const size_t *groups = launch->groups, *group_size = launch->group_size;
    const double all = (double)groups[0] * (double)groups[1];
    const int64_t allowed =
        tuned_max(1, (int64_t)(all * ctx->cl->limits.launch_work / launch->work));
    const int64_t columns = (int64_t)groups[0], rows = (int64_t)groups[1];
    const int64_t width = tuned_div_up(columns, tuned_div_up(columns, allowed));
    const int64_t height = tuned_div_up(rows, tuned_div_up(rows, allowed / width));

    for (int64_t row = 0; row < rows; row += height) {
        for (int64_t column = 0; column < columns; column += width) {
            const size_t offset[3] = {(size_t)column * group_size[0], (size_t)row * group_size[1]};
            const size_t size[3] = {(size_t)tuned_min(width, columns - column) * group_size[0],
                                    (size_t)tuned_min(height, rows - row) * group_size[1],
                                    groups[2] * group_size[2]};
            int status = tuned_cl_enqueue(ctx, kernel, offset, size, group_size);
            if (!status)
                status = tuned_cl_status(ctx, "clFlush", ctx->cl->api.Flush(ctx->cl->queue));
            if (status)
                return status;
        }
    }
    return TUNED_OK;
}

int tuned_cl_run(tuned_ctx *ctx, const tuned_cl_launch *launch, const tuned_cl_arg *args,
                 int count) {
    tuned_cl *cl = ctx->cl;
    const size_t *groups = launch->groups, *group_size = launch->group_size;
    if (!groups[0] || !groups[1] || (group_size[2] && !groups[2]))
        return TUNED_OK;
    const size_t items = group_size[0] * group_size[1] * (group_size[2] ? group_size[2] : 1);
    if (items > (size_t)cl->limits.max_group)
        return TUNED_FAIL(ctx, TUNED_ERROR_LAUNCH,
                          "%s needs work-groups of %zu; the device allows %lld", launch->kernel,
                          items, (long long)cl->limits.max_group);
    int status = tuned_cl_fetch_kernel(ctx, launch);
    if (!status)
        status = tuned_cl_set_arguments(ctx, cl->kernels, args, count);
    if (!status)
        status = tuned_cl_set_group_batch(ctx, cl->kernels, launch->schedule.group_batch);
    if (status)
        return status;

    /* Whole launches that pile up into one job count against the limit too. */
    if (cl->unflushed_work > 0 && cl->unflushed_work + launch->work > cl->limits.launch_work) {
        cl->unflushed_work = 0;
        if ((status = tuned_cl_status(ctx, "clFlush", cl->api.Flush(cl->queue))))
            return status;
    }
    if (launch->work > cl->limits.launch_work)
        return tuned_cl_enqueue_slices(ctx, cl->kernels->kernel, launch);
    cl->unflushed_work += launch->work;
    const size_t size[3] = {groups[0] * group_size[0], groups[1] * group_size[1],
                            groups[2] * group_size[2]};
    return tuned_cl_enqueue(ctx, cl->kernels->kernel, NULL, size, group_size);
}
