/* This file holds the header's implementation. With mapped.h, it is the only one that looks inside.
 */
#define TUNED_PART 0
#define TUNED_IMPLEMENTATION
#include "matrix.h"

#include "log.h"
#include "mapped.h"
#include "memory.h"

#include <strings.h>

enum { ROWS, COLS, BATCH, FORMAT, ACT }; /* qgemv's fields */
enum { WEIGHTS, X, Y };                  /* and its tensors */
enum { BATCH_CLASSES = 10, ALL_BATCHES = (1 << BATCH_CLASSES) - 1 };

/* Those from 128 on, beside which the device's copying of a mapped matrix takes little time. */
enum { LARGE_BATCHES = ALL_BATCHES & -(1 << 7) };

/* One has the device and chooses the places. The other packs for the processor. */
static tuned_ctx *placer, *packer;
static const char *host_target;
static bool allows_two_copies, uses_device;

static bool succeeded(int status, const tuned_ctx *ctx) {
    if (status)
        LOG_ERROR("%s: %s\n", tuned_strerror(status), tuned_reason(ctx));
    return status == TUNED_OK;
}

/* ---- Places ---- */

static tuned_call call_on(tuned_ctx *ctx, const MatrixShape *matrix, int64_t batch) {
    return (tuned_call){.ctx = ctx,
                        .shape = {[ROWS] = matrix->rows,
                                  [COLS] = matrix->cols,
                                  [BATCH] = batch,
                                  [FORMAT] = matrix->format,
                                  [ACT] = TUNED_ACT_Q8}};
}

static const tuned_variant *choose(tuned_ctx *ctx, const MatrixShape *matrix, int64_t batch,
                                   int layout) {
    const tuned_catalog *catalog = ctx->router->catalog;
    const tuned_op *op = &catalog->ops[0];
    const tuned_call call = call_on(ctx, matrix, batch);
    const tuned_request request = {.op = op,
                                   .shape = call.shape,
                                   .known = op->size_fields | op->choice_fields,
                                   .layout = layout,
                                   .host_share = 1};
    if (tuned_begin(&ctx, ctx))
        return NULL;
    const int variant = tuned_choose(ctx, &request);
    tuned_end(ctx, TUNED_OK);
    return variant == TUNED_NONE ? NULL : &catalog->variants[variant];
}

static void name_device(void) {
    if (__atomic_exchange_n(&uses_device, true, __ATOMIC_RELAXED))
        return;
    char name[TUNED_TEXT_SIZE] = "";
    tuned_cl_device_text(&placer->cl->api, placer->cl->device, TUNED_CL_DEVICE_NAME, name);
    LOG_INFO("keeping weights on %s\n", name);
}

static unsigned batches_for_device(const MatrixShape *shape) {
    unsigned batches = 0;
    for (int k = 0; k < BATCH_CLASSES; k++) {
        const tuned_variant *variant = choose(placer, shape, (int64_t)1 << k, TUNED_NONE);
        batches |= (unsigned)(variant && variant->place == TUNED_DEVICE) << k;
    }
    return batches;
}

static void advise_two_copies(void) {
    static bool has_advised;
    if (!__atomic_exchange_n(&has_advised, true, __ATOMIC_RELAXED))
        LOG_WARNING("the OpenCL device measured faster for some batch sizes that it will not get. "
                    "To use it for those, at twice the memory, set GGML_TUNED_COPIES=2\n");
}

bool matrix_prefers_device(const Matrix *matrix, int64_t batch) {
    const int batch_class = 63 - __builtin_clzll((uint64_t)batch);
    return matrix->device_batches >> tuned_min(batch_class, BATCH_CLASSES - 1) & 1;
}

bool matrix_start(void) {
    const char *copies = getenv("GGML_TUNED_COPIES");
    allows_two_copies = copies && strcmp(copies, "2") == 0;
    if (copies && *copies && !allows_two_copies && strcmp(copies, "1") != 0) {
        LOG_ERROR("GGML_TUNED_COPIES must be 1 or 2, not '%s'\n", copies);
        return false;
    }
    const tuned_options placing = {.cache_folder = getenv("GGML_TUNED_CACHE")};
    if (!succeeded(tuned_open(&placer, &placing), NULL))
        return false;
    /* $TUNED_TARGET may name an instruction set, which then holds for all contexts. */
    const tuned_router *router = placer->router;
    host_target = router->is_forced && router->forced_place == TUNED_HOST ? NULL : "cpu";
    const tuned_options packing = {.target = host_target, .allocator = memory_arena};
    return succeeded(tuned_open(&packer, &packing), NULL);
}

int matrix_format(const char *name) {
    for (int format = 0; format < (int)(sizeof format_names / sizeof *format_names); format++)
        if (strcasecmp(name, format_names[format]) == 0)
            return choose(packer, &(MatrixShape){format, 256, 256, 0}, 1, TUNED_NONE) ? format : -1;
    return -1;
}

/* ---- Packing ---- */

