/* Hardware responds to a number in three ways: smoothly to its logarithm, in steps to the power of
 * two that divides it (vector widths, warps, cache lines), and erratically to the very value. */
#include "tuner/search/metric.h"

#include <math.h>

static const double SIZE_WEIGHT = 1.0;
static const double ALIGNMENT_WEIGHT = 0.25;
static const double IDENTITY_WEIGHT = 0.1;
static const double CHOICE_WEIGHT = 0.25;
static const double ODD_FACTOR_HANDICAP = 0.5;
static const double END_HANDICAP = 0.12;

static void term_clear(void *term) {
    g_free(((MetricTerm *)term)->positions);
    g_free(((MetricTerm *)term)->handicaps);
}

static double size_position(double value) {
    return asinh(2 * value); /* a logarithm that also takes 0 and negative values */
}

static double alignment_position(double value) {
    return value < 1 ? 0 : g_bit_nth_lsf((gulong)value, -1);
}

static double odd_factor_position(double value) {
    return value < 1 ? 0 : log2(value) - alignment_position(value);
}

/* Places the values from 0 to 1, or returns NULL if they all fall in one place. */
static float *place(json_t *values, double (*position)(double)) {
    size_t count = json_array_size(values);
    g_autofree float *positions = g_new(float, count);
    float low = INFINITY, high = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        positions[i] = (float)position(json_number_value(json_array_get(values, i)));
        low = fminf(low, positions[i]);
        high = fmaxf(high, positions[i]);
    }
    if (!(low < high))
        return NULL;
    for (size_t i = 0; i < count; i++)
        positions[i] = (positions[i] - low) / (high - low);
    return g_steal_pointer(&positions);
}

/* Until measured otherwise, 64 is a better bet than 96, and 96 than 88. */
static float *odd_factor_handicaps(json_t *values) {
    float *handicaps = place(values, odd_factor_position);
    for (size_t i = 0; handicaps && i < json_array_size(values); i++)
        handicaps[i] = (float)ODD_FACTOR_HANDICAP * (handicaps[i] - 0.5F);
    return handicaps;
}

/* People list sizes on both sides of the one they expect to win. A 0 is a switch, not a size. */
static float *end_handicaps(json_t *values) {
    for (size_t i = 0; i < json_array_size(values); i++)
        if (json_number_value(json_array_get(values, i)) <= 0)
            return NULL;
    float *handicaps = place(values, size_position);
    for (size_t i = 0; handicaps && i < json_array_size(values); i++)
        handicaps[i] = (float)END_HANDICAP * (powf(2 * handicaps[i] - 1, 2) - 0.5F);
    return handicaps;
}

GArray *metric_terms(const Grid *grid) {
    GArray *terms = g_array_new(FALSE, FALSE, sizeof(MetricTerm));
    g_array_set_clear_func(terms, term_clear);
    for (size_t param = 0; param < grid->space->param_count; param++) {
        json_t *values = grid->space->params[param].values, *value;
        if (json_array_size(values) < 2)
            continue;
        gboolean ordered = json_array_size(values) > 2, whole = TRUE, powers_of_two = TRUE;
        size_t index;
        json_array_foreach (values, index, value) {
            guint64 integer = (guint64)json_integer_value(value);
            ordered &= json_is_number(value);
            whole &= json_is_integer(value);
            powers_of_two &= (integer & (integer - 1)) == 0;
        }
        gboolean aligned = ordered && whole && !powers_of_two;
        MetricTerm size = {param, ordered ? place(values, size_position) : NULL, SIZE_WEIGHT,
                           ordered ? end_handicaps(values) : NULL, GUESS_END_OF_RANGE};
        MetricTerm alignment = {param, aligned ? place(values, alignment_position) : NULL,
                                ALIGNMENT_WEIGHT, NULL, 0};
        MetricTerm identity = {param, NULL, ordered ? IDENTITY_WEIGHT : CHOICE_WEIGHT,
                               aligned ? odd_factor_handicaps(values) : NULL, GUESS_ODD_FACTOR};
        if (size.positions)
            g_array_append_val(terms, size);
        if (alignment.positions)
            g_array_append_val(terms, alignment);
        g_array_append_val(terms, identity);
    }
    return terms;
}
