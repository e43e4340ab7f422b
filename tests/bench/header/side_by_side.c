/* Times knn through baked headers, in interleaved rounds. speed.sh builds them as libraries with
 * --prefix baked, so that their names stay apart from the support code in this program.
 *
 *   header_side_by_side TARGET LIBRARY tuner SHAPE...   against the tuner's timing of that variant
 *   header_side_by_side TARGET LIBRARY OTHER SHAPE...   against another library */
#include "runtime/header/api/dispatch.h"
#include "runtime/machine/statistics.h"
#include "tuner/workload/requests.h"
#include "tuner/workload/target.h"

#include <dlfcn.h>

enum { ROUNDS = 15, N = 0, DIM, QUERIES, K, METRIC };
/* Long enough for each side to win back the last cache from the other. */
static const double ROUND_MS = 150;

static GError *error;

static void require(gboolean ok, const char *what) {
    if (ok)
        return;
    g_printerr("%s\n", error ? error->message : what);
    exit(2);
}

typedef struct {
    int64_t queries, k, calls;
    int keeps_input;
    tuned_place place;
} KnnHints;

typedef struct {
    tuned_ctx *ctx;
    int (*open)(tuned_ctx **, const tuned_options *);
    const char *(*last_variant)(const tuned_ctx *);
    int (*prepare)(tuned_ctx *, void **, const tuned_tensor *, int, const KnnHints *);
    int (*run)(void *, const tuned_tensor *, const tuned_tensor *, const tuned_tensor *);
    void (*free)(void *);
} Library;

static Library load(const char *path, const char *target) {
    void *file = dlopen(path, RTLD_NOW);
    require(file != NULL, path);
    Library library = {NULL,
                       dlsym(file, "baked_open"),
                       dlsym(file, "baked_last_variant"),
                       dlsym(file, "baked_knn_prepare"),
                       dlsym(file, "baked_knn_run"),
                       dlsym(file, "baked_knn_free")};
    require(!library.open(&library.ctx, &(tuned_options){.target = target}), "no such target");
    return library;
}

static GBytes *unit_vectors(int64_t count, int64_t dim, uint64_t seed) {
    float *vectors = g_new(float, (gsize)(count * dim));
    for (float *vector = vectors; vector < vectors + count * dim; vector += dim) {
        double square = 0;
        for (int64_t i = 0; i < dim; i++) {
            vector[i] = (float)(tuned_uniform(&seed) + tuned_uniform(&seed) + tuned_uniform(&seed));
            square += (double)vector[i] * vector[i];
        }
        for (int64_t i = 0; i < dim; i++)
            vector[i] /= (float)sqrt(square);
    }
    return g_bytes_new_take(vectors, (gsize)(count * dim) * sizeof(float));
}

static double median(double *values, int count) {
    return statistics_quantile(values, count, 0.5);
}

/* The median of five samples, after a call that warms the caches. */
static double time_library(const Library *library, void *index, const tuned_tensor *tensors) {
    double samples[5];
    require(!library->run(index, &tensors[1], &tensors[2], &tensors[3]), "a call failed");
    for (size_t sample = 0; sample < G_N_ELEMENTS(samples); sample++) {
        const gint64 start = g_get_monotonic_time();
        double elapsed_ms = 0;
        int calls = 0;
        for (; elapsed_ms < ROUND_MS / 5; calls++) {
            library->run(index, &tensors[1], &tensors[2], &tensors[3]);
            elapsed_ms = (double)(g_get_monotonic_time() - start) / 1e3;
        }
        samples[sample] = elapsed_ms / calls;
    }
    return median(samples, G_N_ELEMENTS(samples));
}

typedef struct {
    Generator *generator;
    Worker *worker;
    Target *target;
    Library libraries[2];
    int library_count;
} Bench;

/* The variant that a label such as "cpu scan unroll=2,isa=avx2" names. */
static Variant *named_variant(const Bench *bench, const Shape *shape, const char *label) {
    g_auto(GStrv) words = g_strsplit_set(label, " ,=", -1);
    json_auto_t *params = json_object();
    for (char **word = words + 2; word[0] && word[1]; word += 2)
        json_object_set_new(params, word[0], json_string(word[1]));
    Variant *variant = generator_variant(bench->generator, shape, bench->target->device.json,
                                         words[1], params, &error);
    require(variant != NULL, label);
    return variant;
}

