#include "tuner/search/search.h"

#include "tuner/search/model.h"

enum {
    SMALL_SPACE = 64,
    FIRST_UNGUIDED_BATCH = 8,
    RANDOM_STARTS = 4, /* results that the model needs before it has an opinion */
    RANDOM_STARTS_PER_SPACE = 3,
    WARM_STARTS = 6, /* related problems' favourites, which replace them */
    FEW_RESULTS = 6,
};
static const double BATCH_GROWTH = 0.2;

/* What a search that has stopped improving is still taken to be short of the best. */
static const double LINGERING_GAIN = 0.02;

struct Search {
    GPtrArray *spaces;
    SearchStrategy strategy;
    Knowledge known;
    GArray *queue; /* SearchPoint: starts, of which `queue_position` have been seen to */
    guint queue_position;
    gboolean started;
    struct {
        char *source; /* the first that has a time in some space, or NULL */
        size_t space; /* of its best time */
        double time;
    } nearest;
};

static const char *const STRATEGY_NAMES[] = {"auto", "model", "exhaustive", "random"};

gboolean search_parse_strategy(const char *name, SearchStrategy *strategy, GError **error) {
    for (*strategy = SEARCH_AUTO; *strategy <= SEARCH_RANDOM; ++*strategy)
        if (!name || g_str_equal(name, STRATEGY_NAMES[*strategy]))
            return TRUE;
    g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
                "unknown strategy '%s': choose auto, model, exhaustive or random", name);
    return FALSE;
}

const char *search_strategy_name(SearchStrategy strategy) {
    return STRATEGY_NAMES[strategy];
}

static gboolean find_in_space(const Search *search, size_t space, json_t *params,
                              SearchPoint *found) {
    const Grid *grid = &search->known.regions[space].grid;
    guint8 *row = g_newa(guint8, grid->space->param_count);
    gssize point = grid_nearest_row(grid, params, row) ? grid_find(grid, row) : -1;
    if (point >= 0)
        *found = (SearchPoint){space, (size_t)point};
    return point >= 0;
}

/* Every space's first start, then every second one, so that a short run tries each default. */
static void queue_starts(Search *search) {
    gboolean more = TRUE;
    for (size_t rank = 0; more; rank++) {
        more = FALSE;
        for (size_t i = 0; i < search->spaces->len; i++) {
            const Space *space = search->spaces->pdata[i];
            json_t *params = json_array_get(space->starts, rank);
            SearchPoint point;
            if (params && find_in_space(search, i, params, &point))
                search_start_with(search, point);
            more |= params != NULL;
        }
    }
}

Search *search_new(GPtrArray *spaces, SearchStrategy strategy, guint32 seed) {
    Search *search = g_new(Search, 1);
    *search = (Search){.spaces = g_ptr_array_ref(spaces),
                       .strategy = strategy,
                       .known = {.regions = g_new(Region, spaces->len),
                                 .region_count = spaces->len,
                                 .ranking = g_array_new(FALSE, FALSE, sizeof(Ranked)),
                                 .pending = g_array_new(FALSE, FALSE, sizeof(SearchPoint)),
                                 .random = g_rand_new_with_seed(seed)},
                       .queue = g_array_new(FALSE, FALSE, sizeof(SearchPoint)),
                       .nearest.time = INFINITY};
    for (size_t i = 0; i < spaces->len; i++) {
        Region *region = &search->known.regions[i];
        grid_init(&region->grid, spaces->pdata[i]);
        region->warm = warm_new(&region->grid);
        region->prior = NULL;
    }
    if (strategy == SEARCH_AUTO)
        search->strategy =
            search_remaining(search) <= SMALL_SPACE ? SEARCH_EXHAUSTIVE : SEARCH_MODEL;
    queue_starts(search);
    return search;
}

void search_free(Search *search) {
    for (size_t i = 0; i < search->spaces->len; i++) {
        Region *region = &search->known.regions[i];
        g_clear_pointer(&region->prior, gp_prior_free);
        warm_free(region->warm);
        grid_clear(&region->grid);
    }
    g_free(search->known.regions);
    g_array_unref(search->known.ranking);
    g_array_unref(search->known.pending);
    g_rand_free(search->known.random);
    g_array_unref(search->queue);
    g_free(search->nearest.source);
    g_ptr_array_unref(search->spaces);
    g_free(search);
}

