/* Each kind of bad variant gets its verdict, and the worker goes on. */
#include "tests/support/process.h"
#include "tests/support/toy.h"

#include <criterion/criterion.h>

TestSuite(verdict, .init = toy_enter, .fini = toy_leave);

Test(verdict, faults_are_told_apart_and_do_not_stop_the_worker) {
    static const struct {
        const char *body;
        Verdict verdict;
        const char *words;
    } cases[] = {
        {"int x = ;", VERDICT_COMPILE, "variant:7"},
        {"extern int absent(void); absent();", VERDICT_COMPILE, "undefined symbol: absent"},
        {"return TUNED_ERROR_MEMORY;", VERDICT_LAUNCH, "out of memory"},
        {TOY_LOOP "y[41] = 7;", VERDICT_WRONG, "y[41] is 7, not"},
        {"", VERDICT_WRONG, "y[0] is nan"},
        {"float *s = tuned_scratch(call->ctx, 4);" TOY_LOOP "y[3] += *s; *s = 0;", VERDICT_WRONG,
         "y[3] is nan"},
        {TOY_LOOP "y[n] = 0;", VERDICT_WRONG, "past the end of y"},
        {TOY_LOOP "y[-1] = 0;", VERDICT_WRONG, "before the start of y"},
        {TOY_LOOP "((char *)tuned_scratch(call->ctx, 5))[5] = 0;", VERDICT_WRONG, "past the end"},
        {"static int calls;" TOY_LOOP "y[0] += calls++;", VERDICT_WRONG, "after repeated calls"},
        {"static int calls; if (calls++) return 0;" TOY_LOOP, VERDICT_WRONG, "y[0] is nan"},
        {TOY_LOOP "x[0] = 0;", VERDICT_CRASH, "a write to x, which is an input"},
        {"*(volatile int *)0 = 1;", VERDICT_CRASH, "Segmentation fault while running (toy n=100)"},
        {"fputs(\"last words\", stderr); abort();", VERDICT_CRASH, "last words"},
        {"_exit(0);", VERDICT_CRASH, "exit with status 0"},
        {"for (;;) pause();", VERDICT_TIMEOUT, "no answer in 1 s"},
        {"puts(\"\\x89"
         "frame\"); fflush(stdout);" TOY_LOOP,
         VERDICT_OK, ""}};
    g_autoptr(Worker) worker = toy_worker((WorkerOptions){.run_timeout = 1}, "simd");
    WorkerVariant variants[G_N_ELEMENTS(cases)];
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        variants[i] = toy_simd(cases[i].body);
    cr_assert(worker_compile(worker, variants, G_N_ELEMENTS(cases), FALSE, NULL));
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        toy_expect(worker, variants[i], cases[i].verdict, cases[i].words);
        toy_expect(worker, toy_simd(TOY_LOOP), VERDICT_OK, "");
    }
}

Test(verdict, a_check_finds_what_one_shape_hides) {
    g_autoptr(Worker) worker = toy_worker((WorkerOptions){0}, "simd");
    const WorkerVariant ragged =
        toy_simd("for (int i = 0; i < n / 4 * 4; i++) y[i] = w[i] * x[i];");
    const WorkerVariant past = toy_simd(TOY_LOOP "(void)((volatile float *)x)[n];");
    const WorkerVariant before = toy_simd(TOY_LOOP "(void)((volatile float *)x)[-1];");
    WorkerVariant borrower = toy_simd(TOY_LOOP ";");
    borrower.layout_hash = "borrower";
    borrower.layout_text = "static int TUNED_L(prepare)(tuned_call *call) {\n"
                           "    call->prepared = call->tensors[0]->data;\n"
                           "    return TUNED_OK;\n"
                           "}\n"
                           "static void TUNED_L(release)(tuned_ctx *ctx, void *w) {}\n";
    const WorkerVariant all[] = {ragged, past, before, borrower};
    for (size_t i = 0; i < G_N_ELEMENTS(all); i++)
        toy_expect(worker, all[i], VERDICT_OK, "");
    toy_expect_checked(worker, ragged, VERDICT_WRONG, "(toy n=1)");
    toy_expect_checked(worker, past, VERDICT_CRASH, "at byte 4 of x, which has 4");
    toy_expect_checked(worker, before, VERDICT_CRASH, "4 bytes before x");
    toy_expect_checked(worker, borrower, VERDICT_CRASH, "Segmentation fault");
    toy_expect_checked(worker, toy_simd(TOY_LOOP), VERDICT_OK, "");
}

