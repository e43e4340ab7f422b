/* Calls on one context, when the process forks or loses membarrier in the middle of them. */
#include "runtime/header/api/lifetime.h"
#include "tests/support/mock_catalog.h"
#include "tests/support/threads.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <glib.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

TestSuite(turns, .timeout = 120);

enum { TASKS = 3, CHILD_SECONDS = 30 };

static tuned_ctx *ctx;
static tuned_handle *handle;

/* ---- A thread that stops inside the header until the test lets it go ---- */

static sem_t stopped, released;
static int is_armed;

static void stop_if_armed(void) {
    if (g_atomic_int_compare_and_exchange(&is_armed, 1, 0)) {
        sem_post(&stopped);
        sem_wait(&released);
    }
}

static void arm(void) {
    g_atomic_int_set(&is_armed, 1);
}

static void expect_of_child(gboolean (*holds)(void)) {
    const pid_t child = fork();
    if (child == 0) {
        alarm(CHILD_SECONDS);
        _exit(!holds());
    }
    int status;
    cr_assert_eq(waitpid(child, &status, 0), child);
    cr_expect_eq(status, 0);
}

static void fork_during(GThreadFunc work, gboolean (*holds)(void)) {
    sem_init(&stopped, 0, 0);
    sem_init(&released, 0, 0);
    GThread *thread = g_thread_new("stopped", work, NULL);
    sem_wait(&stopped);
    expect_of_child(holds);
    sem_post(&released);
    cr_expect(g_thread_join(thread), "the parent's own call failed");
}

/* ---- Calls ---- */

/* Returns the status, or -1 for a wrong result. */
static int call(void) {
    float x = 3, y = 4;
    const tuned_tensor in = tuned_vector(&x, TUNED_F32, 1), out = tuned_vector(&y, TUNED_F32, 1);
    tuned_call made = {.ctx = ctx, .tensors = {&in, &out}};
    const int status = handle ? tuned_handle_dispatch(handle, &made) : tuned_dispatch(&made, 0);
    return status || y == 7 ? status : -1;
}

static int prepare(int keeps_input) {
    static const float weight = 4;
    const tuned_tensor w = tuned_vector(&weight, TUNED_F32, 1);
    return tuned_handle_new(&handle, &(tuned_call){.ctx = ctx, .tensors[2] = &w}, 0,
                            &(tuned_hints){.keeps_input = keeps_input});
}

static void close_all(void) {
    tuned_handle_delete(g_steal_pointer(&handle));
    tuned_close(g_steal_pointer(&ctx));
}

static gboolean calls_and_closes(void) {
    const gboolean right = call() == TUNED_OK && tuned_last_place(ctx) == TUNED_HOST;
    close_all();
    return right;
}

static void *call_armed(G_GNUC_UNUSED void *unused) {
    arm();
    return GINT_TO_POINTER(call() == TUNED_OK);
}

static void *call_armed_as_owner(void *unused) {
    for (int count = 0; count <= TUNED_CALLS_TO_OWN; count++)
        call();
    return call_armed(unused);
}

static tuned_run_fn *plain_run;

static int run_after_stop(tuned_call *made) {
    stop_if_armed();
    return plain_run(made);
}

/* The caller's own task waits for a helper to stop, so that the fork finds one at work. */
static void stopping_task(void *done, G_GNUC_UNUSED int64_t task, int thread) {
    if (thread > 0)
        stop_if_armed();
    while (g_atomic_int_get(&is_armed))
        g_thread_yield();
    g_atomic_int_inc((int *)done);
}

static int run_in_parallel(tuned_call *made) {
    int done = 0;
    tuned_parallel(made->ctx, TASKS, TASKS, stopping_task, &done);
    return done == TASKS ? plain_run(made) : TUNED_ERROR_LAUNCH;
}

static void open_parallel(tuned_options options) {
    options.threads = TASKS;
    mock_begin(MOCK_ADD);
    tuned_variant *variant = mock_default("scalar", "");
    plain_run = variant->run;
    variant->run = run_in_parallel;
    cr_assert_eq(mock_open_with(&ctx, options), TUNED_OK);
}

