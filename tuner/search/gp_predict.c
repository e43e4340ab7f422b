/* Predicts a block of points at a time, one in each lane. */
#include "tuner/search/gp_predict.h"

#include <math.h>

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
    size_t *params;      /* of each axis */
    size_t *first_value; /* of each axis, among the values of all axes */
    float **tables;      /* for each axis, the weighted distance of each pair of its values */
    float *factor;
    Block *distances; /* from each value of each axis to the block's points */
    Block *shares;    /* the covariances that those give the parameters' own effects */
    Block *solved;    /* L^-1 (covariances with the block's points) */
} Predictor;

static void predictor_init(Predictor *predictor, const Gp *gp) {
    const GpPrior *prior = gp->prior;
    size_t most = prior->terms->len, axes = 0, value_total = 0;
    *predictor = (Predictor){.gp = gp,
                             .params = g_new(size_t, most),
                             .first_value = g_new(size_t, most),
                             .tables = g_new0(float *, most),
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
    predictor->shares = g_new(Block, value_total);
    predictor->distances = g_new(Block, value_total);
    for (size_t i = 0; i < triangle(gp->count); i++)
        predictor->factor[i] = (float)gp->factor[i];
}

static void predictor_clear(Predictor *predictor) {
    for (size_t axis = 0; axis < predictor->gp->prior->axis_count; axis++)
        g_free(predictor->tables[axis]);
    g_free(predictor->params);
    g_free(predictor->first_value);
    g_free(predictor->tables);
    g_free(predictor->factor);
    g_free(predictor->distances);
    g_free(predictor->shares);
    g_free(predictor->solved);
}

static void load_distances(const Predictor *predictor, const guint8 *const *rows) {
    const GpPrior *prior = predictor->gp->prior;
    float share = (float)prior->settings[SEPARATE] / (float)MAX(prior->axis_count, 1);
    for (size_t axis = 0; axis < predictor->gp->prior->axis_count; axis++) {
        size_t param = predictor->params[axis];
        size_t values = grid_value_count(predictor->gp->prior->grid, param);
        Block *distances = predictor->distances + predictor->first_value[axis];
        for (int lane = 0; lane < BLOCK; lane++) {
            const float *from = predictor->tables[axis] + rows[lane][param] * values;
            for (size_t value = 0; value < values; value++)
                distances[value].lanes[lane] = from[value];
        }
        Block *shares = predictor->shares + predictor->first_value[axis];
        for (size_t value = 0; value < values; value++)
            EACH_VECTOR (v)
                shares[value].vectors[v] =
                    share / (1 + (float)SEPARATE_REACH * distances[value].vectors[v]);
    }
}

/* Works out row `i` of `solved` from those before it. */
static void solve_row(const Predictor *predictor, size_t i, const Block *hints) {
    const Gp *gp = predictor->gp;
    const float *factor = predictor->factor + triangle(i);
    float joint = (float)gp->prior->settings[JOINT], constant = (float)CONSTANT_VARIANCE;
    size_t hint_total = hint_count(gp->prior);
    Vector sum[VECTORS];
    EACH_VECTOR (v)
        sum[v] = (Vector){1, 1, 1, 1};
    for (size_t axis = 0; axis < predictor->gp->prior->axis_count; axis++) {
        size_t value = predictor->first_value[axis] + gp->rows[i][predictor->params[axis]];
        EACH_VECTOR (v)
            sum[v] += predictor->distances[value].vectors[v];
    }
    EACH_VECTOR (v)
        sum[v] = constant + joint / (sum[v] * sum[v]);
    for (size_t axis = 0; axis < gp->prior->axis_count; axis++) {
        size_t value = predictor->first_value[axis] + gp->rows[i][predictor->params[axis]];
        EACH_VECTOR (v)
            sum[v] += predictor->shares[value].vectors[v];
    }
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
        mean.lanes[lane] = gp_read_hints(prior, rows[lane], own);
        variance.lanes[lane] =
            (float)(CONSTANT_VARIANCE + prior->settings[JOINT] + prior->settings[SEPARATE]);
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
