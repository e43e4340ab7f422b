/* A source predicts the score that it measured for a point, and otherwise a sum of one effect for
 * each parameter's value, which costs the same however much it measured. */
#include "tuner/search/warm.h"

#include "tuner/search/ranking.h"

enum { FAVOURITES_PER_SOURCE = 48, FITTING_SWEEPS = 4 };

static const double SCORE_FLOOR = 0.01;
/* An effect is shrunk as if this many more measurements had shown none. */
static const double EFFECT_SHRINKAGE = 2;

typedef struct {
    GByteArray *rows;
    GArray *ranking;      /* where a point is an index into the rows */
    guint8 *unknown;      /* for each parameter, GRID_UNKNOWN if no row has it, else 0 */
    GHashTable *measured; /* a row's hash -> 1 + its best index in the ranking */
    float *scores;        /* in the ranking's order */
    float *effects;       /* for each value of each parameter */
} Source;

struct Warm {
    const Grid *grid;
    size_t *first_effect; /* for each parameter, and one past the last */
    GPtrArray *sources;
    GHashTable *by_name;
    GArray *favourites;
};

static void source_free(void *data) {
    Source *source = data;
    g_byte_array_unref(source->rows);
    g_array_unref(source->ranking);
    g_hash_table_unref(source->measured);
    g_free(source->unknown);
    g_free(source->scores);
    g_free(source->effects);
    g_free(source);
}

Warm *warm_new(const Grid *grid) {
    Warm *warm = g_new(Warm, 1);
    *warm = (Warm){.grid = grid,
                   .first_effect = g_new0(size_t, grid->space->param_count + 1),
                   .sources = g_ptr_array_new_with_free_func(source_free),
                   .by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                   .favourites = g_array_new(FALSE, FALSE, sizeof(size_t))};
    for (size_t param = 0; param < grid->space->param_count; param++)
        warm->first_effect[param + 1] = warm->first_effect[param] + grid_value_count(grid, param);
    return warm;
}

void warm_free(Warm *warm) {
    g_free(warm->first_effect);
    g_ptr_array_unref(warm->sources);
    g_hash_table_unref(warm->by_name);
    g_array_unref(warm->favourites);
    g_free(warm);
}

void warm_add(Warm *warm, const char *name, json_t *params, double time) {
    size_t width = warm->grid->space->param_count;
    Source *source = g_hash_table_lookup(warm->by_name, name);
    if (!source) {
        source = g_new(Source, 1);
        *source = (Source){.rows = g_byte_array_new(),
                           .ranking = g_array_new(FALSE, FALSE, sizeof(Ranked)),
                           .unknown = memset(g_malloc(width), GRID_UNKNOWN, width),
                           .measured = g_hash_table_new(NULL, NULL)};
        g_ptr_array_add(warm->sources, source);
        g_hash_table_insert(warm->by_name, g_strdup(name), source);
    }
    guint8 *row = g_newa(guint8, width);
    grid_nearest_row(warm->grid, params, row);
    for (size_t param = 0; param < width; param++) {
        if (grid_value_count(warm->grid, param) == 1)
            row[param] = 0;
        if (row[param] != GRID_UNKNOWN)
            source->unknown[param] = 0;
    }
    Ranked entry = {.at.point = source->ranking->len, .time = time};
    g_array_append_val(source->ranking, entry);
    g_byte_array_append(source->rows, row, (guint)width);
}

static const guint8 *ranked_row(const Warm *warm, const Source *source, size_t rank) {
    size_t index = g_array_index(source->ranking, Ranked, rank).at.point;
    return source->rows->data + index * warm->grid->space->param_count;
}

static float sum_effects(const Warm *warm, const Source *source, const guint8 *row) {
    float sum = 0;
    for (size_t param = 0; param < warm->grid->space->param_count; param++)
        if (row[param] != GRID_UNKNOWN)
            sum += source->effects[warm->first_effect[param] + row[param]];
    return sum;
}

