/* The thread pool. The caller invites each helper and starts on the tasks itself; helpers that are
 * awake accept; the caller then takes back the other invitations and waits only for those at work.
 * So a helper that is asleep or descheduled costs a job nothing but its share of the work.
 *
 * Callers that have jobs at once each borrow an equal part of the helpers, counting themselves
 * among the threads. One that finds none free starts alone, and looks again after each task. */
#include "runtime/header/threads/pool.h"

#include <sched.h>

#define TUNED_SPIN_NANOSECONDS 200000 /* several times the cost of waking a thread */
#define TUNED_SPINS_PER_YIELD 256
#define TUNED_LEAD_STEP 2048
#define TUNED_LEAD_JOBS 16
#define TUNED_STACK_SIZE ((size_t)8 << 20)

/* A context's `loans` has a bit for each lot of helpers that is lent, and above those counts jobs.
 */
#define TUNED_LOTS 40
#define TUNED_ONE_JOB ((uint64_t)1 << TUNED_LOTS)

enum { TUNED_IDLE, TUNED_INVITED, TUNED_WORKING, TUNED_DISMISSED };

typedef struct tuned_tasks {
    tuned_task_fn *task TUNED_OWN_LINE;
    void *job;
    int64_t count;
    int64_t next;
} tuned_tasks;

/* An invitation is one cache line, for which only its helper and the caller compete. */
typedef struct tuned_helper {
    int state TUNED_OWN_LINE;
    int callers_cpu;
    uint64_t invited_cores;
    tuned_task_fn *task; /* to run once, as the task of this index */
    void *job;
    int index;

    int asleep TUNED_OWN_LINE;
    int is_up; /* not until some time after its alarm */
    int has_started;
    uint64_t cores;
    tuned_alarm alarm;
    pthread_t thread;
    const tuned_shared *shared;
} tuned_helper;

typedef struct tuned_pool {
    int sleepers TUNED_OWN_LINE;
    tuned_helper *helpers, *end;
} tuned_pool;

/* The helpers that a job has borrowed. */
typedef struct tuned_team {
    tuned_helper *first, *end;
    uint64_t lots;
} tuned_team;

static tuned_pool *tuned_pool_of(const tuned_shared *shared) {
    return __atomic_load_n(&shared->pool, __ATOMIC_ACQUIRE);
}

static void tuned_run_tasks(void *argument, int thread) {
    tuned_tasks *tasks = (tuned_tasks *)argument;
    tuned_task_fn *const run = tasks->task;
    void *const job = tasks->job;
    const int64_t count = tasks->count;
    for (int64_t task; (task = __atomic_fetch_add(&tasks->next, 1, __ATOMIC_RELAXED)) < count;)
        run(job, task, thread);
}

static void tuned_share_tasks(void *tasks, int64_t task, int thread) {
    (void)task;
    tuned_run_tasks(tasks, thread);
}

/* Returns whether it yielded, which lets an awaited thread run if it shares this CPU. */
static int tuned_pause(unsigned spins) {
    if (spins % TUNED_SPINS_PER_YIELD == 0) {
        sched_yield();
        return 1;
    }
#if defined(__x86_64__)
    __asm__ volatile("pause");
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
    return 0;
}

/* Whoever clears `asleep` owes the helper its alarm, unless it is the helper itself. */
static int tuned_claim_sleeper(tuned_pool *pool, tuned_helper *helper) {
    if (!__atomic_load_n(&helper->asleep, __ATOMIC_SEQ_CST) ||
        !__atomic_exchange_n(&helper->asleep, 0, __ATOMIC_SEQ_CST))
        return 0;
    __atomic_fetch_sub(&pool->sleepers, 1, __ATOMIC_SEQ_CST);
    return 1;
}

static int tuned_is_wanted(const tuned_helper *helper) {
    const int state = __atomic_load_n(&helper->state, __ATOMIC_SEQ_CST);
    return state == TUNED_INVITED || state == TUNED_DISMISSED;
}

/* Each woken helper calls this too, which spreads the system calls over several threads. */
static void tuned_wake(tuned_pool *pool, tuned_helper *first, const tuned_helper *end) {
    if (!__atomic_load_n(&pool->sleepers, __ATOMIC_SEQ_CST))
        return;
    for (tuned_helper *helper = first; helper < end; helper++)
        if (__atomic_load_n(&helper->asleep, __ATOMIC_SEQ_CST) && tuned_is_wanted(helper) &&
            tuned_claim_sleeper(pool, helper))
            tuned_ring_alarm(&helper->alarm);
}

