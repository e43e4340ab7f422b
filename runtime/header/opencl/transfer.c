/* Moving bytes between host and device. Where they share memory the buffer is mapped. Elsewhere
 * bytes pass through a pinned block, which moves them several times faster than pageable memory
 * does and lets a write return before the queue gets to it. */
#include "runtime/header/opencl/device.h"
#include "runtime/header/threads/pool.h"

#define TUNED_PINNED_BYTES ((size_t)32 << 20)
#define TUNED_PINNED_PIECE ((size_t)4 << 20) /* one is on the bus while the next is copied */

static int tuned_cl_enqueue_map(tuned_ctx *ctx, tuned_cl_mem buffer, size_t offset, size_t bytes,
                                uint64_t access, uint32_t blocking, void **data) {
    int code = 0;
    *data = bytes ? ctx->cl->api.EnqueueMapBuffer(ctx->cl->queue, buffer, blocking, access, offset,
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
    const int code =
        ctx->cl->api.EnqueueUnmapMemObject(ctx->cl->queue, buffer, data, 0, NULL, NULL);
    return tuned_cl_status(ctx, "clEnqueueUnmapMemObject", code);
}

int tuned_cl_wait(tuned_ctx *ctx) {
    tuned_cl *cl = ctx->cl;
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
    tuned_cl *cl = ctx->cl;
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

static int tuned_cl_send_pinned(tuned_ctx *ctx, tuned_cl_mem buffer, size_t offset,
                                const void *space, size_t bytes, int more_follows) {
    const tuned_cl *cl = ctx->cl;
    int code =
        cl->api.EnqueueWriteBuffer(cl->queue, buffer, 0, offset, bytes, space, 0, NULL, NULL);
    if (!code && more_follows)
        code = cl->api.Flush(cl->queue);
    return tuned_cl_status(ctx, "clEnqueueWriteBuffer", code);
}

int tuned_cl_write(tuned_ctx *ctx, tuned_cl_mem buffer, size_t offset, const void *data,
                   size_t bytes) {
    void *space = NULL;
    int status = TUNED_OK;
    if (ctx->cl->limits.shared_memory) {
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
        status =
            tuned_cl_send_pinned(ctx, buffer, offset + done, space, piece, done + piece < bytes);
    }
    return status;
}

int tuned_cl_read(tuned_ctx *ctx, tuned_cl_mem buffer, size_t offset, void *data, size_t bytes) {
    tuned_cl *cl = ctx->cl;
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

/* The units that the host can reach at one time, of which a task takes `run`. */
typedef struct tuned_piece {
    const tuned_cl_units *units;
    int64_t first, count, run;
    void *data;
} tuned_piece;

static void tuned_visit_run(void *job, int64_t task, int thread) {
    const tuned_piece *piece = (const tuned_piece *)job;
    const tuned_cl_units *units = piece->units;
    const int64_t skipped = task * piece->run;
    units->visit(units->job, piece->first + skipped, tuned_min(piece->run, piece->count - skipped),
                 (char *)piece->data + skipped * units->bytes, thread);
}

static int tuned_cl_visit_units(tuned_ctx *ctx, const tuned_cl_units *units, int writes) {
    if (units->bytes == 0)
        return TUNED_OK;
    const int pins =
        writes && !ctx->cl->limits.shared_memory && units->bytes <= (int64_t)TUNED_PINNED_PIECE;
    const uint64_t access = writes ? TUNED_CL_MAP_WRITE_INVALIDATE_REGION : TUNED_CL_MAP_READ;
    const int64_t step = tuned_max(1, (int64_t)TUNED_PINNED_PIECE / units->bytes);
    const int threads = tuned_threads(ctx);
    tuned_piece piece = {units, 0, 0, tuned_div_up(step, 4 * (int64_t)threads), NULL};
    int status = TUNED_OK;
    for (; piece.first < units->count && !status; piece.first += step) {
        piece.count = tuned_min(step, units->count - piece.first);
        const size_t offset = (size_t)(piece.first * units->bytes);
        const size_t bytes = (size_t)(piece.count * units->bytes);
        status = pins ? tuned_cl_take_pinned(ctx, bytes, &piece.data)
                      : tuned_cl_map(ctx, units->buffer, offset, bytes, access, &piece.data);
        if (status)
            break;
        tuned_parallel(ctx, threads, tuned_div_up(piece.count, piece.run), tuned_visit_run, &piece);
        status = pins ? tuned_cl_send_pinned(ctx, units->buffer, offset, piece.data, bytes, 1)
                      : tuned_cl_unmap(ctx, units->buffer, piece.data);
    }
    return status;
}

int tuned_cl_write_units(tuned_ctx *ctx, const tuned_cl_units *units) {
    return tuned_cl_visit_units(ctx, units, 1);
}

int tuned_cl_read_units(tuned_ctx *ctx, const tuned_cl_units *units) {
    return tuned_cl_visit_units(ctx, units, 0);
}
