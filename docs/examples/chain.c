/* Runs a chain of products, transposes and sums on the CPU, on the GPU and wherever the header
 * thinks best, checks each result, and says which is fastest.
 *
 *   R1 = A B    R2 = R1^T    R3 = R2 + R1    R4 = R3 R1    s = sum(R4)    R5 = R4 R2
 *   out = R5^T + R3
 *
 *   tune --target cpu --target opencl gemm geam reduce && tune bake -o tuned.h
 *   cc -O2 -I. docs/examples/chain.c -o chain -lm -pthread
 *   ./chain [--passes N] [--sustain SECONDS] [--only 'cpu f32'] [SIZE...]
 *
 * It compiles as C++ too. */
#define TUNED_IMPLEMENTATION
#include "tuned.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { A, B, R1, R2, R3, R4, R5, OUT, MATRICES };
enum { CPU_F32, CPU_F64, GPU, AUTOMATIC, WAYS };
enum { MAX_PASSES = 1000, MAX_SIZES = 64, MAX_SIZE = 1 << 15, WINDOWS = 10 };

typedef struct {
    const char *name, *target;
    tuned_dtype type;
} Way;

static const Way ways[WAYS] = {{"cpu f32", "cpu", TUNED_F32},
                               {"cpu f64", "cpu", TUNED_F64},
                               {"gpu f32", "opencl", TUNED_F32},
                               {"automatic f32", NULL, TUNED_F32}};

typedef struct {
    tuned_ctx *ctx;
    tuned_place place;
    tuned_tensor matrices[MATRICES], sum;
} Chain;

/* Milliseconds for a pass. A median of 0 means that the way did not run. */
typedef struct {
    double median, fastest, slowest;
} Timing;

typedef struct {
    int passes, size_count;
    double sustain;
    const char *only; /* the ways whose names start with this */
    int64_t sizes[MAX_SIZES];
} Settings;

