/* The thread pool. The caller invites each helper and starts on the tasks itself; helpers that are
 * awake accept; the caller then takes back the other invitations and waits only for those at work.
 * So a helper that is asleep or descheduled costs a job nothing but its share of the work. */
#include "runtime/header/threads/pool.h"

#include <sched.h>

#define TUNED_SPIN_NANOSECONDS 200000 /* several times the cost of waking a thread */
#define TUNED_SPINS_PER_YIELD 256
#define TUNED_LEAD_STEP 2048
#define TUNED_LEAD_JOBS 16
#define TUNED_STACK_SIZE ((size_t)8 << 20)
#define TUNED_OWN_LINE __attribute__((aligned(TUNED_ALIGNMENT)))

enum { TUNED_IDLE, TUNED_INVITED, TUNED_WORKING, TUNED_DISMISSED };

typedef struct tuned_tasks {
    tuned_task_fn *task;
    void *job;
    int64_t count;
    int64_t next;
} tuned_tasks;

/* An invitation is one cache line, for which only its helper and the caller compete. */
typedef struct tuned_helper {
    int state TUNED_OWN_LINE;
    int callers_cpu;
    uint64_t invited_cores;
    tuned_task_fn *task; /* to run once, as the task of its own index */
    void *job;

    int asleep TUNED_OWN_LINE;
    int is_up; /* not until some time after its alarm */
    int index;
    uint64_t cores;
    tuned_alarm alarm;
    pthread_t thread;
    tuned_ctx *ctx;
} tuned_helper;

typedef struct tuned_pool {
    tuned_tasks tasks TUNED_OWN_LINE;
    int sleepers TUNED_OWN_LINE;
    int size;              /* the threads so far, counting the caller */
    tuned_helper *helpers; /* by thread; the first is unused */

    int64_t lead TUNED_OWN_LINE; /* the work that the caller does while helpers start and report */
    int is_brief;                /* the current job has been shared out by that */
    int brief_jobs, waits;       /* since the lead last changed */
    uint64_t missed_at;          /* when a brief job last found the helpers asleep */
} tuned_pool;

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
static void tuned_wake(tuned_pool *pool, int threads) {
    if (!__atomic_load_n(&pool->sleepers, __ATOMIC_SEQ_CST))
        return;
    for (tuned_helper *helper = pool->helpers + 1; helper < pool->helpers + threads; helper++)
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
    tuned_wake(pool, helper->ctx->threads);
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

static void tuned_core_set(const tuned_ctx *ctx, uint64_t cores, tuned_cpu_set *set) {
    *set = ctx->allowed_cpus;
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
        tuned_core_set(helper->ctx, cores, &set);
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
    tuned_pool *pool = helper->ctx->pool;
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

static int tuned_start_helper(tuned_helper *helper) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, TUNED_STACK_SIZE);
    const int failed = tuned_start_thread(&helper->thread, &attributes, tuned_help, helper);
    pthread_attr_destroy(&attributes);
    return !failed;
}

static size_t tuned_pool_bytes(const tuned_ctx *ctx) {
    return sizeof(tuned_pool) + (size_t)ctx->threads * sizeof(tuned_helper);
}

static void tuned_empty_pool(tuned_ctx *ctx) {
    memset(ctx->pool, 0, tuned_pool_bytes(ctx));
    ctx->pool->helpers = (tuned_helper *)(ctx->pool + 1);
    ctx->pool->size = 1;
}

/* Returns how many of the threads there are: with too few, the job merely takes longer. */
static int tuned_grow_pool(tuned_ctx *ctx, int threads) {
    if (!ctx->pool) {
        if (!(ctx->pool = (tuned_pool *)tuned_alloc(ctx, tuned_pool_bytes(ctx))))
            return 1;
        tuned_empty_pool(ctx);
    }
    for (tuned_pool *pool = ctx->pool; pool->size < threads; pool->size++) {
        tuned_helper *helper = &pool->helpers[pool->size];
        helper->ctx = ctx;
        helper->index = pool->size;
        helper->cores = UINT64_MAX; /* not yet placed */
        tuned_make_alarm(&helper->alarm);
        if (!tuned_start_helper(helper)) {
            tuned_drop_alarm(&helper->alarm);
            return pool->size;
        }
    }
    return threads;
}

static void tuned_invite(tuned_ctx *ctx, int threads, tuned_task_fn *task, void *job) {
    tuned_pool *pool = ctx->pool;
    const int cpu = tuned_current_cpu();
    for (tuned_helper *helper = pool->helpers + 1; helper < pool->helpers + threads; helper++) {
        helper->callers_cpu = cpu;
        helper->invited_cores = ctx->cores;
        helper->task = task;
        __atomic_store_n(&helper->job, job, __ATOMIC_RELAXED);
        __atomic_store_n(&helper->state, TUNED_INVITED, __ATOMIC_RELEASE);
    }
    tuned_wake(pool, threads);
}

static void tuned_gather(tuned_pool *pool, int threads) {
    int waits = 0;
    for (int index = 1; index < threads; index++) {
        tuned_helper *helper = &pool->helpers[index];
        const int state = __atomic_load_n(&helper->state, __ATOMIC_RELAXED);
        waits |= state != TUNED_IDLE && __atomic_load_n(&helper->is_up, __ATOMIC_RELAXED);
        if (state == TUNED_INVITED && tuned_answer(helper, TUNED_IDLE))
            helper->task(helper->job, index, 0);
    }
    pool->waits += waits && pool->is_brief;
    pool->is_brief = 0;
    for (int index = 1; index < threads; index++)
        for (unsigned spins = 1; __atomic_load_n(&pool->helpers[index].state, __ATOMIC_ACQUIRE);)
            tuned_pause(spins++);
}

