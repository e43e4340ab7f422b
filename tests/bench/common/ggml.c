/* ggml's mul_mat on the processor, set up as llama.cpp sets it up. */
#define _GNU_SOURCE
#include <ggml-alloc.h>
#include <ggml-backend.h>
#include <ggml-cpu.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/mman.h>

typedef struct {
    ggml_backend_t backend;
    ggml_threadpool_t pool;
    struct ggml_context *tensors[2]; /* the weights, and the rest */
    ggml_backend_buffer_t buffers[2];
    struct ggml_cgraph *graph;
    struct ggml_tensor *y;
} Product;

static void ignore_message(enum ggml_log_level level, const char *text, void *user) {
    (void)level, (void)text, (void)user;
}

static enum ggml_type type_named(const char *name) {
    enum ggml_type type = 0;
    while (!ggml_type_name(type) || strcasecmp(ggml_type_name(type), name) != 0)
        type++;
    return type;
}

/* The repacking buffer type, wherever it supports the product. */
static ggml_backend_buffer_type_t fastest_home(const Product *product) {
    ggml_backend_dev_t device = ggml_backend_get_device(product->backend);
    const ggml_backend_dev_get_extra_bufts_t extras =
        (ggml_backend_dev_get_extra_bufts_t)ggml_backend_reg_get_proc_address(
            ggml_backend_dev_backend_reg(device), "ggml_backend_dev_get_extra_bufts");
    struct ggml_tensor *weights = product->y->src[0];
    ggml_backend_buffer_type_t type = ggml_backend_cpu_buffer_type();
    for (ggml_backend_buffer_type_t *extra = extras(device); *extra; extra++) {
        weights->buffer = ggml_backend_buft_alloc_buffer(*extra, 0);
        if (ggml_backend_dev_supports_op(device, product->y))
            type = *extra;
        ggml_backend_buffer_free(weights->buffer);
        weights->buffer = NULL;
    }
    return type;
}

Product *product_new(const char *format, const void *blocks, const float *activations, int rows,
                     int cols, int batch, int threads) {
    ggml_log_set(ignore_message, NULL);
    Product *product = calloc(1, sizeof *product);
    struct ggml_threadpool_params pool = ggml_threadpool_params_default(threads);
    product->backend = ggml_backend_cpu_init(), product->pool = ggml_threadpool_new(&pool);
    ggml_backend_cpu_set_n_threads(product->backend, threads);
    ggml_backend_cpu_set_threadpool(product->backend, product->pool);

    struct ggml_context **tensors = product->tensors;
    const struct ggml_init_params params = {1 << 20, NULL, true};
    tensors[0] = ggml_init(params), tensors[1] = ggml_init(params);
    struct ggml_tensor *weights = ggml_new_tensor_2d(tensors[0], type_named(format), cols, rows);
    struct ggml_tensor *x = ggml_new_tensor_2d(tensors[1], GGML_TYPE_F32, cols, batch);
    product->y = ggml_mul_mat(tensors[1], weights, x);
    product->buffers[0] =
        ggml_backend_alloc_ctx_tensors_from_buft(tensors[0], fastest_home(product));
    product->buffers[1] = ggml_backend_alloc_ctx_tensors(tensors[1], product->backend);
    /* The header asks for huge pages, so ggml gets them too. */
    char *first_page = (char *)weights->data - (uintptr_t)weights->data % 4096;
    madvise(first_page, ggml_nbytes(weights), MADV_HUGEPAGE);
    ggml_backend_tensor_set(weights, blocks, 0, ggml_nbytes(weights));
    ggml_backend_tensor_set(x, activations, 0, ggml_nbytes(x));
    product->graph = ggml_new_graph(tensors[1]);
    ggml_build_forward_expand(product->graph, product->y);
    return product;
}

/* Returns y, which the product owns. */
const float *product_run(const Product *product, int calls) {
    while (calls--)
        if (ggml_backend_graph_compute(product->backend, product->graph) != GGML_STATUS_SUCCESS)
            return NULL;
    return product->y->data;
}

void product_free(Product *product) {
    for (int index = 0; index < 2; index++) {
        ggml_backend_buffer_free(product->buffers[index]);
        ggml_free(product->tensors[index]);
    }
    ggml_backend_free(product->backend);
    ggml_threadpool_free(product->pool);
    free(product);
}
