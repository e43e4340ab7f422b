/* Verifies a variant on many problems, in circumstances chosen to bring out its mistakes. */
#include "runtime/measure/cache.h"
#include "runtime/measure/device.h"
#include "runtime/measure/growth.h"
#include "runtime/measure/guard.h"
#include "runtime/measure/operands.h"
#include "runtime/measure/tasks.h"

#include <math.h>

enum { CHUNKS = 3, SLICES = 3, LEAST_ALLOCATION = 1024 };
enum { RECOVERED_ON_HOST = 16 }; /* one problem in so many */

/* Smaller edges come in hundreds, and would push the tuned ones out of the cache. */
#define WORTH_KEEPING 1e7 /* flops and bytes */

typedef struct {
    const char *description;
    Placement prepared, others;
    gboolean may_borrow;
    gboolean recovers; /* the variant runs on what its layout gives back, prepared again */
    gboolean grows;    /* or, if the layout can be updated, on one that has been */
} Pass;

/* Prepares again, from the snapshot of a layout that must last as long as the result. */
static gboolean restore(const Operands *given, const Problem *problem, const VariantEntry *variant,
                        void *original, void **restored, GError **error) {
    tuned_snapshot snapshot = {0}, none = {0};
    tuned_call call = operands_call(given, problem, original);
    call.snapshot = &snapshot;
    int status = variant->snapshot(&call);
    call.prepared = NULL;
    call.may_borrow = TRUE;
    call.snapshot = memcmp(snapshot.bytes, none.bytes, sizeof none.bytes) != 0 ? &snapshot : NULL;
    status = status ? status : tuned_execute_prepare(&call, variant->prepare);
    *restored = status ? NULL : call.prepared;
    return accept_status(status, error);
}

static gboolean prepare_and_try(Problem *problem, const VariantEntry *variant, const Pass *pass,
                                const Operands *operands, GError **error) {
    g_autoptr(Operands) given = operands_new(problem, TUNED_STAGE_PREPARE, pass->prepared, error);
    const gboolean grows = pass->grows && variant->update && variant->recover;
    void *prepared, *restored = NULL;
    if (!given ||
        !(grows ? growth_prepare(given, problem, variant, &prepared, error)
                : operands_prepare(given, problem, variant, pass->may_borrow, &prepared, error)))
        return FALSE;
    if (pass->recovers && variant->recover && !grows) {
        g_autoptr(Operands) first = g_steal_pointer(&given);
        given = operands_recover(problem, variant, prepared, error);
        variant->release(runner.ctx, prepared);
        if (!given || !operands_prepare(given, problem, variant, FALSE, &prepared, error))
            return FALSE;
    }
    if (!pass->may_borrow)
        g_clear_pointer(&given, operands_free);
    const gboolean passed = (!pass->may_borrow || !variant->snapshot ||
                             restore(given, problem, variant, prepared, &restored, error)) &&
                            operands_try(operands, problem, variant, restored ? restored : prepared,
                                         problem_seconds(problem, 0), NULL, error);
    enter_phase(PHASE_PREPARE, problem_seconds(problem, 0));
    if (restored)
        variant->release(runner.ctx, restored);
    if (variant->release)
        variant->release(runner.ctx, prepared);
    return passed && guard_verify(error);
}

/* Asks for a few chunks and slices. A variant that cannot do with so little memory may say so,
 * and is then given more. */
static gboolean try_under_low_limits(Problem *problem, const VariantEntry *variant,
                                     const Pass *pass, const Operands *operands, GError **error) {
    tuned_cl_limits *limits = &runner.ctx->cl->limits;
    const tuned_cl_limits real = *limits;
    const double multiply_adds = problem->spec.flops / 2;
    limits->launch_work = fmin(real.launch_work, fmax(1, multiply_adds / SLICES));
    const double divisible = problem->prepared_bytes ? problem->prepared_bytes : problem->bytes;
    g_autoptr(GError) cause = NULL;
    for (int64_t allowed = MAX(LEAST_ALLOCATION, (int64_t)divisible / CHUNKS);; allowed *= 2) {
        limits->max_alloc = MIN(allowed, real.max_alloc);
        g_autofree char *circumstances =
            g_strdup_printf("%s, max_alloc %" G_GINT64_FORMAT ", launch_work %.0f",
                            pass->description, limits->max_alloc, limits->launch_work);
        problem_announce(problem, circumstances);
        g_clear_error(&cause);
        if (prepare_and_try(problem, variant, pass, operands, &cause) ||
            allowed >= real.max_alloc || !g_error_matches(cause, VERDICT_ERROR, VERDICT_LAUNCH) ||
            runner.failure != TUNED_ERROR_MEMORY)
            break;
    }
    *limits = real;
    return pass_on_error(error, &cause);
}

