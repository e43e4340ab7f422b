#include "weights.h"

#include "log.h"
#include "memory.h"

#include <pthread.h>

/* Where the rows of a matrix lie among a tensor's bytes. */
typedef struct {
    MatrixShape shape;
    size_t offset, pitch;
} Window;

typedef struct View {
    Window window;
    Matrix matrix;
    struct View *next;
} View;

struct Weight {
    pthread_mutex_t mutex;
    MatrixShape shape;
    int64_t count;
    char *plain;     /* the tensor's address, which has its bytes unless they are only packed */
    bool is_packed;  /* in `matrices`; this and `is_written` are also read without the mutex */
    bool is_exposed; /* ggml reads `plain` */
    bool is_written; /* and writes it */
    View *views;
    Weight *next;
    Matrix matrices[];
};

static int formats[GGML_TYPE_COUNT];

int weights_start(void) {
    int count = 0;
    for (int type = 0; type < GGML_TYPE_COUNT; type++) {
        const char *name = ggml_type_name((enum ggml_type)type);
        formats[type] = name ? matrix_format(name) : -1;
        count += formats[type] >= 0;
    }
    return count;
}

bool weights_have_kernels(enum ggml_type type) {
    return (unsigned)type < GGML_TYPE_COUNT && formats[type] >= 0;
}

static void *allocate(size_t bytes) {
    void *block = malloc(bytes);
    if (!block)
        LOG_ERROR("no memory for %zu bytes\n", bytes);
    return block;
}

static MatrixShape shape_of(const struct ggml_tensor *tensor) {
    return (MatrixShape){formats[tensor->type], tensor->ne[1], tensor->ne[0],
                         ggml_row_size(tensor->type, tensor->ne[0])};
}

static bool is_same_shape(const MatrixShape *a, const MatrixShape *b) {
    return a->format == b->format && a->rows == b->rows && a->cols == b->cols;
}

static size_t matrix_bytes(const Weight *weight) {
    return (size_t)weight->shape.rows * weight->shape.row_bytes;
}

static size_t all_bytes(const Weight *weight) {
    return (size_t)weight->count * matrix_bytes(weight);
}

Weight *weight_new(Weight **first, const struct ggml_tensor *tensor) {
    const int64_t count = tensor->ne[2] * tensor->ne[3];
    Weight *weight = allocate(sizeof *weight + (size_t)count * sizeof(Matrix));
    if (!weight)
        return NULL;
    *weight = (Weight){.mutex = PTHREAD_MUTEX_INITIALIZER,
                       .shape = shape_of(tensor),
                       .count = count,
                       .plain = tensor->data,
                       .next = *first};
    return *first = weight;
}

static void forget(Weight *weight) {
    for (int64_t i = 0; weight->is_packed && i < weight->count; i++)
        matrix_clear(&weight->matrices[i]);
    weight->is_packed = false;
    for (View *view; (view = weight->views); free(view)) {
        weight->views = view->next;
        matrix_clear(&view->matrix);
    }
}

void weights_forget(Weight *first) {
    for (; first; first = first->next)
        forget(first);
}

void weights_free(Weight *first) {
    weights_forget(first);
    for (Weight *weight; (weight = first); free(weight))
        first = weight->next;
}

static bool pack(Weight *weight, const void *bytes) {
    if (!matrix_pack(weight->matrices, weight->count, &weight->shape, bytes))
        return false;
    __atomic_store_n(&weight->is_packed, true, __ATOMIC_RELEASE);
    if (bytes == weight->plain && !weight->is_exposed)
        memory_discard(weight->plain, all_bytes(weight));
    return true;
}

static bool read_packed(const Weight *weight, char *to, size_t offset, size_t size) {
    const size_t bytes = matrix_bytes(weight);
    bool ok = true;
    for (size_t taken; ok && size > 0; to += taken, offset += taken, size -= taken) {
        const size_t within = offset % bytes;
        taken = size < bytes - within ? size : bytes - within;
        char *whole = taken == bytes ? to : allocate(bytes);
        ok = whole && matrix_unpack(&weight->matrices[offset / bytes], whole);
        if (whole == to)
            continue;
        if (ok)
            memcpy(to, whole + within, taken);
        free(whole);
    }
    return ok;
}

