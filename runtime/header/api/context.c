/* A context's life, also across a fork, its reasons and its host memory. */
#include "runtime/header/api/context.h"

#include <stdarg.h>

#define TUNED_HUGE_PAGE ((size_t)2 << 20)
#define TUNED_MADV_HUGEPAGE 14

static __thread char tuned_open_reason[TUNED_REASON_SIZE], tuned_read_reason[TUNED_REASON_SIZE];

/* What all contexts share. */
static struct {
    unsigned forks;
    int has_driver, lost_driver;
    pthread_mutex_t explaining, inheriting, searching;
} tuned_process = {
    0, 0, 0, PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};

const char *tuned_strerror(int status) {
    static const char *const messages[] = {"success",
                                           "invalid argument",
                                           "wrong element type",
                                           "wrong shape",
                                           "size beyond the limit",
                                           "arguments overlap",
                                           "out of memory",
                                           "no such target or device here",
                                           "an OpenCL program did not build",
                                           "an OpenCL call failed",
                                           "a kernel failed its check on this driver"};
    return status >= TUNED_OK && status <= TUNED_ERROR_CHECK ? messages[status] : "unknown status";
}

/* A reason may be read without a turn, while another thread's call writes the next. */
static char *tuned_copy_reason(char *to, const char *from) {
    pthread_mutex_lock(&tuned_process.explaining);
    memcpy(to, from, TUNED_REASON_SIZE);
    pthread_mutex_unlock(&tuned_process.explaining);
    return to;
}

void tuned_explain(tuned_ctx *ctx, const char *format, ...) {
    char text[TUNED_REASON_SIZE] = ""; /* the old reason may be one of the values */
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    tuned_copy_reason(ctx ? ctx->reason : tuned_open_reason, text);
}

const char *tuned_reason(const tuned_ctx *ctx) {
    return ctx ? tuned_copy_reason(tuned_read_reason, ctx->reason) : tuned_open_reason;
}

const char *tuned_last_variant(const tuned_ctx *ctx) {
    const char *label = ctx ? __atomic_load_n(&ctx->last_variant, __ATOMIC_RELAXED) : NULL;
    return label ? label : "";
}

tuned_place tuned_last_place(const tuned_ctx *ctx) {
    return ctx ? __atomic_load_n(&ctx->last_place, __ATOMIC_RELAXED) : TUNED_HOST;
}

int64_t tuned_allocations(const tuned_ctx *ctx) {
    return ctx ? __atomic_load_n(&ctx->allocations, __ATOMIC_RELAXED) : 0;
}

/* Streaming through a large block on small pages spends much of its time on TLB misses. */
static void *tuned_default_allocate(void *user, size_t bytes) {
    (void)user;
    const int huge = bytes >= TUNED_HUGE_PAGE;
    void *block = NULL;
    if (tuned_libc_memalign(&block, huge ? TUNED_HUGE_PAGE : TUNED_ALIGNMENT, bytes))
        return NULL;
    if (huge)
        tuned_libc_madvise(block, bytes / TUNED_HUGE_PAGE * TUNED_HUGE_PAGE, TUNED_MADV_HUGEPAGE);
    return block;
}

static void tuned_default_release(void *user, void *block) {
    (void)user;
    free(block);
}

void *tuned_alloc(tuned_ctx *ctx, size_t bytes) {
    if (bytes > PTRDIFF_MAX)
        return NULL;
    __atomic_fetch_add(&ctx->allocations, 1, __ATOMIC_RELAXED);
    return ctx->allocator.allocate(ctx->allocator.user, bytes ? bytes : 1);
}

void tuned_dealloc(tuned_ctx *ctx, void *block) {
    if (block)
        ctx->allocator.release(ctx->allocator.user, block);
}

void tuned_drop_scratch(tuned_ctx *ctx) {
    char *const block = ctx->scratch;
    ctx->scratch = NULL;
    tuned_dealloc(ctx, block);
}

/* Scratch of about the size of a cache gets whole huge pages, which spread evenly over the cache's
 * sets. The slack goes first, so that an allocator with guards still catches overruns. */
void *tuned_scratch(tuned_ctx *ctx, size_t bytes) {
    if (!ctx->scratch || bytes > ctx->scratch_bytes) {
        const size_t slack = bytes < TUNED_HUGE_PAGE / 4 ? 0 : (0 - bytes) % TUNED_HUGE_PAGE;
        tuned_drop_scratch(ctx);
        ctx->scratch_start = slack / TUNED_ALIGNMENT * TUNED_ALIGNMENT;
        ctx->scratch_bytes = bytes;
        ctx->scratch = bytes > PTRDIFF_MAX ? NULL : (char *)tuned_alloc(ctx, bytes + slack);
    }
    return ctx->scratch ? ctx->scratch + ctx->scratch_start : NULL;
}

/* A fork waits for no call, so a child may find a context at any point of one. What a call changes
 * is therefore either valid after each store, like the scratch block, or is made anew on the
 * child's first use of the context. */