static double milliseconds(void) {
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

/* ---- The chain ---- */

/* With the tensors on the device, these calls only queue work. */
static int run_pass(const Chain *chain) {
    tuned_ctx *ctx = chain->ctx;
    const tuned_tensor *m = chain->matrices;
    int status = tuned_gemm(ctx, 0, 0, 1, 0, &m[A], &m[B], &m[R1]);
    status = status ? status : tuned_transpose(ctx, &m[R1], &m[R2]);
    status = status ? status : tuned_add(ctx, &m[R2], &m[R1], &m[R3]);
    status = status ? status : tuned_gemm(ctx, 0, 0, 1, 0, &m[R3], &m[R1], &m[R4]);
    status = status ? status : tuned_reduce(ctx, TUNED_KIND_SUM, &m[R4], &chain->sum);
    status = status ? status : tuned_gemm(ctx, 0, 0, 1, 0, &m[R4], &m[R2], &m[R5]);
    status = status ? status : tuned_geam(ctx, 1, 0, 1, 1, &m[R5], &m[R3], &m[OUT]);
    return status ? status : tuned_finish(ctx);
}

/* Element `index` of A or B: a hash, so that checking needs no copy. Exact in both types. */
static double input(int matrix, int64_t index) {
    uint32_t bits = (uint32_t)(2 * index + matrix + 1) * 0x9e3779b1U;
    bits = (bits ^ bits >> 15) * 0x85ebca6bU;
    bits = (bits ^ bits >> 13) * 0xc2b2ae35U;
    return (double)(bits >> 8) / (1 << 24) - 0.5;
}

static double element(const void *data, tuned_dtype type, int64_t index) {
    return type == TUNED_F32 ? (double)((const float *)data)[index] : ((const double *)data)[index];
}

static int allocate(Chain *chain, tuned_place place, tuned_dtype type, int64_t n) {
    const int64_t dims[] = {n, n};
    chain->place = place;
    int status = tuned_uninitialized(chain->ctx, &chain->sum, place, type, 0, dims);
    for (int matrix = 0; matrix < MATRICES && !status; matrix++)
        status = tuned_uninitialized(chain->ctx, &chain->matrices[matrix], place, type, 2, dims);
    for (int matrix = A; matrix <= B && !status; matrix++) {
        void *data;
        if ((status = tuned_map(chain->ctx, &chain->matrices[matrix], &data)))
            break;
        for (int64_t i = 0; i < n * n; i++) {
            if (type == TUNED_F32)
                ((float *)data)[i] = (float)input(matrix, i);
            else
                ((double *)data)[i] = input(matrix, i);
        }
        status = tuned_unmap(chain->ctx, &chain->matrices[matrix], data);
    }
    return status;
}

static void release(Chain *chain) {
    for (int matrix = 0; matrix < MATRICES; matrix++)
        tuned_release(&chain->matrices[matrix]);
    tuned_release(&chain->sum);
}

/* ---- Checking: the chain applied to a vector, from A and B alone, in double precision ---- */

/* to += M from, or M^T from, where M is A or B. */
static void apply_input(int matrix, int transposed, int64_t n, const double *from, double *to) {
    for (int64_t row = 0; row < n; row++)
        for (int64_t col = 0; col < n; col++)
            to[transposed ? col : row] +=
                input(matrix, row * n + col) * from[transposed ? row : col];
}

/* Applies R1, R2 or R3 to the first n elements of `vector`, using 2 n more. */
static void apply(int matrix, int64_t n, double *vector) {
    double *between = vector + n, *sum = vector + 2 * n;
    memset(sum, 0, (size_t)n * sizeof *sum);
    for (int transposed = matrix == R2; transposed <= (matrix != R1); transposed++) {
        memset(between, 0, (size_t)n * sizeof *between);
        apply_input(transposed ? A : B, transposed, n, vector, between);
        apply_input(transposed ? B : A, transposed, n, between, sum);
    }
    memcpy(vector, sum, (size_t)n * sizeof *sum);
}

typedef struct {
    double *product; /* `out` times the first row of B */
    double sum, sum_scale;
} Expected;

/* R3 is symmetric, so out = R1 R2 R3 + R3. And s adds up R3 R1 times a vector of ones. */
static Expected expect(int64_t n) {
    Expected expected = {(double *)calloc(4 * (size_t)n, sizeof(double)), 0, 0};
    if (!expected.product)
        return expected;
    double *vector = expected.product + n;
    for (int64_t i = 0; i < n; i++)
        vector[i] = input(B, i);
    apply(R3, n, vector);
    memcpy(expected.product, vector, (size_t)n * sizeof *vector);
    apply(R2, n, vector);
    apply(R1, n, vector);
    for (int64_t i = 0; i < n; i++)
        expected.product[i] += vector[i], vector[i] = 1;
    apply(R1, n, vector);
    apply(R3, n, vector);
    for (int64_t i = 0; i < n; i++)
        expected.sum += vector[i], expected.sum_scale += fabs(vector[i]);
    return expected;
}

/* The larger of the relative errors of `out` and of s. */
static int measure_error(const Chain *chain, const Expected *expected, double *error) {
    const tuned_tensor *out = &chain->matrices[OUT];
    const int64_t n = out->dims[0];
    double wrong = 0, whole = DBL_MIN;
    void *data;
    int status = tuned_map(chain->ctx, out, &data);
    if (status)
        return status;
    for (int64_t row = 0; row < n; row++) {
        double difference = -expected->product[row];
        for (int64_t col = 0; col < n; col++)
            difference += element(data, out->type, row * n + col) * input(B, col);
        wrong += fabs(difference), whole += fabs(expected->product[row]);
    }
    if ((status = tuned_unmap(chain->ctx, out, data)) ||
        (status = tuned_map(chain->ctx, &chain->sum, &data)))
        return status;
    const double of_sum = fabs(element(data, out->type, 0) - expected->sum) / expected->sum_scale;
    *error = of_sum > wrong / whole || isnan(of_sum) ? of_sum : wrong / whole;
    return tuned_unmap(chain->ctx, &chain->sum, data);
}

/* ---- Timing ---- */

static int compare_times(const void *first, const void *second) {
    const double a = *(const double *)first, b = *(const double *)second;
    return (a > b) - (a < b);
}

static int time_passes(const Chain *chain, int passes, Timing *timing) {
    double times[MAX_PASSES];
    for (int pass = 0; pass < passes; pass++) {
        const double start = milliseconds();
        const int status = run_pass(chain);
        if (status)
            return status;
        times[pass] = milliseconds() - start;
    }
    qsort(times, (size_t)passes, sizeof *times, compare_times);
    timing->median = (times[passes / 2] + times[(passes - 1) / 2]) / 2;
    timing->fastest = times[0], timing->slowest = times[passes - 1];
    return TUNED_OK;
}

/* Heat and power limits show as later windows that are slower than the first. */
static int sustain(const Chain *chain, double seconds) {
    const double begin = milliseconds();
    const int64_t allocations = tuned_allocations(chain->ctx);
    double first = 0;
    for (int window = 1; window <= WINDOWS; window++) {
        const double start = milliseconds();
        int passes = 0;
        do {
            const int status = run_pass(chain);
            if (status)
                return status;
            passes++;
        } while (milliseconds() - begin < seconds * 1e3 * window / WINDOWS);
        const double each = (milliseconds() - start) / passes;
        first = window == 1 ? each : first;
        printf("    after %6.1f s %12.3f ms  %+6.1f%%  %lld allocations\n",
               (milliseconds() - begin) / 1e3, each, 100 * (each / first - 1),
               (long long)(tuned_allocations(chain->ctx) - allocations));
        fflush(stdout);
    }
    return TUNED_OK;
}

/* Allocates and makes the first pass, which also builds programs and sizes the working memory.
 * When the header, given host tensors, sends the products to a device, they move there to stay. */
static int set_up(Chain *chain, int way, int64_t n) {
    int status = allocate(chain, way == GPU ? TUNED_DEVICE : TUNED_HOST, ways[way].type, n);
    if (!status && way == AUTOMATIC) {
        const tuned_tensor *m = chain->matrices;
        status = tuned_gemm(chain->ctx, 0, 0, 1, 0, &m[A], &m[B], &m[R1]);
        if (!status && tuned_last_place(chain->ctx) == TUNED_DEVICE) {
            release(chain);
            status = allocate(chain, TUNED_DEVICE, ways[way].type, n);
        }
    }
    return status ? status : run_pass(chain);
}

/* Returns whether all went well. A missing GPU is no failure. */
static int try_way(int way, int64_t n, const Settings *settings, const Expected *expected,
                   Timing *timings) {
    Chain chain;
    memset(&chain, 0, sizeof chain);
    tuned_options options = TUNED_DEFAULTS;
    options.target = ways[way].target;
    int status = tuned_open(&chain.ctx, &options);
    status = status ? status : set_up(&chain, way, n);

    const int64_t allocations = tuned_allocations(chain.ctx);
    double error = 0;
    status = status ? status : time_passes(&chain, settings->passes, &timings[way]);
    const int64_t more = tuned_allocations(chain.ctx) - allocations;
    status = status ? status : measure_error(&chain, expected, &error);
    /* Rounding errors add up like a random walk, through three products of n steps. */
    const double epsilon = ways[way].type == TUNED_F32 ? (double)FLT_EPSILON : DBL_EPSILON;
    const int is_right = error <= 8 * epsilon * sqrt((double)n + 16);

    printf("  %-14s", ways[way].name);
    if (!status) {
        const Timing *timing = &timings[way];
        printf("%-7s %10.3f %6.1f%% %9.1f %8.2fx %10.1f %11lld  %.1e %s\n",
               chain.place == TUNED_DEVICE ? "device" : "host", timing->median,
               100 * (timing->slowest - timing->fastest) / timing->median,
               6e-6 * (double)n * (double)n * (double)n / timing->median,
               timings[CPU_F32].median > 0 ? timings[CPU_F32].median / timing->median : 1,
               (double)tuned_bytes(&chain.matrices[A]) * MATRICES / (1 << 20), (long long)more,
               error, is_right ? "ok" : "WRONG");
        fflush(stdout);
    }
    if (!status && settings->sustain > 0)
        status = sustain(&chain, settings->sustain);
    if (status)
        printf("not run: %s: %s\n", tuned_strerror(status), tuned_reason(chain.ctx));
    if (status || !is_right)
        timings[way].median = 0;
    release(&chain);
    tuned_close(chain.ctx);
    return status ? way == GPU && status == TUNED_ERROR_NO_TARGET : is_right;
}

/* A way ties with the fastest if the ranges of their passes overlap, or they are within 2%. */
static void announce_winner(const Timing *timings) {
    int best = -1, ties = 0;
    for (int way = 0; way < WAYS; way++)
        if (timings[way].median > 0 && (best < 0 || timings[way].median < timings[best].median))
            best = way;
    if (best < 0)
        return;
    printf("  winner: %s", ways[best].name);
    for (int way = 0; way < WAYS; way++)
        if (way != best && timings[way].median > 0 &&
            (timings[way].fastest <= timings[best].slowest ||
             timings[way].median <= 1.02 * timings[best].median))
            printf("%s%s", ties++ ? " and " : ", in a tie with ", ways[way].name);
    printf("\n\n");
}

/* ---- The program ---- */

static int is_chosen(int way, const char *only) {
    return !strncmp(ways[way].name, only, strlen(only));
}

static int chooses_any(const char *only) {
    int count = 0;
    for (int way = 0; way < WAYS; way++)
        count += is_chosen(way, only);
    return count > 0;
}

static int parse(int argc, char **argv, Settings *settings) {
    for (int index = 1; index < argc; index++) {
        const char *option = argv[index][0] == '-' && index + 1 < argc ? argv[index++] : "";
        char *end;
        const double value = strtod(argv[index], &end);
        const int is_count = !*end && value >= 1 && value == floor(value);
        if (!strcmp(option, "--only") && chooses_any(argv[index]))
            settings->only = argv[index];
        else if (!strcmp(option, "--sustain") && !*end && value > 0 && isfinite(value))
            settings->sustain = value;
        else if (!strcmp(option, "--passes") && is_count && value <= MAX_PASSES)
            settings->passes = (int)value;
        else if (!*option && is_count && value <= MAX_SIZE && settings->size_count < MAX_SIZES)
            settings->sizes[settings->size_count++] = (int64_t)value;
        else
            return 0;
    }
    return 1;
}

int main(int argc, char **argv) {
    Settings settings = {5, 0, 0, "", {2048, 3072, 4096, 5120}};
    if (!parse(argc, argv, &settings)) {
        fprintf(stderr,
                "usage: %s [--passes 1..%d] [--sustain SECONDS] [--only cpu|gpu|automatic] "
                "[SIZE, 1..%d]...\n",
                argv[0], MAX_PASSES, MAX_SIZE);
        return 2;
    }
    int all_well = 1;
    for (int index = 0; index < (settings.size_count ? settings.size_count : 4); index++) {
        const int64_t n = settings.sizes[index];
        const Expected expected = expect(n);
        if (!expected.product) {
            fprintf(stderr, "out of memory\n");
            return 1;
        }
        printf("n = %-12lld%-7s %10s %7s %9s %9s %10s %11s  %s\n", (long long)n, "place", "ms",
               "spread", "GFLOP/s", "speed-up", "MiB", "allocations", "error");
        Timing timings[WAYS];
        memset(timings, 0, sizeof timings);
        for (int way = 0; way < WAYS; way++)
            if (is_chosen(way, settings.only))
                all_well &= try_way(way, n, &settings, &expected, timings);
        announce_winner(timings);
        free(expected.product);
    }
    return !all_well;
}
