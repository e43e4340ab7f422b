#include "tuner/report/effects.h"

#include "runtime/machine/statistics.h"

#include <math.h>

/* What a chart can show; a parameter with more values keeps those that did best. */
enum { MAX_VALUES = 40 };

/* The results in which a parameter has one value. */
typedef struct {
    json_t *value;
    GArray *times; /* of doubles */
    double best;   /* of those, or INFINITY */
    int failed;
} Level;

static void level_free(void *data) {
    g_array_unref(((Level *)data)->times);
    g_free(data);
}

static guint hash_value(const void *data) {
    const json_t *value = data;
    const double number = json_number_value(value);
    return json_is_string(value) ? g_str_hash(json_string_value(value)) : g_double_hash(&number);
}

static gboolean same_value(const void *a, const void *b) {
    return json_equal(a, b);
}

static int compare_numbers(double a, double b) {
    return (a > b) - (a < b);
}

static int by_best(const void *left, const void *right) {
    return compare_numbers((*(Level *const *)left)->best, (*(Level *const *)right)->best);
}

static int by_value(const void *left, const void *right) {
    json_t *a = (*(Level *const *)left)->value, *b = (*(Level *const *)right)->value;
    const int order = g_strcmp0(json_string_value(a), json_string_value(b));
    return order ? order : compare_numbers(json_number_value(a), json_number_value(b));
}

static GPtrArray *levels_of(const GArray *trials, const char *name) {
    GPtrArray *levels = g_ptr_array_new_with_free_func(level_free);
    g_autoptr(GHashTable) known = g_hash_table_new(hash_value, same_value);
    for (guint i = 0; i < trials->len; i++) {
        const StoreTrial *trial = &g_array_index(trials, StoreTrial, i);
        json_t *value = json_object_get(trial->params, name);
        if (!value)
            continue;
        Level *level = g_hash_table_lookup(known, value);
        if (!level) {
            level = g_new(Level, 1);
            *level = (Level){value, g_array_new(FALSE, FALSE, sizeof(double)), INFINITY, 0};
            g_hash_table_insert(known, value, level);
            g_ptr_array_add(levels, level);
        }
        if (trial->time_ms > 0) {
            g_array_append_val(level->times, trial->time_ms);
            level->best = MIN(level->best, trial->time_ms);
        } else {
            level->failed++;
        }
    }
    return levels;
}

/* Omega squared, which unlike the plain share does not grow with the number of values. */
static double explained_share(const GPtrArray *levels) {
    double count = 0, groups = 0, sum = 0, squares = 0, group_squares = 0;
    for (guint i = 0; i < levels->len; i++) {
        const GArray *times = ((Level *)levels->pdata[i])->times;
        double group_sum = 0;
        for (guint j = 0; j < times->len; j++) {
            const double x = log(g_array_index(times, double, j));
            group_sum += x;
            squares += x * x;
        }
        count += times->len;
        groups += times->len > 0;
        sum += group_sum;
        group_squares += times->len ? group_sum * group_sum / times->len : 0;
    }
    const double total = squares - sum * sum / count, between = group_squares - sum * sum / count;
    if (count <= groups || total < 1e-9)
        return 0;
    const double within = (total - between) / (count - groups);
    return CLAMP((between - (groups - 1) * within) / (total + within), 0, 1);
}

static json_t *describe_level(const Level *level) {
    const int count = (int)level->times->len;
    const double median = statistics_quantile((double *)(void *)level->times->data, count, 0.5);
    return json_pack("{sO si si so* so*}", "value", level->value, "count", count, "failed",
                     level->failed, "best", count ? json_real(level->best) : NULL, "median",
                     count ? json_real(median) : NULL);
}

/* What one parameter does to the time. */
typedef struct {
    const char *name;
    double share;
    GPtrArray *levels; /* those that are shown, by value */
} Effect;

