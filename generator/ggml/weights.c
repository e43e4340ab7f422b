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
    char *plain;    /* the tensor's address, which has its bytes unless they are packed */
    bool is_packed; /* in `matrices` */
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
    weight->is_packed = matrix_pack(weight->matrices, weight->count, &weight->shape, bytes);
    if (weight->is_packed)
        memory_discard(weight->plain, all_bytes(weight));
    return weight->is_packed;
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

static bool read_bytes(const Weight *weight, void *to, size_t offset, size_t size) {
    if (weight->is_packed)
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
    const bool ok =
        is_whole || !weight->is_packed || read_packed(weight, weight->plain, 0, all_bytes(weight));
    if (ok) {
        forget(weight);
        if (!is_whole || !pack(weight, data))
            memcpy(weight->plain + offset, data, size);
    }
    pthread_mutex_unlock(&weight->mutex);
    return ok;
}

/* ---- Views ---- */

/* Packs the window from `weight`, or else from the bytes at `plain`. */
static bool pack_window(Matrix *matrix, const Window *window, const Weight *weight,
                        const char *plain) {
    const size_t rows = (size_t)window->shape.rows, row_bytes = window->shape.row_bytes;
    const size_t span = (rows - 1) * window->pitch + row_bytes;
    char *dense = allocate(rows * row_bytes + (weight ? span : 0));
    if (!dense)
        return false;
    const char *from = weight ? dense + rows * row_bytes : plain + window->offset;
    bool ok = !weight || read_bytes(weight, dense + rows * row_bytes, window->offset, span);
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
    if (!view || !pack_window(&view->matrix, window, weight, NULL)) {
        free(view);
        return NULL;
    }
    view->window = *window;
    view->next = weight->views;
    weight->views = view;
    return &view->matrix;
}

static const Matrix *find_matrix(Weight *weight, const Window *window) {
    const size_t bytes = matrix_bytes(weight);
    if (!is_same_shape(&window->shape, &weight->shape) ||
        window->pitch != weight->shape.row_bytes || window->offset % bytes != 0)
        return find_view(weight, window);
    return weight->is_packed || pack(weight, weight->plain)
               ? &weight->matrices[window->offset / bytes]
               : NULL;
}

const Matrix *weight_matrix(Weight *weight, const struct ggml_tensor *tensor, int64_t i2,
                            int64_t i3, Matrix *temporary) {
    const char *root = root_of(tensor)->data;
    const size_t offset = (size_t)((const char *)tensor->data - root) + (size_t)i2 * tensor->nb[2] +
                          (size_t)i3 * tensor->nb[3];
    const Window window = {shape_of(tensor), offset, tensor->nb[1]};
    if (!weight)
        return pack_window(temporary, &window, NULL, root) ? temporary : NULL;
    pthread_mutex_lock(&weight->mutex);
    const Matrix *matrix = find_matrix(weight, &window);
    pthread_mutex_unlock(&weight->mutex);
    return matrix;
}
