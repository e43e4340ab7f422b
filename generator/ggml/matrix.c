/* This file holds the header's implementation, and is the only one that looks inside it. */
#define TUNED_PART 0
#define TUNED_IMPLEMENTATION
#include "matrix.h"

#include "formats.h"
#include "log.h"
#include "memory.h"
#include "team.h"

#include <strings.h>

enum { ROWS, COLS, BATCH, FORMAT, ACT }; /* qgemv's fields */
enum { BATCH_CLASSES = 10, ALL_BATCHES = (1 << BATCH_CLASSES) - 1 };

/* One has the device and chooses the places. The other packs for the processor. */
static tuned_ctx *placer, *packer;
static const char *host_target;
static bool allows_two_copies;

static bool succeeded(int status, const tuned_ctx *ctx) {
    if (status)
        LOG_ERROR("%s: %s\n", tuned_strerror(status), tuned_reason(ctx));
    return status == TUNED_OK;
}

/* ---- Places ---- */

static const tuned_variant *choose(tuned_ctx *ctx, const MatrixShape *matrix, int64_t batch) {
    const tuned_catalog *catalog = ctx->router->catalog;
    const tuned_op *op = &catalog->ops[0];
    const int64_t shape[TUNED_MAX_FIELDS] = {[ROWS] = matrix->rows,
                                             [COLS] = matrix->cols,
                                             [BATCH] = batch,
                                             [FORMAT] = matrix->format,
                                             [ACT] = TUNED_ACT_Q8};
    const tuned_request request = {.op = op,
                                   .shape = shape,
                                   .known = op->size_fields | op->choice_fields,
                                   .layout = TUNED_NONE,
                                   .host_share = 1};
    if (tuned_begin(&ctx, ctx))
        return NULL;
    const int variant = tuned_choose(ctx, &request);
    tuned_end(ctx, TUNED_OK);
    return variant == TUNED_NONE ? NULL : &catalog->variants[variant];
}

static void name_device(void) {
    static bool has_named;
    if (__atomic_exchange_n(&has_named, true, __ATOMIC_RELAXED))
        return;
    char name[TUNED_TEXT_SIZE] = "";
    tuned_cl_device_text(&placer->cl->api, placer->cl->device, TUNED_CL_DEVICE_NAME, name);
    LOG_INFO("keeping weights on %s\n", name);
}

/* The device and the processor read different layouts. So unless the user allows a copy for each,
 * a matrix goes to the device only if that is the faster place for every batch. */
static unsigned batches_for_device(const MatrixShape *shape) {
    static bool has_advised;
    unsigned batches = 0;
    for (int k = 0; k < BATCH_CLASSES; k++) {
        const tuned_variant *variant = choose(placer, shape, (int64_t)1 << k);
        batches |= (unsigned)(variant && variant->place == TUNED_DEVICE) << k;
    }
    if (batches == 0)
        return 0;
    if (batches == ALL_BATCHES || allows_two_copies) {
        name_device();
        return batches;
    }
    if (!__atomic_exchange_n(&has_advised, true, __ATOMIC_RELAXED))
        LOG_WARNING("the OpenCL device measured faster for some batch sizes. To use it for those, "
                    "at twice the memory, set GGML_TUNED_COPIES=2\n");
    return 0;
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
            return choose(packer, &(MatrixShape){format, 256, 256, 0}, 1) ? format : -1;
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

static bool pack_one(Matrix *matrix, const MatrixShape *shape, const void *bytes,
                     unsigned batches) {
    *matrix = (Matrix){.device_batches = batches};
    if (batches != ALL_BATCHES && !prepare(packer, &matrix->on_host, shape, bytes, 0))
        return false;
    if (batches == 0)
        return true;
    const int64_t largest = (int64_t)1 << (31 - __builtin_clz(batches));
    if (!prepare(placer, &matrix->on_device, shape, bytes, largest))
        return matrix->on_host != NULL;
    if (matrix->on_host && ((tuned_handle *)matrix->on_device)->place == TUNED_HOST) {
        LOG_WARNING("%s\n", tuned_reason(placer));
        tuned_qgemv_free(matrix->on_device);
        matrix->on_device = NULL;
    }
    return true;
}

bool matrix_pack(Matrix *matrices, int64_t count, const MatrixShape *shape, const void *bytes) {
    const unsigned batches = batches_for_device(shape);
    const size_t size = (size_t)shape->rows * shape->row_bytes;
    for (int64_t i = 0; i < count; i++) {
        if (pack_one(&matrices[i], shape, (const char *)bytes + (size_t)i * size, batches))
            continue;
        while (i-- > 0)
            matrix_clear(&matrices[i]);
        return false;
    }
    return true;
}

bool matrix_unpack(const Matrix *matrix, void *bytes) {
    tuned_handle *handle = (tuned_handle *)(matrix->on_host ? matrix->on_host : matrix->on_device);
    tuned_ctx *ctx;
    if (tuned_begin_reading(&ctx, handle))
        return false;
    tuned_tensor weights = {0};
    handle->op->describe(handle->shape, 0, &weights);
    weights.data = bytes;
    tuned_call call = {.ctx = ctx, .tensors = {&weights}, .prepared = handle->prepared};
    memcpy(call.shape, handle->shape, sizeof call.shape);
    tuned_run_fn *recover = ctx->router->catalog->layouts[handle->layout].recover;
    const int status = recover ? recover(&call)
                               : TUNED_FAIL(ctx, TUNED_ERROR_ARGUMENT,
                                            "the layout of these weights cannot be read back");
    return succeeded(tuned_end(ctx, status), ctx);
}

void matrix_clear(Matrix *matrix) {
    tuned_qgemv_free(matrix->on_host);
    tuned_qgemv_free(matrix->on_device);
    *matrix = (Matrix){0};
}

/* ---- Multiplying ---- */

struct Runner {
    tuned_ctx *ctx;
    int threads;
};

Runner *runner_new(int threads) {
    Runner *runner = malloc(sizeof *runner);
    if (!runner)
        return NULL;
    runner->threads = threads;
    const tuned_options options = {
        .target = host_target, .threads = runner->threads, .pool = team_pool(&runner->threads)};
    if (succeeded(tuned_open(&runner->ctx, &options), NULL))
        return runner;
    free(runner);
    return NULL;
}

void runner_free(Runner *runner) {
    tuned_close(runner->ctx);
    free(runner);
}

void runner_set_threads(Runner *runner, int threads) {
    if (threads != runner->threads)
        tuned_stop_pool(runner->ctx);
    runner->threads = runner->ctx->shared->threads = threads;
}

int runner_threads(const Runner *runner) {
    return runner->threads;
}

void runner_share_roundings(Runner *runner, bool shares) {
    tuned_keep_derived(runner->ctx, shares);
}

bool runner_multiply(Runner *runner, const Matrix *matrix, const tuned_tensor *x,
                     const tuned_tensor *y) {
    const int batch_class = 63 - __builtin_clzll((uint64_t)x->dims[0]);
    const bool prefers_device =
        matrix->device_batches >> tuned_min(batch_class, BATCH_CLASSES - 1) & 1;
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

void runner_parallel(Runner *runner, int64_t count, tuned_task_fn *task, void *job) {
    tuned_parallel(runner->ctx, runner->threads, count, task, job);
}