/* The caller looks for sleepers without waiting for its invitations to arrive. So this spins once
 * more; were an invitation later still, the caller would do that share itself. */
static void tuned_sleep(tuned_pool *pool, tuned_helper *helper) {
    __atomic_fetch_add(&pool->sleepers, 1, __ATOMIC_SEQ_CST);
    __atomic_store_n(&helper->asleep, 1, __ATOMIC_SEQ_CST);
    for (unsigned spins = 1; !tuned_is_wanted(helper) && !tuned_pause(spins); spins++) {
    }
    if (tuned_is_wanted(helper) && tuned_claim_sleeper(pool, helper))
        return;
    __atomic_store_n(&helper->is_up, 0, __ATOMIC_RELAXED);
    tuned_await_alarm(&helper->alarm);
    tuned_wake(pool, pool->helpers, pool->end);
    __atomic_store_n(&helper->is_up, 1, __ATOMIC_RELAXED);
}

static void tuned_await_job(tuned_pool *pool, tuned_helper *helper) {
    uint64_t idle_since = 0;
    for (unsigned spins = 1; !tuned_is_wanted(helper); spins++) {
        if (!tuned_pause(spins))
            continue;
        const uint64_t now = tuned_nanoseconds();
        if (!idle_since) {
            idle_since = now;
        } else if (now - idle_since > TUNED_SPIN_NANOSECONDS) {
            tuned_sleep(pool, helper);
            idle_since = 0;
        }
    }
}

static void tuned_core_set(const tuned_shared *shared, uint64_t cores, tuned_cpu_set *set) {
    *set = shared->allowed_cpus;
    if (cores) {
        memset(set, 0, sizeof *set);
        set->words[0] = cores;
    }
}

/* Keeps to the job's cores, and off the caller's CPU: in a virtual machine Linux often wakes a
 * thread there rather than on an idle one, and takes milliseconds to part the two. */
static void tuned_take_place(tuned_helper *helper, uint64_t cores, int callers_cpu) {
    tuned_cpu_set set;
    if (cores != helper->cores) {
        tuned_core_set(helper->shared, cores, &set);
        tuned_set_affinity(&set);
        helper->cores = cores;
    }
    if ((unsigned)callers_cpu >= sizeof set * 8 || tuned_current_cpu() != callers_cpu)
        return;
    tuned_get_affinity(&set);
    tuned_cpu_set elsewhere = set;
    elsewhere.words[callers_cpu / 64] &= ~((uint64_t)1 << callers_cpu % 64);
    tuned_set_affinity(&elsewhere);
    tuned_set_affinity(&set);
}

/* Either the helper accepts an invitation or the caller takes it back. */
static int tuned_answer(tuned_helper *helper, int state) {
    int invited = TUNED_INVITED;
    return __atomic_compare_exchange_n(&helper->state, &invited, state, 0, __ATOMIC_ACQUIRE,
                                       __ATOMIC_RELAXED);
}

static void *tuned_help(void *argument) {
    tuned_helper *helper = (tuned_helper *)argument;
    tuned_pool *pool = tuned_pool_of(helper->shared);
    __atomic_store_n(&helper->is_up, 1, __ATOMIC_RELAXED);
    while (__atomic_load_n(&helper->state, __ATOMIC_RELAXED) != TUNED_DISMISSED) {
        tuned_await_job(pool, helper);
        __builtin_prefetch(__atomic_load_n(&helper->job, __ATOMIC_RELAXED));
        if (!tuned_answer(helper, TUNED_WORKING))
            continue;
        tuned_take_place(helper, helper->invited_cores, helper->callers_cpu);
        helper->task(helper->job, helper->index, helper->index);
        __atomic_store_n(&helper->state, TUNED_IDLE, __ATOMIC_RELEASE);
    }
    return NULL;
}

static int tuned_has_started(const tuned_helper *helper) {
    return __atomic_load_n(&helper->has_started, __ATOMIC_RELAXED);
}

static int tuned_start_helper(tuned_helper *helper, const tuned_shared *shared) {
    helper->shared = shared;
    helper->cores = UINT64_MAX; /* not yet placed */
    tuned_make_alarm(&helper->alarm);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, TUNED_STACK_SIZE);
    const int failed = tuned_start_thread(&helper->thread, &attributes, tuned_help, helper);
    pthread_attr_destroy(&attributes);
    if (failed)
        tuned_drop_alarm(&helper->alarm);
    __atomic_store_n(&helper->has_started, !failed, __ATOMIC_RELAXED);
    return !failed;
}

