/* Moving bytes between host and device. Where they share memory, either the buffer is mapped or the
 * driver copies, whichever measures faster: mapping is free in some drivers, and in others is one
 * more copy. Elsewhere bytes pass through a pinned block, which moves them several times faster
 * than pageable memory does and lets a write return before the queue gets to it. */
#include "runtime/header/opencl/device.h"
#include "runtime/header/threads/pool.h"

#define TUNED_PINNED_BYTES ((size_t)32 << 20)
#define TUNED_PINNED_PIECE ((size_t)4 << 20) /* one is on the bus while the next is copied */
#define TUNED_TRIAL_BYTES ((size_t)1 << 20)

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

static int tuned_cl_deliver(tuned_ctx *ctx, const tuned_cl_arrival *arrival) {
    tuned_cl *cl = ctx->cl;
    cl->deliveries++;
    if (arrival->way == TUNED_WAY_COPY)
        return tuned_cl_status(ctx, "clEnqueueReadBuffer",
                               cl->api.EnqueueReadBuffer(cl->queue, arrival->buffer, 1,
                                                         arrival->offset, arrival->bytes,
                                                         arrival->to, 0, NULL, NULL));
    tuned_copy_bytes(ctx, arrival->to, arrival->from, arrival->bytes);
    return TUNED_OK;
}

int tuned_cl_wait(tuned_ctx *ctx) {
    tuned_cl *cl = ctx->cl;
    int status = tuned_cl_status(ctx, "clFinish", cl->api.Finish(cl->queue));
    for (int index = 0; index < cl->arrival_count; index++) {
        const tuned_cl_arrival *arrival = &cl->arrivals[index];
        if (!status)
            status = tuned_cl_deliver(ctx, arrival);
        const int unmapped = arrival->way == TUNED_WAY_MAP
                                 ? tuned_cl_unmap(ctx, arrival->buffer, arrival->from)
                                 : TUNED_OK;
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

static int tuned_cl_write_by(tuned_ctx *ctx, tuned_cl_way way, tuned_cl_mem buffer, size_t offset,
                             const void *data, size_t bytes) {
    const tuned_cl *cl = ctx->cl;
    void *space = NULL;
    int status = TUNED_OK;
    if (way == TUNED_WAY_COPY && bytes)
        return tuned_cl_status(
            ctx, "clEnqueueWriteBuffer",
            cl->api.EnqueueWriteBuffer(cl->queue, buffer, 1, offset, bytes, data, 0, NULL, NULL));
    if (way == TUNED_WAY_MAP) {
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

static int tuned_cl_read_by(tuned_ctx *ctx, tuned_cl_way way, tuned_cl_mem buffer, size_t offset,
                            void *data, size_t bytes) {
    tuned_cl *cl = ctx->cl;
    const size_t step = way == TUNED_WAY_PINNED ? TUNED_PINNED_BYTES : bytes;
    for (size_t done = 0; done < bytes; done += step) {
        const size_t piece = (size_t)tuned_min((int64_t)(bytes - done), (int64_t)step);
        tuned_cl_arrival arrival = {way, buffer, offset + done, piece, (char *)data + done, NULL};
        int status = TUNED_OK;
        if (way == TUNED_WAY_MAP)
            status = tuned_cl_enqueue_map(ctx, buffer, offset, bytes, TUNED_CL_MAP_READ, 0,
                                          &arrival.from);
        else if (way == TUNED_WAY_PINNED &&
                 !(status = tuned_cl_take_pinned(ctx, piece, &arrival.from)))
            status = tuned_cl_status(ctx, "clEnqueueReadBuffer",
                                     cl->api.EnqueueReadBuffer(cl->queue, buffer, 0, offset + done,
                                                               piece, arrival.from, 0, NULL, NULL));
        if (status)
            return status;
        cl->arrivals[cl->arrival_count++] = arrival;
    }
    return TUNED_OK;
}

/* The seconds of the fastest of a few transfers, or infinity if one fails. */
static double tuned_cl_time_way(tuned_ctx *ctx, tuned_cl_way way, int writes, tuned_cl_mem buffer,
                                void *data) {
    double fastest = INFINITY;
    for (int trial = 0; trial < 3; trial++) {
        const uint64_t start = tuned_nanoseconds();
        const int status = writes ? tuned_cl_write_by(ctx, way, buffer, 0, data, TUNED_TRIAL_BYTES)
                                  : tuned_cl_read_by(ctx, way, buffer, 0, data, TUNED_TRIAL_BYTES);
        if (tuned_cl_wait(ctx) || status)
            return INFINITY;
        const double seconds = (double)(tuned_nanoseconds() - start) / 1e9;
        fastest = seconds < fastest ? seconds : fastest;
    }
    return fastest;
}

/* A copy has to lead by a fifth, so that noise does not make one process choose unlike the next. */
static tuned_cl_way tuned_cl_faster_way(tuned_ctx *ctx, int writes, tuned_cl_mem buffer,
                                        void *data) {
    const double copying = tuned_cl_time_way(ctx, TUNED_WAY_COPY, writes, buffer, data);
    const double mapping = tuned_cl_time_way(ctx, TUNED_WAY_MAP, writes, buffer, data);
    return copying < 0.8 * mapping ? TUNED_WAY_COPY : TUNED_WAY_MAP;
}

/* To a processor, a mapping is the buffer itself. */
static void tuned_cl_measure_ways(tuned_ctx *ctx) {
    tuned_cl *cl = ctx->cl;
    cl->write_way = cl->read_way = TUNED_WAY_MAP;
    void *data =
        tuned_cl_is_processor(&cl->api, cl->device) ? NULL : tuned_alloc(ctx, TUNED_TRIAL_BYTES);
    tuned_cl_mem buffer = NULL;
    if (data && !tuned_cl_create_buffer(ctx, TUNED_TRIAL_BYTES, 1, &buffer)) {
        const int64_t deliveries = cl->deliveries; /* those here change no tensor */
        memset(data, 0, TUNED_TRIAL_BYTES);
        cl->write_way = tuned_cl_faster_way(ctx, 1, buffer, data);
        cl->read_way = tuned_cl_faster_way(ctx, 0, buffer, data);
        cl->deliveries = deliveries;
    }
    tuned_cl_dealloc(ctx, buffer);
    tuned_dealloc(ctx, data);
}

static tuned_cl_way tuned_cl_choose_way(tuned_ctx *ctx, int writes) {
    const tuned_cl *cl = ctx->cl;
    if (!cl->limits.shared_memory)
        return TUNED_WAY_PINNED;
    if (cl->write_way == TUNED_WAY_UNKNOWN)
        tuned_cl_measure_ways(ctx);
    return writes ? cl->write_way : cl->read_way;
}

int tuned_cl_write(tuned_ctx *ctx, tuned_cl_mem buffer, size_t offset, const void *data,
                   size_t bytes) {
    return tuned_cl_write_by(ctx, tuned_cl_choose_way(ctx, 1), buffer, offset, data, bytes);
}

int tuned_cl_read(tuned_ctx *ctx, tuned_cl_mem buffer, size_t offset, void *data, size_t bytes) {
    return tuned_cl_read_by(ctx, tuned_cl_choose_way(ctx, 0), buffer, offset, data, bytes);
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
        const size_t offset = (size_t)(units->offset + piece.first * units->bytes);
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
