/* A worker and a hand-sized op to drive it with: y[i] = w[i] * x[i], with w given at prepare. */
#ifndef TESTS_SUPPORT_TOY_H
#define TESTS_SUPPORT_TOY_H

#include "runtime/client/worker.h"

/* Suite fixtures: scratch_enter and scratch_leave, with ./tmp as the workers' TMPDIR. */
void toy_enter(void);
void toy_leave(void);

/* A worker of the `tune` under test, with the processor or the first OpenCL device selected. */
Worker *toy_worker(WorkerOptions options, const char *backend);

/* A worker under Oclgrind with these options, and no device selected. Skips the test without it. */
Worker *toy_oclgrind(const char *options);

/* The facts of the back end's first device, which live until toy_leave. */
json_t *toy_device(Worker *worker, const char *backend);

/* Makes the test driver, as "g6p0", "g13p0" or "rusticl", the only one for later processes. */
void toy_use_mali(const char *driver, const char *faults);

/* What the workers have noticed so far, a line each. */
const char *toy_notices(void);

WorkerProblem toy_problem(gint64 n);

/* A SIMD variant whose run is `body`, with n, w, x, y and call in scope. Like all text here, it
 * lives until toy_leave. */
WorkerVariant toy_simd(const char *body);
#define TOY_LOOP "for (int64_t i = 0; i < n; i++) y[i] = w[i] * x[i];"

/* An OpenCL variant whose kernel is `body`, with i, n, w, x and y in scope. */
WorkerVariant toy_opencl(const char *body, int group_size);
WorkerVariant toy_opencl_after(const char *functions, const char *body, int group_size);
#define TOY_KERNEL "if (i < n) y[i] = w[i] * x[i];"

/* Measures on 100 elements, and fails the test unless it gets `verdict` and a log with `words`. */
void toy_expect(Worker *worker, WorkerVariant variant, Verdict verdict, const char *words);

/* The same for worker_check on 0, 1, 7, 64 and 1001 elements. */
void toy_expect_checked(Worker *worker, WorkerVariant variant, Verdict verdict, const char *words);

#endif
