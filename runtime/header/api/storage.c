#include "runtime/header/api/storage.h"

#include "runtime/header/dispatch/router.h"
#include "runtime/header/threads/pool.h"

int tuned_admit(tuned_ctx *ctx, const tuned_tensor *tensor, int written, const char *name) {
    if (!tuned_well_formed(tensor))
        return TUNED_FAIL(ctx, TUNED_ERROR_ARGUMENT, "%s is not a valid tensor", name);
    if (written && tensor->flags & TUNED_READ_ONLY)
        return TUNED_FAIL(ctx, TUNED_ERROR_ARGUMENT, "%s is read-only", name);
    if (!tensor->buffer)
        return TUNED_OK;
    tuned_claim_turn(ctx);
    if (!tuned_cl_holds(ctx, tensor->buffer, tensor->offset, tuned_size(tensor)))
        return TUNED_FAIL(ctx, TUNED_ERROR_ARGUMENT, "%s is not on this context's device%s", name,
                          tuned_driver_is_lost() ? ": " TUNED_DRIVER_LOST : "");
    return TUNED_OK;
}

tuned_tensor tuned_borrow_buffer(tuned_ctx *ctx, struct _cl_mem *buffer, size_t offset,
                                 tuned_dtype type, int rank, const int64_t *dims) {
    if (!buffer || tuned_begin(&ctx, ctx))
        return tuned_invalid();
    tuned_tensor tensor;
    tuned_shape_tensor(&tensor, type, rank, dims);
    tensor.buffer = buffer;
    tensor.offset = offset;
    return tuned_end(ctx, tuned_admit(ctx, &tensor, 0, "the borrowed buffer")) ? tuned_invalid()
                                                                               : tensor;
}

void tuned_release(tuned_tensor *tensor) {
    if (!tensor)
        return;
    tuned_storage *storage = tensor->storage;
    *tensor = tuned_invalid();
    if (!storage || __atomic_sub_fetch(&storage->references, 1, __ATOMIC_ACQ_REL))
        return;
    tuned_ctx *ctx = storage->ctx;
    tuned_inherit(ctx);
    tuned_cl_dealloc(ctx, storage->buffer);
    tuned_dealloc(ctx, storage->data);
    tuned_dealloc(ctx, storage);
    tuned_let_go(ctx);
}

static tuned_place tuned_place_of(const tuned_tensor *tensor) {
    return tensor->buffer ? TUNED_DEVICE : TUNED_HOST;
}

int tuned_give_storage(tuned_ctx *ctx, tuned_tensor *tensor, tuned_place place) {
    tuned_storage contents = {ctx, 1, tuned_size(tensor), NULL, NULL};
    int status = TUNED_OK;
    if (place == TUNED_HOST)
        contents.data = tuned_alloc(ctx, contents.capacity);
    else if (place != TUNED_DEVICE)
        status = TUNED_FAIL(ctx, TUNED_ERROR_ARGUMENT, "a place is TUNED_HOST or TUNED_DEVICE");
    else if (!(status = tuned_require_device(ctx)))
        status = tuned_cl_alloc(ctx, contents.capacity, &contents.buffer);

    tuned_storage *storage = contents.data || contents.buffer
                                 ? (tuned_storage *)tuned_alloc(ctx, sizeof *storage)
                                 : NULL;
    if (!storage) {
        tuned_dealloc(ctx, contents.data);
        tuned_cl_dealloc(ctx, contents.buffer);
        memset(tensor, 0, sizeof *tensor);
        return status ? status
                      : TUNED_FAIL(ctx, TUNED_ERROR_MEMORY, "no memory for a tensor of %zu bytes",
                                   contents.capacity);
    }
    tuned_hold(ctx);
    *storage = contents;
    tensor->storage = storage;
    tensor->data = contents.data;
    tensor->buffer = contents.buffer;
    return TUNED_OK;
}

static int tuned_make(tuned_ctx *ctx, tuned_tensor *out, tuned_place place, tuned_dtype type,
                      int rank, const int64_t *dims) {
    const int status = tuned_shape_tensor(out, type, rank, dims);
    if (status)
        return TUNED_FAIL(ctx, status,
                          "a tensor needs a known type, a rank up to 8, and dims that are not "
                          "negative and do not overflow");
    return tuned_give_storage(ctx, out, place);
}

int tuned_uninitialized(tuned_ctx *ctx, tuned_tensor *out, tuned_place place, tuned_dtype type,
                        int rank, const int64_t *dims) {
    if (!out)
        return TUNED_ERROR_ARGUMENT;
    const int status = tuned_begin(&ctx, ctx);
    if (!status)
        return tuned_end(ctx, tuned_make(ctx, out, place, type, rank, dims));
    *out = tuned_invalid();
    return status;
}

int tuned_zeros(tuned_ctx *ctx, tuned_tensor *out, tuned_place place, tuned_dtype type, int rank,
                const int64_t *dims) {
    int status = tuned_uninitialized(ctx, out, place, type, rank, dims);
    if (!status && (status = tuned_fill(ctx, out, 0)))
        tuned_release(out);
    return status;
}

