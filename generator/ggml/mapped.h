/* One copy of a matrix for both the processor and a device that shares its memory. It has the
 * processor's layout, in a buffer that stays mapped for reading, which OpenCL lets kernels read
 * too. For each product the device copies it into a working buffer in its own layout, so that each
 * side runs the kernels that were tuned for it.
 *
 * This is a part of matrix.c, since it needs the inside of the header. */
#ifndef MAPPED_H
#define MAPPED_H

#include "formats.h"

enum { PROBE_BYTES = 256 << 10, REARRANGE_GROUP = 64 };

/* These are for the thread whose turn it is on the device. */
static enum { MAPPING_UNTRIED, MAPPING_WORKS, MAPPING_FAILS } mapping_state;
static tuned_cl_block rearranged;
static int64_t mapped_count;

static size_t panels_bytes(const Panels *panels, int64_t rows, int64_t cols) {
    return panels->rows ? (size_t)(tuned_div_up(rows, panels->rows) * (cols / panels->block_cols) *
                                   panels->block_bytes)
                        : 0;
}

/* Makes *ctx the calling thread's own, with the turn until tuned_end. */
static bool take_turn(tuned_ctx **ctx) {
    if (tuned_begin(ctx, *ctx))
        return false;
    tuned_claim_turn(*ctx);
    return true;
}

static void unmap_and_free(tuned_ctx *ctx, tuned_cl_mem buffer, void *mapping) {
    if (!tuned_driver_is_lost() && !tuned_cl_unmap(ctx, buffer, mapping))
        tuned_cl_wait(ctx);
    tuned_cl_dealloc(ctx, buffer);
}

static void *map_a_copy(tuned_ctx *ctx, tuned_cl_mem *buffer, const void *data, size_t bytes) {
    void *mapping = NULL;
    if (!tuned_cl_alloc(ctx, bytes, buffer) && !tuned_cl_write(ctx, *buffer, 0, data, bytes) &&
        !tuned_cl_map(ctx, *buffer, 0, bytes, TUNED_CL_MAP_READ, &mapping))
        return mapping;
    tuned_cl_dealloc(ctx, *buffer);
    *buffer = NULL;
    return NULL;
}

static uint64_t nanoseconds_to_read(const volatile uint64_t *words) {
    uint64_t least = UINT64_MAX;
    for (int trial = 0; trial < 8; trial++) {
        const uint64_t start = tuned_nanoseconds();
        for (size_t i = 0; i < PROBE_BYTES / sizeof *words; i++)
            (void)words[i];
        const uint64_t taken = tuned_nanoseconds() - start;
        least = taken < least ? taken : least;
    }
    return least;
}

/* A driver may map a copy of a buffer, or memory that the processor does not cache. Only the buffer
 * itself can show a write that comes after the mapping. Returns what is wrong, or NULL. */
static const char *try_mapping(tuned_ctx *ctx) {
    const tuned_cl *cl = ctx->cl;
    if (!cl->limits.shared_memory)
        return "it has memory of its own";
    uint64_t *zeros = calloc(1, PROBE_BYTES), mark = 1;
    tuned_cl_mem buffer = NULL;
    uint64_t *mapping = zeros ? map_a_copy(ctx, &buffer, zeros, PROBE_BYTES) : NULL;
    const char *fault = NULL;
    if (!mapping)
        fault = tuned_reason(ctx);
    else if (cl->api.EnqueueWriteBuffer(cl->queue, buffer, 1, 0, sizeof mark, &mark, 0, NULL,
                                        NULL) ||
             tuned_cl_wait(ctx) || *(volatile uint64_t *)mapping != mark)
        fault = "its driver maps a copy of a buffer";
    else if (nanoseconds_to_read(mapping) > 4 * nanoseconds_to_read(zeros))
        fault = "its buffers are slow to read";
    unmap_and_free(ctx, buffer, mapping);
    free(zeros);
    return fault;
}

