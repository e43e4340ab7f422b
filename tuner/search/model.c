/* Each choice fits a process to a bounded subset of the results in each space, rates a bounded set
 * of candidates, and picks a batch from the best of those. */
#include "tuner/search/model.h"

#include "tuner/search/gp_predict.h"

enum {
    MAX_OBSERVATIONS = 192,
    MAX_LEARNED_FROM = 96,
    MIN_CANDIDATES = 1024,
    MAX_CANDIDATES = 12288,
    PARENTS = 8,  /* the best results, whose neighbours are candidates */
    CLIMBERS = 3, /* the best candidates, whose neighbours are too */
    CLIMBS = 3,
    SHORTLIST = 192,
};

static const double SCORE_FLOOR = 0.15;
/* Multiply-adds for rating the candidates of one choice. */
static const double RATING_WORK = 4e7;

typedef struct {
    size_t point;
    float mean;
    float merit;
} Candidate;

/* One space during one choice. */
typedef struct {
    Region *region;
    GRand *random;
    GArray *observations; /* best first */
    Gp *gp;
    GArray *unrated;   /* size_t */
    GArray *listed;    /* size_t: every point flagged GRID_LISTED */
    GArray *shortlist; /* Candidate, best first */
} Contest;

/* ---- What the process is told ---- */

/* Keeps the better half of `limit` elements, and an even spread of the rest. */
static void thin_out(GArray *sorted, guint limit, GRand *random) {
    if (sorted->len <= limit)
        return;
    size_t size = g_array_get_element_size(sorted);
    guint best = limit / 2;
    double stride = (double)(sorted->len - best) / (limit - best);
    for (guint i = best; i < limit; i++) {
        guint low = (guint)((i - best) * stride), high = (guint)((i - best + 1) * stride);
        guint from = best + (guint)g_rand_int_range(random, (gint32)low, (gint32)high);
        memmove(sorted->data + i * size, sorted->data + from * size, size);
    }
    g_array_set_size(sorted, limit);
}

/* Hands each contest its observations, and returns the best score. */
static double observe(const Knowledge *knowledge, Contest *contests) {
    g_autoptr(GArray) chosen = g_array_copy(knowledge->ranking);
    thin_out(chosen, MAX_OBSERVATIONS, knowledge->random);
    double best = 0;
    for (guint i = 0; i < chosen->len; i++) {
        const Ranked *result = &g_array_index(chosen, Ranked, i);
        double score = rank_score(ranking_fraction(knowledge->ranking, result->time), SCORE_FLOOR);
        Observation observation = {result->at.point, score};
        g_array_append_val(contests[result->at.space].observations, observation);
        best = MIN(best, score);
    }
    return best;
}

static void fit(Contest *contest, double share, size_t spare) {
    g_autoptr(GArray) lesson = g_array_copy(contest->observations);
    thin_out(lesson, (guint)(MAX_LEARNED_FROM * sqrt(share)) + 2, contest->random);
    gp_prior_learn(contest->region->prior, (Observation *)lesson->data, lesson->len);
    contest->gp = gp_new(contest->region->prior, (Observation *)contest->observations->data,
                         contest->observations->len, spare);
}

/* ---- Candidates ---- */

static void propose(Contest *contest, gssize point) {
    if (point < 0 || contest->region->grid.flags[point])
        return;
    contest->region->grid.flags[point] |= GRID_LISTED;
    g_array_append_val(contest->unrated, point);
    g_array_append_val(contest->listed, point);
}

/* Proposes the points that differ from `point` in one parameter, until `limit` are unrated. */
static void propose_neighbours(Contest *contest, size_t point, size_t limit) {
    const Grid *grid = &contest->region->grid;
    size_t width = grid->space->param_count;
    guint8 *row = memcpy(g_newa(guint8, width), grid_row(grid, point), width);
    size_t first = g_rand_int_range(contest->random, 0, (gint32)width);
    for (size_t step = 0; step < width && contest->unrated->len < limit; step++) {
        size_t param = (first + step) % width;
        for (size_t value = 0; value < grid_value_count(grid, param); value++) {
            row[param] = (guint8)value;
            propose(contest, grid_find(grid, row));
        }
        row[param] = grid_row(grid, point)[param];
    }
}

