#include "runtime/header/tensor/tensor.h"

int tuned_shape_tensor(tuned_tensor *tensor, tuned_dtype type, int rank, const int64_t *dims) {
    tuned_tensor shaped = tuned_invalid(); /* `dims` may be the tensor's own */
    const int status = tuned_check_dims(type, rank, dims);
    if (!status) {
        shaped.type = type;
        shaped.rank = rank;
        for (int axis = 0; axis < rank; axis++)
            shaped.dims[axis] = dims[axis];
    }
    *tensor = shaped;
    return status;
}

int tuned_is_valid(const tuned_tensor *tensor) {
    return tuned_well_formed(tensor);
}

int64_t tuned_count(const tuned_tensor *tensor) {
    return tuned_is_valid(tensor) ? tuned_elements(tensor) : 0;
}

size_t tuned_bytes(const tuned_tensor *tensor) {
    return tuned_is_valid(tensor) ? tuned_size(tensor) : 0;
}

int tuned_overlap(const tuned_tensor *a, const tuned_tensor *b) {
    if (a->buffer != b->buffer)
        return 0;
    const uintptr_t a_start = a->buffer ? a->offset : (uintptr_t)a->data;
    const uintptr_t b_start = b->buffer ? b->offset : (uintptr_t)b->data;
    return a_start <= b_start ? b_start - a_start < tuned_size(a) && tuned_elements(b)
                              : a_start - b_start < tuned_size(b) && tuned_elements(a);
}

tuned_tensor tuned_borrow(const void *data, tuned_dtype type, int rank, const int64_t *dims) {
    tuned_tensor tensor;
    tuned_shape_tensor(&tensor, type, rank, dims);
    tensor.data = (void *)(uintptr_t)data;
    return tuned_is_valid(&tensor) ? tensor : tuned_invalid();
}

tuned_tensor tuned_vector(const void *data, tuned_dtype type, int64_t count) {
    return tuned_borrow(data, type, 1, &count);
}

tuned_tensor tuned_matrix(const void *data, tuned_dtype type, int64_t rows, int64_t cols) {
    const int64_t dims[] = {rows, cols};
    return tuned_borrow(data, type, 2, dims);
}

tuned_tensor tuned_retain(const tuned_tensor *source) {
    if (!tuned_is_valid(source))
        return tuned_invalid();
    if (source->storage)
        __atomic_fetch_add(&source->storage->references, 1, __ATOMIC_RELAXED);
    return *source;
}

/* Makes *out the `derived` tensor. On failure it is invalid, unless it is the source itself. */
static int tuned_derive(tuned_tensor *out, const tuned_tensor *source, const tuned_tensor *derived,
                        int status) {
    if (out == source && out && !status)
        *out = *derived;
    else if (out != source && out)
        *out = status ? tuned_invalid() : tuned_retain(derived);
    return status;
}

int tuned_view(tuned_tensor *out, const tuned_tensor *source, int64_t first, int64_t count) {
    if (!out || !tuned_is_valid(source))
        return tuned_derive(out, source, NULL, TUNED_ERROR_ARGUMENT);
    if (!source->rank || first < 0 || count < 0 || first > source->dims[0] ||
        count > source->dims[0] - first)
        return tuned_derive(out, source, NULL, TUNED_ERROR_SHAPE);
    tuned_tensor view = *source;
    view.dims[0] = first;
    const size_t skipped = tuned_size(&view);
    view.dims[0] = count;
    if (view.buffer)
        view.offset += skipped;
    else if (skipped)
        view.data = (char *)view.data + skipped;
    return tuned_derive(out, source, &view, TUNED_OK);
}

/* Sets the dims of `tensor`, with a -1 among them standing for whatever keeps its count. */
static int tuned_infer_dims(tuned_tensor *tensor, int rank, const int64_t *dims) {
    if (rank < 0 || rank > TUNED_MAX_RANK || (rank && !dims))
        return tuned_check_dims(tensor->type, rank, dims);
    const int64_t count = tuned_elements(tensor);
    int inferred = -1;
    memset(tensor->dims, 0, sizeof tensor->dims);
    tensor->rank = rank;
    for (int axis = 0; axis < rank; axis++) {
        if (dims[axis] == -1 && inferred < 0)
            inferred = axis;
        tensor->dims[axis] = axis == inferred ? 1 : dims[axis];
    }
    const int status = tuned_check_dims(tensor->type, rank, tensor->dims);
    if (status)
        return status;
    if (inferred >= 0) {
        const int64_t known = tuned_elements(tensor);
        if (!known)
            return TUNED_ERROR_SHAPE;
        tensor->dims[inferred] = count / known;
    }
    return tuned_elements(tensor) == count ? TUNED_OK : TUNED_ERROR_SHAPE;
}

int tuned_reshape(tuned_tensor *out, const tuned_tensor *source, int rank, const int64_t *dims) {
    if (!out || !tuned_is_valid(source))
        return tuned_derive(out, source, NULL, TUNED_ERROR_ARGUMENT);
    tuned_tensor reshaped = *source;
    const int status = tuned_infer_dims(&reshaped, rank, dims);
    return tuned_derive(out, source, &reshaped, status);
}