static bool prepare(tuned_ctx *ctx, tuned_qgemv **handle, const MatrixShape *shape,
                    const void *bytes, int64_t batch) {
    const tuned_tensor weights =
        tuned_matrix(bytes, TUNED_U8, shape->rows, (int64_t)shape->row_bytes);
    const tuned_qgemv_hints hints = {.batch = batch};
    return succeeded(tuned_qgemv_prepare(ctx, handle, &weights, (tuned_format)shape->format,
                                         TUNED_ACT_Q8, &hints),
                     ctx);
}

static void populate_task(void *pages, int64_t page, int thread) {
    (void)thread;
    memory_populate((char *)pages + page * HUGE_PAGE, HUGE_PAGE);
}

/* A matrix has too few huge pages for all threads to clear one, so they clear many ahead. */
void matrix_expect(size_t bytes) {
    tuned_ctx *ctx;
    if (__atomic_load_n(&uses_device, __ATOMIC_RELAXED) || tuned_begin(&ctx, packer))
        return;
    char *pages = NULL;
    const size_t count = memory_expect(bytes, &pages);
    tuned_parallel(ctx, tuned_threads(ctx), (int64_t)count, populate_task, pages);
    tuned_end(ctx, TUNED_OK);
}

static tuned_handle *host_handle(const Matrix *matrix) {
    return (tuned_handle *)matrix->on_host;
}

/* Panels of rows lie end to end, so any run of them is a matrix too. */
static void find_slices(Matrix *matrix) {
    const tuned_handle *handle = host_handle(matrix);
    const Panels *panels = &panels_of_layout[handle->layout];
    if (panels->rows == 0 || SLICE_ROWS % panels->rows != 0)
        return;
    for (int tokens = 1; tokens <= SLICE_TOKENS; tokens++) {
        const tuned_variant *variant = choose(packer, &matrix->shape, tokens, handle->layout);
        if (!variant)
            return;
        matrix->slicers[tokens - 1] = variant->run;
    }
    matrix->panels = handle->prepared;
    matrix->slice_bytes = panels_bytes(panels, SLICE_ROWS, matrix->shape.cols);
}

static bool add_device_copy(Matrix *matrix, const void *bytes, unsigned batches) {
    const int64_t largest = (int64_t)1 << (31 - __builtin_clz(batches));
    if (!prepare(placer, &matrix->on_device, &matrix->shape, bytes, largest))
        return false;
    if (!matrix->on_host || ((tuned_handle *)matrix->on_device)->place == TUNED_DEVICE)
        return true;
    LOG_WARNING("%s\n", tuned_reason(placer));
    tuned_qgemv_free(matrix->on_device);
    matrix->on_device = NULL;
    return false;
}

static bool move_to_mapping(Matrix *matrix) {
    tuned_handle *handle = host_handle(matrix);
    const Panels *panels = &panels_of_layout[handle->layout];
    const size_t bytes = panels_bytes(panels, matrix->shape.rows, matrix->shape.cols);
    void *mapping = matrix->panels && panels->rearrange
                        ? mapped_new(placer, &matrix->buffer, handle->prepared, bytes)
                        : NULL;
    if (!mapping)
        return false;
    tuned_dealloc(packer, handle->prepared);
    handle->prepared = matrix->panels = mapping;
    return true;
}

/* The device is faster for `batches`. If that is not all of them, it gets the large ones from the
 * host's copy, unless the user allows it one of its own. */
static bool pack_one(Matrix *matrix, const void *bytes, unsigned batches) {
    if (batches != ALL_BATCHES) {
        if (!prepare(packer, &matrix->on_host, &matrix->shape, bytes, 0))
            return false;
        find_slices(matrix);
    }
    if (batches == 0)
        return true;
    if (batches == ALL_BATCHES || allows_two_copies) {
        matrix->device_batches = add_device_copy(matrix, bytes, batches) ? batches : 0;
    } else {
        if (batches & LARGE_BATCHES && move_to_mapping(matrix))
            matrix->device_batches = batches & LARGE_BATCHES;
        if (matrix->device_batches != batches)
            advise_two_copies();
    }
    if (matrix->device_batches)
        name_device();
    return matrix->on_host || matrix->on_device;
}

bool matrix_pack(Matrix *matrices, int64_t count, const MatrixShape *shape, const void *bytes) {
    const unsigned batches = batches_for_device(shape);
    const size_t size = (size_t)shape->rows * shape->row_bytes;
    for (int64_t i = 0; i < count; i++) {
        matrices[i] = (Matrix){.shape = *shape};
        if (pack_one(&matrices[i], (const char *)bytes + (size_t)i * size, batches))
            continue;
        while (i-- > 0)
            matrix_clear(&matrices[i]);
        return false;
    }
    return true;
}

static bool recover(tuned_call call, int layout, void *bytes) {
    const tuned_catalog *catalog = call.ctx->router->catalog;
    tuned_tensor weights = {0};
    catalog->ops[0].describe(call.shape, WEIGHTS, &weights);
    weights.data = bytes;
    call.tensors[WEIGHTS] = &weights;
    tuned_run_fn *run = catalog->layouts[layout].recover;
    return succeeded(run ? run(&call)
                         : TUNED_FAIL(call.ctx, TUNED_ERROR_ARGUMENT,
                                      "the layout of these weights cannot be read back"),
                     call.ctx);
}