/* Returns the mapping of a new buffer with these bytes, or NULL. */
static void *mapped_new(tuned_ctx *ctx, tuned_cl_mem *buffer, const void *data, size_t bytes) {
    if (!take_turn(&ctx))
        return NULL;
    if (mapping_state == MAPPING_UNTRIED) {
        const char *fault = try_mapping(ctx);
        if (fault)
            LOG_WARNING("the OpenCL device cannot share the processor's weights: %s\n", fault);
        mapping_state = fault ? MAPPING_FAILS : MAPPING_WORKS;
    }
    /* Kernels count bytes in 32 bits, and the device's layout may be a little larger. */
    void *mapping = mapping_state == MAPPING_WORKS && bytes < INT32_MAX / 2
                        ? map_a_copy(ctx, buffer, data, bytes)
                        : NULL;
    mapped_count += mapping != NULL;
    tuned_end(ctx, TUNED_OK);
    return mapping;
}

static void mapped_free(tuned_ctx *ctx, tuned_cl_mem buffer, void *mapping) {
    if (!take_turn(&ctx))
        return;
    unmap_and_free(ctx, buffer, mapping);
    if (--mapped_count == 0) {
        tuned_cl_dealloc(ctx, rearranged.buffer);
        rearranged.buffer = NULL;
    }
    tuned_end(ctx, TUNED_OK);
}

static int rearrange(tuned_ctx *ctx, const Panels *host, tuned_cl_mem buffer, int64_t rows,
                     int64_t cols) {
    const Panels *device = &panels_of_layout[host->twin];
    const int status = tuned_cl_grow(ctx, &rearranged, panels_bytes(device, rows, cols));
    const uint32_t row_count = (uint32_t)rows, blocks = (uint32_t)(cols / device->block_cols);
    const tuned_cl_launch launch = {
        .program = host->rearrange,
        .options = "",
        .kernel = "rearrange",
        .groups = {(size_t)tuned_div_up((int64_t)blocks * device->rows, REARRANGE_GROUP),
                   (size_t)tuned_div_up(rows, device->rows)},
        .group_size = {REARRANGE_GROUP, 1},
        .work = 4.0 * (double)(rows * cols)};
    const tuned_cl_arg args[] = {{sizeof buffer, &buffer},
                                 {sizeof buffer, &rearranged.buffer},
                                 {sizeof row_count, &row_count},
                                 {sizeof blocks, &blocks}};
    return status ? status : tuned_cl_run(ctx, &launch, args, 4);
}

static int run_on_rearranged(tuned_call *call, const tuned_variant *variant, int64_t rows) {
    const tuned_router *router = call->ctx->router;
    const tuned_op *op = &router->catalog->ops[0];
    unsigned char *state = &router->states[variant - router->catalog->variants];
    const int status =
        *state == TUNED_TRUSTED ? TUNED_OK : tuned_self_check(call->ctx, op, variant);
    if (status)
        return status;
    *state = TUNED_TRUSTED;
    device_matrix matrix = {.part_rows = rows, .part_count = 1, .parts = &rearranged.buffer};
    call->prepared = &matrix;
    return tuned_execute(call, variant->run, TUNED_DEVICE, op->roles);
}

/* Returns whether the device did the product. After it has failed once, it is not asked again. */
static bool mapped_multiply(tuned_call *call, const tuned_variant *variant, const Panels *host,
                            tuned_cl_mem buffer, int64_t rows, int64_t cols) {
    if (!take_turn(&call->ctx))
        return false;
    tuned_ctx *ctx = call->ctx;
    if (mapping_state == MAPPING_WORKS &&
        (rearrange(ctx, host, buffer, rows, cols) || run_on_rearranged(call, variant, rows))) {
        LOG_WARNING("the processor takes over from the OpenCL device: %s\n", tuned_reason(ctx));
        mapping_state = MAPPING_FAILS;
    }
    const bool is_done = mapping_state == MAPPING_WORKS;
    tuned_end(ctx, TUNED_OK);
    return is_done;
}

#endif