Test(turns, a_child_works_though_another_thread_was_in_a_call) {
    open_parallel((tuned_options){0});
    await_threads(ctx, TASKS);
    fork_during(call_armed, calls_and_closes);
    close_all();
    open_parallel((tuned_options){.allocator = *tuned_default_allocator()});
    await_threads(ctx, TASKS);
    fork_during(call_armed, calls_and_closes);
    fork_during(call_armed_as_owner, calls_and_closes);
    close_all();
}

static void run_in_parent_only(void *parent, int count, void (*work)(void *, int), void *job) {
    while (*(pid_t *)parent == getpid() && count--)
        work(job, count);
}

Test(turns, a_child_does_without_the_callers_pool) {
    pid_t parent = getpid();
    open_parallel((tuned_options){.pool = {run_in_parent_only, &parent}});
    cr_assert_eq(call(), TUNED_OK);
    expect_of_child(calls_and_closes);
    close_all();
}

static void *stopping_allocate(void *user, size_t bytes) {
    stop_if_armed();
    return tuned_default_allocator()->allocate(user, bytes);
}

static void *prepare_armed(G_GNUC_UNUSED void *unused) {
    arm();
    return GINT_TO_POINTER(prepare(0) == TUNED_OK);
}

static gboolean prepares_and_calls(void) {
    return prepare(0) == TUNED_OK && calls_and_closes();
}

Test(turns, a_child_works_though_another_thread_was_preparing) {
    mock_begin(MOCK_SHIFT);
    mock_default("scalar", "");
    const tuned_allocator stopping = {stopping_allocate, tuned_default_allocator()->release, NULL};
    cr_assert_eq(mock_open_with(&ctx, (tuned_options){.allocator = stopping}), TUNED_OK);
    fork_during(prepare_armed, prepares_and_calls);
    close_all();
}

static void *change_armed(G_GNUC_UNUSED void *unused) {
    tuned_ctx *own;
    const int status = tuned_begin_changing(&own, handle);
    arm();
    stop_if_armed();
    return GINT_TO_POINTER(!status && !tuned_end(own, status));
}

static gboolean finds_the_handle_torn(void) {
    tuned_ctx *own;
    const gboolean told = call() == TUNED_ERROR_ARGUMENT && strstr(tuned_reason(ctx), "forked") &&
                          tuned_begin_changing(&own, handle) == TUNED_ERROR_ARGUMENT;
    tuned_handle_delete(g_steal_pointer(&handle));
    return told && prepares_and_calls();
}

static gboolean changes_and_calls(void) {
    tuned_ctx *own;
    return !tuned_begin_changing(&own, handle) && !tuned_end(own, TUNED_OK) && calls_and_closes();
}

Test(turns, a_child_loses_only_a_handle_that_another_thread_was_changing) {
    mock_begin(MOCK_SHIFT);
    tuned_variant *variant = mock_default("scalar", "");
    plain_run = variant->run;
    variant->run = run_after_stop;
    cr_assert_eq(mock_open(&ctx, NULL), TUNED_OK);
    cr_assert_eq(prepare(0), TUNED_OK);
    fork_during(call_armed, changes_and_calls);
    fork_during(change_armed, finds_the_handle_torn);
    cr_assert(calls_and_closes());
}

Test(turns, a_reason_that_has_been_read_is_safe_from_later_calls) {
    mock_begin(MOCK_ADD);
    mock_default("scalar", "");
    cr_assert_eq(mock_open(&ctx, NULL), TUNED_OK);
    cr_assert_eq(tuned_fill(ctx, NULL, 0), TUNED_ERROR_ARGUMENT);
    const char *reason = tuned_reason(ctx);
    cr_assert_eq(tuned_copy(ctx, NULL, NULL), TUNED_ERROR_ARGUMENT);
    cr_expect_str_eq(reason, "the tensor is not a valid tensor");
    cr_expect_str_eq(tuned_reason(ctx), "the destination is not a valid tensor");
    close_all();
}

/* ---- With a device ---- */