Test(verdict, opencl_faults_are_told_apart) {
    g_autoptr(Worker) worker = toy_worker((WorkerOptions){0}, "opencl");
    toy_expect(worker, toy_opencl("y[i] = nonesuch;", 16), VERDICT_COMPILE, "nonesuch");
    toy_expect(worker, toy_opencl(TOY_KERNEL, 1 << 20), VERDICT_LAUNCH, "work-groups");
    toy_expect(worker, toy_opencl("if (i < n - 1) y[i] = w[i] * x[i];", 16), VERDICT_WRONG,
               "y[99] is nan");
    toy_expect(worker, toy_opencl(TOY_KERNEL "else y[i] = 0;", 16), VERDICT_WRONG, "past the end");
    toy_expect_checked(worker, toy_opencl(TOY_KERNEL, 16), VERDICT_OK, "");

    const WorkerVariant unsliceable = toy_opencl(
        "long j = get_group_id(0) * 16 + get_local_id(0); if (j < n) y[j] = w[j] * x[j];", 16);
    toy_expect(worker, unsliceable, VERDICT_OK, "");
    toy_expect_checked(worker, unsliceable, VERDICT_WRONG, "launch_work");

    WorkerVariant forgetful = toy_opencl(TOY_KERNEL " ", 16);
    g_autofree char *layout = g_strconcat(forgetful.layout_text,
                                          "static int TUNED_L(recover)(tuned_call *call) {\n"
                                          "    memset(call->tensors[0]->data, 0, call->shape[0]);\n"
                                          "    return TUNED_OK;\n"
                                          "}\n",
                                          NULL);
    forgetful.layout_hash = "forgetful", forgetful.layout_text = layout;
    forgetful.layout_extras = (char *[]){"recover", NULL};
    toy_expect_checked(worker, forgetful, VERDICT_WRONG, "recovered");
}

Test(verdict, a_compiler_that_hangs_costs_only_its_variant) {
    write_file("slow-cc", "for a; do case $a in *.c) grep -q HANG $a && sleep 60;; esac; done\n"
                          "exec cc \"$@\"\n");
    g_autofree char *cc = g_strdup_printf("sh %s", shell_ok("realpath slow-cc"));
    g_autoptr(Worker) worker =
        toy_worker((WorkerOptions){.cc = cc, .compile_timeout = 1.5}, "simd");
    const WorkerVariant variants[] = {toy_simd("/* HANG */"), toy_simd(TOY_LOOP)};
    cr_assert(worker_compile(worker, variants, 2, FALSE, NULL));
    toy_expect(worker, variants[0], VERDICT_COMPILE, "not compiled after");
    toy_expect(worker, variants[1], VERDICT_OK, "");
}

Test(verdict, the_bad_variants_of_any_batch_are_found) {
    g_autoptr(Worker) worker = toy_worker((WorkerOptions){0}, "simd");
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    for (int round = 0; round < 4; round++) {
        WorkerVariant variants[12];
        gboolean bad[12];
        const int count = g_rand_int_range(random, 2, 13);
        for (int i = 0; i < count; i++) {
            bad[i] = g_rand_int_range(random, 0, 4) == 0;
            g_autofree char *body =
                g_strdup_printf(TOY_LOOP "%s /* %d %d */", bad[i] ? "{" : "", round, i);
            variants[i] = toy_simd(body);
        }
        cr_assert(worker_compile(worker, variants, (size_t)count, FALSE, NULL));
        for (int i = 0; i < count; i++)
            toy_expect(worker, variants[i], bad[i] ? VERDICT_COMPILE : VERDICT_OK, "");
    }
}

#ifdef __x86_64__
Test(verdict, intrinsics_beyond_avx2_compile_after_those_within_it) {
    static const char *const compilers[] = {"gcc", "clang"}, *const types[] = {"__m256",
                                                                               "__mmask8"};
    for (size_t i = 0; i < G_N_ELEMENTS(compilers); i++) {
        g_autoptr(Worker) worker = toy_worker((WorkerOptions){.cc = (char *)compilers[i]}, "simd");
        for (size_t type = 0; type < G_N_ELEMENTS(types); type++) {
            g_autofree char *body =
                g_strdup_printf("\n#include <immintrin.h>\n%s unused;" TOY_LOOP, types[type]);
            toy_expect(worker, toy_simd(body), VERDICT_OK, "");
            const char *whole = shell_ok("find tmp -name intrinsics.h.gch");
            cr_expect_eq(*whole != '\0', type == 1, "%s", compilers[i]);
        }
    }
}
#endif

static void expect_refusal(Worker *worker, const WorkerProblem *problem, const char *words) {
    const WorkerVariant variant = toy_simd(TOY_LOOP);
    g_auto(WorkerResult) result = {0};
    g_autoptr(GError) error = NULL;
    cr_assert_not(worker_measure(worker, problem, &variant, &(WorkerEffort){0}, &result, &error));
    cr_assert(g_error_matches(error, WORKER_ERROR, WORKER_ERROR_PROBLEM), "%s", error->message);
    cr_assert(strstr(error->message, words), "%s", error->message);
}

Test(verdict, a_bad_problem_is_no_variants_fault) {
    g_autoptr(Worker) worker = toy_worker((WorkerOptions){0}, "simd");
    WorkerProblem problem = toy_problem(-1);
    expect_refusal(worker, &problem, "toy n=-1: n is negative");
    problem = toy_problem(G_MAXINT64);
    expect_refusal(worker, &problem, "too large");
    cr_assert_not(worker_admit(worker, &problem, NULL));
    problem = toy_problem(8);
    cr_assert(worker_admit(worker, &problem, NULL));
    g_autoptr(GBytes) too_short = problem.data[0] = g_bytes_new_static("1234", 4);
    expect_refusal(worker, &problem, "not of this shape");

    problem = toy_problem(8);
    problem.op.reference = "nonsense";
    expect_refusal(worker, &problem, "reference of toy does not compile");
    problem.op.reference = "static void TUNED_OP(fill)(tuned_trial *trial) { abort(); }\n"
                           "static int TUNED_OP(check)(tuned_trial *trial) { return 0; }\n";
    expect_refusal(worker, &problem, "while making the inputs");
    toy_expect(worker, toy_simd(TOY_LOOP), VERDICT_OK, "");
}