SearchStrategy search_strategy(const Search *search) {
    return search->strategy;
}

static gboolean has_template(const Search *search, size_t index, const char *template_name) {
    const Space *space = search->spaces->pdata[index];
    return space->point_count > 0 && g_str_equal(space->template_name, template_name);
}

gboolean search_find(const Search *search, const char *template_name, json_t *params,
                     SearchPoint *found) {
    for (size_t i = 0; i < search->spaces->len; i++)
        if (has_template(search, i, template_name) && find_in_space(search, i, params, found))
            return TRUE;
    return FALSE;
}

void search_start_with(Search *search, SearchPoint point) {
    g_array_append_val(search->queue, point);
}

/* ---- Warm starts ---- */

void search_warm(Search *search, const char *source, const char *template_name, json_t *params,
                 double time) {
    g_return_if_fail(!search->started);
    for (size_t i = 0; i < search->spaces->len && search->strategy != SEARCH_RANDOM; i++) {
        if (!has_template(search, i, template_name))
            continue;
        warm_add(search->known.regions[i].warm, source, params, time);
        if (!search->nearest.source && isfinite(time))
            search->nearest.source = g_strdup(source);
        if (g_strcmp0(search->nearest.source, source) == 0 && time < search->nearest.time) {
            search->nearest.space = i;
            search->nearest.time = time;
        }
    }
}

static void start(Search *search) {
    for (size_t i = 0; i < search->spaces->len; i++) {
        Region *region = &search->known.regions[i];
        warm_finish(region->warm);
        region->prior = gp_prior_new(&region->grid, region->warm);
    }
    for (size_t rank = 0; rank < WARM_STARTS; rank++) {
        for (size_t i = 0; i < search->spaces->len; i++) {
            const Warm *warm = search->known.regions[i].warm;
            const GArray *favourites = warm_favourites(warm);
            if (rank < MIN(favourites->len, warm_source_count(warm)))
                search_start_with(search,
                                  (SearchPoint){i, g_array_index(favourites, size_t, rank)});
        }
    }
    /* A run with time for very few variants should spend it on the likeliest winner. */
    const GArray *best = warm_favourites(search->known.regions[search->nearest.space].warm);
    if (best->len > 0)
        g_array_prepend_vals(search->queue,
                             &(SearchPoint){search->nearest.space, g_array_index(best, size_t, 0)},
                             1);
    search->started = TRUE;
}

/* ---- The loop ---- */

static size_t taken_count(const Grid *grid) {
    return grid->space->point_count - grid->free_count;
}

/* How many more random points a space needs before the model takes over. */
static size_t random_starts_due(const Search *search, size_t space) {
    const Region *region = &search->known.regions[space];
    size_t spaces = search->spaces->len, taken = taken_count(&region->grid);
    size_t wanted = MAX((RANDOM_STARTS + spaces - 1) / spaces, RANDOM_STARTS_PER_SPACE);
    if (warm_source_count(region->warm) > 0 || taken >= wanted)
        return 0;
    return MIN(wanted - taken, region->grid.free_count);
}

size_t search_batch_size(const Search *search) {
    size_t told = search->known.ranking->len;
    if (search->strategy != SEARCH_MODEL)
        return CLAMP(told, FIRST_UNGUIDED_BATCH, SEARCH_MAX_BATCH);
    size_t unguided = 0;
    for (size_t space = 0; space < search->spaces->len; space++)
        unguided += random_starts_due(search, space);
    /* An odd variant would be compiled while the other cores wait. */
    size_t even = 2 * (size_t)lround((double)told * BATCH_GROWTH / 2);
    return CLAMP(MAX(even, unguided), 2, SEARCH_MAX_BATCH);
}

/* The space for a random point, or -1. The model's random starts are spread evenly over the spaces,
 * and otherwise every free point is as likely as any other. */