static void open_with_device(int op) {
    mock_begin(op);
    mock_target("gpu", TUNED_DEVICE);
    tuned_variant *variant = mock_variant("gpu", 2);
    plain_run = variant->run;
    variant->run = run_after_stop;
    mock_region(0, INT64_MAX);
    mock_timing("gpu", 1);
    mock_default("scalar", "");
    cr_assert_eq(mock_open(&ctx, NULL), TUNED_OK);
}

static tuned_tensor on_device;

static gboolean leaves_the_device_alone(void) {
    tuned_ctx *forced;
    const gboolean refuses = tuned_fill(ctx, &on_device, 1) == TUNED_ERROR_ARGUMENT &&
                             strstr(tuned_reason(ctx), "forked") &&
                             mock_open(&forced, "gpu") == TUNED_ERROR_NO_TARGET &&
                             strstr(tuned_reason(NULL), "forked");
    tuned_release(&on_device);
    return refuses && tuned_finish(ctx) == TUNED_OK && calls_and_closes() &&
           mock_open(&ctx, NULL) == TUNED_OK && calls_and_closes();
}

Test(turns, a_child_uses_the_processor_though_another_thread_was_on_the_device) {
    open_with_device(MOCK_ADD);
    cr_assert_eq(tuned_zeros(ctx, &on_device, TUNED_DEVICE, TUNED_F32, 0, NULL), TUNED_OK);
    fork_during(call_armed, leaves_the_device_alone);
    cr_assert(call() == TUNED_OK && tuned_last_place(ctx) == TUNED_DEVICE);
    tuned_release(&on_device);
    close_all();
}

static gboolean is_told_to_prepare_again(void) {
    const gboolean told =
        call() == TUNED_ERROR_NO_TARGET && strstr(tuned_reason(ctx), "prepare it again");
    tuned_handle_delete(g_steal_pointer(&handle));
    return told && prepares_and_calls();
}

Test(turns, a_childs_handle_leaves_the_device_if_its_input_is_on_the_host) {
    open_with_device(MOCK_SHIFT);
    mock_let_device_recover();
    cr_assert_eq(prepare(1), TUNED_OK);
    fork_during(call_armed, calls_and_closes);
    tuned_handle_delete(handle);
    cr_assert_eq(prepare(0), TUNED_OK);
    fork_during(call_armed, is_told_to_prepare_again);
    close_all();
}

/* ---- Without membarrier ---- */

static int sleeps;

/* Plays an owner whose entry is still in its core's store buffer when the other thread looks. */
static void on_sleep(G_GNUC_UNUSED int number) {
    sleeps++;
    __atomic_store_n(&ctx->shared->turns.owner_is_inside, sleeps < 1000, __ATOMIC_RELEASE);
}

static gboolean refuse_barriers_and_trap_sleeps(void) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_membarrier, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clock_nanosleep, 1, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_nanosleep, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    const struct sock_fprog program = {G_N_ELEMENTS(rules), rules};
    return !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
           !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}

/* The filter is this thread's alone. */
static void *call_in_sandbox(void *status) {
    const gboolean is_sandboxed = refuse_barriers_and_trap_sleeps();
    *(int *)status = call();
    return GINT_TO_POINTER(is_sandboxed);
}

Test(turns, a_call_waits_for_the_owner_when_the_barrier_has_come_to_fail) {
    mock_begin(MOCK_ADD);
    mock_default("scalar", "");
    cr_assert_eq(mock_open_with(&ctx, (tuned_options){.allocator = *tuned_default_allocator()}),
                 TUNED_OK);
    for (int count = 0; count <= TUNED_CALLS_TO_OWN; count++)
        call();
    const gboolean was_owned = ctx->shared->turns.owner != 0;
    sigaction(SIGSYS, &(struct sigaction){.sa_handler = on_sleep}, NULL);
    int status = -1;
    const gboolean was_sandboxed =
        g_thread_join(g_thread_new("sandboxed", call_in_sandbox, &status)) != NULL;
    close_all();
    if (!was_owned || !was_sandboxed)
        cr_skip_test("this system lacks membarrier or seccomp");
    cr_assert_eq(status, TUNED_OK);
    cr_assert_eq(sleeps, 1000, "the call went ahead while the owner was inside");
}
