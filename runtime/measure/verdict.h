/* What becomes of a variant that is tried. */
#ifndef RUNTIME_MEASURE_VERDICT_H
#define RUNTIME_MEASURE_VERDICT_H

enum { WORKER_MAX_SAMPLES = 64 };

typedef enum {
    VERDICT_OK,
    VERDICT_COMPILE,
    VERDICT_LAUNCH,
    VERDICT_WRONG,
    VERDICT_CRASH,
    VERDICT_TIMEOUT,
    VERDICT_SLOW,
    VERDICT_DECLINED /* the variant does not accept the shape: nothing to store */
} Verdict;

/* "ok", "compile" and so on, as in the database. */
const char *verdict_name(Verdict verdict);

/* A fault on one shape bars the variant on all; other failures are the shape's own. */
static inline int verdict_is_fault(Verdict verdict) {
    return verdict == VERDICT_WRONG || verdict == VERDICT_CRASH;
}

#endif
