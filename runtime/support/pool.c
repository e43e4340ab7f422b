/* The thread pool. The caller opens a gate and starts on the tasks itself; helpers that are awake
 * come in and take some; the caller then shuts the gate and waits only for those inside. So a
 * helper that is asleep or descheduled costs a job nothing but its share of the work. */
#include "context.h"

#include <sched.h>
#include <semaphore.h>
#include <time.h>

#define TUNED_SPIN_NANOSECONDS 200000 /* several times the cost of waking a thread */
#define TUNED_SPINS_PER_YIELD 256
#define TUNED_SIG_SETMASK 2
#define TUNED_STACK_SIZE ((size_t)8 << 20)
#define TUNED_OWN_LINE __attribute__((aligned(TUNED_ALIGNMENT)))

/* The gate is one word: the job's number, its threads (none while shut), and the helpers inside. */
#define TUNED_GATE_JOB ((uint64_t)1 << 32)
#define TUNED_GATE_THREAD ((uint64_t)1 << 16)
#define TUNED_GATE_THREADS(gate) ((int)((gate) >> 16 & 0xffff))
#define TUNED_GATE_INSIDE(gate) ((int)((gate)&0xffff))

typedef struct tuned_tasks {
    tuned_task_fn *task;
    void *job;
    int64_t count;
    int64_t next;
} tuned_tasks;

typedef struct tuned_helper {
    int asleep TUNED_OWN_LINE;
    int index;
    uint64_t cores;
    sem_t alarm;
    pthread_t thread;
    tuned_ctx *ctx;
} tuned_helper;

/* All that a helper needs to start on a job arrives in one cache line. */
typedef struct tuned_pool {
    uint64_t gate TUNED_OWN_LINE;
    tuned_tasks tasks;
    uint64_t cores;
    int callers_cpu;
    int stopping;
    int sleepers TUNED_OWN_LINE;
    int size;              /* the threads so far, counting the caller */
    tuned_helper *helpers; /* by thread; the first is unused */
} tuned_pool;

