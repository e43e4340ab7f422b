/* What a measurement does and reuses. Variants that sleep give lower bounds, which load keeps. */
#include "tests/support/process.h"
#include "tests/support/toy.h"

#include <criterion/criterion.h>
#include <math.h>

TestSuite(measure, .init = toy_enter, .fini = toy_leave);

#define SLEEP(microseconds) "extern int usleep(unsigned); usleep(" #microseconds ");"
#define LOG(file, values)                                                                          \
    "FILE *log = fopen(\"" file "\", \"a\"); fprintf(log, " values "); fclose(log);"

static WorkerResult measure(Worker *worker, WorkerProblem problem, WorkerVariant variant,
                            WorkerEffort effort) {
    WorkerResult result;
    g_autoptr(GError) error = NULL;
    cr_assert(worker_measure(worker, &problem, &variant, &effort, &result, &error), "%s",
              error->message);
    return result;
}

Test(measure, gives_samples_and_their_median) {
    g_autoptr(Worker) worker = toy_worker((WorkerOptions){0}, "simd");
    g_auto(WorkerResult) result = measure(worker, toy_problem(10), toy_simd(SLEEP(2000) TOY_LOOP),
                                          (WorkerEffort){.budget_ms = 1, .min_samples = 7});
    cr_assert_eq(result.verdict, VERDICT_OK);
    cr_assert_eq(result.sample_count, 7);
    int below = 0, above = 0;
    for (int i = 0; i < 7; i++) {
        cr_assert_geq(result.samples[i], 2);
        below += result.samples[i] < result.time_ms;
        above += result.samples[i] > result.time_ms;
    }
    cr_assert(below <= 3 && above <= 3);
    cr_assert(result.spread_ms >= 0 && result.prepare_ms > 0 && result.compile_ms > 0);
    cr_assert(isnan(result.kernel_ms));
}

Test(measure, drops_a_slow_variant_after_its_first_sample) {
    g_autoptr(Worker) worker = toy_worker((WorkerOptions){0}, "simd");
    g_auto(WorkerResult) result =
        measure(worker, toy_problem(10), toy_simd(LOG("calls", "\"x\"") SLEEP(25000) TOY_LOOP),
                (WorkerEffort){.slow_ms = 5, .min_samples = 30});
    cr_assert_eq(result.verdict, VERDICT_SLOW);
    cr_assert_geq(result.time_ms, 25);
    cr_assert_leq(strlen(shell_ok("cat calls")), 2);
}

Test(measure, a_hopeless_or_wrong_variant_never_sees_the_full_problem) {
    g_autoptr(Worker) worker = toy_worker((WorkerOptions){0}, "simd");
    const WorkerProblem probe = toy_problem(3), problem = toy_problem(5000);
    const WorkerEffort effort = {.probe = &probe, .budget_ms = 1};
    g_auto(WorkerResult) good = measure(worker, problem, toy_simd(TOY_LOOP), effort);
    g_auto(WorkerResult) hopeless =
        measure(worker, problem, toy_simd("if (n > 3) abort();" SLEEP(150000) TOY_LOOP), effort);
    g_auto(WorkerResult) wrong = measure(worker, problem, toy_simd("if (n > 3) abort();"), effort);
    cr_assert_eq(good.verdict, VERDICT_OK);
    cr_assert_eq(hopeless.verdict, VERDICT_SLOW, "%s", hopeless.log);
    cr_assert(isnan(hopeless.time_ms));
    cr_assert_eq(wrong.verdict, VERDICT_WRONG);
}

Test(measure, declines_a_shape_that_the_variant_does_not_accept) {
    g_autoptr(Worker) worker = toy_worker((WorkerOptions){0}, "simd");
    WorkerProblem problem = toy_problem(10);
    problem.shape[1] = 1;
    g_auto(WorkerResult) result = measure(worker, problem, toy_simd("abort();"), (WorkerEffort){0});
    cr_assert_eq(result.verdict, VERDICT_DECLINED);
}

Test(measure, variants_share_inputs_and_layouts_unless_cold) {
    g_autoptr(Worker) worker = toy_worker((WorkerOptions){0}, "simd");
    WorkerProblem problem = toy_problem(1 << 18);
    const WorkerVariant first = toy_simd(LOG("seen", "\"%p %p\\n\", w, x") TOY_LOOP);
    const WorkerVariant second = toy_simd(LOG("seen", "\"%p %p\\n\", w, x") TOY_LOOP ";");
    g_auto(WorkerResult) a = measure(worker, problem, first, (WorkerEffort){0});
    g_auto(WorkerResult) b = measure(worker, problem, second, (WorkerEffort){0});
    g_auto(WorkerResult) again = measure(worker, problem, first, (WorkerEffort){.retime = TRUE});
    cr_assert(a.prepare_ms == b.prepare_ms && a.prepare_ms == again.prepare_ms);
    cr_assert_str_eq(shell_ok("sort -u seen | wc -l; rm seen"), "1");

    problem.cold = TRUE;
    g_auto(WorkerResult) cold = measure(worker, problem, first, (WorkerEffort){.min_samples = 20});
    cr_assert_eq(cold.verdict, VERDICT_OK);
    cr_assert_str_eq(shell_ok("head -20 seen | sort -u | wc -l"), "20");
}

Test(measure, inputs_come_from_the_seed_or_the_user) {
    g_autoptr(Worker) worker = toy_worker((WorkerOptions){0}, "simd");
    const WorkerVariant variant = toy_simd(LOG("seen", "\"%g\\n\", w[2]") TOY_LOOP);
    WorkerProblem problem = toy_problem(3);
    static const float weights[] = {1, 2, 42};
    g_autoptr(GBytes) data = g_bytes_new_static(weights, sizeof weights);
    const guint64 seeds[] = {1, G_MAXUINT64, 1, 1};
    const char *seen[4];
    for (int i = 0; i < 4; i++) {
        problem.seed = seeds[i];
        problem.data[0] = i == 2 ? data : NULL;
        g_auto(WorkerResult) result =
            measure(worker, problem, variant, (WorkerEffort){.budget_ms = 1});
        cr_assert_eq(result.verdict, VERDICT_OK);
        seen[i] = shell_ok("sort -u seen; rm seen");
    }
    cr_assert_str_neq(seen[0], seen[1]);
    cr_assert_str_eq(seen[2], "42");
    cr_assert_str_eq(seen[3], seen[0]);
}

Test(measure, opencl_has_write_kernel_and_read_times) {
    g_autoptr(Worker) worker = toy_worker((WorkerOptions){0}, "opencl");
    WorkerProblem problem = toy_problem(100);
    for (problem.on_device = 0; problem.on_device < 2; problem.on_device++) {
        g_auto(WorkerResult) result =
            measure(worker, problem, toy_opencl(TOY_KERNEL, 16), (WorkerEffort){0});
        cr_assert_eq(result.verdict, VERDICT_OK, "%s", result.log);
        cr_assert(result.write_ms > 0 && result.kernel_ms > 0 && result.read_ms > 0);
        cr_assert(problem.on_device ? result.time_ms == result.kernel_ms
                                    : result.time_ms >= result.kernel_ms);
    }
}
