/* A score is the sum of: a constant, hints with uncertain weights, a function whose
 * correlation falls with the metric's distance, and noise. The correlation is rational quadratic.
 * Its heavy tail lets a value's effect carry to distant points, and it needs no exponential. */
#include "tuner/search/gp.h"

#include "tuner/search/metric.h"

#include <math.h>

/* The hyperparameters: these two, then the weight of each term. */
enum { SIGNAL, NOISE, FIRST_WEIGHT };

/* Hints predict a score up to an uncertain weight: the sum of the handicaps, then each source. */
enum { MAX_HINTS = 1 + WARM_MAX_SOURCES };

static const double USUAL_SIGNAL = 1.0;
static const double USUAL_NOISE = 0.02;
static const double CONSTANT_VARIANCE = 1.0;
static const double SOURCE_TRUST = 0.5;
static const double SOURCE_VARIANCE = 1.0;
/* The handicaps are a guess: their weight is 1 give or take this, until results say more. */
static const double HANDICAP_DOUBT = 2;
/* The prior deviation of each hyperparameter's logarithm, and the furthest that it may stray. */
static const double SPREAD = 1.0;
static const double FURTHEST = 4;

struct GpPrior {
    const Grid *grid;
    const Warm *warm;
    GArray *terms;
    size_t count;     /* of hyperparameters */
    double *usual;    /* their prior medians */
    double *shifts;   /* the logarithm of each over its median */
    double *settings; /* their values */
};

struct Gp {
    const GpPrior *prior;
    size_t count, capacity;
    const guint8 **rows;
    float (*hints)[MAX_HINTS];
    double *factor;   /* L, where L L^T is the covariance; the lower triangle, by rows */
    double *whitened; /* L^-1 (scores - prior means) */
};

static size_t triangle(size_t row) {
    return row * (row + 1) / 2;
}

static const MetricTerm *term_at(const GpPrior *prior, size_t index) {
    return &g_array_index(prior->terms, MetricTerm, index);
}

GpPrior *gp_prior_new(const Grid *grid, const Warm *warm) {
    GpPrior *prior = g_new(GpPrior, 1);
    *prior = (GpPrior){.grid = grid, .warm = warm, .terms = metric_terms(grid)};
    prior->count = FIRST_WEIGHT + prior->terms->len;
    prior->usual = g_new(double, prior->count);
    prior->usual[SIGNAL] = USUAL_SIGNAL;
    prior->usual[NOISE] = USUAL_NOISE;
    for (size_t i = 0; i < prior->terms->len; i++)
        prior->usual[FIRST_WEIGHT + i] = term_at(prior, i)->usual_weight;
    prior->shifts = g_new0(double, prior->count);
    prior->settings = g_memdup2(prior->usual, prior->count * sizeof(double));
    return prior;
}

void gp_prior_free(GpPrior *prior) {
    g_array_unref(prior->terms);
    g_free(prior->usual);
    g_free(prior->shifts);
    g_free(prior->settings);
    g_free(prior);
}

/* ---- Conditioning ---- */

/* Four sums, so that the additions overlap. */
static double dot(const double *a, const double *b, size_t count) {
    double sums[4] = {0};
    size_t i = 0;
    for (; i + 4 <= count; i += 4) {
        sums[0] += a[i] * b[i];
        sums[1] += a[i + 1] * b[i + 1];
        sums[2] += a[i + 2] * b[i + 2];
        sums[3] += a[i + 3] * b[i + 3];
    }
    for (; i < count; i++)
        sums[0] += a[i] * b[i];
    return sums[0] + sums[1] + sums[2] + sums[3];
}

/* The correlation of two rows is the square of this. */
static double closeness(const GpPrior *prior, const guint8 *a, const guint8 *b) {
    double distance = 1;
    for (size_t i = 0; i < prior->terms->len; i++) {
        const MetricTerm *term = term_at(prior, i);
        distance += prior->settings[FIRST_WEIGHT + i] *
                    metric_distance(term, a[term->param], b[term->param]);
    }
    return 1 / distance;
}

