/* What a baked header adds to a call: every built-in op, with its kernels replaced by ones that do
 * nothing, and then the thread pool with empty tasks. */
#define TUNED_IMPLEMENTATION
#include "tuned.h"

enum { ROUNDS = 15, CALLS = 100000 };

enum { GEAM, GEMM, GEMM_PREPARED, KNN, QGEMV, REDUCE }; /* as the header orders them */

static int idle_kernel(tuned_call *call) {
    (void)call;
    return TUNED_OK;
}

static void idle_release(tuned_ctx *ctx, void *prepared) {
    (void)ctx, (void)prepared;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *times) {
    qsort(times, ROUNDS, sizeof *times, ascending);
    return times[ROUNDS / 2];
}

static tuned_catalog idle_catalog(void) {
    static tuned_variant variants[sizeof tuned_baked_variants / sizeof *tuned_baked_variants];
    static tuned_layout layouts[sizeof variants / sizeof *variants];
    tuned_catalog catalog = tuned_baked;
    for (int index = 0; index < catalog.variant_count; index++) {
        variants[index] = catalog.variants[index];
        variants[index].run = variants[index].run ? idle_kernel : NULL;
        layouts[index] = (tuned_layout){idle_kernel, idle_release};
    }
    catalog.variants = variants;
    catalog.layouts = layouts;
    return catalog;
}

static inline int call_op(const tuned_call *arguments, int index, tuned_handle *handle) {
    tuned_ctx *ctx = arguments->ctx;
    const tuned_tensor *const *tensors = arguments->tensors;
    switch (index) {
    case GEAM:
        return tuned_geam(ctx, 0, 0, 1, 1, tensors[0], tensors[1], tensors[2]);
    case GEMM:
        return tuned_gemm(ctx, 0, 0, 1, 0, tensors[0], tensors[1], tensors[2]);
    case GEMM_PREPARED:
        return tuned_gemm_run((tuned_gemm_prepared *)handle, 1, 0, tensors[0], tensors[2]);
    case KNN:
        return tuned_knn_run((tuned_knn *)handle, tensors[1], tensors[3], tensors[4]);
    case QGEMV:
        return tuned_qgemv_run((tuned_qgemv *)handle, tensors[1], tensors[2]);
    default:
        return tuned_reduce(ctx, (tuned_kind)arguments->shape[1], tensors[0], tensors[1]);
    }
}

/* With sizes of 256 and the first choices. With `forget`, each call meets its shape for the first
 * time. */
static double call_cost(tuned_ctx *ctx, int index, int forget) {
    const tuned_op *op = &tuned_baked.ops[index];
    tuned_tensor tensors[TUNED_MAX_TENSORS] = {0};
    tuned_call arguments = {.ctx = ctx};
    tuned_handle *handle = NULL;
    int status = TUNED_OK, prepared = 0;
    for (int field = 0; field < TUNED_MAX_FIELDS; field++)
        arguments.shape[field] = op->size_fields >> field & 1 ? 256 : 0;
    for (int tensor = 0; tensor < TUNED_MAX_TENSORS && op->roles[tensor]; tensor++) {
        op->describe(arguments.shape, tensor, &tensors[tensor]);
        tensors[tensor].data = calloc(tuned_size(&tensors[tensor]) + 1, 1);
        arguments.tensors[tensor] = &tensors[tensor];
        prepared |= op->roles[tensor] == TUNED_ROLE_PREPARE;
    }
    if (prepared)
        status = tuned_handle_new(&handle, &arguments, index, &(tuned_hints){0});
    tuned_route *route =
        status ? NULL : tuned_find_route(&arguments, op, handle ? handle->layout : TUNED_NONE, 0);
    tuned_shortcut *shortcut = tuned_shortcut_for(tuned_caller_of(ctx)->shortcuts, &arguments, op);

    double times[ROUNDS] = {0};
    const int calls = forget ? CALLS / 20 : CALLS;
    for (int round = 0; round < ROUNDS && !status; round++) {
        const uint64_t start = tuned_nanoseconds();
        for (int count = 0; count < calls; count++) {
            if (forget) {
                route->key = 0;
                shortcut->op = NULL;
            }
            status |= call_op(&arguments, index, handle);
        }
        times[round] = (double)(tuned_nanoseconds() - start) / calls;
    }
    tuned_handle_delete(handle);
    for (int tensor = 0; tensor < TUNED_MAX_TENSORS; tensor++)
        free(tensors[tensor].data);
    if (status) {
        fprintf(stderr, "%s\n", tuned_reason(ctx));
        exit(1);
    }
    return median(times);
}

/* Lasts *job nanoseconds. */
static void spin_task(void *job, int64_t task, int thread) {
    (void)task, (void)thread;
    const uint64_t length = *(const uint64_t *)job;
    for (const uint64_t start = length ? tuned_nanoseconds() : 0;
         length && tuned_nanoseconds() - start < length;) {
    }
}

/* The time beyond one task's, for a task on each thread, after the pool has rested. */
static double job_cost(tuned_ctx *ctx, uint64_t task_ns, uint64_t rest_ns, int jobs) {
    double times[ROUNDS] = {0};
    for (int round = 0; round < ROUNDS; round++) {
        spin_task(&rest_ns, 0, 0);
        const uint64_t start = tuned_nanoseconds();
        for (int job = 0; job < jobs; job++)
            tuned_parallel(ctx, tuned_threads(ctx), tuned_threads(ctx), spin_task, &task_ns);
        times[round] = (double)(tuned_nanoseconds() - start) / jobs - (double)task_ns;
    }
    return median(times);
}

int main(void) {
    const tuned_catalog catalog = idle_catalog();
    tuned_ctx *ctx;
    if (tuned_open_catalog(&ctx, &(tuned_options){.target = "cpu"}, &catalog))
        return 1;
    /* First, since locks are cheaper in a process that has never had a second thread. */
    printf("a job on %d threads adds %.0f ns to empty tasks", tuned_threads(ctx),
           job_cost(ctx, 0, 0, 10000));
    printf(", %.0f ns to tasks of 5 us", job_cost(ctx, 5000, 0, 1000));
    printf(", and %.0f ns to tasks of 500 us after a sleep\n", job_cost(ctx, 500000, 5000000, 1));

    double worst = 0;
    for (size_t op = 0; op < sizeof tuned_baked_ops / sizeof *tuned_baked_ops; op++) {
        const double cost = call_cost(ctx, (int)op, 0);
        printf("%-14s %5.1f ns a call, %5.0f ns at a new shape\n", catalog.ops[op].name, cost,
               call_cost(ctx, (int)op, 1));
        worst = fmax(worst, cost);
    }
    tuned_close(ctx);
    return worst >= 20;
}
