/* The buffers, images and samplers of kernels that take no offsets. A context keeps them from call
 * to call, since making one costs more than most launches. */
#include "runtime/header/opencl/device.h"

enum { TUNED_CL_INVALID_IMAGE_SIZE = -40 };

typedef enum tuned_cl_kind { TUNED_CL_BUFFER, TUNED_CL_IMAGE, TUNED_CL_SAMPLER } tuned_cl_kind;

struct tuned_cl_spare {
    struct tuned_cl_spare *next;
    tuned_cl_kind kind;
    int key; /* an array's index, or a sampler's settings */
    tuned_cl_block block;
    tuned_cl_pixels pixels;
    struct _cl_sampler *sampler;
};

static int tuned_cl_find_spare(tuned_ctx *ctx, tuned_cl_kind kind, int key,
                               struct tuned_cl_spare **found) {
    for (*found = ctx->cl->spares; *found; *found = (*found)->next)
        if ((*found)->kind == kind && (*found)->key == key)
            return TUNED_OK;
    struct tuned_cl_spare *spare = (struct tuned_cl_spare *)tuned_alloc(ctx, sizeof *spare);
    if (!spare)
        return TUNED_FAIL(ctx, TUNED_ERROR_MEMORY, "no memory for a kernel's argument");
    memset(spare, 0, sizeof *spare);
    spare->next = ctx->cl->spares;
    spare->kind = kind;
    spare->key = key;
    *found = ctx->cl->spares = spare;
    return TUNED_OK;
}

void tuned_cl_drop_spares(tuned_ctx *ctx) {
    while (ctx->cl->spares) {
        struct tuned_cl_spare *spare = ctx->cl->spares;
        ctx->cl->spares = spare->next;
        tuned_cl_dealloc(ctx, spare->block.buffer);
        if (spare->sampler && !tuned_driver_is_lost())
            ctx->cl->api.ReleaseSampler(spare->sampler);
        tuned_dealloc(ctx, spare);
    }
}

int tuned_cl_sampler(tuned_ctx *ctx, int is_normalized, uint32_t addressing, uint32_t filter,
                     struct _cl_sampler **sampler) {
    const int key = (int)(addressing << 16 | filter << 1) | (is_normalized != 0);
    struct tuned_cl_spare *spare;
    int code = 0;
    const int status = tuned_cl_find_spare(ctx, TUNED_CL_SAMPLER, key, &spare);
    if (status)
        return status;
    if (!spare->sampler)
        spare->sampler = ctx->cl->api.CreateSampler(ctx->cl->context, is_normalized != 0,
                                                    addressing, filter, &code);
    *sampler = spare->sampler;
    return tuned_cl_status(ctx, "clCreateSampler", code);
}

/* Copies between an array's own buffer or image, and the bytes at `offset` in another buffer. */
static int tuned_cl_move_array(tuned_ctx *ctx, const tuned_cl_array *array, tuned_cl_mem own,
                               tuned_cl_mem other, size_t offset, int is_inward) {
    const tuned_cl_api *api = &ctx->cl->api;
    const tuned_cl_queue queue = ctx->cl->queue;
    const size_t origin[3] = {0, 0, 0}, *region = array->pixels.size;
    if (!array->pixels.type)
        return tuned_cl_status(
            ctx, "clEnqueueCopyBuffer",
            api->EnqueueCopyBuffer(queue, is_inward ? other : own, is_inward ? own : other,
                                   is_inward ? offset : 0, is_inward ? 0 : offset, array->bytes, 0,
                                   NULL, NULL));
    if (is_inward)
        return tuned_cl_status(ctx, "clEnqueueCopyBufferToImage",
                               api->EnqueueCopyBufferToImage(queue, other, own, offset, origin,
                                                             region, 0, NULL, NULL));
    return tuned_cl_status(
        ctx, "clEnqueueCopyImageToBuffer",
        api->EnqueueCopyImageToBuffer(queue, own, other, origin, region, offset, 0, NULL, NULL));
}

/* Sets every bit of a new image. Its memory may hold an earlier variant's right results, which
 * would hide a pixel that this one leaves out. */
static int tuned_cl_spoil_image(tuned_ctx *ctx, const tuned_cl_array *array, tuned_cl_mem image) {
    tuned_cl_mem ones;
    int status = tuned_cl_alloc(ctx, array->bytes, &ones);
    if (!status)
        status = tuned_cl_set_bytes(ctx, ones, array->bytes, UINT32_MAX);
    if (!status)
        status = tuned_cl_move_array(ctx, array, image, ones, 0, 1);
    tuned_cl_dealloc(ctx, ones);
    return status;
}