static size_t hint_count(const GpPrior *prior) {
    return 1 + warm_source_count(prior->warm);
}

/* Writes a row's hints, scaled so that their products are covariances, and returns its prior mean.
 */
static float read_hints(const GpPrior *prior, const guint8 *row, float *hints) {
    float mean = 0;
    for (size_t i = 0; i < prior->terms->len; i++)
        if (term_at(prior, i)->handicaps)
            mean += term_at(prior, i)->handicaps[row[term_at(prior, i)->param]];
    hints[0] = (float)HANDICAP_DOUBT * mean;
    size_t sources = warm_source_count(prior->warm);
    warm_predict(prior->warm, row, hints + 1);
    for (size_t i = 1; i <= sources; i++) {
        mean += hints[i] * (float)SOURCE_TRUST / (float)sources;
        hints[i] *= sqrtf((float)SOURCE_VARIANCE / (float)sources);
    }
    return mean;
}

/* Extends the factor by a row, and returns the point's prior mean. */
static double append(Gp *gp, size_t point) {
    const GpPrior *prior = gp->prior;
    size_t last = gp->count++, hint_total = hint_count(prior);
    g_assert(last < gp->capacity);
    gp->rows[last] = grid_row(prior->grid, point);
    double mean = read_hints(prior, gp->rows[last], gp->hints[last]);

    double *row = gp->factor + triangle(last);
    for (size_t i = 0; i <= last; i++) {
        double near = closeness(prior, gp->rows[last], gp->rows[i]);
        double covariance = CONSTANT_VARIANCE + prior->settings[SIGNAL] * near * near;
        for (size_t hint = 0; hint < hint_total; hint++)
            covariance += (double)gp->hints[last][hint] * gp->hints[i][hint];
        const double *other = gp->factor + triangle(i);
        covariance -= dot(row, other, i);
        row[i] = i < last ? covariance / other[i] : sqrt(covariance + prior->settings[NOISE]);
    }
    return mean;
}

Gp *gp_new(const GpPrior *prior, const Observation *observations, size_t count, size_t spare) {
    size_t capacity = count + spare;
    Gp *gp = g_new(Gp, 1);
    *gp = (Gp){.prior = prior,
               .capacity = capacity,
               .rows = g_new(const guint8 *, capacity),
               .hints = g_malloc_n(capacity, sizeof *gp->hints),
               .factor = g_new0(double, triangle(capacity)),
               .whitened = g_new0(double, capacity)};
    for (size_t i = 0; i < count; i++) {
        double surprise = observations[i].score - append(gp, observations[i].point);
        const double *row = gp->factor + triangle(i);
        gp->whitened[i] = (surprise - dot(row, gp->whitened, i)) / row[i];
    }
    return gp;
}

void gp_free(Gp *gp) {
    g_free(gp->rows);
    g_free(gp->hints);
    g_free(gp->factor);
    g_free(gp->whitened);
    g_free(gp);
}

void gp_expect(Gp *gp, size_t point) {
    append(gp, point); /* its whitened score stays 0: no surprise */
}

/* ---- Learning ---- */

/* The gradient of the log posterior with respect to the shifts. */
static void posterior_gradient(const Gp *gp, double *gradient) {
    const GpPrior *prior = gp->prior;
    size_t count = gp->count;
    /* Row i is column i of L^-1, so the inverse covariance is the dot products of the rows. */
    g_autofree double *inverse = g_new0(double, count *count);
    g_autofree double *influence = g_new(double, count);
    for (size_t i = 0; i < count; i++) {
        double *column = inverse + i * count;
        for (size_t j = i; j < count; j++) {
            const double *row = gp->factor + triangle(j);
            column[j] = ((i == j) - dot(row + i, column + i, j - i)) / row[j];
        }
        influence[i] = dot(column + i, gp->whitened + i, count - i);
    }

    memset(gradient, 0, prior->count * sizeof(double));
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j <= i; j++) {
            double pull = influence[i] * influence[j] -
                          dot(inverse + i * count + i, inverse + j * count + i, count - i);
            if (i == j) {
                gradient[NOISE] += pull / 2;
                gradient[SIGNAL] += pull / 2;
                continue;
            }
            const guint8 *a = gp->rows[i], *b = gp->rows[j];
            double near = closeness(prior, a, b);
            double slope = -2 * pull * prior->settings[SIGNAL] * near * near * near;
            gradient[SIGNAL] += pull * near * near;
            for (size_t t = 0; t < prior->terms->len; t++) {
                const MetricTerm *term = term_at(prior, t);
                gradient[FIRST_WEIGHT + t] +=
                    slope * metric_distance(term, a[term->param], b[term->param]);
            }
        }
    }
    for (size_t i = 0; i < prior->count; i++)
        gradient[i] = gradient[i] * prior->settings[i] - prior->shifts[i] / (SPREAD * SPREAD);
}