static gssize random_space(const Search *search) {
    if (search->strategy == SEARCH_MODEL) {
        gssize neediest = -1;
        for (size_t space = 0, most = 0; space < search->spaces->len; space++)
            if (random_starts_due(search, space) > most)
                most = random_starts_due(search, space), neediest = (gssize)space;
        return neediest;
    }
    size_t skip = g_rand_int_range(search->known.random, 0, (gint32)search_remaining(search));
    gssize space = 0;
    while (skip >= search->known.regions[space].grid.free_count)
        skip -= search->known.regions[space++].grid.free_count;
    return space;
}

/* Takes the next point that needs no model, if there is one. */
static gboolean take_unguided(Search *search, SearchPoint *point) {
    while (search->queue_position < search->queue->len) {
        *point = g_array_index(search->queue, SearchPoint, search->queue_position++);
        if (grid_take(&search->known.regions[point->space].grid, point->point))
            return TRUE;
    }
    gssize space = random_space(search);
    if (space < 0)
        return FALSE;
    Grid *grid = &search->known.regions[space].grid;
    *point = (SearchPoint){(size_t)space, grid_random_point(grid, search->known.random)};
    return grid_take(grid, point->point);
}

size_t search_ask(Search *search, SearchPoint *points, size_t count) {
    if (!search->started)
        start(search);
    count = MIN(count, search_remaining(search));
    GArray *pending = search->known.pending;
    for (size_t taken = 0, added; taken < count; taken += added) {
        SearchPoint *next = points + taken;
        added = take_unguided(search, next)
                    ? 1
                    : model_choose(&search->known, next, MIN(count - taken, SEARCH_MAX_BATCH));
        g_array_append_vals(pending, next, (guint)added);
        if (pending->len > SEARCH_MAX_BATCH)
            g_array_remove_range(pending, 0, pending->len - SEARCH_MAX_BATCH);
    }
    return count;
}

/* Marks a point as told, and returns its entry, which is not in the ranking. */
static Ranked receive(Search *search, SearchPoint point, double time) {
    Knowledge *known = &search->known;
    Grid *grid = &known->regions[point.space].grid;
    Ranked result = {.at = point, .order = known->ranking->len};
    if (grid->flags[point.point] & GRID_TOLD)
        result = ranking_remove(known->ranking, point);
    result.time = isnan(time) ? SEARCH_FAILED : time;
    grid_take(grid, point.point);
    grid->flags[point.point] |= GRID_TOLD;

    for (guint i = known->pending->len; i-- > 0;) {
        SearchPoint other = g_array_index(known->pending, SearchPoint, i);
        if (other.space == point.space && other.point == point.point)
            g_array_remove_index(known->pending, i);
    }
    return result;
}

void search_tell(Search *search, SearchPoint point, double time) {
    ranking_insert(search->known.ranking, receive(search, point, time));
}

void search_tell_all(Search *search, const GArray *results) {
    for (guint i = 0; i < results->len; i++) {
        const SearchResult *result = &g_array_index(results, SearchResult, i);
        Ranked entry = receive(search, result->point, result->time);
        g_array_append_val(search->known.ranking, entry);
    }
    ranking_sort(search->known.ranking);
}

/* ---- For scheduling ---- */

size_t search_remaining(const Search *search) {
    size_t remaining = 0;
    for (size_t i = 0; i < search->spaces->len; i++)
        remaining += search->known.regions[i].grid.free_count;
    return remaining;
}

/* The next evaluations are taken to gain at the rate of the latter half of those so far. */
double search_expected_gain(const Search *search) {
    const Ranked *results = (Ranked *)search->known.ranking->data;
    size_t told = search->known.ranking->len, half = (told + 1) / 2;
    if (search_remaining(search) == 0)
        return 0;
    if (told == 0 || isinf(results[0].time))
        return 1;
    const Ranked *earlier = results;
    while (earlier->order >= half)
        earlier++;
    double saved = earlier->time > 0 ? 1 - results[0].time / earlier->time : 0;
    /* Few results say little, and an exhaustive search is to finish whatever they say. */
    size_t evidence = search->strategy == SEARCH_EXHAUSTIVE ? MIN(half, FEW_RESULTS) : half;
    return MIN(1, (saved + LINGERING_GAIN + 1 / (double)evidence) / (double)evidence);
}
