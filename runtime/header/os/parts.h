/* The implementation is one translation unit, unless it is compiled TUNED_PARTS times, with each
 * TUNED_PART from 0 up. The kernels then go round the parts, and the first has all else. */
#ifndef TUNED_PARTS_H
#define TUNED_PARTS_H

#if !defined(TUNED_PARTS) && !defined(TUNED_PART)
#define TUNED_PARTS 1
#define TUNED_PART 0
#elif !defined(TUNED_PARTS) || !defined(TUNED_PART) || TUNED_PART < 0 || TUNED_PART >= TUNED_PARTS
#error "Define both TUNED_PARTS and TUNED_PART, which is from 0 to TUNED_PARTS - 1."
#endif

#define TUNED_IS_IN_PART(unit) ((unit) % TUNED_PARTS == TUNED_PART)

#if TUNED_PARTS > 1
#undef TUNED_PRIVATE
#if defined(_WIN32)
#define TUNED_PRIVATE
#else
#define TUNED_PRIVATE __attribute__((visibility("hidden")))
#endif
#endif

/* A fragment's functions are static, so the tables call them as NAME_entry. */
/* clang-format off */
#define TUNED_SHARED_RUN(name) TUNED_PRIVATE int name##_entry(tuned_call *call)
#define TUNED_SHARED_RELEASE(name) TUNED_PRIVATE void name##_entry(tuned_ctx *ctx, void *prepared)
#define TUNED_SHARE_RUN(name) TUNED_SHARED_RUN(name); TUNED_SHARED_RUN(name) { return name(call); }
#define TUNED_SHARE_RELEASE(name) \
    TUNED_SHARED_RELEASE(name); TUNED_SHARED_RELEASE(name) { name(ctx, prepared); }
/* clang-format on */

#endif
