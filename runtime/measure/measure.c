/* Verifies a variant on one problem and times it. */
#include "runtime/machine/processor.h"
#include "runtime/measure/cache.h"
#include "runtime/measure/clock.h"
#include "runtime/measure/device.h"
#include "runtime/measure/guard.h"
#include "runtime/measure/operands.h"
#include "runtime/measure/tasks.h"
#include "runtime/measure/timing.h"

#include <math.h>

enum { DEFAULT_BUDGET_MS = 20, DEFAULT_SAMPLES = 3, MAX_COPIES = 1024 };

/* Prepared data, in as many copies as it takes to keep each out of cache until its next turn. */
typedef struct {
    GPtrArray *copies;
    void (*release)(tuned_ctx *ctx, void *prepared);
    double milliseconds;
} Layout;

/* A variant with all that it is called on. */
typedef struct {
    const VariantEntry *variant;
    const char *layout_hash;
    Problem *problem;
    const Layout *layout;
    const GPtrArray *operands; /* several for cold timing of an op without prepare */
    guint turn;
} Subject;

static guint cold_copies(double bytes) {
    /* No query gives a discrete GPU's last cache; Hopper's is 50 MB. */
    static double cache;
    if (!cache)
        cache = runner.place == TUNED_DEVICE && !runner.device->shared_memory
                    ? 64 << 20
                    : (double)MAX(processor_cache_bytes(), 8 << 20);
    return (guint)CLAMP(ceil(3 * cache / fmax(bytes, 1)), 1, MAX_COPIES);
}

static void layout_free(void *pointer) {
    Layout *layout = pointer;
    for (guint i = 0; i < layout->copies->len && layout->release; i++)
        layout->release(runner.ctx, layout->copies->pdata[i]);
    g_ptr_array_unref(layout->copies);
    g_free(layout);
}

static const Layout *get_layout(const Subject *subject, gboolean cold, GError **error) {
    const Problem *problem = subject->problem;
    const VariantEntry *variant = subject->variant;
    g_autofree char *key =
        g_strdup_printf("%s layout %s %d", problem->key, subject->layout_hash, cold);
    Layout *layout = cache_find(key);
    if (layout)
        return layout;
    const guint count = cold ? cold_copies(problem->prepared_bytes) : 1;
    cache_make_room(count * problem->prepared_bytes);
    layout = g_memdup2(&(Layout){g_ptr_array_new(), variant->release, NAN}, sizeof *layout);
    g_autoptr(Operands) given = operands_new(problem, TUNED_STAGE_PREPARE, PLACE_OWN, NULL);
    while (layout->copies->len < count) {
        void *prepared;
        const double start = now_ms() - runner.build_ms;
        if (!operands_prepare(given, problem, variant, FALSE, &prepared, error)) {
            layout_free(layout);
            return NULL;
        }
        if (variant->prepare)
            layout->milliseconds = fmin(layout->milliseconds, now_ms() - runner.build_ms - start);
        g_ptr_array_add(layout->copies, prepared);
    }
    cache_add(key, layout, layout_free);
    return layout;
}

static const GPtrArray *get_operands(const Problem *problem, gboolean on_device, gboolean cold,
                                     GError **error) {
    g_autofree char *key = g_strdup_printf("%s operands %d %d", problem->key, on_device, cold);
    const GPtrArray *found = cache_find(key);
    if (found)
        return found;
    const double bytes = problem->bytes - problem->prepared_bytes;
    const guint count = cold ? cold_copies(bytes) : 1;
    cache_make_room((count - !on_device) * bytes);
    enter_phase(PHASE_RUN, problem_seconds(problem, 0));
    g_autoptr(GPtrArray) copies = g_ptr_array_new_with_free_func((GDestroyNotify)operands_free);
    while (copies->len < count) {
        const Placement placement = on_device     ? PLACE_DEVICE
                                    : copies->len ? PLACE_ALIGNED
                                                  : PLACE_OWN;
        Operands *operands = operands_new(problem, TUNED_STAGE_RUN, placement, error);
        if (!operands)
            return NULL;
        g_ptr_array_add(copies, operands);
        if (!operands_write(operands, problem, OUTPUT_ROLES, error))
            return NULL;
    }
    cache_add(key, copies, (GDestroyNotify)g_ptr_array_unref);
    return g_steal_pointer(&copies);
}