static gboolean run_pass(Problem *problem, const VariantEntry *variant, const Pass *pass,
                         GError **error) {
    problem_announce(problem, pass->description);
    enter_phase(PHASE_RUN, problem_seconds(problem, 0));
    g_autoptr(Operands) operands = operands_new(problem, TUNED_STAGE_RUN, pass->others, error);
    if (!operands)
        return FALSE;
    return pass->others >= PLACE_DEVICE
               ? try_under_low_limits(problem, variant, pass, operands, error)
               : prepare_and_try(problem, variant, pass, operands, error);
}

/* A header runs with its user's number of threads, whatever the variant was tuned with. */
static gboolean run_with_other_threads(Problem *problem, const VariantEntry *variant,
                                       GError **error) {
    static const Pass pass = {"inputs borrowed, another number of threads",
                              PLACE_AT_START,
                              PLACE_AT_START,
                              TRUE,
                              FALSE,
                              FALSE};
    static tuned_ctx *other;
    tuned_ctx *const own = runner.ctx;
    const tuned_options options = {.threads = own->shared->threads == 3 ? 5 : 3,
                                   .allocator = guard_allocator};
    if (!other && tuned_create(&other, &options) != TUNED_OK)
        return worker_fail(error, WORKER_ERROR_SETUP, "%s", tuned_reason(NULL));
    runner.ctx = other;
    const gboolean passed = run_pass(problem, variant, &pass, error);
    drop_working_memory(other);
    runner.ctx = own;
    return passed;
}

static gboolean check_problem(Problem *problem, const VariantEntry *variant, GError **error) {
    const gboolean on_host = runner.place == TUNED_HOST;
    /* Unpacking can take longer than all the rest. */
    const gboolean recovers = on_host && runner.watch->problem % RECOVERED_ON_HOST == 0;
    const Pass first = {NULL, PLACE_AT_END, PLACE_AT_END, FALSE, recovers, on_host};
    static const Pass on_device = {"device tensors, any layout recovered and prepared again",
                                   PLACE_AT_START,
                                   PLACE_DEVICE_UNALIGNED,
                                   TRUE,
                                   TRUE,
                                   TRUE};
    cache_make_room(2 * problem->bytes);
    return run_pass(problem, variant, &first, error) &&
           (on_host ? run_with_other_threads(problem, variant, error)
                    : run_pass(problem, variant, &on_device, error));
}

gboolean serve_check(const VariantEntry *variant, GError **error) {
    poison_limit = SIZE_MAX;
    gboolean accepted = FALSE;
    for (size_t index = 0; index < runner.request->problem_count; index++) {
        const ProblemSpec *spec = &runner.request->problems[index];
        runner.watch->problem = (int)index;
        cache_unpin();
        const double bytes = problem_size(spec);
        if (bytes < 0 && spec->optional)
            continue;
        const gboolean kept = !spec->optional || bytes + spec->flops > WORTH_KEEPING;
        g_autoptr(Problem) passing = kept ? NULL : problem_new(spec, error);
        Problem *problem = kept ? problem_get(spec, error) : passing;
        if (!problem)
            return FALSE;
        enter_phase(PHASE_RUN, problem_seconds(problem, 0));
        if (!variant->accepts(problem->trial.call.shape))
            continue;
        accepted = TRUE;
        if (!check_problem(problem, variant, error))
            return FALSE;
    }
    return accepted || runner.request->problem_count == 0 ||
           reject(error, VERDICT_DECLINED, "it accepts none of the shapes");
}
