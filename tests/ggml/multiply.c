/* multiply LIBRARY THREADS TYPE...: loads a baked back end, and multiplies through ggml's API in
 * each of those types. It needs only ggml-base, and prints what it has checked. */
#include "ggml-alloc.h"
#include "ggml-backend.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define REQUIRE(condition) ((condition) ? (void)0 : fail(#condition, __LINE__))

enum { COLS = 512, ROWS = 40, EXPERTS = 4, USED = 2 };

typedef struct ggml_tensor Tensor;

static ggml_backend_t backend;
static enum ggml_type type;
static int products;

static void fail(const char *condition, int line) {
    fprintf(stderr, "line %d, in %s: %s is false\n", line, ggml_type_name(type), condition);
    exit(1);
}

/* Tensors with the memory that they are given. */
typedef struct {
    struct ggml_context *tensors;
    ggml_backend_buffer_t buffer;
} Scope;

static Scope scope_open(void) {
    const struct ggml_init_params params = {.mem_size = 1 << 20, .no_alloc = true};
    return (Scope){ggml_init(params), NULL};
}

static void scope_allocate(Scope *scope) {
    REQUIRE(scope->buffer = ggml_backend_alloc_ctx_tensors(scope->tensors, backend));
}

static void scope_close(Scope *scope) {
    ggml_backend_buffer_free(scope->buffer);
    ggml_free(scope->tensors);
}

static float *random_floats(int64_t count) {
    float *values = malloc((size_t)count * sizeof *values);
    for (int64_t i = 0; i < count; i++)
        values[i] = (float)(2 * drand48() - 1);
    return values;
}

static void fill_activations(Tensor *x) {
    float *values = random_floats(ggml_nelements(x));
    ggml_backend_tensor_set(x, values, 0, ggml_nbytes(x));
    free(values);
}

static char *random_weights(const Tensor *weights) {
    float *values = random_floats(ggml_nelements(weights));
    char *bytes = malloc(ggml_nbytes(weights));
    ggml_quantize_chunk(type, values, bytes, 0, ggml_nrows(weights), weights->ne[0], NULL);
    free(values);
    return bytes;
}

static void *row_of(const Tensor *tensor, const void *data, int64_t i1, int64_t i2) {
    return (char *)data + i1 * tensor->nb[1] + i2 * tensor->nb[2];
}

/* `bytes` are those of the weights, or of the tensor that they are a view of. */
static void check_row(const Tensor *y, const char *bytes, int64_t i1, int64_t i2) {
    const Tensor *weights = y->src[0], *x = y->src[1], *ids = y->src[2];
    const int64_t matrix =
        ids ? ((int32_t *)row_of(ids, ids->data, i2, 0))[i1] : i2 / (y->ne[2] / weights->ne[2]);
    const float *in = row_of(x, x->data, i1 % x->ne[1], i2), *out = row_of(y, y->data, i1, i2);
    double error = 0, norm = 0;
    for (int64_t row = 0; row < y->ne[0]; row++) {
        float decoded[COLS] = {0};
        if (matrix >= 0)
            ggml_get_type_traits(type)->to_float(
                row_of(weights, bytes + weights->view_offs, row, matrix), decoded, x->ne[0]);
        double sum = 0;
        for (int64_t col = 0; col < x->ne[0]; col++)
            sum += (double)decoded[col] * in[col];
        error += (out[row] - sum) * (out[row] - sum);
        norm += sum * sum;
    }
    /* Rounding uniform activations to int8 costs 1/254 of their norm. */
    REQUIRE(sqrt(error) <= 2.0 / 254 * sqrt(norm));
}

static void check(const Tensor *y, const char *bytes) {
    for (int64_t i2 = 0; i2 < y->ne[2]; i2++)
        for (int64_t i1 = 0; i1 < y->ne[1]; i1++)
            check_row(y, bytes, i1, i2);
    products++;
}

static enum ggml_status compute(Scope *scope, Tensor *first, Tensor *second) {
    struct ggml_cgraph *graph = ggml_new_graph(scope->tensors);
    ggml_build_forward_expand(graph, first);
    if (second)
        ggml_build_forward_expand(graph, second);
    for (int i = 0; i < ggml_graph_n_nodes(graph); i++)
        REQUIRE(ggml_backend_supports_op(backend, ggml_graph_node(graph, i)));
    return ggml_backend_graph_compute(backend, graph);
}

/* Two tensors of experts, and the bytes that they were given. */
typedef struct {
    Scope scope;
    Tensor *weights[2];
    char *bytes[2];
} Model;

static Model model_new(void) {
    Model model = {.scope = scope_open()};
    for (int i = 0; i < 2; i++)
        model.weights[i] = ggml_new_tensor_3d(model.scope.tensors, type, COLS, ROWS + i, EXPERTS);
    scope_allocate(&model.scope);
    REQUIRE(!ggml_backend_buffer_is_host(model.scope.buffer));
    for (int i = 0; i < 2; i++) {
        model.bytes[i] = random_weights(model.weights[i]);
        ggml_backend_tensor_set(model.weights[i], model.bytes[i], 0, ggml_nbytes(model.weights[i]));
    }
    return model;
}