static gboolean is_on_device(const ProblemSpec *spec) {
    return runner.place == TUNED_DEVICE && spec->on_device;
}

static gboolean set_up(Subject *subject, const ProblemSpec *spec, gboolean cold, GError **error) {
    Problem *problem = subject->problem = problem_get(spec, error);
    if (!problem)
        return FALSE;
    const VariantEntry *variant = subject->variant;
    enter_phase(PHASE_RUN, problem_seconds(problem, 0));
    if (!variant->accepts(problem->trial.call.shape))
        return reject(error, VERDICT_DECLINED, "it does not accept the shape");
    return (subject->layout = get_layout(subject, cold && variant->prepare, error)) &&
           (subject->operands =
                get_operands(problem, is_on_device(spec), cold && !variant->prepare, error));
}

static gboolean try_once(const Subject *subject, double seconds, double *milliseconds,
                         GError **error) {
    return operands_try(subject->operands->pdata[0], subject->problem, subject->variant,
                        subject->layout->copies->pdata[0], seconds, milliseconds, error);
}

static gboolean repeat_call(void *data, int calls, GError **error) {
    Subject *subject = data;
    const GPtrArray *layouts = subject->layout->copies, *operands = subject->operands;
    const Problem *problem = subject->problem;
    tuned_run_fn *run = subject->variant->run;
    tuned_call call = operands_call(operands->pdata[0], problem, layouts->pdata[0]);
    const guint turns = MAX(layouts->len, operands->len);
    int status = TUNED_OK;
    for (int i = 0; i < calls && !status; i++) {
        if (turns > 1) {
            const guint turn = subject->turn = (subject->turn + 1) % turns;
            call = operands_call(operands->pdata[turn % operands->len], problem,
                                 layouts->pdata[turn % layouts->len]);
        }
        status = tuned_execute(&call, run, runner.place, problem->transfers);
    }
    const gboolean queued = ((const Operands *)operands->pdata[0])->placement == PLACE_DEVICE;
    return accept_status(status || !queued ? status : tuned_finish(runner.ctx), error);
}

static gboolean repeat_write(void *data, int calls, GError **error) {
    const Subject *subject = data;
    while (calls--)
        if (!operands_write(subject->operands->pdata[0], subject->problem,
                            1 << TUNED_ROLE_IN | 1 << TUNED_ROLE_INOUT, error))
            return FALSE;
    return TRUE;
}

static gboolean repeat_read(void *data, int calls, GError **error) {
    const Subject *subject = data;
    while (calls--)
        if (!operands_read(subject->operands->pdata[0], subject->problem, error))
            return FALSE;
    return TRUE;
}

static gboolean try_probe(Subject probe, RunnerReply *reply, GError **error) {
    if (!set_up(&probe, &runner.request->probe, FALSE, error))
        return FALSE;
    const double seconds = problem_seconds(probe.problem, 0);
    const double hopeless_ms = runner.request->hopeless_ms;
    if (!try_once(&probe, seconds, NULL, error))
        return FALSE;
    double fastest = INFINITY;
    for (int tries = 0; tries < 2 && !(fastest < hopeless_ms); tries++) {
        enter_phase(PHASE_RUN, seconds);
        const double mhz = clock_read(), start = now_ms();
        if (!repeat_call(&probe, 1, error))
            return FALSE;
        fastest = fmin(fastest, clock_best_case(now_ms() - start, mhz));
    }
    reply->probe_ms = fastest;
    return hopeless_ms <= 0 || fastest < hopeless_ms ||
           reject(error, VERDICT_SLOW, "hopeless: %.4g ms on a small first try", fastest);
}

/* A first call also starts threads and touches new pages, so it must be far behind to count. */
static gboolean try_in_full(const Subject *subject, const Sampling *sampling, Samples *samples,
                            GError **error) {
    double first_ms;
    g_autoptr(GError) cause = NULL;
    device_begin_caution(sampling->slow_ms > 0);
    try_once(subject, sampling->seconds, &first_ms, &cause);
    if (!device_end_caution(error) || !pass_on_error(error, &cause))
        return FALSE;
    return runner.place == TUNED_DEVICE || sampling->slow_ms <= 0 ||
           first_ms < 2 * sampling->slow_ms + 50 ||
           reject_as_slow(sampling, first_ms, samples, error);
}