/* Backfitting: each parameter's effects in turn explain what the others leave. */
static void fit_effects(const Warm *warm, Source *source) {
    size_t width = warm->grid->space->param_count, count = source->ranking->len;
    g_autofree float *left = g_memdup2(source->scores, count * sizeof(float));
    source->effects = g_new0(float, warm->first_effect[width]);
    for (size_t step = 0; step < FITTING_SWEEPS * width; step++) {
        size_t param = step % width;
        float *effects = source->effects + warm->first_effect[param];
        double sums[GRID_UNKNOWN + 1] = {0}, counts[GRID_UNKNOWN + 1] = {0};
        float changes[GRID_UNKNOWN + 1] = {0};
        for (size_t rank = 0; rank < count; rank++) {
            guint8 value = ranked_row(warm, source, rank)[param];
            sums[value] += left[rank];
            counts[value]++;
        }
        for (size_t value = 0; value < grid_value_count(warm->grid, param); value++) {
            changes[value] = (float)((sums[value] - EFFECT_SHRINKAGE * effects[value]) /
                                     (counts[value] + EFFECT_SHRINKAGE));
            effects[value] += changes[value];
        }
        for (size_t rank = 0; rank < count; rank++)
            left[rank] -= changes[ranked_row(warm, source, rank)[param]];
    }
}

static void fit_source(const Warm *warm, Source *source) {
    ranking_sort(source->ranking);
    source->scores = g_new(float, source->ranking->len);
    for (size_t rank = source->ranking->len; rank-- > 0;) {
        double time = g_array_index(source->ranking, Ranked, rank).time;
        source->scores[rank] =
            (float)rank_score(ranking_fraction(source->ranking, time), SCORE_FLOOR);
        guint64 hash = grid_hash(warm->grid, ranked_row(warm, source, rank));
        g_hash_table_insert(source->measured, GSIZE_TO_POINTER(hash), GSIZE_TO_POINTER(rank + 1));
    }
    fit_effects(warm, source);
}

/* The point with this row, else the one that shares the most values with it. */
static size_t closest_point(const Grid *grid, const guint8 *row) {
    gssize exact = grid_find(grid, row);
    if (exact >= 0)
        return (size_t)exact;
    size_t closest = 0, most = 0;
    for (size_t point = 0; point < grid->space->point_count; point++) {
        size_t shared = 0;
        for (size_t param = 0; param < grid->space->param_count; param++)
            shared += grid_row(grid, point)[param] == row[param];
        if (shared > most)
            most = shared, closest = point;
    }
    return closest;
}

static void list_favourites(Warm *warm) {
    for (size_t rank = 0; rank < FAVOURITES_PER_SOURCE; rank++) {
        for (guint i = 0; i < warm->sources->len; i++) {
            const Source *source = warm->sources->pdata[i];
            if (rank >= source->ranking->len ||
                isinf(g_array_index(source->ranking, Ranked, rank).time))
                continue;
            const guint8 *row = ranked_row(warm, source, rank);
            /* Only a winner is worth a pass over the space. */
            gssize point =
                rank == 0 ? (gssize)closest_point(warm->grid, row) : grid_find(warm->grid, row);
            if (point >= 0)
                g_array_append_val(warm->favourites, point);
        }
    }
}

static int compare_sizes(const void *a, const void *b) {
    guint x = (*(Source *const *)a)->ranking->len, y = (*(Source *const *)b)->ranking->len;
    return (x < y) - (x > y);
}

void warm_finish(Warm *warm) {
    g_hash_table_remove_all(warm->by_name);
    if (warm->sources->len > WARM_MAX_SOURCES) {
        g_ptr_array_sort(warm->sources, compare_sizes);
        g_ptr_array_set_size(warm->sources, WARM_MAX_SOURCES);
    }
    for (guint i = 0; i < warm->sources->len; i++)
        fit_source(warm, warm->sources->pdata[i]);
    list_favourites(warm);
}

size_t warm_source_count(const Warm *warm) {
    return warm->sources->len;
}

void warm_predict(const Warm *warm, const guint8 *row, float *scores) {
    size_t width = warm->grid->space->param_count;
    guint8 *known = g_newa(guint8, width);
    for (guint i = 0; i < warm->sources->len; i++) {
        const Source *source = warm->sources->pdata[i];
        for (size_t param = 0; param < width; param++)
            known[param] = row[param] | source->unknown[param];
        size_t found = GPOINTER_TO_SIZE(
            g_hash_table_lookup(source->measured, GSIZE_TO_POINTER(grid_hash(warm->grid, known))));
        scores[i] = found ? source->scores[found - 1] : sum_effects(warm, source, known);
    }
}

const GArray *warm_favourites(const Warm *warm) {
    return warm->favourites;
}