static Effect effect_of(const GArray *trials, const char *name) {
    GPtrArray *levels = levels_of(trials, name);
    const double share = levels->len > 1 ? explained_share(levels) : 0;
    g_ptr_array_sort(levels, by_best);
    g_ptr_array_set_size(levels, (int)MIN(levels->len, MAX_VALUES));
    g_ptr_array_sort(levels, by_value);
    return (Effect){name, share, levels};
}

static void effect_clear(void *effect) {
    g_ptr_array_unref(((Effect *)effect)->levels);
}

static int greatest_first(const void *a, const void *b) {
    return compare_numbers(((const Effect *)b)->share, ((const Effect *)a)->share);
}

static json_t *describe_effect(const Effect *effect) {
    json_t *values = json_array();
    for (guint i = 0; i < effect->levels->len; i++)
        json_array_append_new(values, describe_level(effect->levels->pdata[i]));
    return json_pack("{ss sf so}", "name", effect->name, "share", effect->share, "values", values);
}

/* Out of range if the effect has no such value. */
static guint place_in(const Effect *effect, const StoreTrial *trial) {
    const json_t *value = json_object_get(trial->params, effect->name);
    guint place = 0;
    while (place < effect->levels->len &&
           !json_equal(((Level *)effect->levels->pdata[place])->value, value))
        place++;
    return place;
}

static json_t *heat_map(const GArray *trials, const Effect *first, const Effect *second) {
    json_t *heat = json_array();
    for (guint i = 0; i < first->levels->len; i++) {
        json_t *cells = json_array();
        for (guint j = 0; j < second->levels->len; j++)
            json_array_append_new(cells, json_null());
        json_array_append_new(heat, cells);
    }
    for (guint i = 0; i < trials->len; i++) {
        const StoreTrial *trial = &g_array_index(trials, StoreTrial, i);
        json_t *cells = json_array_get(heat, place_in(first, trial));
        const size_t column = place_in(second, trial);
        json_t *cell = json_array_get(cells, column);
        const double time = trial->time_ms;
        if (cell && time > 0 && (json_is_null(cell) || time < json_real_value(cell)))
            json_array_set_new(cells, column, json_real(time));
    }
    return heat;
}

static double best_time(const GArray *trials) {
    double best = G_MAXFLOAT;
    for (guint i = 0; i < trials->len; i++) {
        const double time = g_array_index(trials, StoreTrial, i).time_ms;
        best = time > 0 ? MIN(best, time) : best;
    }
    return best;
}

static int fastest_first(const void *a, const void *b) {
    return compare_numbers(best_time(*(GArray *const *)a), best_time(*(GArray *const *)b));
}

static json_t *template_entry(const GArray *trials) {
    json_auto_t *names = json_object();
    for (guint i = 0; i < trials->len; i++)
        json_object_update_missing(names, g_array_index(trials, StoreTrial, i).params);
    g_autoptr(GArray) effects = g_array_new(FALSE, FALSE, sizeof(Effect));
    g_array_set_clear_func(effects, effect_clear);
    const char *name;
    json_t *value, *rows = json_array();
    json_object_foreach (names, name, value) {
        Effect effect = effect_of(trials, name);
        if (effect.levels->len > 1)
            g_array_append_val(effects, effect);
        else
            effect_clear(&effect);
    }
    g_array_sort(effects, greatest_first);
    const Effect *sorted = (Effect *)(void *)effects->data;
    for (guint i = 0; i < effects->len; i++)
        json_array_append_new(rows, describe_effect(&sorted[i]));
    return json_pack("{ss si sf so so?}", "template", query_template(trials), "count",
                     (int)trials->len, "best", best_time(trials), "effects", rows, "heat",
                     effects->len > 1 ? heat_map(trials, &sorted[0], &sorted[1]) : NULL);
}

json_t *report_effects(Store *store, StoreId problem, gboolean stale, int limit, GError **error) {
    g_autoptr(GPtrArray) templates = query_trials(store, problem, stale, limit, error);
    if (!templates)
        return NULL;
    g_ptr_array_sort(templates, fastest_first);
    json_t *entries = json_array();
    for (guint i = 0; i < templates->len; i++)
        json_array_append_new(entries, template_entry(templates->pdata[i]));
    return entries;
}
