/* A context's reasons and its host memory, and which part of it is the calling thread's. */
#include "runtime/header/os/context.h"

#include <stdarg.h>

#define TUNED_HUGE_PAGE ((size_t)2 << 20)

static __thread char tuned_open_reason[TUNED_REASON_SIZE], tuned_read_reason[TUNED_REASON_SIZE];
static __thread const tuned_shared *tuned_turned_away_by;

tuned_ctx *tuned_find_own(const tuned_ctx *ctx) {
    const uintptr_t self = tuned_this_thread();
    if (!ctx)
        return NULL;
    for (int skipped = 0; skipped < TUNED_SLOTS_TRIED; skipped++) {
        tuned_ctx *own = __atomic_load_n(tuned_slot(ctx->shared, self, skipped), __ATOMIC_ACQUIRE);
        if (tuned_is_of(own, self))
            return own;
    }
    tuned_ctx *own = ctx->shared->first;
    while (own && !tuned_is_of(own, self))
        own = tuned_next_caller(own);
    return own;
}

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
                                           "a kernel failed its check on this driver",
                                           "a file cannot be read, written or trusted"};
    return status >= TUNED_OK && status <= TUNED_ERROR_FILE ? messages[status] : "unknown status";
}

void tuned_explain(tuned_ctx *ctx, const char *format, ...) {
    char text[TUNED_REASON_SIZE] = ""; /* the old reason may be one of the values */
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    memcpy(ctx ? ctx->reason : tuned_open_reason, text, sizeof text);
}

void tuned_turn_thread_away(const tuned_ctx *ctx) {
    tuned_turned_away_by = ctx->shared;
}

const char *tuned_reason(const tuned_ctx *ctx) {
    const tuned_ctx *own = tuned_find_own(ctx);
    if (own)
        return (const char *)memcpy(tuned_read_reason, own->reason, TUNED_REASON_SIZE);
    if (ctx)
        return tuned_turned_away_by == ctx->shared ? "no memory for this thread's first call" : "";
    return tuned_open_reason;
}

int64_t tuned_allocations(const tuned_ctx *ctx) {
    return ctx ? __atomic_load_n(&ctx->shared->allocations, __ATOMIC_RELAXED) : 0;
}

/* Streaming through a large block on small pages spends much of its time on TLB misses. */
static void *tuned_default_allocate(void *user, size_t bytes) {
    (void)user;
    return tuned_aligned_block(bytes >= TUNED_HUGE_PAGE ? TUNED_HUGE_PAGE : TUNED_ALIGNMENT, bytes);
}

static void tuned_default_release(void *user, void *block) {
    (void)user;
    tuned_free_block(block);
}

const tuned_allocator *tuned_default_allocator(void) {
    static const tuned_allocator standard = {tuned_default_allocate, tuned_default_release, NULL};
    return &standard;
}

/* Freeing takes no turn, so an allocator that is not thread-safe needs a mutex of its own. */
void *tuned_alloc(tuned_ctx *ctx, size_t bytes) {
    tuned_shared *shared = ctx->shared;
    if (bytes > PTRDIFF_MAX)
        return NULL;
    __atomic_fetch_add(&shared->allocations, 1, __ATOMIC_RELAXED);
    if (shared->guards_allocator)
        pthread_mutex_lock(&shared->allocating);
    void *block = shared->allocator.allocate(shared->allocator.user, bytes ? bytes : 1);
    if (shared->guards_allocator)
        pthread_mutex_unlock(&shared->allocating);
    return block;
}

void tuned_dealloc(tuned_ctx *ctx, void *block) {
    if (!block)
        return;
    tuned_shared *shared = ctx->shared;
    if (shared->guards_allocator)
        pthread_mutex_lock(&shared->allocating);
    shared->allocator.release(shared->allocator.user, block);
    if (shared->guards_allocator)
        pthread_mutex_unlock(&shared->allocating);
}

static void tuned_drop_block(tuned_ctx *ctx, tuned_scratch_block *scratch) {
    char *const block = scratch->block;
    scratch->block = NULL;
    tuned_dealloc(ctx, block);
}

void tuned_drop_scratch(tuned_ctx *ctx) {
    for (int purpose = 0; purpose < TUNED_PURPOSES; purpose++)
        tuned_drop_block(ctx, &ctx->scratch[purpose]);
}

/* Scratch of about the size of a cache gets whole huge pages, which spread evenly over the cache's
 * sets. The slack goes first, so that an allocator with guards still catches overruns. */
void *tuned_scratch_for(tuned_ctx *ctx, tuned_purpose purpose, size_t bytes) {
    tuned_scratch_block *scratch = &ctx->scratch[purpose];
    if (!scratch->block || bytes > scratch->bytes) {
        const size_t slack = bytes < TUNED_HUGE_PAGE / 4 ? 0 : (0 - bytes) % TUNED_HUGE_PAGE;
        tuned_drop_block(ctx, scratch);
        scratch->start = slack / TUNED_ALIGNMENT * TUNED_ALIGNMENT;
        scratch->bytes = bytes;
        scratch->block = bytes > PTRDIFF_MAX ? NULL : (char *)tuned_alloc(ctx, bytes + slack);
    }
    return scratch->block ? scratch->block + scratch->start : NULL;
}

void *tuned_scratch(tuned_ctx *ctx, size_t bytes) {
    return tuned_scratch_for(ctx, TUNED_FOR_VARIANT, bytes);
}

void *tuned_derived(tuned_ctx *ctx, const void *source, const char *form, size_t bytes,
                    int *is_filled) {
    tuned_shared *shared = ctx->shared;
    tuned_derivation *kept = shared->derived;
    *is_filled = 1;
    for (; kept < shared->derived + shared->derived_count; kept++)
        if (kept->source == source && kept->bytes == bytes && strcmp(kept->form, form) == 0)
            return kept->block;
    *is_filled = 0;
    if (!shared->keeps_derived || shared->derived_count == TUNED_MAX_DERIVED)
        return NULL;
    if (bytes > kept->capacity) {
        tuned_dealloc(ctx, kept->block);
        kept->block = tuned_alloc(ctx, bytes);
        kept->capacity = kept->block ? bytes : 0;
    }
    kept->source = source;
    kept->form = form;
    kept->bytes = bytes;
    shared->derived_count += kept->block != NULL;
    return kept->block;
}

void tuned_drop_derived(tuned_ctx *ctx) {
    for (int index = 0; index < TUNED_MAX_DERIVED; index++)
        tuned_dealloc(ctx, ctx->shared->derived[index].block);
}