static int tuned_cl_fit_image(tuned_ctx *ctx, const tuned_cl_array *array,
                              struct tuned_cl_spare *spare) {
    const tuned_cl_pixels *pixels = &array->pixels;
    if (spare->block.buffer && !memcmp(&spare->pixels, pixels, sizeof *pixels))
        return TUNED_OK;
    tuned_cl_dealloc(ctx, spare->block.buffer);
    tuned_cl_image_desc description;
    memset(&description, 0, sizeof description);
    description.type = (uint32_t)pixels->type;
    description.width = array->bytes ? pixels->size[0] : 1;
    description.height = array->bytes ? pixels->size[1] : 1;
    description.depth = array->bytes ? pixels->size[2] : 2;
    int code = 0;
    spare->pixels = *pixels;
    spare->block.buffer = ctx->cl->api.CreateImage(ctx->cl->context, TUNED_CL_MEM_READ_WRITE,
                                                   pixels->format, &description, NULL, &code);
    if (code == TUNED_CL_INVALID_IMAGE_SIZE) /* smaller calls may still fit */
        return TUNED_FAIL(ctx, TUNED_ERROR_MEMORY, "the device has no image of %zu x %zu x %zu",
                          pixels->size[0], pixels->size[1], pixels->size[2]);
    if (code || array->is_read || !array->bytes)
        return tuned_cl_status(ctx, "clCreateImage", code);
    return tuned_cl_spoil_image(ctx, array, spare->block.buffer);
}

/* An input that is also an output needs a copy, which is how the kernel was verified. */
static int tuned_cl_serves_as_it_is(const tuned_cl_array *arrays, int count, int index) {
    const tuned_cl_array *array = &arrays[index];
    if (!array->tensor || array->tensor->offset || array->pixels.type)
        return 0;
    for (int other = 0; other < count && !array->is_written; other++)
        if (arrays[other].tensor && arrays[other].is_written &&
            tuned_overlap(array->tensor, arrays[other].tensor))
            return 0;
    return 1;
}

static int tuned_cl_stand_in(tuned_ctx *ctx, const tuned_cl_array *array, int index,
                             tuned_cl_mem *object) {
    const tuned_cl_kind kind = array->pixels.type ? TUNED_CL_IMAGE : TUNED_CL_BUFFER;
    struct tuned_cl_spare *spare;
    int status = tuned_cl_find_spare(ctx, kind, index, &spare);
    if (!status)
        status = kind == TUNED_CL_IMAGE ? tuned_cl_fit_image(ctx, array, spare)
                                        : tuned_cl_grow(ctx, &spare->block, array->bytes);
    if (status)
        return status;
    *object = spare->block.buffer;
    if (!array->tensor || !array->is_read || !array->bytes)
        return TUNED_OK;
    return tuned_cl_move_array(ctx, array, *object, array->tensor->buffer, array->tensor->offset,
                               1);
}

int tuned_cl_open_arrays(tuned_ctx *ctx, const tuned_cl_array *arrays, int count,
                         struct _cl_mem **objects) {
    int status = TUNED_OK;
    for (int index = 0; index < count && !status; index++) {
        if (tuned_cl_serves_as_it_is(arrays, count, index))
            objects[index] = arrays[index].tensor->buffer;
        else
            status = tuned_cl_stand_in(ctx, &arrays[index], index, &objects[index]);
    }
    /* Only now has every input that shares an output's memory been copied. */
    for (int index = 0; index < count && !status; index++)
        if (arrays[index].is_zeroed && arrays[index].bytes)
            status = tuned_cl_set_bytes(ctx, objects[index], arrays[index].bytes, 0);
    return status;
}

int tuned_cl_close_arrays(tuned_ctx *ctx, const tuned_cl_array *arrays, int count,
                          struct _cl_mem *const *objects) {
    int status = TUNED_OK;
    for (int index = 0; index < count && !status; index++) {
        const tuned_cl_array *array = &arrays[index];
        if (array->tensor && array->is_written && array->bytes &&
            objects[index] != array->tensor->buffer)
            status = tuned_cl_move_array(ctx, array, objects[index], array->tensor->buffer,
                                         array->tensor->offset, 0);
    }
    return status;
}
