/* ggml may put anything in a device's one buffer type. Plain tensors must count as host memory, or
 * each would be copied for the CPU back end. Packed weights must not, or ggml would read and write
 * them behind our back. So a buffer starts with a type that is host memory, and changes to one that
 * is not when a weight is placed in it. */
#include "buffer.h"

#include "log.h"
#include "memory.h"

enum { ALIGNMENT = 64 };

typedef struct {
    void *base;
    Weight *weights;
    size_t loaded; /* bytes of weights */
} Storage;

static struct ggml_backend_buffer_type plain_type, packed_type;

bool buffer_type_is_ours(ggml_backend_buffer_type_t type) {
    return type == &plain_type || type == &packed_type;
}

Weight *buffer_weight(const struct ggml_tensor *tensor) {
    const struct ggml_tensor *root = root_of(tensor);
    return root->op == GGML_OP_NONE && root->buffer && root->buffer->buft == &packed_type
               ? root->extra
               : NULL;
}

static void free_buffer(ggml_backend_buffer_t buffer) {
    Storage *storage = buffer->context;
    weights_free(storage->weights);
    memory_unreserve(storage->base, buffer->size);
    free(storage);
}

static void *get_base(ggml_backend_buffer_t buffer) {
    return ((Storage *)buffer->context)->base;
}

static enum ggml_status init_tensor(ggml_backend_buffer_t buffer, struct ggml_tensor *tensor) {
    Storage *storage = buffer->context;
    tensor->extra = NULL;
    if (buffer->usage == GGML_BACKEND_BUFFER_USAGE_COMPUTE || tensor->op != GGML_OP_NONE ||
        tensor->view_src || !weights_have_kernels(tensor->type) || ggml_is_empty(tensor) ||
        !ggml_is_contiguous(tensor))
        return GGML_STATUS_SUCCESS;
    buffer->buft = &packed_type;
    tensor->extra = weight_new(&storage->weights, tensor);
    return tensor->extra ? GGML_STATUS_SUCCESS : GGML_STATUS_ALLOC_FAILED;
}

static void set_tensor(ggml_backend_buffer_t buffer, struct ggml_tensor *tensor, const void *data,
                       size_t offset, size_t size) {
    Weight *weight = buffer_weight(tensor);
    if (!weight) {
        memcpy((char *)tensor->data + offset, data, size);
        return;
    }
    /* llama.cpp brings all of a mapped model in and keeps it, which would hold each weight twice.
     * What lies between the weights must stay, or reading it would bring its neighbours back. */
    const size_t loaded = __atomic_fetch_add(&((Storage *)buffer->context)->loaded,
                                             GGML_PAD(size, ALIGNMENT), __ATOMIC_RELAXED);
    const size_t left = buffer->size - MIN(buffer->size, loaded + GGML_PAD(size, ALIGNMENT));
    if (loaded == 0)
        memory_release_file(data, size);
    if (!weight_write(weight, data, tensor->view_offs + offset, size))
        GGML_ABORT("ggml-tuned cannot write part of %s", tensor->name);
    memory_release_part_of_file(data, size, left == 0);
    if (buffer->usage == GGML_BACKEND_BUFFER_USAGE_WEIGHTS && size == ggml_nbytes(tensor) &&
        left > 0)
        matrix_expect(left);
}

static void get_tensor(ggml_backend_buffer_t buffer, const struct ggml_tensor *tensor, void *data,
                       size_t offset, size_t size) {
    (void)buffer;
    Weight *weight = buffer_weight(tensor);
    if (!weight)
        memcpy(data, (const char *)tensor->data + offset, size);
    else if (!weight_read(weight, data, tensor->view_offs + offset, size))
        GGML_ABORT("ggml-tuned cannot read %s back", tensor->name);
}

static void clear(ggml_backend_buffer_t buffer, uint8_t value) {
    Storage *storage = buffer->context;
    weights_forget(storage->weights);
    memset(storage->base, value, buffer->size);
}

static ggml_backend_buffer_t alloc_buffer(ggml_backend_buffer_type_t type, size_t size) {
    (void)type;
    static const struct ggml_backend_buffer_i interface = {.free_buffer = free_buffer,
                                                           .get_base = get_base,
                                                           .init_tensor = init_tensor,
                                                           .set_tensor = set_tensor,
                                                           .get_tensor = get_tensor,
                                                           .clear = clear};
    Storage *storage = calloc(1, sizeof *storage);
    if (storage && (storage->base = memory_reserve(size)))
        return ggml_backend_buffer_init(&plain_type, interface, storage, size);
    free(storage);
    LOG_ERROR("no memory for a buffer of %zu bytes\n", size);
    return NULL;
}

static const char *get_name(ggml_backend_buffer_type_t type) {
    return type == &plain_type ? "Tuned" : "Tuned_Packed";
}

static size_t get_alignment(ggml_backend_buffer_type_t type) {
    (void)type;
    return ALIGNMENT;
}

static bool is_host(ggml_backend_buffer_type_t type) {
    return type == &plain_type;
}

ggml_backend_buffer_type_t buffer_plain_type(void) {
    return &plain_type;
}

ggml_backend_buffer_type_t buffer_packed_type(void) {
    return &packed_type;
}

void buffer_start(ggml_backend_dev_t device) {
    packed_type = plain_type =
        (struct ggml_backend_buffer_type){.iface = {.get_name = get_name,
                                                    .alloc_buffer = alloc_buffer,
                                                    .get_alignment = get_alignment,
                                                    .is_host = is_host},
                                          .device = device};
}