/* Proposes a point that has a few values of a random one and otherwise those of `parent`. Values
 * that a constraint ties together can only change like this, several at once. */
static void propose_offspring(Contest *contest, size_t parent, size_t other) {
    const Grid *grid = &contest->region->grid;
    size_t width = grid->space->param_count;
    guint8 *row = g_newa(guint8, width);
    for (size_t param = 0; param < width; param++)
        row[param] = grid_row(grid, g_rand_int(contest->random) % 3 == 0 ? other : parent)[param];
    propose(contest, grid_find(grid, row));
}

static void propose_some(Contest *contest, size_t budget) {
    const Grid *grid = &contest->region->grid;
    const Observation *best = (Observation *)contest->observations->data;
    size_t parents = MIN(contest->observations->len, PARENTS);
    for (size_t i = 0; i < parents; i++)
        propose_neighbours(contest, best[i].point, budget / 3);
    const GArray *favourites = warm_favourites(contest->region->warm);
    for (guint i = 0; i < favourites->len && contest->unrated->len < budget * 2 / 3; i++)
        propose(contest, g_array_index(favourites, gssize, i));
    for (size_t draw = 0; draw < budget && contest->unrated->len < budget; draw++) {
        size_t point = g_rand_int_range(contest->random, 0, (gint32)grid->space->point_count);
        if (parents > 0 && draw % 4 != 0)
            propose_offspring(contest, best[draw / 4 % parents].point, point);
        else
            propose(contest, (gssize)point);
    }
    propose(contest, (gssize)grid_random_point(grid, contest->random));
}

/* ---- Rating ---- */

static float expected_improvement(Prediction prediction, double best) {
    float z = ((float)best - prediction.mean) / prediction.deviation;
    if (z < -4) /* the terms below cancel; this keeps the order */
        return z;
    float below = erfcf(-z * (float)M_SQRT1_2) / 2;
    float density = expf(-z * z / 2) * (float)(M_2_SQRTPI * M_SQRT1_2 / 2);
    return prediction.deviation * (z * below + density);
}

static void shortlist_insert(GArray *shortlist, Candidate candidate) {
    guint at = shortlist->len;
    while (at > 0 && g_array_index(shortlist, Candidate, at - 1).merit < candidate.merit)
        at--;
    if (at < SHORTLIST) {
        g_array_insert_val(shortlist, at, candidate);
        g_array_set_size(shortlist, MIN(shortlist->len, SHORTLIST));
    }
}

/* Moves the best of the unrated points to the shortlist. */
static void rate(Contest *contest, double best) {
    const size_t *points = (size_t *)contest->unrated->data;
    size_t count = contest->unrated->len;
    g_autofree Prediction *predictions = g_new(Prediction, count);
    gp_predict(contest->gp, points, count, predictions);
    /* Ties go to the earlier, so start anywhere: the order of a space's points means nothing. */
    size_t first = g_rand_int(contest->random);
    for (size_t step = 0; step < count; step++) {
        size_t i = (first + step) % count;
        Candidate candidate = {points[i], predictions[i].mean,
                               expected_improvement(predictions[i], best)};
        shortlist_insert(contest->shortlist, candidate);
    }
    g_array_set_size(contest->unrated, 0);
}

static void draw_up_shortlist(Contest *contest, double share, double best) {
    const Grid *grid = &contest->region->grid;
    double known = contest->observations->len;
    double affordable = RATING_WORK / (known * known / 2 + 1);
    double most = MAX_CANDIDATES / (1 + (double)warm_source_count(contest->region->warm) / 4);
    size_t budget = (size_t)(share * CLAMP(affordable, MIN_CANDIDATES, most)) + 1;
    if (grid->free_count <= budget) {
        for (size_t point = 0; point < grid->space->point_count; point++)
            propose(contest, (gssize)point);
        rate(contest, best);
        return;
    }
    propose_some(contest, budget / 2);
    rate(contest, best);
    for (int climb = 0; climb < CLIMBS; climb++) {
        for (guint i = 0; i < MIN(contest->shortlist->len, CLIMBERS); i++)
            propose_neighbours(contest, g_array_index(contest->shortlist, Candidate, i).point,
                               budget / 2 / CLIMBS);
        rate(contest, best);
    }
}