/* Resilient propagation: it follows only the gradient's signs, so it needs no line search. */
void gp_prior_learn(GpPrior *prior, const Observation *observations, size_t count) {
    enum { STEPS = 4 };
    g_autofree double *gradient = g_new(double, prior->count);
    g_autofree double *moves = g_new0(double, prior->count);
    for (int step = 0; step < STEPS; step++) {
        Gp *gp = gp_new(prior, observations, count, 0);
        posterior_gradient(gp, gradient);
        gp_free(gp);
        for (size_t i = 0; i < prior->count; i++) {
            double size =
                step == 0 ? 0.2 : fabs(moves[i]) * (moves[i] * gradient[i] > 0 ? 1.2 : 0.5);
            moves[i] = copysign(size, gradient[i]);
            prior->shifts[i] = CLAMP(prior->shifts[i] + moves[i], -FURTHEST, FURTHEST);
            prior->settings[i] = prior->usual[i] * exp(prior->shifts[i]);
        }
    }
}

/* ---- Prediction: a block of points at a time, one in each lane ---- */

enum { LANES = 4, VECTORS = 8, BLOCK = LANES * VECTORS };
typedef float Vector __attribute__((vector_size(LANES * sizeof(float))));
typedef union {
    Vector vectors[VECTORS];
    float lanes[BLOCK];
} Block;

/* Unrolled, so that a block stays in registers. */
#define EACH_VECTOR(v) _Pragma("GCC unroll 8") for (int(v) = 0; (v) < VECTORS; (v)++)

typedef struct {
    const Gp *gp;
    size_t axis_count;   /* the parameters that have terms */
    size_t *params;      /* of each axis */
    size_t *first_value; /* of each axis, among the values of all axes */
    float **tables;      /* for each axis, the weighted distance of each pair of its values */
    float *factor;
    Block *distances; /* from each value of each axis to the block's points */
    Block *solved;    /* L^-1 (covariances with the block's points) */
} Predictor;

static void predictor_init(Predictor *predictor, const Gp *gp) {
    const GpPrior *prior = gp->prior;
    size_t most = prior->terms->len, axes = 0, value_total = 0;
    *predictor = (Predictor){.gp = gp,
                             .params = g_new(size_t, most),
                             .first_value = g_new(size_t, most),
                             .tables = g_new(float *, most),
                             .factor = g_new(float, triangle(gp->count)),
                             .solved = g_new(Block, gp->count)};
    for (size_t t = 0; t < most; t++) {
        const MetricTerm *term = term_at(prior, t);
        size_t values = grid_value_count(prior->grid, term->param);
        if (axes == 0 || predictor->params[axes - 1] != term->param) {
            predictor->params[axes] = term->param;
            predictor->first_value[axes] = value_total;
            predictor->tables[axes++] = g_new0(float, values *values);
            value_total += values;
        }
        float weight = (float)prior->settings[FIRST_WEIGHT + t];
        for (size_t a = 0; a < values; a++)
            for (size_t b = 0; b < values; b++)
                predictor->tables[axes - 1][a * values + b] += weight * metric_distance(term, a, b);
    }
    predictor->axis_count = axes;
    predictor->distances = g_new(Block, value_total);
    for (size_t i = 0; i < triangle(gp->count); i++)
        predictor->factor[i] = (float)gp->factor[i];
}