static bool is_only_packed(const Weight *weight) {
    return weight->is_packed && !weight->is_exposed;
}

static bool make_plain(const Weight *weight) {
    return !is_only_packed(weight) || read_packed(weight, weight->plain, 0, all_bytes(weight));
}

static bool read_bytes(const Weight *weight, void *to, size_t offset, size_t size) {
    if (is_only_packed(weight))
        return read_packed(weight, to, offset, size);
    memcpy(to, weight->plain + offset, size);
    return true;
}

bool weight_read(Weight *weight, void *data, size_t offset, size_t size) {
    pthread_mutex_lock(&weight->mutex);
    const bool ok = read_bytes(weight, data, offset, size);
    pthread_mutex_unlock(&weight->mutex);
    return ok;
}

bool weight_write(Weight *weight, const void *data, size_t offset, size_t size) {
    const bool is_whole = size == all_bytes(weight);
    pthread_mutex_lock(&weight->mutex);
    const bool ok = is_whole || make_plain(weight);
    if (ok) {
        forget(weight);
        if (!is_whole || weight->is_exposed || !pack(weight, data))
            memcpy(weight->plain + offset, data, size);
    }
    pthread_mutex_unlock(&weight->mutex);
    return ok;
}

bool weight_expose(Weight *weight, bool is_written) {
    pthread_mutex_lock(&weight->mutex);
    const bool ok = weight->is_exposed = make_plain(weight);
    __atomic_store_n(&weight->is_written, weight->is_written || is_written, __ATOMIC_RELAXED);
    pthread_mutex_unlock(&weight->mutex);
    return ok;
}

bool weight_is_written(const Weight *weight) {
    return __atomic_load_n(&weight->is_written, __ATOMIC_RELAXED);
}

/* ---- Views ---- */

static bool pack_window(Matrix *matrix, const Window *window, const Weight *weight) {
    const size_t rows = (size_t)window->shape.rows, row_bytes = window->shape.row_bytes;
    const size_t span = (rows - 1) * window->pitch + row_bytes;
    char *dense = allocate(rows * row_bytes + span);
    if (!dense)
        return false;
    char *from = dense + rows * row_bytes;
    bool ok = read_bytes(weight, from, window->offset, span);
    for (size_t row = 0; ok && row < rows; row++)
        memcpy(dense + row * row_bytes, from + row * window->pitch, row_bytes);
    ok = ok && matrix_pack(matrix, 1, &window->shape, dense);
    free(dense);
    return ok;
}

static const Matrix *find_view(Weight *weight, const Window *window) {
    for (const View *view = weight->views; view; view = view->next)
        if (view->window.offset == window->offset && view->window.pitch == window->pitch &&
            is_same_shape(&view->window.shape, &window->shape))
            return &view->matrix;
    View *view = allocate(sizeof *view);
    if (!view || !pack_window(&view->matrix, window, weight)) {
        free(view);
        return NULL;
    }
    view->window = *window;
    view->next = weight->views;
    weight->views = view;
    return &view->matrix;
}

const Matrix *weight_matrix(Weight *weight, const struct ggml_tensor *tensor, int64_t index) {
    const size_t offset = (size_t)((const char *)tensor->data - weight->plain) +
                          (size_t)(index % tensor->ne[2]) * tensor->nb[2] +
                          (size_t)(index / tensor->ne[2]) * tensor->nb[3];
    const Window window = {shape_of(tensor), offset, tensor->nb[1]};
    const bool is_own = is_same_shape(&window.shape, &weight->shape) &&
                        window.pitch == weight->shape.row_bytes &&
                        offset % matrix_bytes(weight) == 0;
    const Matrix *matrix = is_own ? &weight->matrices[offset / matrix_bytes(weight)] : NULL;
    /* All threads come here at once for every product. */
    if (is_own && __atomic_load_n(&weight->is_packed, __ATOMIC_ACQUIRE))
        return matrix;
    pthread_mutex_lock(&weight->mutex);
    if (!is_own)
        matrix = find_view(weight, &window);
    else if (!weight->is_packed && !pack(weight, weight->plain))
        matrix = NULL;
    pthread_mutex_unlock(&weight->mutex);
    return matrix;
}
