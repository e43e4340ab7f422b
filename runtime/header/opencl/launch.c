/* Launching kernels. */
#include "runtime/header/opencl/device.h"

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
