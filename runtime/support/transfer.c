/* Moving bytes between host and device. Where they share memory the buffer is mapped. Elsewhere
 * bytes pass through a pinned block, which moves them several times faster than pageable memory
 * does and lets a write return before the queue gets to it. */
#include "context.h"

#define TUNED_PINNED_BYTES ((size_t)32 << 20)
#define TUNED_PINNED_PIECE ((size_t)4 << 20) /* one is on the bus while the next is copied */

static int tuned_cl_enqueue_map(tuned_ctx *ctx, tuned_cl_mem buffer, size_t offset, size_t bytes,
                                uint64_t access, uint32_t blocking, void **data) {
    int code = 0;
    *data = bytes ? ctx->cl.api.EnqueueMapBuffer(ctx->cl.queue, buffer, blocking, access, offset,
                                                 bytes, 0, NULL, NULL, &code)
                  : NULL;
    if (code)
        *data = NULL;
    return tuned_cl_status(ctx, "clEnqueueMapBuffer", code);
}

int tuned_cl_map(tuned_ctx *ctx, tuned_cl_mem buffer, size_t offset, size_t bytes, uint64_t access,
                 void **data) {
    return tuned_cl_enqueue_map(ctx, buffer, offset, bytes, access, 1, data);
}

int tuned_cl_map_to_write(tuned_ctx *ctx, struct _cl_mem *buffer, size_t offset, size_t bytes,
                          void **data) {
    return tuned_cl_map(ctx, buffer, offset, bytes, TUNED_CL_MAP_WRITE_INVALIDATE_REGION, data);
}

int tuned_cl_unmap(tuned_ctx *ctx, struct _cl_mem *buffer, void *data) {
    if (!data)
        return TUNED_OK;
    const int code = ctx->cl.api.EnqueueUnmapMemObject(ctx->cl.queue, buffer, data, 0, NULL, NULL);
    return tuned_cl_status(ctx, "clEnqueueUnmapMemObject", code);
}

int tuned_cl_wait(tuned_ctx *ctx) {
    tuned_cl *cl = &ctx->cl;
    int status = tuned_cl_status(ctx, "clFinish", cl->api.Finish(cl->queue));
    for (int index = 0; index < cl->arrival_count; index++) {
        const tuned_cl_arrival *arrival = &cl->arrivals[index];
        if (!status) {
            tuned_copy_bytes(ctx, arrival->to, arrival->from, arrival->bytes);
            cl->deliveries++;
        }
        const int unmapped =
            arrival->mapped ? tuned_cl_unmap(ctx, arrival->mapped, arrival->from) : TUNED_OK;
        status = status ? status : unmapped;
    }
    cl->arrival_count = cl->queued = 0;
    cl->pinned_used = 0;
    cl->unflushed_work = 0;
    return status;
}

/* The space is the caller's until the queue next finishes. */
static int tuned_cl_take_pinned(tuned_ctx *ctx, size_t bytes, void **space) {
    tuned_cl *cl = &ctx->cl;
    int status =
        cl->pinned ? TUNED_OK : tuned_cl_create_buffer(ctx, TUNED_PINNED_BYTES, 1, &cl->pinned);
    if (!status && !cl->pinned_data)
        status = tuned_cl_map(ctx, cl->pinned, 0, TUNED_PINNED_BYTES,
                              TUNED_CL_MAP_READ | TUNED_CL_MAP_WRITE, &cl->pinned_data);
    if (!status && cl->pinned_used + bytes > TUNED_PINNED_BYTES)
        status = tuned_cl_wait(ctx);
    if (status)
        return status;
    *space = (char *)cl->pinned_data + cl->pinned_used;
    cl->pinned_used += (size_t)tuned_round_up((int64_t)bytes, 256);
    return TUNED_OK;
}

int tuned_cl_write(tuned_ctx *ctx, tuned_cl_mem buffer, size_t offset, const void *data,
                   size_t bytes) {
    const tuned_cl *cl = &ctx->cl;
    void *space = NULL;
    int status = TUNED_OK;
    if (cl->limits.shared_memory) {
        if ((status = tuned_cl_map_to_write(ctx, buffer, offset, bytes, &space)))
            return status;
        tuned_copy_bytes(ctx, space, data, bytes);
        return tuned_cl_unmap(ctx, buffer, space);
    }
    for (size_t done = 0; done < bytes && !status; done += TUNED_PINNED_PIECE) {
        const size_t piece = (size_t)tuned_min((int64_t)(bytes - done), TUNED_PINNED_PIECE);
        if ((status = tuned_cl_take_pinned(ctx, piece, &space)))
            break;
        tuned_copy_bytes(ctx, space, (const char *)data + done, piece);
        int code = cl->api.EnqueueWriteBuffer(cl->queue, buffer, 0, offset + done, piece, space, 0,
                                              NULL, NULL);
        if (!code && done + piece < bytes)
            code = cl->api.Flush(cl->queue);
        status = tuned_cl_status(ctx, "clEnqueueWriteBuffer", code);
    }
    return status;
}

int tuned_cl_read(tuned_ctx *ctx, tuned_cl_mem buffer, size_t offset, void *data, size_t bytes) {
    tuned_cl *cl = &ctx->cl;
    const size_t step = cl->limits.shared_memory ? bytes : TUNED_PINNED_BYTES;
    for (size_t done = 0; done < bytes; done += step) {
        const size_t piece = (size_t)tuned_min((int64_t)(bytes - done), (int64_t)step);
        tuned_cl_arrival arrival = {(char *)data + done, NULL, piece, NULL};
        int status;
        if (cl->limits.shared_memory) {
            arrival.mapped = buffer;
            status = tuned_cl_enqueue_map(ctx, buffer, offset, bytes, TUNED_CL_MAP_READ, 0,
                                          &arrival.from);
        } else if (!(status = tuned_cl_take_pinned(ctx, piece, &arrival.from))) {
            status = tuned_cl_status(ctx, "clEnqueueReadBuffer",
                                     cl->api.EnqueueReadBuffer(cl->queue, buffer, 0, offset + done,
                                                               piece, arrival.from, 0, NULL, NULL));
        }
        if (status)
            return status;
        cl->arrivals[cl->arrival_count++] = arrival;
    }
    return TUNED_OK;
}