static Tensor *expert(Scope *scope, Tensor *weights, int index) {
    return ggml_view_2d(scope->tensors, weights, COLS, weights->ne[1], weights->nb[1],
                        (size_t)index * weights->nb[2]);
}

/* The second pass would show a rounding that outlived its activations. */
static void two_products_of_one_input(Model *model, int batch) {
    Scope scope = scope_open();
    Tensor *x = ggml_new_tensor_2d(scope.tensors, GGML_TYPE_F32, COLS, batch), *y[2];
    for (int i = 0; i < 2; i++)
        y[i] = ggml_mul_mat(scope.tensors, expert(&scope, model->weights[i], i), x);
    scope_allocate(&scope);
    REQUIRE(ggml_backend_buffer_is_host(scope.buffer));
    for (int pass = 0; pass < 2; pass++) {
        fill_activations(x);
        REQUIRE(compute(&scope, y[0], y[1]) == GGML_STATUS_SUCCESS);
        for (int i = 0; i < 2; i++)
            check(y[i], model->bytes[i]);
    }
    scope_close(&scope);
}

/* Half of the columns and some of the rows, broadcast over activations with gaps, into the same. */
static void views_and_strides(Model *model) {
    Scope scope = scope_open();
    Tensor *all = model->weights[0];
    Tensor *weights = ggml_view_3d(scope.tensors, all, COLS / 2, ROWS - 7, EXPERTS, all->nb[1],
                                   all->nb[2], 3 * all->nb[1] + ggml_row_size(type, COLS / 2));
    Tensor *wide = ggml_new_tensor_3d(scope.tensors, GGML_TYPE_F32, COLS, 3, 2 * EXPERTS);
    Tensor *y = ggml_mul_mat(scope.tensors, weights,
                             ggml_view_3d(scope.tensors, wide, COLS / 2, 3, 2 * EXPERTS,
                                          wide->nb[1], wide->nb[2], sizeof(float)));
    y->nb[1] += sizeof(float);
    y->nb[3] = (y->nb[2] = y->nb[1] * 3) * 2 * EXPERTS;
    scope_allocate(&scope);
    fill_activations(wide);
    float *gap = (float *)y->data + y->ne[0];
    *gap = 42;
    REQUIRE(compute(&scope, y, NULL) == GGML_STATUS_SUCCESS);
    check(y, model->bytes[0]);
    REQUIRE(*gap == 42);
    scope_close(&scope);
}

static void mixture(Model *model, int inputs, int tokens) {
    Scope scope = scope_open();
    Tensor *x = ggml_new_tensor_3d(scope.tensors, GGML_TYPE_F32, COLS, inputs, tokens), *y[2];
    Tensor *ids = ggml_new_tensor_2d(scope.tensors, GGML_TYPE_I32, USED, tokens);
    for (int i = 0; i < 2; i++)
        y[i] = ggml_mul_mat_id(scope.tensors, model->weights[i], x, ids);
    scope_allocate(&scope);
    ggml_backend_buffer_clear(scope.buffer, 0xff);
    fill_activations(x);
    int32_t *routes = ids->data;
    for (int i = 0; i < USED * tokens; i++)
        routes[i] = i == 3 ? -1 : (i + i / EXPERTS) % EXPERTS;
    REQUIRE(compute(&scope, y[0], y[1]) == GGML_STATUS_SUCCESS);
    for (int i = 0; i < 2; i++)
        check(y[i], model->bytes[i]);
    routes[0] = EXPERTS;
    REQUIRE(compute(&scope, y[0], NULL) == GGML_STATUS_FAILED);
    scope_close(&scope);
}

static void rewrite_a_part(Model *model) {
    Tensor *weights = model->weights[0];
    const size_t size = ggml_nbytes(weights), part = 50 * weights->nb[1], start = weights->nb[1];
    char *fresh = random_weights(weights), *read = malloc(size);
    ggml_backend_tensor_get(weights, read, 5, size - 9);
    REQUIRE(memcmp(read, model->bytes[0] + 5, size - 9) == 0);
    memcpy(model->bytes[0] + start, fresh, part);
    ggml_backend_tensor_set(weights, fresh, start, part);
    ggml_backend_tensor_get(weights, read, 0, size);
    REQUIRE(memcmp(read, model->bytes[0], size) == 0);
    free(fresh);
    free(read);
}

static void others_are_left_to_ggml(void) {
    Scope scope = scope_open();
    Tensor *x = ggml_new_tensor_2d(scope.tensors, GGML_TYPE_F32, COLS, 2);
    Tensor *halves = ggml_new_tensor_2d(scope.tensors, GGML_TYPE_F16, COLS, ROWS);
    Tensor *cache = ggml_new_tensor_2d(scope.tensors, type, COLS, ROWS);
    scope.buffer =
        ggml_backend_alloc_ctx_tensors_from_buft(scope.tensors, ggml_backend_cpu_buffer_type());
    REQUIRE(!ggml_backend_supports_op(backend, ggml_add(scope.tensors, x, x)));
    REQUIRE(!ggml_backend_supports_op(backend, ggml_mul_mat(scope.tensors, halves, x)));
    REQUIRE(!ggml_backend_supports_op(backend, ggml_mul_mat(scope.tensors, cache, x)));
    scope_close(&scope);
}

