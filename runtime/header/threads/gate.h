/* What lets calls read a handle side by side, and a change have it alone. A reader only notes in
 * its own context which gate it has passed, and a change looks through all of those. Until the
 * first change readers even go without a fence, and that change makes up for it with a barrier
 * across the process. Those that have to wait go on in the order in which they came. */
#ifndef TUNED_GATE_H
#define TUNED_GATE_H

#include "runtime/header/os/context.h"

enum { TUNED_GATE_FENCED = 1, TUNED_GATE_CLOSED = 2, TUNED_GATE_TORN = 4 };

/* All zeros when new. */
typedef struct tuned_gate {
    int state;
    uint64_t begun, ended; /* changes, of which those that wait count as begun */
} tuned_gate;

TUNED_PRIVATE void tuned_start_gates(tuned_shared *shared);
TUNED_PRIVATE void tuned_stop_gates(tuned_shared *shared);

/* In a forked child: opens what other threads had closed, and tears what they were midway in. */
TUNED_PRIVATE void tuned_forget_gates(tuned_shared *shared);

TUNED_INLINE int tuned_is_torn(const tuned_gate *gate) {
    return __atomic_load_n(&gate->state, __ATOMIC_RELAXED) & TUNED_GATE_TORN;
}

/* These two return 0, and hold nothing, for a torn handle. */
TUNED_PRIVATE int tuned_close_gate(tuned_ctx *ctx, tuned_gate *gate);
TUNED_PRIVATE int tuned_pass_with_care(tuned_ctx *ctx, tuned_gate *gate) __attribute__((noinline));

TUNED_PRIVATE void tuned_reopen_gate(tuned_ctx *ctx);
TUNED_PRIVATE void tuned_leave_with_care(tuned_ctx *ctx, tuned_gate *gate)
    __attribute__((noinline));

TUNED_INLINE int tuned_needs_care(const tuned_ctx *ctx, const tuned_gate *gate) {
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    return __builtin_expect(__atomic_load_n(&gate->state, __ATOMIC_SEQ_CST) | ctx->needs_fences,
                            0) != 0;
}

TUNED_INLINE int tuned_pass_gate(tuned_ctx *ctx, tuned_gate *gate) {
    __atomic_store_n(&ctx->gate, gate, __ATOMIC_RELEASE);
    return !tuned_needs_care(ctx, gate) || tuned_pass_with_care(ctx, gate);
}

TUNED_INLINE void tuned_leave_gate(tuned_ctx *ctx, tuned_gate *gate) {
    __atomic_store_n(&ctx->gate, (tuned_gate *)NULL, __ATOMIC_RELEASE);
    if (tuned_needs_care(ctx, gate))
        tuned_leave_with_care(ctx, gate);
}

#endif