static void predictor_clear(Predictor *predictor) {
    for (size_t axis = 0; axis < predictor->axis_count; axis++)
        g_free(predictor->tables[axis]);
    g_free(predictor->params);
    g_free(predictor->first_value);
    g_free(predictor->tables);
    g_free(predictor->factor);
    g_free(predictor->distances);
    g_free(predictor->solved);
}

static void load_distances(const Predictor *predictor, const guint8 *const *rows) {
    for (size_t axis = 0; axis < predictor->axis_count; axis++) {
        size_t param = predictor->params[axis];
        size_t values = grid_value_count(predictor->gp->prior->grid, param);
        Block *distances = predictor->distances + predictor->first_value[axis];
        for (int lane = 0; lane < BLOCK; lane++) {
            const float *from = predictor->tables[axis] + rows[lane][param] * values;
            for (size_t value = 0; value < values; value++)
                distances[value].lanes[lane] = from[value];
        }
    }
}

/* Works out row `i` of `solved` from those before it. */
static void solve_row(const Predictor *predictor, size_t i, const Block *hints) {
    const Gp *gp = predictor->gp;
    const float *factor = predictor->factor + triangle(i);
    float signal = (float)gp->prior->settings[SIGNAL], constant = (float)CONSTANT_VARIANCE;
    size_t hint_total = hint_count(gp->prior);
    Vector sum[VECTORS];
    EACH_VECTOR (v)
        sum[v] = (Vector){1, 1, 1, 1};
    for (size_t axis = 0; axis < predictor->axis_count; axis++) {
        size_t value = predictor->first_value[axis] + gp->rows[i][predictor->params[axis]];
        EACH_VECTOR (v)
            sum[v] += predictor->distances[value].vectors[v];
    }
    EACH_VECTOR (v)
        sum[v] = constant + signal / (sum[v] * sum[v]);
    for (size_t hint = 0; hint < hint_total; hint++)
        EACH_VECTOR (v)
            sum[v] += gp->hints[i][hint] * hints[hint].vectors[v];
    for (size_t j = 0; j < i; j++)
        EACH_VECTOR (v)
            sum[v] -= factor[j] * predictor->solved[j].vectors[v];
    float scale = 1 / factor[i];
    EACH_VECTOR (v)
        predictor->solved[i].vectors[v] = sum[v] * scale;
}

static void predict_block(const Predictor *predictor, const size_t *points, size_t count,
                          Prediction *predictions) {
    const Gp *gp = predictor->gp;
    const GpPrior *prior = gp->prior;
    const guint8 *rows[BLOCK];
    Block mean, variance, hints[MAX_HINTS];
    for (size_t lane = 0; lane < BLOCK; lane++) {
        float own[MAX_HINTS];
        rows[lane] = grid_row(prior->grid, points[MIN(lane, count - 1)]);
        mean.lanes[lane] = read_hints(prior, rows[lane], own);
        variance.lanes[lane] = (float)(CONSTANT_VARIANCE + prior->settings[SIGNAL]);
        for (size_t hint = 0; hint < hint_count(prior); hint++) {
            hints[hint].lanes[lane] = own[hint];
            variance.lanes[lane] += own[hint] * own[hint];
        }
    }
    load_distances(predictor, rows);
    for (size_t i = 0; i < gp->count; i++) {
        solve_row(predictor, i, hints);
        const Vector *solved = predictor->solved[i].vectors;
        EACH_VECTOR (v) {
            mean.vectors[v] += (float)gp->whitened[i] * solved[v];
            variance.vectors[v] -= solved[v] * solved[v];
        }
    }
    for (size_t lane = 0; lane < count; lane++)
        predictions[lane] = (Prediction){mean.lanes[lane], sqrtf(MAX(variance.lanes[lane], 1e-6F))};
}

void gp_predict(const Gp *gp, const size_t *points, size_t count, Prediction *predictions) {
    Predictor predictor;
    predictor_init(&predictor, gp);
    for (size_t done = 0; done < count; done += BLOCK)
        predict_block(&predictor, points + done, MIN(count - done, BLOCK), predictions + done);
    predictor_clear(&predictor);
}