static long resident_bytes(void) {
    long pages = 0;
    FILE *file = fopen("/proc/self/statm", "r");
    REQUIRE(file && fscanf(file, "%*d %ld", &pages) == 1);
    fclose(file);
    return pages * sysconf(_SC_PAGESIZE);
}

/* Loads weights from a mapped file as llama.cpp does, and says how the process has grown. */
static void load_from_a_mapping(void) {
    Scope scope = scope_open();
    Tensor *weights = ggml_new_tensor_2d(scope.tensors, type, 4096, 16384);
    const size_t size = ggml_nbytes(weights);
    const int file = open("weights.bin", O_RDWR | O_CREAT | O_TRUNC, 0600);
    REQUIRE(file >= 0 && ftruncate(file, (off_t)size) == 0);
    const long before = resident_bytes();
    void *mapping = mmap(NULL, size, PROT_READ, MAP_SHARED | MAP_POPULATE, file, 0);
    REQUIRE(mapping != MAP_FAILED);
    scope_allocate(&scope);
    ggml_backend_tensor_set(weights, mapping, 0, size);
    printf("copies: %.0f\n", (double)(resident_bytes() - before) / (double)size);
    scope_close(&scope);
    REQUIRE(resident_bytes() - before < (long)size / 2);
    munmap(mapping, size);
    close(file);
}

static int thread_count(void) {
    int count = 0;
    DIR *tasks = opendir("/proc/self/task");
    for (const struct dirent *entry; (entry = readdir(tasks));)
        count += entry->d_name[0] != '.';
    closedir(tasks);
    return count;
}

/* Says how many threads a product starts, beyond those that OpenMP has if it is here. */
static void start_threads(int threads) {
    Scope scope = scope_open();
    Tensor *weights = ggml_new_tensor_2d(scope.tensors, type, COLS, 2048);
    Tensor *x = ggml_new_tensor_2d(scope.tensors, GGML_TYPE_F32, COLS, 1);
    Tensor *y = ggml_mul_mat(scope.tensors, weights, x);
    scope_allocate(&scope);
    char *zeros = calloc(1, ggml_nbytes(weights));
    ggml_backend_tensor_set(weights, zeros, 0, ggml_nbytes(weights));
    int team = 0;
#pragma omp parallel num_threads(threads) reduction(+ : team)
    team++;
    const int before = thread_count();
    REQUIRE(compute(&scope, y, NULL) == GGML_STATUS_SUCCESS);
    printf("team: %d of %d, new threads: %d\n", team, threads, thread_count() - before);
    free(zeros);
    scope_close(&scope);
}

static enum ggml_type type_named(const char *name) {
    for (int index = 0; index < GGML_TYPE_COUNT; index++)
        if (ggml_type_name(index) && strcasecmp(ggml_type_name(index), name) == 0)
            return index;
    fail("the type exists", __LINE__);
    return GGML_TYPE_COUNT;
}

int main(int argc, char **argv) {
    REQUIRE(argc > 3);
    void *library = dlopen(argv[1], RTLD_NOW);
    if (!library)
        fail(dlerror(), __LINE__);
    ggml_backend_reg_t registry =
        ((ggml_backend_reg_t(*)(void))dlsym(library, "ggml_backend_init"))();
    REQUIRE(registry && ggml_backend_reg_dev_count(registry) == 1);
    ggml_backend_dev_t device = ggml_backend_reg_dev_get(registry, 0);
    REQUIRE(ggml_backend_dev_type(device) == GGML_BACKEND_DEVICE_TYPE_ACCEL);
    REQUIRE(backend = ggml_backend_dev_init(device, NULL));
    const int threads = (int)strtol(argv[2], NULL, 10);
    ((ggml_backend_set_n_threads_t)ggml_backend_reg_get_proc_address(
        registry, "ggml_backend_set_n_threads"))(backend, threads);

    type = type_named(argv[3]);
    start_threads(threads);
    for (int index = 3; index < argc; index++) {
        type = type_named(argv[index]);
        Model model = model_new();
        others_are_left_to_ggml();
        two_products_of_one_input(&model, 1);
        views_and_strides(&model);
        mixture(&model, 1, 1);
        rewrite_a_part(&model);
        two_products_of_one_input(&model, 37);
        views_and_strides(&model);
        mixture(&model, 1, 19);
        mixture(&model, USED, 5);
        scope_close(&model.scope);
        free(model.bytes[0]);
        free(model.bytes[1]);
    }
    load_from_a_mapping();
    ggml_backend_free(backend);
    printf("products: %d\n", products);
    return 0;
}