static double time_tuner(const Bench *bench, const WorkerProblem *problem, const Variant *variant,
                         gboolean retime) {
    const WorkerVariant text = request_variant(variant);
    const WorkerEffort effort = {.budget_ms = ROUND_MS, .min_samples = 5, .retime = retime};
    g_auto(WorkerResult) result = {0};
    require(worker_measure(bench->worker, problem, &text, &effort, &result, &error), "");
    require(result.verdict == VERDICT_OK, result.log);
    return result.time_ms;
}

/* Returns the first library's time over its rival's. */
static double compare(const Bench *bench, const Shape *shape) {
    const gint64 *size = shape->values;
    g_autoptr(GBytes) db = unit_vectors(size[N], size[DIM], 1);
    g_autoptr(GBytes) queries = unit_vectors(size[QUERIES], size[DIM], 2);
    g_autofree float *scores = g_new(float, (gsize)(size[QUERIES] * size[K]));
    g_autofree int64_t *ids = g_new(int64_t, (gsize)(size[QUERIES] * size[K]));
    const tuned_tensor tensors[] = {
        tuned_matrix(g_bytes_get_data(db, NULL), TUNED_F32, size[N], size[DIM]),
        tuned_matrix(g_bytes_get_data(queries, NULL), TUNED_F32, size[QUERIES], size[DIM]),
        tuned_matrix(scores, TUNED_F32, size[QUERIES], size[K]),
        tuned_matrix(ids, TUNED_I64, size[QUERIES], size[K])};
    WorkerProblem problem = request_problem(shape, 0);
    problem.data[0] = db;
    problem.data[1] = queries;

    const Library *libraries = bench->libraries;
    void *indexes[2];
    for (int side = 0; side < bench->library_count; side++)
        require(!libraries[side].prepare(libraries[side].ctx, &indexes[side], &tensors[0],
                                         (int)size[METRIC], NULL),
                "prepare failed");
    g_autoptr(Variant) variant = NULL;
    double times[2][ROUNDS], ratios[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        times[0][round] = time_library(&libraries[0], indexes[0], tensors);
        if (!variant)
            variant = named_variant(bench, shape, libraries[0].last_variant(libraries[0].ctx));
        times[1][round] = bench->library_count == 2
                              ? time_library(&libraries[1], indexes[1], tensors)
                              : time_tuner(bench, &problem, variant, round > 0);
        ratios[round] = times[0][round] / times[1][round];
    }
    for (int side = 0; side < bench->library_count; side++)
        libraries[side].free(indexes[side]);
    const double ratio = median(ratios, ROUNDS);
    g_print("%-48s %9.4f ms %9.4f ms  %.3f  %s\n", shape->text, median(times[0], ROUNDS),
            median(times[1], ROUNDS), ratio, variant->template_name);
    return ratio;
}

int main(int argc, char **argv) {
    require(argc > 4, "usage: header_side_by_side TARGET LIBRARY tuner|OTHER SHAPE...");
    const gboolean against_tuner = g_str_equal(argv[3], "tuner");
    Bench bench = {.library_count = against_tuner ? 1 : 2};
    for (int side = 0; side < bench.library_count; side++)
        bench.libraries[side] = load(argv[2 + side], argv[1]);
    require((bench.generator = generator_new(NULL, &error)) &&
                (bench.worker = worker_new(&(WorkerOptions){.command = "tune"}, &error)) &&
                (bench.target = target_resolve(bench.generator, bench.worker, argv[1], &error)) &&
                worker_select(bench.worker, bench.target->device.json, 0, NULL, &error),
            "");

    double logs = 0, worst = 0;
    for (int index = 4; index < argc; index++) {
        const Op *op = generator_op(bench.generator, "knn", NULL);
        g_autoptr(Shape) shape = generator_shape(bench.generator, op, argv[index], &error);
        require(shape != NULL, "");
        const double ratio = compare(&bench, shape);
        logs += log(ratio);
        worst = fmax(worst, ratio);
    }
    const double mean = exp(logs / (argc - 4));
    g_print("worst %.3f, geometric mean %.3f\n", worst, mean);
    worker_free(bench.worker);
    return against_tuner ? worst > 1.05 : mean > 1.15;
}