static void tuned_run_tasks(void *argument, int thread) {
    tuned_tasks *tasks = (tuned_tasks *)argument;
    tuned_task_fn *const run = tasks->task;
    void *const job = tasks->job;
    const int64_t count = tasks->count;
    for (int64_t task; (task = __atomic_fetch_add(&tasks->next, 1, __ATOMIC_RELAXED)) < count;)
        run(job, task, thread);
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

static uint64_t tuned_nanoseconds(void) {
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    return (uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec;
}

/* Whoever clears `asleep` owes the helper its alarm, unless it is the helper itself. */
static int tuned_claim_sleeper(tuned_pool *pool, tuned_helper *helper) {
    if (!__atomic_load_n(&helper->asleep, __ATOMIC_SEQ_CST) ||
        !__atomic_exchange_n(&helper->asleep, 0, __ATOMIC_SEQ_CST))
        return 0;
    __atomic_fetch_sub(&pool->sleepers, 1, __ATOMIC_SEQ_CST);
    return 1;
}

/* Each woken helper calls this too, which spreads the system calls over several threads. */
static void tuned_wake(tuned_pool *pool, int threads) {
    if (!__atomic_load_n(&pool->sleepers, __ATOMIC_SEQ_CST))
        return;
    for (int index = 1; index < threads; index++)
        if (tuned_claim_sleeper(pool, &pool->helpers[index]))
            sem_post(&pool->helpers[index].alarm);
}

static int tuned_is_invited(const tuned_helper *helper, uint64_t gate, uint64_t last_job) {
    return helper->index < TUNED_GATE_THREADS(gate) && gate / TUNED_GATE_JOB != last_job;
}

static void tuned_sleep(tuned_pool *pool, tuned_helper *helper, uint64_t last_job) {
    __atomic_fetch_add(&pool->sleepers, 1, __ATOMIC_SEQ_CST);
    __atomic_store_n(&helper->asleep, 1, __ATOMIC_SEQ_CST);
    if (tuned_is_invited(helper, __atomic_load_n(&pool->gate, __ATOMIC_SEQ_CST), last_job) &&
        tuned_claim_sleeper(pool, helper))
        return;
    while (sem_wait(&helper->alarm)) {
    }
    tuned_wake(pool, TUNED_GATE_THREADS(__atomic_load_n(&pool->gate, __ATOMIC_ACQUIRE)));
}

static void tuned_await_job(tuned_pool *pool, tuned_helper *helper, uint64_t last_job) {
    uint64_t idle_since = 0;
    for (unsigned spins = 1;
         !tuned_is_invited(helper, __atomic_load_n(&pool->gate, __ATOMIC_RELAXED), last_job);
         spins++) {
        if (!tuned_pause(spins))
            continue;
        const uint64_t now = tuned_nanoseconds();
        if (!idle_since) {
            idle_since = now;
        } else if (now - idle_since > TUNED_SPIN_NANOSECONDS) {
            tuned_sleep(pool, helper, last_job);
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
    if ((unsigned)callers_cpu >= sizeof set * 8 || tuned_libc_getcpu() != callers_cpu)
        return;
    tuned_get_affinity(&set);
    tuned_cpu_set elsewhere = set;
    elsewhere.words[callers_cpu / 64] &= ~((uint64_t)1 << callers_cpu % 64);
    tuned_set_affinity(&elsewhere);
    tuned_set_affinity(&set);
}

static void *tuned_help(void *argument) {
    tuned_helper *helper = (tuned_helper *)argument;
    tuned_pool *pool = helper->ctx->pool;
    for (uint64_t last_job = 0;;) {
        tuned_await_job(pool, helper, last_job);
        const uint64_t gate = __atomic_fetch_add(&pool->gate, 1, __ATOMIC_ACQUIRE);
        if (tuned_is_invited(helper, gate, last_job)) {
            if (pool->stopping)
                return NULL;
            last_job = gate / TUNED_GATE_JOB;
            tuned_take_place(helper, pool->cores, pool->callers_cpu);
            tuned_run_tasks(&pool->tasks, helper->index);
        }
        __atomic_fetch_sub(&pool->gate, 1, __ATOMIC_RELEASE);
    }
}

/* Helpers inherit a mask that leaves the program's signals to the program's own threads. */
static int tuned_start_helper(tuned_helper *helper) {
    /* SIGILL, SIGTRAP, SIGBUS, SIGFPE, SIGSEGV and SIGPROF concern the thread that gets them. */
    const uint64_t own = 1u << 4 | 1u << 5 | 1u << 7 | 1u << 8 | 1u << 11 | 1u << 27;
    const uint64_t blocked[16] = {~(own >> 1)};
    uint64_t previous[16];
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, TUNED_STACK_SIZE);
    tuned_libc_sigmask(TUNED_SIG_SETMASK, blocked, previous);
    const int failed = pthread_create(&helper->thread, &attributes, tuned_help, helper);
    tuned_libc_sigmask(TUNED_SIG_SETMASK, previous, NULL);
    pthread_attr_destroy(&attributes);
    return !failed;
}

/* Returns how many of the threads there are: with too few, the job merely takes longer. */
static int tuned_grow_pool(tuned_ctx *ctx, int threads) {
    if (!ctx->pool) {
        const size_t bytes = sizeof(tuned_pool) + (size_t)ctx->threads * sizeof(tuned_helper);
        if (!(ctx->pool = (tuned_pool *)tuned_alloc(ctx, bytes)))
            return 1;
        memset(ctx->pool, 0, bytes);
        ctx->pool->helpers = (tuned_helper *)(ctx->pool + 1);
        ctx->pool->size = 1;
    }
    for (tuned_pool *pool = ctx->pool; pool->size < threads; pool->size++) {
        tuned_helper *helper = &pool->helpers[pool->size];
        helper->ctx = ctx;
        helper->index = pool->size;
        helper->cores = UINT64_MAX; /* not yet placed */
        sem_init(&helper->alarm, 0, 0);
        if (!tuned_start_helper(helper))
            return pool->size;
    }
    return threads;
}

static void tuned_open_gate(tuned_pool *pool, int threads) {
    __atomic_fetch_add(&pool->gate, TUNED_GATE_JOB + (uint64_t)threads * TUNED_GATE_THREAD,
                       __ATOMIC_SEQ_CST);
    tuned_wake(pool, threads);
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
    tuned_tasks tasks = {task, job, count, 0};
    if (ctx->callers_pool.run) {
        ctx->callers_pool.run(ctx->callers_pool.user, threads, tuned_run_tasks, &tasks);
        return;
    }

    tuned_pool *pool = ctx->pool;
    const int cpu = tuned_libc_getcpu();
    pool->tasks = tasks;
    pool->tasks.next = 1; /* the first is the caller's without asking */
    pool->cores = ctx->cores;
    pool->callers_cpu = cpu;
    tuned_open_gate(pool, threads);
    task(job, 0, 0);
    tuned_run_tasks(&pool->tasks, 0);
    uint64_t gate =
        __atomic_sub_fetch(&pool->gate, (uint64_t)threads * TUNED_GATE_THREAD, __ATOMIC_ACQUIRE);
    for (unsigned spins = 1; TUNED_GATE_INSIDE(gate); spins++) {
        tuned_pause(spins);
        gate = __atomic_load_n(&pool->gate, __ATOMIC_ACQUIRE);
    }
}

void tuned_stop_pool(tuned_ctx *ctx) {
    tuned_pool *pool = ctx->pool;
    if (!pool)
        return;
    pool->stopping = 1;
    tuned_open_gate(pool, pool->size);
    for (int index = 1; index < pool->size; index++)
        pthread_join(pool->helpers[index].thread, NULL);
    for (int index = 1; index < pool->size; index++)
        sem_destroy(&pool->helpers[index].alarm);
    tuned_dealloc(ctx, pool);
    ctx->pool = NULL;
}

int tuned_threads(const tuned_ctx *ctx) {
    return ctx->cores ? (int)tuned_min(ctx->threads, __builtin_popcountll(ctx->cores))
                      : ctx->threads;
}

void tuned_use_cores(tuned_ctx *ctx, uint64_t mask) {
    if (ctx->ignores_cores || ctx->callers_pool.run)
        return;
    ctx->cores = mask & ctx->allowed_cpus.words[0];
    const int cpu = tuned_libc_getcpu();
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