static size_t tuned_pool_bytes(const tuned_shared *shared) {
    return sizeof(tuned_pool) + (size_t)(shared->threads - 1) * sizeof(tuned_helper);
}

static void tuned_empty_pool(tuned_pool *pool, const tuned_shared *shared) {
    memset(pool, 0, tuned_pool_bytes(shared));
    pool->helpers = (tuned_helper *)(pool + 1);
    pool->end = pool->helpers + shared->threads - 1;
}

/* NULL without the memory, and then a job merely takes longer. */
static tuned_pool *tuned_require_pool(tuned_ctx *ctx) {
    tuned_shared *shared = ctx->shared;
    tuned_pool *pool = tuned_pool_of(shared), *made;
    if (pool || !(made = (tuned_pool *)tuned_alloc(ctx, tuned_pool_bytes(shared))))
        return pool;
    tuned_empty_pool(made, shared);
    if (__atomic_compare_exchange_n(&shared->pool, &pool, made, 0, __ATOMIC_ACQ_REL,
                                    __ATOMIC_ACQUIRE))
        return made;
    tuned_dealloc(ctx, made);
    return pool;
}

/* The first run of free helpers, up to what a job for `threads` may have beside the others. */
static tuned_team tuned_free_team(const tuned_pool *pool, uint64_t loans, int64_t threads) {
    const int64_t helpers = pool->end - pool->helpers, jobs = (int64_t)(loans >> TUNED_LOTS);
    const int64_t wanted = tuned_min(threads, jobs > 1 ? (helpers + 1) / jobs : threads) - 1;
    const int64_t lot = tuned_div_up(helpers, TUNED_LOTS);
    const uint64_t unlent = ~loans & (TUNED_ONE_JOB - 1);
    tuned_team team = {pool->helpers, pool->helpers, 0};
    int index = unlent ? __builtin_ctzll(unlent) : TUNED_LOTS;
    const int64_t first = index * lot, end = tuned_min(first + wanted, helpers);
    for (int64_t reached = first; reached < end && unlent >> index & 1; index++) {
        reached = tuned_min(reached + lot, end);
        team.first = pool->helpers + first;
        team.end = pool->helpers + reached;
        team.lots |= (uint64_t)1 << index;
    }
    return team;
}

/* Also adds `new_job`, which is TUNED_ONE_JOB or 0. A team without lots has borrowed nothing. */
static tuned_team tuned_borrow_team(tuned_shared *shared, int64_t threads, uint64_t new_job) {
    const tuned_pool *pool = tuned_pool_of(shared);
    uint64_t loans = __atomic_load_n(&shared->loans, __ATOMIC_RELAXED);
    tuned_team team;
    do
        team = tuned_free_team(pool, loans + new_job, threads);
    while ((new_job | team.lots) &&
           !__atomic_compare_exchange_n(&shared->loans, &loans, loans + new_job + team.lots, 1,
                                        __ATOMIC_ACQUIRE, __ATOMIC_RELAXED));
    for (tuned_helper *helper = team.first; helper < team.end; helper++)
        if (!tuned_has_started(helper) && !tuned_start_helper(helper, shared))
            team.end = helper;
    return team;
}

static void tuned_end_job(tuned_shared *shared, const tuned_team *team) {
    __atomic_fetch_sub(&shared->loans, TUNED_ONE_JOB + team->lots, __ATOMIC_RELEASE);
}

static void tuned_invite(tuned_ctx *ctx, const tuned_team *team, tuned_task_fn *task, void *job) {
    const int cpu = tuned_current_cpu();
    int index = 0;
    for (tuned_helper *helper = team->first; helper < team->end; helper++) {
        helper->callers_cpu = cpu;
        helper->invited_cores = ctx->cores;
        helper->task = task;
        helper->index = ++index;
        __atomic_store_n(&helper->job, job, __ATOMIC_RELAXED);
        __atomic_store_n(&helper->state, TUNED_INVITED, __ATOMIC_RELEASE);
    }
    tuned_wake(tuned_pool_of(ctx->shared), team->first, team->end);
}

