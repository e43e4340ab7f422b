/* A score is the sum of: a constant, hints with uncertain weights, an effect of each parameter by
 * itself, a joint effect of them all, and noise. The separate effects are what a few results can
 * teach. Correlations are rational quadratic in the metric's distance, which needs no exponential.
 */
#include "tuner/search/gp.h"

#include <math.h>

/* The prior deviation of each hyperparameter's logarithm, and the furthest that it may stray. */
static const double SPREAD = 1.0;
static const double FURTHEST = 4;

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

typedef struct {
    double near;     /* the joint effect's correlation is the square of this */
    double separate; /* the mean correlation of the parameters' own effects */
} Likeness;

/* Also writes the correlation of each parameter's own effect. */
static Likeness compare(const GpPrior *prior, const guint8 *a, const guint8 *b, double *axes) {
    double total = 1, along = 0, separate = 0;
    for (size_t i = 0; i < prior->terms->len; i++) {
        const MetricTerm *term = term_at(prior, i);
        along += prior->settings[FIRST_WEIGHT + i] *
                 metric_distance(term, a[term->param], b[term->param]);
        if (!ends_axis(prior, i))
            continue;
        separate += axes[term->param] = 1 / (1 + SEPARATE_REACH * along);
        total += along;
        along = 0;
    }
    return (Likeness){1 / total, separate / (double)MAX(prior->axis_count, 1)};
}

/* Extends the factor by a row, and returns the point's prior mean. */
static double append(Gp *gp, size_t point) {
    const GpPrior *prior = gp->prior;
    size_t last = gp->count++, hint_total = hint_count(prior);
    g_assert(last < gp->capacity);
    gp->rows[last] = grid_row(prior->grid, point);
    double mean = gp_read_hints(prior, gp->rows[last], gp->hints[last]);

    double *axes = g_newa(double, prior->grid->space->param_count);
    double *row = gp->factor + triangle(last);
    for (size_t i = 0; i <= last; i++) {
        Likeness like = compare(prior, gp->rows[last], gp->rows[i], axes);
        double covariance = CONSTANT_VARIANCE + prior->settings[JOINT] * like.near * like.near +
                            prior->settings[SEPARATE] * like.separate;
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

/* Adds `pull` times the slopes of two rows' covariance with respect to the hyperparameters. */
static void add_slopes(const GpPrior *prior, const guint8 *a, const guint8 *b, double pull,
                       double *gradient) {
    double *axes = g_newa(double, prior->grid->space->param_count);
    Likeness like = compare(prior, a, b, axes);
    double joint = 2 * prior->settings[JOINT] * like.near * like.near * like.near;
    double separate =
        SEPARATE_REACH * prior->settings[SEPARATE] / (double)MAX(prior->axis_count, 1);
    gradient[JOINT] += pull * like.near * like.near;
    gradient[SEPARATE] += pull * like.separate;
    for (size_t t = 0; t < prior->terms->len; t++) {
        const MetricTerm *term = term_at(prior, t);
        gradient[FIRST_WEIGHT + t] -= pull *
                                      (joint + separate * axes[term->param] * axes[term->param]) *
                                      metric_distance(term, a[term->param], b[term->param]);
    }
}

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
            if (i == j)
                gradient[NOISE] += pull / 2;
            add_slopes(prior, gp->rows[i], gp->rows[j], i == j ? pull / 2 : pull, gradient);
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
