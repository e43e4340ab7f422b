#include "runtime/machine/statistics.h"

#include <glib.h>
#include <math.h>

static int compare_doubles(const void *left, const void *right) {
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

double statistics_quantile(double *values, int count, double fraction) {
    if (count == 0)
        return NAN;
    qsort(values, (size_t)count, sizeof *values, compare_doubles);
    const double place = fraction * (count - 1);
    const int below = (int)place, above = MIN(below + 1, count - 1);
    return values[below] + (place - below) * (values[above] - values[below]);
}

double statistics_spread(const double *values, int count, double centre) {
    g_autofree double *distances = g_new(double, count);
    for (int i = 0; i < count; i++)
        distances[i] = fabs(values[i] - centre);
    return 1.4826 * statistics_quantile(distances, count, 0.5);
}