bool matrix_unpack(const Matrix *matrix, void *bytes) {
    tuned_handle *handle = (tuned_handle *)(matrix->on_host ? matrix->on_host : matrix->on_device);
    tuned_ctx *ctx;
    if (tuned_begin_reading(&ctx, handle))
        return false;
    tuned_call call = call_on(ctx, &matrix->shape, 0);
    call.prepared = handle->prepared;
    const bool ok = recover(call, handle->layout, bytes);
    tuned_end(ctx, TUNED_OK);
    return ok;
}

void matrix_clear(Matrix *matrix) {
    if (matrix->buffer) {
        mapped_free(placer, matrix->buffer, matrix->panels);
        host_handle(matrix)->prepared = NULL;
    }
    tuned_qgemv_free(matrix->on_host);
    tuned_qgemv_free(matrix->on_device);
    *matrix = (Matrix){0};
}

/* ---- Multiplying ---- */

struct Runner {
    tuned_ctx *ctx;
    Team team;
};

Runner *runner_new(void) {
    Runner *runner = malloc(sizeof *runner);
    if (!runner)
        return NULL;
    const tuned_options options = {
        .target = host_target, .threads = 1, .pool = {team_run, &runner->team}};
    if (succeeded(tuned_open(&runner->ctx, &options), NULL))
        return runner;
    free(runner);
    return NULL;
}

void runner_free(Runner *runner) {
    if (runner)
        tuned_close(runner->ctx);
    free(runner);
}

void runner_lead(Runner *runner, const Team *team) {
    runner->team = *team;
    runner->ctx->shared->threads = team->threads;
}

void runner_share_roundings(Runner *runner, bool shares) {
    tuned_keep_derived(runner->ctx, shares);
}

static bool multiply_mapped(const Matrix *matrix, const tuned_tensor *x, const tuned_tensor *y) {
    const Panels *panels = &panels_of_layout[host_handle(matrix)->layout];
    tuned_call call = call_on(placer, &matrix->shape, x->dims[0]);
    call.tensors[X] = x, call.tensors[Y] = y;
    const tuned_variant *variant = choose(placer, &matrix->shape, x->dims[0], panels->twin);
    return variant && mapped_multiply(&call, variant, panels, matrix->buffer, matrix->shape.rows,
                                      matrix->shape.cols);
}

bool runner_multiply(Runner *runner, const Matrix *matrix, const tuned_tensor *x,
                     const tuned_tensor *y) {
    const bool prefers_device = matrix_prefers_device(matrix, x->dims[0]);
    if (prefers_device && matrix->buffer && multiply_mapped(matrix, x, y))
        return true;
    tuned_qgemv *chosen = prefers_device && matrix->on_device ? matrix->on_device : matrix->on_host;
    const tuned_handle *handle = (const tuned_handle *)chosen;
    if (__atomic_load_n(&handle->place, __ATOMIC_ACQUIRE) == TUNED_DEVICE)
        return succeeded(tuned_qgemv_run(chosen, x, y), placer);

    /* A layout on the host is only memory, which any context can read. */
    tuned_handle lent;
    memcpy(&lent, handle, offsetof(tuned_handle, has_inputs));
    lent.ctx = runner->ctx;
    lent.gate = (tuned_gate){0};
    return succeeded(tuned_qgemv_run((tuned_qgemv *)&lent, x, y), runner->ctx);
}

static tuned_call call_on_slice(Runner *runner, const Matrix *matrix, int64_t top, int64_t rows,
                                int64_t tokens) {
    tuned_call call = call_on(runner->ctx, &matrix->shape, tokens);
    call.shape[ROWS] = rows;
    call.prepared = matrix->panels + (size_t)top / SLICE_ROWS * matrix->slice_bytes;
    return call;
}

bool runner_multiply_slice(Runner *runner, const Matrix *matrix, int64_t top, int64_t rows,
                           const float *x, int64_t tokens, float *y) {
    const tuned_tensor in = tuned_matrix(x, TUNED_F32, tokens, matrix->shape.cols);
    const tuned_tensor out = tuned_matrix(y, TUNED_F32, tokens, rows);
    tuned_call call = call_on_slice(runner, matrix, top, rows, tokens);
    call.tensors[X] = &in, call.tensors[Y] = &out;
    return succeeded(matrix->slicers[tuned_min(tokens, SLICE_TOKENS) - 1](&call), runner->ctx);
}

bool runner_unpack_slice(Runner *runner, const Matrix *matrix, int64_t top, int64_t rows,
                         void *bytes) {
    return recover(call_on_slice(runner, matrix, top, rows, 0), host_handle(matrix)->layout, bytes);
}

void runner_parallel(Runner *runner, int64_t count, tuned_task_fn *task, void *job) {
    tuned_parallel(runner->ctx, tuned_threads(runner->ctx), count, task, job);
}