static void tuned_gather(tuned_pace *pace, const tuned_team *team) {
    int waits = 0;
    for (tuned_helper *helper = team->first; helper < team->end; helper++) {
        const int state = __atomic_load_n(&helper->state, __ATOMIC_RELAXED);
        waits |= state != TUNED_IDLE && __atomic_load_n(&helper->is_up, __ATOMIC_RELAXED);
        if (state == TUNED_INVITED && tuned_answer(helper, TUNED_IDLE))
            helper->task(helper->job, helper->index, 0);
    }
    pace->waits += waits && pace->is_brief;
    for (tuned_helper *helper = team->first; helper < team->end; helper++)
        for (unsigned spins = 1; __atomic_load_n(&helper->state, __ATOMIC_ACQUIRE);)
            tuned_pause(spins++);
}

/* Runs the tasks from tasks->next on. */
static void tuned_run_on_team(tuned_ctx *ctx, const tuned_team *team, tuned_tasks *tasks) {
    const int threads = (int)(team->end - team->first) + 1;
    const int64_t first = tasks->next++; /* the caller's without asking */
    const int has_one_each = first == 0 && tasks->count == threads;
    tuned_task_fn *const task = tasks->task;
    void *const job = tasks->job;
    ctx->last_threads = (int)tuned_max(ctx->last_threads, threads);
    tuned_invite(ctx, team, has_one_each ? task : tuned_share_tasks, has_one_each ? job : tasks);
    task(job, first, 0);
    if (!has_one_each)
        tuned_run_tasks(tasks, 0);
    tuned_gather(&ctx->pace, team);
}

static void tuned_run_on_pool(tuned_ctx *ctx, int threads, tuned_tasks *tasks) {
    tuned_team team = tuned_borrow_team(ctx->shared, threads, TUNED_ONE_JOB);
    while (!team.lots && tasks->next < tasks->count) {
        tasks->task(tasks->job, tasks->next++, 0);
        team = tuned_borrow_team(ctx->shared, tuned_min(threads, tasks->count - tasks->next), 0);
    }
    if (team.lots)
        tuned_run_on_team(ctx, &team, tasks);
    ctx->pace.is_brief = 0;
    tuned_end_job(ctx->shared, &team);
}

void tuned_parallel(tuned_ctx *ctx, int threads, int64_t count, tuned_task_fn *task, void *job) {
    const tuned_thread_pool *users = &ctx->shared->callers_pool;
    threads = (int)tuned_min(tuned_min(threads, tuned_threads(ctx)), count);
    if (threads <= 1 || (!users->run && !tuned_require_pool(ctx))) {
        for (int64_t index = 0; index < count; index++)
            task(job, index, 0);
        return;
    }
    tuned_tasks tasks = {task, job, count, 0};
    if (users->run) {
        ctx->last_threads = (int)tuned_max(ctx->last_threads, threads);
        users->run(users->user, threads, tuned_run_tasks, &tasks);
    } else {
        tuned_run_on_pool(ctx, threads, &tasks);
    }
}

void tuned_stop_pool(tuned_ctx *ctx) {
    tuned_pool *pool = ctx->shared->pool;
    if (!pool)
        return;
    for (tuned_helper *helper = pool->helpers; helper < pool->end; helper++)
        __atomic_store_n(&helper->state, TUNED_DISMISSED, __ATOMIC_SEQ_CST);
    tuned_wake(pool, pool->helpers, pool->end);
    for (tuned_helper *helper = pool->helpers; helper < pool->end; helper++)
        if (helper->has_started)
            pthread_join(helper->thread, NULL);
    for (tuned_helper *helper = pool->helpers; helper < pool->end; helper++)
        if (helper->has_started)
            tuned_drop_alarm(&helper->alarm);
    ctx->shared->pool = NULL;
    tuned_dealloc(ctx, pool);
}

void tuned_forget_threads(tuned_shared *shared) {
    if (shared->pool)
        tuned_empty_pool(shared->pool, shared);
    shared->callers_pool.run = NULL;
    shared->loans = 0;
    for (tuned_ctx *ctx = shared->first; ctx; ctx = ctx->next) {
        ctx->cores = 0;
        ctx->moved_caller = 0;
    }
}

int tuned_threads(const tuned_ctx *ctx) {
    const int threads = ctx->shared->threads;
    return ctx->cores ? (int)tuned_min(threads, __builtin_popcountll(ctx->cores)) : threads;
}

static int tuned_is_pool_busy(const tuned_ctx *ctx) {
    return __atomic_load_n(&ctx->shared->loans, __ATOMIC_RELAXED) != 0;
}

