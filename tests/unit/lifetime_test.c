/* Starting, sharing, losing and leaving workers. */
#include "tests/support/process.h"
#include "tests/support/toy.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/wait.h>

TestSuite(lifetime, .init = toy_enter, .fini = toy_leave);

/* Leaves its own and the worker's process ids in ./pids. */
#define LEAVE_PIDS                                                                                 \
    "FILE *file = fopen(\"new\", \"w\"); fprintf(file, \"%d %d\", getpid(), getppid());"           \
    "fclose(file); rename(\"new\", \"pids\");"

static void expect_no_processes(void) {
    shell_await("! (for p in $(cat pids); do grep -s State: /proc/$p/status; done | grep -qv Z)");
}

static void expect_setup_error(WorkerOptions options, const char *words) {
    g_autoptr(GError) error = NULL;
    g_autoptr(Worker) worker = worker_new(&options, &error);
    cr_assert(!worker || !worker_compiler(worker, &error));
    cr_assert(strstr(error->message, words), "%s", error->message);
}

Test(lifetime, what_keeps_a_worker_from_starting_is_named) {
    expect_setup_error((WorkerOptions){.command = "no-such-tune"}, "no-such-tune");
    expect_setup_error((WorkerOptions){.command = "sh -c 'echo no libhwloc >&2'"}, "no libhwloc");
    expect_setup_error((WorkerOptions){.command = "'tune"}, "not a command line");
    expect_setup_error((WorkerOptions){.command = "sh -c 'echo tune worker 0.0.1'"},
                       "is tune 0.0.1, but this is tune " TUNE_VERSION);
    expect_setup_error((WorkerOptions){.command = "tune", .cc = "no-such-cc"},
                       "cannot use the C compiler 'no-such-cc'");
    expect_setup_error((WorkerOptions){.command = "env TMPDIR=/no/such/folder tune"}, "set TMPDIR");
    expect_setup_error((WorkerOptions){.command = "tune", .run_timeout = -1}, "--run-timeout");
}

Test(lifetime, a_login_banner_does_no_harm) {
    g_autoptr(Worker) worker = toy_worker(
        (WorkerOptions){.command = "sh -c 'printf \"Welcome\\n$ \"; exec tune \"$0\"'"}, "simd");
    toy_expect(worker, toy_simd(TOY_LOOP), VERDICT_OK, "");
}

Test(lifetime, nothing_outlives_a_parent_that_is_killed) {
    const pid_t parent = fork();
    if (parent == 0) {
        setpgid(0, 0);
        Worker *worker = toy_worker((WorkerOptions){.run_timeout = 100}, "simd");
        toy_expect(worker, toy_simd(LEAVE_PIDS "for (;;) pause();"), VERDICT_TIMEOUT, "");
        _exit(1);
    }
    shell_await("[ -e pids ]");
    cr_assert_str_neq(shell_ok("ls tmp"), "");
    kill(-parent, SIGKILL);
    waitpid(parent, NULL, 0);
    expect_no_processes();
    cr_assert_str_eq(shell_ok("ls tmp"), "");
}

Test(lifetime, a_killed_worker_is_replaced_and_its_files_removed) {
    g_autoptr(Worker) worker = toy_worker((WorkerOptions){0}, "simd");
    toy_expect(worker, toy_simd(LEAVE_PIDS TOY_LOOP), VERDICT_OK, "");
    const char *before = shell_ok("ls tmp");
    shell_ok("kill -9 $(cut -d' ' -f2 pids)");
    expect_no_processes();
    toy_expect(worker, toy_simd(TOY_LOOP), VERDICT_OK, "");
    cr_assert_not(strstr(shell_ok("ls tmp"), before));
}

Test(lifetime, losing_the_worker_is_held_against_a_variant_only_if_it_recurs) {
    g_autoptr(Worker) worker = toy_worker((WorkerOptions){0}, "simd");
#define KILL_WORKER "extern int kill(int, int); kill(getppid(), 9); pause();"
    toy_expect(worker, toy_simd("if (fopen(\"once\", \"wx\")) {" KILL_WORKER "}" TOY_LOOP),
               VERDICT_OK, "");
    cr_assert(strstr(toy_notices(), "lost the worker"));
    toy_expect(worker, toy_simd(KILL_WORKER), VERDICT_CRASH, "lost each time");
    toy_expect(worker, toy_simd(TOY_LOOP), VERDICT_OK, "");
}

static gboolean until_it_runs(G_GNUC_UNUSED void *data) {
    return !g_file_test("pids", G_FILE_TEST_EXISTS);
}

Test(lifetime, a_call_can_be_cancelled) {
    g_autoptr(Worker) worker =
        toy_worker((WorkerOptions){.waiting = until_it_runs, .run_timeout = 100}, "simd");
    const WorkerProblem problem = toy_problem(1);
    const WorkerVariant variant = toy_simd(LEAVE_PIDS "for (;;) pause();");
    g_auto(WorkerResult) result = {0};
    g_autoptr(GError) error = NULL;
    cr_assert_not(worker_measure(worker, &problem, &variant, &(WorkerEffort){0}, &result, &error));
    cr_assert(g_error_matches(error, WORKER_ERROR, WORKER_ERROR_CANCELLED));
    expect_no_processes();
    shell_ok("rm pids");
    toy_expect(worker, toy_simd(TOY_LOOP), VERDICT_OK, "");
}

static gboolean release_when_awaited(void *lock) {
    if (strstr(toy_notices(), "waiting for another run") &&
        !g_file_test("released", G_FILE_TEST_EXISTS)) {
        write_file("released", "");
        flock(*(int *)lock, LOCK_UN);
    }
    return TRUE;
}

Test(lifetime, timing_waits_for_another_run_and_shuts_it_out) {
    int lock = open(g_getenv("TUNE_LOCK"), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    cr_assert_eq(flock(lock, LOCK_SH), 0);
    g_autoptr(Worker) worker =
        toy_worker((WorkerOptions){.waiting = release_when_awaited, .data = &lock}, "simd");
    toy_expect(worker,
               toy_simd("if (access(\"released\", F_OK) || !system(\"flock -ns $TUNE_LOCK true\"))"
                        "    abort();" TOY_LOOP),
               VERDICT_OK, "");
    cr_assert_eq(flock(lock, LOCK_EX | LOCK_NB), 0);
    close(lock);
}

Test(lifetime, compiled_files_stay_bounded) {
    g_autoptr(Worker) worker = toy_worker((WorkerOptions){0}, "simd");
    const WorkerVariant first = toy_simd(TOY_LOOP);
    toy_expect(worker, first, VERDICT_OK, "");
    const char *library = shell_ok("ls tmp/*/batch1-*.so");
    WorkerVariant variants[1100];
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < G_N_ELEMENTS(variants); i++) {
        g_ptr_array_add(names, g_strdup_printf("%zu", i));
        variants[i] = (WorkerVariant){
            names->pdata[i], "int TUNED_V(run)(tuned_call *), TUNED_V(accepts)(const int64_t *);",
            NULL, NULL, FALSE};
    }
    cr_assert(worker_compile(worker, variants, G_N_ELEMENTS(variants), FALSE, NULL));
    toy_expect(worker, toy_simd(TOY_LOOP ";"), VERDICT_OK, "");
    cr_assert_not(g_file_test(library, G_FILE_TEST_EXISTS));
    toy_expect(worker, first, VERDICT_OK, "");
}
