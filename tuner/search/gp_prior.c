#include "tuner/search/gp_prior.h"

#include <math.h>

static const double USUAL_JOINT = 0.5;
static const double USUAL_SEPARATE = 1.5;
/* Sources predict the separate effects, and leave less of them to explain. */
static const double WARM_SEPARATE = 0.25;
static const double USUAL_NOISE = 0.02;
static const double SOURCE_TRUST = 0.5;
static const double SOURCE_VARIANCE = 2.0;
/* The handicaps are a guess: their weight is 1 give or take this, until results say more. */
static const double HANDICAP_DOUBT = 2;

GpPrior *gp_prior_new(const Grid *grid, const Warm *warm) {
    GpPrior *prior = g_new(GpPrior, 1);
    *prior = (GpPrior){.grid = grid, .warm = warm, .terms = metric_terms(grid)};
    prior->count = FIRST_WEIGHT + prior->terms->len;
    prior->usual = g_new(double, prior->count);
    prior->usual[JOINT] = USUAL_JOINT;
    prior->usual[SEPARATE] = warm_source_count(warm) ? WARM_SEPARATE : USUAL_SEPARATE;
    prior->usual[NOISE] = USUAL_NOISE;
    for (size_t i = 0; i < prior->terms->len; i++) {
        prior->usual[FIRST_WEIGHT + i] = term_at(prior, i)->usual_weight;
        prior->axis_count += ends_axis(prior, i);
    }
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

float gp_read_hints(const GpPrior *prior, const guint8 *row, float *hints) {
    float mean = 0;
    size_t sources = warm_source_count(prior->warm);
    memset(hints, 0, GUESS_COUNT * sizeof *hints);
    for (size_t i = 0; i < prior->terms->len; i++) {
        const MetricTerm *term = term_at(prior, i);
        /* Sources know better where in its range a size belongs. */
        if (!term->handicaps || (sources && term->guess == GUESS_END_OF_RANGE))
            continue;
        mean += term->handicaps[row[term->param]];
        hints[term->guess] += (float)HANDICAP_DOUBT * term->handicaps[row[term->param]];
    }
    warm_predict(prior->warm, row, hints + GUESS_COUNT);
    for (size_t i = GUESS_COUNT; i < GUESS_COUNT + sources; i++) {
        mean += hints[i] * (float)SOURCE_TRUST / (float)sources;
        hints[i] *= sqrtf((float)SOURCE_VARIANCE / (float)sources);
    }
    return mean;
}
