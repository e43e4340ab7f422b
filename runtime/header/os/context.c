/* A context's reasons and its host memory. */
#include "runtime/header/os/context.h"

#include <stdarg.h>

#define TUNED_HUGE_PAGE ((size_t)2 << 20)

static __thread char tuned_open_reason[TUNED_REASON_SIZE], tuned_read_reason[TUNED_REASON_SIZE];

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
    pthread_mutex_lock(tuned_mutex_for(TUNED_EXPLAINING));
    memcpy(to, from, TUNED_REASON_SIZE);
    pthread_mutex_unlock(tuned_mutex_for(TUNED_EXPLAINING));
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

int64_t tuned_allocations(const tuned_ctx *ctx) {
    return ctx ? __atomic_load_n(&ctx->allocations, __ATOMIC_RELAXED) : 0;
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

void *tuned_derived(tuned_ctx *ctx, const void *source, const char *form, size_t bytes,
                    int *is_filled) {
    tuned_derivation *kept = ctx->derived;
    *is_filled = 1;
    for (; kept < ctx->derived + ctx->derived_count; kept++)
        if (kept->source == source && kept->bytes == bytes && strcmp(kept->form, form) == 0)
            return kept->block;
    *is_filled = 0;
    if (!ctx->keeps_derived || ctx->derived_count == TUNED_MAX_DERIVED)
        return NULL;
    if (bytes > kept->capacity) {
        tuned_dealloc(ctx, kept->block);
        kept->block = tuned_alloc(ctx, bytes);
        kept->capacity = kept->block ? bytes : 0;
    }
    kept->source = source;
    kept->form = form;
    kept->bytes = bytes;
    ctx->derived_count += kept->block != NULL;
    return kept->block;
}

void tuned_drop_derived(tuned_ctx *ctx) {
    for (int index = 0; index < TUNED_MAX_DERIVED; index++)
        tuned_dealloc(ctx, ctx->derived[index].block);
}
