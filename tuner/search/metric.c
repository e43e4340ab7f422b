/* Hardware responds to a number in three ways: smoothly to its logarithm, in steps to the power of
 * two that divides it (vector widths, warps, cache lines), and erratically to the very value. */
#include "tuner/search/metric.h"

#include <math.h>

static const double SIZE_WEIGHT = 1.0;
static const double ALIGNMENT_WEIGHT = 0.25;
static const double IDENTITY_WEIGHT = 0.05;
static const double CHOICE_WEIGHT = 0.25;

static void term_clear(void *term) {
    g_free(((MetricTerm *)term)->positions);
}

static double size_position(double value) {
    return asinh(2 * value); /* a logarithm that also takes 0 and negative values */
}

static double alignment_position(double value) {
    return value < 1 ? 0 : g_bit_nth_lsf((gulong)value, -1);
}

/* Adds a term that places the values from 0 to 1, unless they all fall in one place. */
static void add_line(GArray *terms, size_t param, json_t *values, double (*position)(double),
                     double weight) {
    size_t count = json_array_size(values);
    g_autofree float *positions = g_new(float, count);
    float low = INFINITY, high = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        positions[i] = (float)position(json_number_value(json_array_get(values, i)));
        low = fminf(low, positions[i]);
        high = fmaxf(high, positions[i]);
    }
    if (!(low < high))
        return;
    for (size_t i = 0; i < count; i++)
        positions[i] = (positions[i] - low) / (high - low);
    MetricTerm term = {param, g_steal_pointer(&positions), weight};
    g_array_append_val(terms, term);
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
        if (ordered)
            add_line(terms, param, values, size_position, SIZE_WEIGHT);
        if (ordered && whole && !powers_of_two)
            add_line(terms, param, values, alignment_position, ALIGNMENT_WEIGHT);
        MetricTerm identity = {param, NULL, ordered ? IDENTITY_WEIGHT : CHOICE_WEIGHT};
        g_array_append_val(terms, identity);
    }
    return terms;
}