int tuned_are_awake(const tuned_ctx *ctx, int threads) {
    const tuned_pool *pool = tuned_pool_of(ctx->shared);
    if (!pool || threads < 2 || threads > ctx->shared->threads)
        return threads < 2;
    const tuned_helper *last = &pool->helpers[threads - 2];
    return !tuned_is_pool_busy(ctx) && tuned_has_started(last) &&
           !__atomic_load_n(&last->asleep, __ATOMIC_RELAXED);
}

/* Waking a helper takes longer than a brief job, so it pays only if they come one after another. */
static int tuned_is_worth_waking(tuned_pace *pace) {
    const uint64_t before = pace->missed_at;
    pace->missed_at = tuned_nanoseconds();
    return pace->missed_at - before < TUNED_SPIN_NANOSECONDS;
}

/* Cores may be near or far, and move. So the caller's lead grows while it has to wait, and
 * otherwise shrinks slowly. One wait proves nothing: data that changes hands is slow to arrive. */
static void tuned_adjust_lead(tuned_pace *pace) {
    if (++pace->brief_jobs < TUNED_LEAD_JOBS)
        return;
    pace->lead +=
        pace->waits > TUNED_LEAD_JOBS / 2 ? pace->lead / 4 + TUNED_LEAD_STEP : -pace->lead / 64;
    pace->brief_jobs = pace->waits = 0;
}

/* Whether there are helpers for that many threads, and no other job. It starts those that lack. */
static int tuned_has_helpers(tuned_ctx *ctx, int threads) {
    const tuned_pool *pool = tuned_require_pool(ctx);
    if (!pool || threads > ctx->shared->threads || tuned_is_pool_busy(ctx))
        return 0;
    if (tuned_has_started(&pool->helpers[threads - 2]))
        return 1;
    const tuned_team team = tuned_borrow_team(ctx->shared, threads, TUNED_ONE_JOB);
    tuned_end_job(ctx->shared, &team);
    return team.end - team.first == threads - 1;
}

int64_t tuned_helpers_share(tuned_ctx *ctx, int *threads, int64_t work) {
    const int most = *threads;
    *threads = 1;
    if (most < 2 || ctx->shared->callers_pool.run || !tuned_has_helpers(ctx, most))
        return 0;
    tuned_pace *pace = &ctx->pace;
    tuned_adjust_lead(pace);
    /* Inviting a helper and hearing from it also stall the caller, about as long as the lead. */
    const int64_t shared = work - pace->lead;
    const int count = shared > most * pace->lead ? most : (int)(shared / (pace->lead + 1));
    if (count < 2 || !(tuned_are_awake(ctx, count) || tuned_is_worth_waking(pace)))
        return 0;
    pace->is_brief = 1;
    *threads = count;
    return shared - shared / count;
}

void tuned_use_cores(tuned_ctx *ctx, uint64_t mask) {
    if (ctx->ignores_cores || ctx->shared->callers_pool.run)
        return;
    ctx->cores = mask & ctx->shared->allowed_cpus.words[0];
    const int cpu = tuned_current_cpu();
    if (!ctx->cores || (cpu >= 0 && cpu < 64 && ctx->cores >> cpu & 1))
        return;
    if (!ctx->moved_caller)
        tuned_get_affinity(&ctx->callers_cpus);
    ctx->moved_caller = 1;
    tuned_cpu_set set;
    tuned_core_set(ctx->shared, ctx->cores, &set);
    tuned_set_affinity(&set);
}

void tuned_leave_cores(tuned_ctx *ctx) {
    if (ctx->moved_caller)
        tuned_set_affinity(&ctx->callers_cpus);
    ctx->moved_caller = 0;
    ctx->cores = 0;
}

#define TUNED_COPY_PIECE ((int64_t)256 << 10)

typedef struct tuned_copy_job {
    char *to;
    const char *from;
    int64_t bytes;
} tuned_copy_job;

static void tuned_copy_piece(void *argument, int64_t piece, int thread) {
    (void)thread;
    const tuned_copy_job *job = (const tuned_copy_job *)argument;
    const int64_t start = piece * TUNED_COPY_PIECE;
    memcpy(job->to + start, job->from + start,
           (size_t)tuned_min(TUNED_COPY_PIECE, job->bytes - start));
}

void tuned_copy_bytes(tuned_ctx *ctx, void *to, const void *from, size_t bytes) {
    tuned_copy_job job = {(char *)to, (const char *)from, (int64_t)bytes};
    const int64_t pieces = tuned_div_up(job.bytes, TUNED_COPY_PIECE);
    tuned_parallel(ctx, (int)tuned_min(pieces / 2, 8), pieces, tuned_copy_piece, &job);
}
