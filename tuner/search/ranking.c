#include "tuner/search/ranking.h"

/* How many entries are faster than `time`, or as fast too. */
static guint count_before(const GArray *ranking, double time, gboolean ties) {
    guint low = 0, high = ranking->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        double other = g_array_index(ranking, Ranked, middle).time;
        if (other < time || (ties && other == time))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void ranking_insert(GArray *ranking, Ranked entry) {
    g_array_insert_val(ranking, count_before(ranking, entry.time, TRUE), entry);
}

static int compare_times(const void *a, const void *b) {
    double x = ((const Ranked *)a)->time, y = ((const Ranked *)b)->time;
    return (x > y) - (x < y);
}

void ranking_sort(GArray *ranking) {
    g_array_sort(ranking, compare_times);
}

Ranked ranking_remove(GArray *ranking, SearchPoint at) {
    for (guint i = 0; i < ranking->len; i++) {
        Ranked entry = g_array_index(ranking, Ranked, i);
        if (entry.at.space == at.space && entry.at.point == at.point) {
            g_array_remove_index(ranking, i);
            return entry;
        }
    }
    g_assert_not_reached();
}

double ranking_fraction(const GArray *ranking, double time) {
    double twice = (double)count_before(ranking, time, FALSE) + count_before(ranking, time, TRUE);
    return twice / 2 / ranking->len;
}

double rank_score(double fraction, double floor) {
    double top = 1 + floor, low = log(floor), high = log(top);
    double mean = top * high - floor * low - 1;
    double mean_square = top * high * high - floor * low * low - 2 * mean;
    return (log(fraction + floor) - mean) / sqrt(mean_square - mean * mean);
}