/* Copies the first `bytes` of tensors that do not overlap. */
int tuned_transfer(tuned_ctx *ctx, const tuned_tensor *to, const tuned_tensor *from, size_t bytes) {
    const tuned_cl *cl = ctx->cl;
    if (!bytes)
        return TUNED_OK;
    if (to->buffer && from->buffer)
        return tuned_cl_status(ctx, "clEnqueueCopyBuffer",
                               cl->api.EnqueueCopyBuffer(cl->queue, from->buffer, to->buffer,
                                                         from->offset, to->offset, bytes, 0, NULL,
                                                         NULL));
    if (to->buffer)
        return tuned_cl_write(ctx, to->buffer, to->offset, from->data, bytes);
    if (from->buffer) {
        const int status = tuned_cl_read(ctx, from->buffer, from->offset, to->data, bytes);
        const int waited = tuned_cl_wait(ctx);
        return status ? status : waited;
    }
    tuned_copy_bytes(ctx, to->data, from->data, bytes);
    return TUNED_OK;
}

int tuned_duplicate(tuned_ctx *ctx, tuned_tensor *out, tuned_place place,
                    const tuned_tensor *source) {
    int status = tuned_make(ctx, out, place, source->type, source->rank, source->dims);
    if (!status && (status = tuned_transfer(ctx, out, source, tuned_size(source))))
        tuned_release(out);
    return status;
}

int tuned_clone(tuned_ctx *ctx, tuned_tensor *out, tuned_place place, const tuned_tensor *source) {
    if (!out)
        return TUNED_ERROR_ARGUMENT;
    tuned_tensor clone = tuned_invalid();
    int status = tuned_begin(&ctx, ctx);
    if (!status) {
        status = tuned_admit(ctx, source, 0, "the source");
        status = tuned_end(ctx, status ? status : tuned_duplicate(ctx, &clone, place, source));
    }
    if (out == source && !status)
        tuned_release(out);
    if (out != source || !status)
        *out = clone;
    return status;
}

static int tuned_copy_tensor(tuned_ctx *ctx, const tuned_tensor *to, const tuned_tensor *from) {
    int status = tuned_admit(ctx, to, 1, "the destination");
    if (status || (status = tuned_admit(ctx, from, 0, "the source")))
        return status;
    if (to->type != from->type)
        return TUNED_FAIL(ctx, TUNED_ERROR_TYPE, "a copy needs tensors of one type");
    if (to->rank != from->rank ||
        memcmp(to->dims, from->dims, (size_t)to->rank * sizeof *to->dims) != 0)
        return TUNED_FAIL(ctx, TUNED_ERROR_SHAPE, "a copy needs tensors of one shape");
    if (!tuned_overlap(to, from))
        return tuned_transfer(ctx, to, from, tuned_size(to));
    return to->data == from->data && to->offset == from->offset
               ? TUNED_OK
               : TUNED_FAIL(ctx, TUNED_ERROR_OVERLAP, "a copy's tensors overlap in part");
}

int tuned_copy(tuned_ctx *ctx, const tuned_tensor *to, const tuned_tensor *from) {
    const int status = tuned_begin(&ctx, ctx);
    return status ? status : tuned_end(ctx, tuned_copy_tensor(ctx, to, from));
}

static int tuned_can_reuse(const tuned_tensor *tensor, size_t bytes) {
    const tuned_storage *storage = tensor->storage;
    return storage && __atomic_load_n(&storage->references, __ATOMIC_ACQUIRE) == 1 &&
           tensor->data == storage->data && !tensor->offset && bytes <= storage->capacity;
}

static int tuned_resize_tensor(tuned_ctx *ctx, tuned_tensor *tensor, int rank,
                               const int64_t *dims) {
    tuned_tensor resized;
    int status = tuned_admit(ctx, tensor, 1, "the tensor");
    if (status)
        return status;
    if (!tuned_shape_tensor(&resized, tensor->type, rank, dims) &&
        tuned_can_reuse(tensor, tuned_size(&resized))) {
        tensor->rank = rank;
        memcpy(tensor->dims, resized.dims, sizeof resized.dims);
        return TUNED_OK;
    }
    if ((status = tuned_make(ctx, &resized, tuned_place_of(tensor), tensor->type, rank, dims)))
        return status;
    const int64_t kept = tuned_min((int64_t)tuned_size(tensor), (int64_t)tuned_size(&resized));
    status = tuned_transfer(ctx, &resized, tensor, (size_t)kept);
    tuned_release(status ? &resized : tensor);
    if (!status)
        *tensor = resized;
    return status;
}

int tuned_resize(tuned_ctx *ctx, tuned_tensor *tensor, int rank, const int64_t *dims) {
    const int status = tuned_begin(&ctx, ctx);
    return status ? status : tuned_end(ctx, tuned_resize_tensor(ctx, tensor, rank, dims));
}

