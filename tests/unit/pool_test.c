#include "runtime/header/api/lifetime.h"
#include "tests/support/process.h"
#include "tests/support/threads.h"

#include <criterion/criterion.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 5, MAX_TASKS = 64 };

TestSuite(pool, .init = scratch_enter, .fini = scratch_leave, .timeout = 60);

typedef struct {
    int threads, runs[MAX_TASKS], in_use[THREADS], faults;
} Tally;

static void tally_task(void *job, int64_t task, int thread) {
    Tally *tally = job;
    if (thread >= tally->threads || g_atomic_int_add(&tally->in_use[thread], 1))
        g_atomic_int_inc(&tally->faults);
    if (task % 16 == 3)
        sched_yield();
    tally->runs[task]++;
    g_atomic_int_add(&tally->in_use[thread], -1);
}

static gboolean runs_each_task_once(tuned_ctx *ctx, int threads, int count) {
    Tally tally = {.threads = threads};
    tuned_parallel(ctx, threads, count, tally_task, &tally);
    for (int task = 0; task < MAX_TASKS; task++)
        tally.faults += tally.runs[task] != (task < count);
    return !tally.faults;
}

static tuned_ctx *open_with(tuned_options options) {
    tuned_ctx *ctx;
    cr_assert_eq(tuned_create(&ctx, &options), TUNED_OK);
    return ctx;
}

Test(pool, every_task_runs_once_whether_helpers_spin_or_sleep) {
    tuned_ctx *ctx = open_with((tuned_options){.threads = THREADS});
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (int job = 0; job < 1500; job++) {
        cr_assert(runs_each_task_once(ctx, g_rand_int_range(random, 1, THREADS + 1),
                                      g_rand_int_range(random, 0, MAX_TASKS + 1)));
        if (job % 30 == 0)
            g_usleep((gulong)g_rand_int_range(random, 0, 600));
    }
    tuned_close(ctx);
}

/* Returns only once a second thread has come, so the test hangs if none ever does. */
static void meet(void *job, int64_t task, int thread) {
    (void)task, (void)thread;
    int *arrived = job;
    g_atomic_int_inc(arrived);
    while (g_atomic_int_get(arrived) < 2)
        sched_yield();
}

static int running_threads(void) {
    g_autoptr(GDir) tasks = g_dir_open("/proc/self/task", 0, NULL);
    int count = 0;
    for (const char *name; (name = g_dir_read_name(tasks));) {
        g_autofree char *path = g_strdup_printf("/proc/self/task/%s/stat", name), *stat = NULL;
        count += g_file_get_contents(path, &stat, NULL, NULL) && strstr(stat, ") R ");
    }
    return count;
}

Test(pool, idle_helpers_go_to_sleep_and_wake_for_the_next_job) {
    tuned_ctx *ctx = open_with((tuned_options){.threads = 2});
    for (int round = 0; round < 3; round++) {
        tuned_parallel(ctx, 2, 2, meet, &(int){0});
        for (int tries = 0; running_threads() > 1; tries++) {
            cr_assert_lt(tries, 10000);
            g_usleep(1000);
        }
    }
    tuned_close(ctx);
}

/* The helper's task outlasts the caller's, which ends as soon as that has begun. */
static void lag(void *job, int64_t task, int thread) {
    meet(job, task, thread);
    if (task == 1)
        g_usleep(20000);
}

Test(pool, a_helper_that_keeps_the_caller_waiting_gets_less_of_a_brief_job) {
    enum { WORK = 20000 };
    tuned_ctx *ctx = open_with((tuned_options){.threads = 2});
    cr_assert_eq(tuned_helpers_share(ctx, &(int){1}, WORK), 0);
    int64_t most = 0, least = WORK;
    for (int job = 0; job < 20000 && least > WORK * 2 / 5; job++) {
        const int64_t share = tuned_helpers_share(ctx, &(int){2}, WORK);
        if (!share)
            continue;
        most = MAX(most, share), least = MIN(least, share);
        tuned_parallel(ctx, 2, 2, lag, &(int){0});
    }
    cr_assert(most <= WORK / 2 && least <= WORK * 2 / 5);
    tuned_close(ctx);
}

typedef struct {
    tuned_ctx *ctx;
    int arrived, threads;
} Meeting;

/* The first task of each job waits for the other job, and the rest for a second thread. */
static void meet_other_job(void *job, int64_t task, int thread) {
    static int jobs;
    meet(task == 0 ? &jobs : &((Meeting *)job)->arrived, task, thread);
}