void tuned_parallel(tuned_ctx *ctx, int threads, int64_t count, tuned_task_fn *task, void *job) {
    threads = (int)tuned_min(tuned_min(threads, tuned_threads(ctx)), count);
    if (threads > 1 && !ctx->callers_pool.run)
        threads = tuned_grow_pool(ctx, threads);
    if (threads <= 1) {
        for (int64_t index = 0; index < count; index++)
            task(job, index, 0);
        return;
    }
    if (threads > ctx->last_threads)
        __atomic_store_n(&ctx->last_threads, threads, __ATOMIC_RELAXED);
    tuned_tasks tasks = {task, job, count, 0};
    if (ctx->callers_pool.run) {
        ctx->callers_pool.run(ctx->callers_pool.user, threads, tuned_run_tasks, &tasks);
        return;
    }

    tuned_pool *pool = ctx->pool;
    if (count == threads) {
        tuned_invite(ctx, threads, task, job);
        task(job, 0, 0);
    } else {
        pool->tasks = tasks;
        pool->tasks.next = 1; /* the first is the caller's without asking */
        tuned_invite(ctx, threads, tuned_share_tasks, &pool->tasks);
        task(job, 0, 0);
        tuned_run_tasks(&pool->tasks, 0);
    }
    tuned_gather(pool, threads);
}

void tuned_stop_pool(tuned_ctx *ctx) {
    tuned_pool *pool = ctx->pool;
    if (!pool)
        return;
    for (int index = 1; index < pool->size; index++)
        __atomic_store_n(&pool->helpers[index].state, TUNED_DISMISSED, __ATOMIC_SEQ_CST);
    tuned_wake(pool, pool->size);
    for (int index = 1; index < pool->size; index++)
        pthread_join(pool->helpers[index].thread, NULL);
    for (int index = 1; index < pool->size; index++)
        tuned_drop_alarm(&pool->helpers[index].alarm);
    tuned_dealloc(ctx, pool);
    ctx->pool = NULL;
}

void tuned_forget_threads(tuned_ctx *ctx) {
    if (ctx->pool)
        tuned_empty_pool(ctx);
    ctx->callers_pool.run = NULL;
    ctx->cores = 0;
    ctx->moved_caller = 0;
}

int tuned_threads(const tuned_ctx *ctx) {
    return ctx->cores ? (int)tuned_min(ctx->threads, __builtin_popcountll(ctx->cores))
                      : ctx->threads;
}

int tuned_are_awake(const tuned_ctx *ctx, int threads) {
    return ctx->pool && threads <= ctx->pool->size &&
           !__atomic_load_n(&ctx->pool->helpers[threads - 1].asleep, __ATOMIC_RELAXED);
}

/* Waking a helper takes longer than a brief job, so it pays only if they come one after another. */
static int tuned_is_worth_waking(tuned_pool *pool) {
    const uint64_t before = pool->missed_at;
    pool->missed_at = tuned_nanoseconds();
    return pool->missed_at - before < TUNED_SPIN_NANOSECONDS;
}

/* Cores may be near or far, and move. So the caller's lead grows while it has to wait, and
 * otherwise shrinks slowly. One wait proves nothing: data that changes hands is slow to arrive. */
static void tuned_adjust_lead(tuned_pool *pool) {
    if (++pool->brief_jobs < TUNED_LEAD_JOBS)
        return;
    pool->lead +=
        pool->waits > TUNED_LEAD_JOBS / 2 ? pool->lead / 4 + TUNED_LEAD_STEP : -pool->lead / 64;
    pool->brief_jobs = pool->waits = 0;
}

int64_t tuned_helpers_share(tuned_ctx *ctx, int *threads, int64_t work) {
    const int most = *threads;
    *threads = 1;
    if (most < 2 || ctx->callers_pool.run || tuned_grow_pool(ctx, most) < most)
        return 0;
    tuned_pool *pool = ctx->pool;
    tuned_adjust_lead(pool);
    /* Inviting a helper and hearing from it also stall the caller, about as long as the lead. */
    const int64_t shared = work - pool->lead;
    const int count = shared > most * pool->lead ? most : (int)(shared / (pool->lead + 1));
    if (count < 2 || !(tuned_are_awake(ctx, count) || tuned_is_worth_waking(pool)))
        return 0;
    pool->is_brief = 1;
    *threads = count;
    return shared - shared / count;
}

void tuned_use_cores(tuned_ctx *ctx, uint64_t mask) {
    if (ctx->ignores_cores || ctx->callers_pool.run)
        return;
    ctx->cores = mask & ctx->allowed_cpus.words[0];
    const int cpu = tuned_current_cpu();
    if (!ctx->cores || (cpu >= 0 && cpu < 64 && ctx->cores >> cpu & 1))
        return;
    if (!ctx->moved_caller)
        tuned_get_affinity(&ctx->callers_cpus);
    ctx->moved_caller = 1;
    tuned_cpu_set set;
    tuned_core_set(ctx, ctx->cores, &set);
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