/* Write, kernel and read, each ended by a wait, since some drivers refuse profiling queues. */
static gboolean time_parts(const Subject *subject, const Sampling *whole, RunnerReply *reply,
                           GError **error) {
    Subject on_device = *subject;
    const Sampling sampling = {whole->budget_ms / 8, 1, 0, whole->seconds, FALSE, TRUE, 0};
    Sampling queued = sampling;
    queued.queued = TRUE;
    if (whole->queued)
        reply->kernel = reply->samples;
    else if (!(on_device.operands = get_operands(subject->problem, TRUE, FALSE, NULL)))
        return TRUE;
    return sample_calls(repeat_write, &on_device, &sampling, &reply->write, error) &&
           (whole->queued ||
            sample_calls(repeat_call, &on_device, &queued, &reply->kernel, error)) &&
           sample_calls(repeat_read, &on_device, &sampling, &reply->read, error);
}

/* One more call, on used scratch, unlike the first. The outputs are poisoned again, or work that
 * it skipped would be hidden by an earlier call's. */
static gboolean verify_again(Subject *subject, double seconds, GError **error) {
    const GPtrArray *all = subject->operands;
    const guint turns = MAX(subject->layout->copies->len, all->len);
    const Operands *next = all->pdata[(subject->turn + 1) % turns % all->len];
    Problem *problem = subject->problem;
    problem_announce(problem, "after repeated calls");
    enter_phase(PHASE_RUN, seconds);
    problem_reset(problem);
    return operands_write(next, problem, OUTPUT_ROLES, error) && repeat_call(subject, 1, error) &&
           operands_read(next, problem, error) && problem_verify(problem, error);
}

gboolean serve_measure(const VariantEntry *variant, RunnerReply *reply, GError **error) {
    const RunnerRequest *request = runner.request;
    const ProblemSpec *spec = request->problems;
    const gboolean retime = request->retime;
    poison_limit = POISON_WHEN_TIMING;
    cache_unpin();

    Subject subject = {.variant = variant, .layout_hash = request->variant.layout};
    if ((request->probe.tensor_count && !try_probe(subject, reply, error)) ||
        !set_up(&subject, spec, spec->cold, error))
        return FALSE;
    reply->prepare_ms = subject.layout->milliseconds;
    const double seconds = request->longest_ms > 0
                               ? request->longest_ms / 1000
                               : problem_seconds(subject.problem, request->slow_ms);
    const Sampling sampling = {request->budget_ms > 0 ? request->budget_ms : DEFAULT_BUDGET_MS,
                               request->min_samples > 0 ? request->min_samples : DEFAULT_SAMPLES,
                               request->slow_ms,
                               seconds,
                               is_on_device(spec),
                               !retime,
                               request->slow_mhz};
    if (retime) {
        enter_phase(PHASE_RUN, sampling.seconds);
        problem_reset(subject.problem);
    }
    if (retime ? !repeat_call(&subject, 1, error)
               : !try_in_full(&subject, &sampling, &reply->samples, error))
        return FALSE;

    const gboolean sampled = sample_calls(repeat_call, &subject, &sampling, &reply->samples, error);
    reply->sensors = sensors_read(runner.device->is_gpu);
    reply->threads = runner.place == TUNED_HOST ? tuned_last_threads(runner.ctx) : 0;
    return sampled && (retime || (verify_again(&subject, sampling.seconds, error) &&
                                  (runner.place == TUNED_HOST ||
                                   time_parts(&subject, &sampling, reply, error))));
}

void serve_prebuild(void) {
    const RunnerRequest *request = runner.request;
    runner.memory = request->memory;
    device_skip_launches();
    for (size_t i; (i = (*runner.watch->taken)++) < request->variant_count;) {
        Subject subject = {.variant = load_entry(request->variants[i].entry, NULL),
                           .layout_hash = request->variants[i].layout};
        for (size_t at = 0; at < request->problem_count && subject.variant; at++) {
            cache_unpin();
            if (!set_up(&subject, &request->problems[at], FALSE, NULL) ||
                !repeat_call(&subject, 1, NULL))
                break;
        }
    }
    /* They are on disk now, and this process will not need them again. */
    tuned_cl_drop_kernels(runner.ctx);
    drop_working_memory(runner.ctx);
}