/* Returns whether the type can hold the value. */
static int tuned_encode(tuned_dtype type, double value, unsigned char element[8]) {
    if (type == TUNED_F64) {
        memcpy(element, &value, sizeof value);
        return 1;
    }
    if (type == TUNED_F32) {
        const float single = (float)value;
        memcpy(element, &single, sizeof single);
        return 1;
    }
    if (type == TUNED_F16) {
        const uint16_t half = tuned_to_half(value);
        memcpy(element, &half, sizeof half);
        return 1;
    }
    const int is_signed =
        type != TUNED_U8 && type != TUNED_U16 && type != TUNED_U32 && type != TUNED_U64;
    const double end = ldexp(1, 8 * (int)tuned_type_size(type) - is_signed);
    if (!(value >= (is_signed ? -end : 0) && value < end))
        return 0;
    const uint64_t whole = value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value;
    memcpy(element, &whole, sizeof whole);
    return value == floor(value);
}

/* Doubles what is filled up to a block that stays in cache, then repeats that. */
static void tuned_repeat(char *data, size_t bytes, const unsigned char *element, size_t size) {
    memcpy(data, element, size);
    for (size_t done = size; done < bytes;) {
        const int64_t block = tuned_min((int64_t)done, 16 << 10);
        const size_t piece = (size_t)tuned_min(block, (int64_t)(bytes - done));
        memcpy(data + done, data, piece);
        done += piece;
    }
}

/* NVIDIA's driver counts a fill in 32 bits: a longer one is cut short, and one that starts past
 * them faults. So what reaches that far is filled by doubling its first element. */
static int tuned_fill_buffer(tuned_ctx *ctx, const tuned_tensor *tensor,
                             const unsigned char *element, size_t size) {
    const tuned_cl *cl = ctx->cl;
    const size_t bytes = tuned_size(tensor), offset = tensor->offset;
    if (bytes == 0)
        return TUNED_OK;
    if (offset + bytes <= INT32_MAX)
        return tuned_cl_status(ctx, "clEnqueueFillBuffer",
                               cl->api.EnqueueFillBuffer(cl->queue, tensor->buffer, element, size,
                                                         offset, bytes, 0, NULL, NULL));
    int status = tuned_cl_write(ctx, tensor->buffer, offset, element, size);
    for (size_t done = size; done < bytes && !status; done *= 2) {
        const size_t piece = done < bytes - done ? done : bytes - done;
        status =
            tuned_cl_status(ctx, "clEnqueueCopyBuffer",
                            cl->api.EnqueueCopyBuffer(cl->queue, tensor->buffer, tensor->buffer,
                                                      offset, offset + done, piece, 0, NULL, NULL));
    }
    return status;
}

static int tuned_fill_tensor(tuned_ctx *ctx, const tuned_tensor *tensor, double value) {
    unsigned char element[8];
    const int status = tuned_admit(ctx, tensor, 1, "the tensor");
    if (status)
        return status;
    if (!tuned_encode(tensor->type, value, element))
        return TUNED_FAIL(ctx, TUNED_ERROR_TYPE, "the tensor's type cannot hold %g", value);
    const size_t size = tuned_type_size(tensor->type), bytes = tuned_size(tensor);
    if (tensor->buffer)
        return tuned_fill_buffer(ctx, tensor, element, size);
    if (bytes)
        tuned_repeat((char *)tensor->data, bytes, element, size);
    return TUNED_OK;
}

int tuned_fill(tuned_ctx *ctx, const tuned_tensor *tensor, double value) {
    const int status = tuned_begin(&ctx, ctx);
    return status ? status : tuned_end(ctx, tuned_fill_tensor(ctx, tensor, value));
}

int tuned_map(tuned_ctx *ctx, const tuned_tensor *tensor, void **data) {
    if (!data)
        return TUNED_ERROR_ARGUMENT;
    *data = NULL;
    int status = tuned_begin(&ctx, ctx);
    if (status)
        return status;
    status = tuned_admit(ctx, tensor, 0, "the tensor");
    *data = status ? NULL : tensor->data;
    if (!status && tensor->buffer) {
        const uint64_t write = tensor->flags & TUNED_READ_ONLY ? 0 : TUNED_CL_MAP_WRITE;
        status = tuned_cl_map(ctx, tensor->buffer, tensor->offset, tuned_size(tensor),
                              TUNED_CL_MAP_READ | write, data);
    }
    return tuned_end(ctx, status);
}

int tuned_unmap(tuned_ctx *ctx, const tuned_tensor *tensor, void *data) {
    int status = tuned_begin(&ctx, ctx);
    if (status)
        return status;
    status = tuned_admit(ctx, tensor, 0, "the tensor");
    if (!status && tensor->buffer)
        status = tuned_cl_unmap(ctx, tensor->buffer, data);
    return tuned_end(ctx, status);
}