static void *hold_meeting(void *argument) {
    Meeting *meeting = argument;
    tuned_ctx *own;
    if (tuned_begin(&own, meeting->ctx))
        return NULL;
    tuned_parallel(own, meeting->threads, 3, meet_other_job, meeting);
    meeting->threads = tuned_last_threads(own);
    tuned_end(own, TUNED_OK);
    return NULL;
}

Test(pool, two_callers_have_helpers_at_once) {
    tuned_ctx *ctx = open_with((tuned_options){.threads = 4});
    Meeting meetings[] = {{ctx, 0, 2}, {ctx, 0, 2}};
    GThread *other = g_thread_new(NULL, hold_meeting, &meetings[1]);
    hold_meeting(&meetings[0]);
    g_thread_join(other);
    cr_assert(meetings[0].threads == 2 && meetings[1].threads == 2);
    tuned_close(ctx);
}

static void *wait_forever(void *unused) {
    pause();
    return unused;
}

Test(pool, a_forked_child_does_the_work_and_can_close) {
    tuned_ctx *ctx = open_with((tuned_options){.threads = 3});
    cr_assert(runs_each_task_once(ctx, 3, 40));
    await_threads(ctx, 3);
    const pid_t child = fork();
    if (child == 0) {
        /* A thread of the child's may get the identity that a helper had in the parent. */
        alarm(30);
        g_thread_unref(g_thread_new(NULL, wait_forever, NULL));
        const gboolean right = runs_each_task_once(ctx, 3, 40);
        tuned_close(ctx);
        _exit(!right);
    }
    int status;
    cr_assert(waitpid(child, &status, 0) == child && status == 0);
    tuned_close(ctx);
}

static void run_backwards(void *user, int count, void (*work)(void *job, int index), void *job) {
    *(int *)user += count;
    while (count--)
        work(job, count);
}

Test(pool, the_callers_pool_replaces_it) {
    int asked = 0;
    tuned_ctx *ctx = open_with((tuned_options){.threads = 4, .pool = {run_backwards, &asked}});
    const int64_t before = tuned_allocations(ctx);
    cr_assert(runs_each_task_once(ctx, THREADS, 50));
    cr_assert(asked == 4 && tuned_allocations(ctx) == before);
    tuned_close(ctx);
}

static int first_cpu(const cpu_set_t *set) {
    int cpu = 0;
    while (!CPU_ISSET(cpu, set))
        cpu++;
    return cpu;
}

static int run_on_one_core(tuned_call *call) {
    tuned_use_cores(call->ctx, (uint64_t)1 << call->shape[0]);
    call->shape[1] = tuned_threads(call->ctx);
    call->shape[2] = sched_getcpu();
    return TUNED_OK;
}

Test(pool, the_affinity_mask_and_a_core_set_limit_the_threads) {
    cpu_set_t all, one, after;
    sched_getaffinity(0, sizeof all, &all);
    tuned_ctx *ctx = open_with((tuned_options){0});
    for (int cpu = 0; cpu < 64; cpu++) {
        tuned_call call = {.ctx = ctx, .shape = {cpu}};
        cr_assert_eq(tuned_execute_prepare(&call, run_on_one_core), TUNED_OK);
        cr_assert_eq(call.shape[1], CPU_ISSET(cpu, &all) ? 1 : tuned_threads(ctx));
        cr_assert(!CPU_ISSET(cpu, &all) || call.shape[2] == cpu);
        sched_getaffinity(0, sizeof after, &after);
        cr_assert(CPU_EQUAL(&all, &after));
    }
    tuned_close(ctx);

    CPU_ZERO(&one);
    CPU_SET(first_cpu(&all), &one);
    sched_setaffinity(0, sizeof one, &one);
    cr_assert_eq(tuned_cpu_threads(), 1);
}

Test(pool, the_tightest_quota_above_the_process_counts) {
    cr_assert_eq(tuned_cpu_quota("."), 0);
    write_file("proc/self/cgroup", "0::/pods/a/b\n");
    write_file("sys/fs/cgroup/pods/a/b/cpu.max", "max 100000\n");
    cr_assert_eq(tuned_cpu_quota("."), 0);
    write_file("sys/fs/cgroup/pods/a/cpu.max", "800000 100000\n");
    write_file("sys/fs/cgroup/pods/cpu.max", "250000 100000\n");
    cr_assert_eq(tuned_cpu_quota("."), 3);

    write_file("proc/self/cgroup", "5:cpuset:/pods\n4:cpu,cpuacct:/docker/not-mounted\n0::/\n");
    write_file("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
    write_file("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
    cr_assert_eq(tuned_cpu_quota("."), 0);
    write_file("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n");
    cr_assert_eq(tuned_cpu_quota("."), 1);
}