/* Rates the shortlist again, without the point that led it, now that this one will be measured. */
static void rate_again(Contest *contest, double best) {
    const Candidate *candidates = (Candidate *)contest->shortlist->data;
    gp_expect(contest->gp, candidates[0].point);
    for (guint i = 1; i < contest->shortlist->len; i++)
        g_array_append_val(contest->unrated, candidates[i].point);
    g_array_set_size(contest->shortlist, 0);
    rate(contest, best);
}

/* ---- The choice ---- */

static void contest_init(Contest *contest, Region *region, GRand *random) {
    *contest = (Contest){.region = region,
                         .random = random,
                         .observations = g_array_new(FALSE, FALSE, sizeof(Observation)),
                         .unrated = g_array_new(FALSE, FALSE, sizeof(size_t)),
                         .listed = g_array_new(FALSE, FALSE, sizeof(size_t)),
                         .shortlist = g_array_new(FALSE, FALSE, sizeof(Candidate))};
}

static void contest_clear(Contest *contest) {
    for (guint i = 0; i < contest->listed->len; i++)
        contest->region->grid.flags[g_array_index(contest->listed, size_t, i)] &= ~GRID_LISTED;
    g_clear_pointer(&contest->gp, gp_free);
    g_array_unref(contest->observations);
    g_array_unref(contest->unrated);
    g_array_unref(contest->listed);
    g_array_unref(contest->shortlist);
}

/* The contest with the best candidate, or NULL. */
static Contest *leader(Contest *contests, size_t count) {
    Contest *found = NULL;
    for (Contest *contest = contests; contest < contests + count; contest++)
        if (contest->shortlist->len > 0 &&
            (!found || g_array_index(contest->shortlist, Candidate, 0).merit >
                           g_array_index(found->shortlist, Candidate, 0).merit))
            found = contest;
    return found;
}

size_t model_choose(Knowledge *knowledge, SearchPoint *points, size_t count) {
    size_t space_count = knowledge->region_count;
    g_autofree Contest *contests = g_new(Contest, space_count);
    for (size_t space = 0; space < space_count; space++)
        contest_init(&contests[space], &knowledge->regions[space], knowledge->random);
    double best = observe(knowledge, contests);
    size_t observed = MIN(knowledge->ranking->len, MAX_OBSERVATIONS);

    for (size_t space = 0; space < space_count; space++) {
        Contest *contest = &contests[space];
        if (contest->region->grid.free_count == 0)
            continue;
        /* Half of the work is shared evenly, and half goes where the results are. */
        double share = (1.0 / (double)space_count +
                        (contest->observations->len + 1.0) / (double)(observed + space_count)) /
                       2;
        fit(contest, share, knowledge->pending->len + count);
        for (guint i = 0; i < knowledge->pending->len; i++)
            if (g_array_index(knowledge->pending, SearchPoint, i).space == space)
                gp_expect(contest->gp, g_array_index(knowledge->pending, SearchPoint, i).point);
        draw_up_shortlist(contest, share, best);
    }

    size_t taken = 0;
    for (Contest *contest; taken < count && (contest = leader(contests, space_count));) {
        Candidate chosen = g_array_index(contest->shortlist, Candidate, 0);
        grid_take(&contest->region->grid, chosen.point);
        points[taken++] = (SearchPoint){(size_t)(contest - contests), chosen.point};
        best = MIN(best, chosen.mean);
        if (taken < count)
            rate_again(contest, best);
    }
    for (size_t space = 0; space < space_count; space++)
        contest_clear(&contests[space]);
    return taken;
}