static void tuned_enter_child(void) {
    tuned_process.forks++;
    tuned_process.lost_driver = tuned_process.has_driver;
    pthread_mutex_init(&tuned_process.explaining, NULL);
    pthread_mutex_init(&tuned_process.inheriting, NULL);
    pthread_mutex_init(&tuned_process.searching, NULL);
}

static __attribute__((constructor)) void tuned_watch_forks(void) {
    pthread_atfork(NULL, NULL, tuned_enter_child);
}

unsigned tuned_forks(void) {
    return tuned_process.forks;
}

int tuned_claim_driver(void) {
    __atomic_store_n(&tuned_process.has_driver, 1, __ATOMIC_SEQ_CST);
    return !tuned_driver_is_lost();
}

int tuned_driver_is_lost(void) {
    return tuned_process.lost_driver;
}

pthread_mutex_t *tuned_search_mutex(void) {
    return &tuned_process.searching;
}

static void tuned_inherit(tuned_ctx *ctx) {
    if (!tuned_is_inherited(&ctx->turns))
        return;
    pthread_mutex_lock(&tuned_process.inheriting);
    if (tuned_is_inherited(&ctx->turns)) {
        tuned_forget_threads(ctx);
        tuned_cl_abandon(ctx);
        if (ctx->reroute)
            ctx->reroute(ctx);
        tuned_start_turns(&ctx->turns);
    }
    pthread_mutex_unlock(&tuned_process.inheriting);
}

void tuned_lock(tuned_ctx *ctx) {
    tuned_inherit(ctx);
    tuned_take_turn(&ctx->turns);
}

int tuned_create(tuned_ctx **result, const tuned_options *options) {
    *result = NULL;
    if (options->threads < 0 || options->threads > TUNED_MAX_THREADS)
        return TUNED_FAIL(NULL, TUNED_ERROR_ARGUMENT, "threads must be from 0 to %d, not %d",
                          TUNED_MAX_THREADS, options->threads);
    if (!options->allocator.allocate != !options->allocator.release)
        return TUNED_FAIL(NULL, TUNED_ERROR_ARGUMENT, "an allocator needs both of its functions");

    const tuned_allocator standard = {tuned_default_allocate, tuned_default_release, NULL};
    const tuned_allocator allocator = options->allocator.allocate ? options->allocator : standard;
    tuned_ctx *ctx = (tuned_ctx *)allocator.allocate(allocator.user, sizeof *ctx);
    if (!ctx)
        return TUNED_FAIL(NULL, TUNED_ERROR_MEMORY, "no memory for a context");
    if ((uintptr_t)ctx % TUNED_ALIGNMENT) {
        allocator.release(allocator.user, ctx);
        return TUNED_FAIL(NULL, TUNED_ERROR_ARGUMENT, "the allocator must align to 64 bytes");
    }

    memset(ctx, 0, sizeof *ctx);
    tuned_start_turns(&ctx->turns);
    ctx->references = 1;
    ctx->allocator = allocator;
    ctx->allocations = 1;
    ctx->threads = options->threads ? options->threads
                                    : (int)tuned_min(tuned_cpu_threads(), TUNED_MAX_THREADS);
    ctx->callers_pool = options->pool;
    tuned_get_affinity(&ctx->allowed_cpus);

    const int status = options->queue ? tuned_cl_adopt(ctx, options->queue) : TUNED_OK;
    if (status) {
        tuned_explain(NULL, "%s", ctx->reason);
        tuned_let_go(ctx);
        return status;
    }
    *result = ctx;
    return TUNED_OK;
}

void tuned_hold(tuned_ctx *ctx) {
    __atomic_fetch_add(&ctx->references, 1, __ATOMIC_RELAXED);
}

void tuned_let_go(tuned_ctx *ctx) {
    if (__atomic_sub_fetch(&ctx->references, 1, __ATOMIC_ACQ_REL))
        return;
    tuned_inherit(ctx);
    tuned_cl_detach(ctx);
    tuned_stop_pool(ctx);
    tuned_drop_scratch(ctx);
    tuned_dealloc(ctx, ctx->router);
    pthread_mutex_destroy(&ctx->turns.mutex);
    tuned_dealloc(ctx, ctx);
}

void tuned_close(tuned_ctx *ctx) {
    if (ctx)
        tuned_let_go(ctx);
}

int tuned_finish(tuned_ctx *ctx) {
    if (!ctx)
        return TUNED_ERROR_ARGUMENT;
    tuned_lock(ctx);
    return tuned_unlock(ctx, ctx->cl.queue ? tuned_cl_wait(ctx) : TUNED_OK);
}

int tuned_queue(tuned_ctx *ctx, struct _cl_command_queue **queue) {
    if (!ctx || !queue)
        return TUNED_ERROR_ARGUMENT;
    tuned_lock(ctx);
    const int status = tuned_cl_require(ctx);
    *queue = ctx->cl.queue;
    return tuned_unlock(ctx, status);
}
