/* multiply LIBRARY THREADS TYPE...: loads a baked back end, and multiplies through ggml's API in
 * each of those types. It prints what it has checked. With $BAD_ID it asks for that expert. */
#include "ggml-alloc.h"
#include "ggml-backend.h"

#include <dirent.h>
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

static ggml_backend_t backend, cpu;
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

static struct ggml_cgraph *graph_of(Scope *scope, Tensor *first, Tensor *second) {
    struct ggml_cgraph *graph = ggml_new_graph(scope->tensors);
    ggml_build_forward_expand(graph, first);
    if (second)
        ggml_build_forward_expand(graph, second);
    return graph;
}

static void compute(Scope *scope, Tensor *first, Tensor *second) {
    REQUIRE(ggml_backend_graph_compute(backend, graph_of(scope, first, second)) ==
            GGML_STATUS_SUCCESS);
}

/* Two tensors of experts, the bytes that they were given, and copies of their first matrices. */
typedef struct {
    Scope scope;
    Tensor *weights[2], *matrices[2];
    char *bytes[2];
} Model;

static Model model_new(void) {
    Model model = {.scope = scope_open()};
    for (int i = 0; i < 2; i++) {
        model.weights[i] = ggml_new_tensor_3d(model.scope.tensors, type, COLS, ROWS + i, EXPERTS);
        model.matrices[i] = ggml_new_tensor_2d(model.scope.tensors, type, COLS, ROWS + i);
    }
    ggml_set_name(model.matrices[1], "token_embd.weight");
    scope_allocate(&model.scope);
    ggml_backend_buffer_set_usage(model.scope.buffer, GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
    REQUIRE(!ggml_backend_buffer_is_host(model.scope.buffer));
    for (int i = 0; i < 2; i++) {
        model.bytes[i] = random_weights(model.weights[i]);
        ggml_backend_tensor_set(model.weights[i], model.bytes[i], 0, ggml_nbytes(model.weights[i]));
        ggml_backend_tensor_set(model.matrices[i], model.bytes[i], 0,
                                ggml_nbytes(model.matrices[i]));
    }
    return model;
}

static Tensor *expert(Scope *scope, Tensor *weights, int index) {
    return ggml_view_2d(scope->tensors, weights, COLS, weights->ne[1], weights->nb[1],
                        (size_t)index * weights->nb[2]);
}

/* As in llama.cpp, the scheduler places the nodes. The second pass would show a rounding that
 * outlived its activations. */
static void two_products_of_one_input(Model *model, int batch) {
    Scope scope = scope_open();
    Tensor *input = ggml_new_tensor_2d(scope.tensors, GGML_TYPE_F32, COLS, batch), *y[2];
    Tensor *x = ggml_scale(scope.tensors, input, 3);
    ggml_set_input(input);
    ggml_set_output(x);
    for (int i = 0; i < 2; i++) {
        y[i] = ggml_mul_mat(scope.tensors, model->matrices[i], x);
        ggml_set_output(y[i]);
    }
    struct ggml_cgraph *graph = graph_of(&scope, y[0], y[1]);
    ggml_backend_sched_t scheduler =
        ggml_backend_sched_new((ggml_backend_t[]){backend, cpu}, NULL, 2, 2048, false, true);
    REQUIRE(ggml_backend_sched_alloc_graph(scheduler, graph));
    REQUIRE(ggml_backend_sched_get_n_splits(scheduler) == 1);
    for (int pass = 0; pass < 2; pass++) {
        fill_activations(input);
        REQUIRE(ggml_backend_sched_graph_compute(scheduler, graph) == GGML_STATUS_SUCCESS);
        for (int i = 0; i < 2; i++)
            check(y[i], model->bytes[i]);
    }
    ggml_backend_sched_free(scheduler);
    scope_close(&scope);
}

/* Every row, in another order. A view of them is not looked up in its packed form, but by ggml. */
static void look_up_rows(Model *model, bool through_a_view) {
    Scope scope = scope_open();
    Tensor *table = through_a_view ? expert(&scope, model->weights[1], 0) : model->matrices[1];
    Tensor *ids = ggml_new_tensor_1d(scope.tensors, GGML_TYPE_I32, table->ne[1]);
    Tensor *rows = ggml_get_rows(scope.tensors, table, ids);
    REQUIRE(ggml_backend_supports_op(backend, rows) != through_a_view);
    REQUIRE(ggml_backend_supports_op(cpu, rows));
    scope_allocate(&scope);
    for (int i = 0; i < ids->ne[0]; i++)
        ((int32_t *)ids->data)[i] = (int32_t)(ids->ne[0] - 1 - i);
    compute(&scope, rows, NULL);
    for (int i = 0; i < ids->ne[0]; i++) {
        float decoded[COLS];
        ggml_get_type_traits(type)->to_float(row_of(table, model->bytes[1], ids->ne[0] - 1 - i, 0),
                                             decoded, COLS);
        for (int col = 0; col < COLS; col++)
            REQUIRE(decoded[col] == ((float *)row_of(rows, rows->data, i, 0))[col]);
    }
    scope_close(&scope);
}

/* The graph itself overwrites one matrix with the other's rows, and then multiplies by it. */
static void overwrite_in_a_graph(Model *model) {
    Scope scope = scope_open();
    Tensor *from = model->matrices[1], *to = model->matrices[0];
    Tensor *x = ggml_new_tensor_2d(scope.tensors, GGML_TYPE_F32, COLS, 2);
    Tensor *copy =
        ggml_cpy(scope.tensors, ggml_view_2d(scope.tensors, from, COLS, ROWS, from->nb[1], 0), to);
    Tensor *y = ggml_mul_mat(scope.tensors, to, x);
    scope_allocate(&scope);
    fill_activations(x);
    compute(&scope, copy, y);
    check(y, model->bytes[1]);
    scope_close(&scope);
}

/* Half of the columns and some of the rows, broadcast over activations with gaps, into the same. */
static void views_and_strides(Model *model, int tokens) {
    Scope scope = scope_open();
    Tensor *all = model->weights[0];
    Tensor *weights = ggml_view_3d(scope.tensors, all, COLS / 2, ROWS - 7, EXPERTS, all->nb[1],
                                   all->nb[2], 3 * all->nb[1] + ggml_row_size(type, COLS / 2));
    Tensor *wide = ggml_new_tensor_3d(scope.tensors, GGML_TYPE_F32, COLS, tokens, 2 * EXPERTS);
    Tensor *y = ggml_mul_mat(scope.tensors, weights,
                             ggml_view_3d(scope.tensors, wide, COLS / 2, tokens, 2 * EXPERTS,
                                          wide->nb[1], wide->nb[2], sizeof(float)));
    y->nb[1] += sizeof(float);
    y->nb[3] = (y->nb[2] = y->nb[1] * tokens) * 2 * EXPERTS;
    REQUIRE(ggml_backend_supports_op(backend, y));
    scope_allocate(&scope);
    fill_activations(wide);
    float *gap = (float *)y->data + y->ne[0];
    *gap = 42;
    compute(&scope, y, NULL);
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
    routes[0] = getenv("BAD_ID") ? (int32_t)strtol(getenv("BAD_ID"), NULL, 10) : routes[0];
    compute(&scope, y[0], y[1]);
    for (int i = 0; i < 2; i++)
        check(y[i], model->bytes[i]);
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
    Tensor *weights[8];
    for (int i = 0; i < 8; i++)
        weights[i] = ggml_new_tensor_2d(scope.tensors, type, 4096, 2048);
    const size_t each = ggml_nbytes(weights[0]), size = 8 * each;
    const int file = open("weights.bin", O_RDWR | O_CREAT | O_TRUNC, 0600);
    REQUIRE(file >= 0 && ftruncate(file, (off_t)size) == 0);
    const long before = resident_bytes();
    char *mapping = mmap(NULL, size, PROT_READ, MAP_SHARED | MAP_POPULATE, file, 0);
    REQUIRE(mapping != MAP_FAILED);
    scope_allocate(&scope);
    ggml_backend_buffer_set_usage(scope.buffer, GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
    for (size_t i = 0; i < 8; i++)
        ggml_backend_tensor_set(weights[i], mapping + i * each, 0, each);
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

/* A product that one thread hands out to the others. Says how many threads it has left behind,
 * beyond those that OpenMP has if it is here. */
static void share_out_a_product(int threads) {
    Scope scope = scope_open();
    Tensor *weights = ggml_new_tensor_2d(scope.tensors, type, COLS, 256);
    Tensor *x = ggml_new_tensor_2d(scope.tensors, GGML_TYPE_F32, COLS, 33);
    Tensor *y = ggml_mul_mat(scope.tensors, weights, x);
    scope_allocate(&scope);
    char *bytes = random_weights(weights);
    ggml_backend_tensor_set(weights, bytes, 0, ggml_nbytes(weights));
    fill_activations(x);
    int team = 0;
#pragma omp parallel num_threads(threads) reduction(+ : team)
    team++;
    const int before = thread_count();
    compute(&scope, y, NULL);
    printf("team: %d of %d, new threads: %d\n", team, threads, thread_count() - before);
    check(y, bytes);
    free(bytes);
    scope_close(&scope);
}

static void set_threads(ggml_backend_t own, int threads) {
    ggml_backend_reg_t registry = ggml_backend_dev_backend_reg(ggml_backend_get_device(own));
    ((ggml_backend_set_n_threads_t)ggml_backend_reg_get_proc_address(
        registry, "ggml_backend_set_n_threads"))(own, threads);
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
    ggml_backend_reg_t registry = ggml_backend_load(argv[1]);
    REQUIRE(registry && ggml_backend_reg_dev_count(registry) == 1);
    ggml_backend_dev_t device = ggml_backend_reg_dev_get(registry, 0);
    REQUIRE(ggml_backend_dev_type(device) == GGML_BACKEND_DEVICE_TYPE_ACCEL);
    REQUIRE(backend = ggml_backend_dev_init(device, NULL));
    REQUIRE(cpu = ggml_backend_init_by_type(GGML_BACKEND_DEVICE_TYPE_CPU, NULL));
    const int threads = (int)strtol(argv[2], NULL, 10);
    set_threads(backend, threads);
    set_threads(cpu, threads);

    type = type_named(argv[3]);
    share_out_a_product(threads);
    for (int index = 3; index < argc; index++) {
        type = type_named(argv[index]);
        Model model = model_new();
        others_are_left_to_ggml();
        const int batches[] = {1, 3, 37, 130};
        for (size_t i = 0; i < sizeof batches / sizeof *batches; i++)
            two_products_of_one_input(&model, batches[i]);
        look_up_rows(&model, false);
        views_and_strides(&model, 3);
        mixture(&model, 1, 1);
        mixture(&model, USED, 3);
        rewrite_a_part(&model);
        look_up_rows(&model, true);
        views_and_strides(&model, 1);
        mixture(&model, 1, 39);
        mixture(&model, USED, 33);
        overwrite_in_a_graph(&model);
        scope_close(&model.scope);
        free(model.bytes[0]);
        free(model.bytes[1]);
    }
    load_from_a_mapping();
    ggml_backend_free(backend);
    ggml_backend_free(cpu);
    printf("products: %d\n", products);
    return 0;
}
