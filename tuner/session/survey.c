#include "tuner/session/survey.h"

#include "tuner/session/atlas.h"
#include "tuner/session/draw.h"
#include "tuner/session/regret.h"

enum {
    VISITORS = 14,
    FOREIGN_VISITORS = 2, /* winners of other choices, which have to be built for these */
    CANDIDATES = 6,       /* shapes, of which the most interesting is drawn */
    PLAIN_EVERY = 3,      /* one draw in so many takes the first */
    MOST_REFUSALS = 16,   /* in a row, before a range counts as used up */
    PATIENCE = 24, /* searches without a new winner, at the least, before gains have stopped */
    SHAPES_PER_WINNER = 6,
    SHAPES_PER_RANGE = 64,
    FEWEST_SHAPES = 160,
    MOST_SHAPES = 400
};
#define PART 3.0            /* of a range, beside a named shape's */
#define CLOSING_SHARE 0.38  /* of its time */
#define DRAWING_SHARE 0.3   /* of its time before that */
#define FIRST_FLOP_RATE 5e6 /* a millisecond, until one is measured */

/* One combination of choices of a range. */
typedef struct {
    const WorkItem *item;
    int shapes, refusals;
} Source;

struct Survey {
    Plan *plan;
    Roster *roster;
    Site *site;
    const Op *op;
    GArray *sources;
    Atlas *atlas;
    Atlas *baselines; /* the processor's default, beside a device */
    GRand *random;
    double expected, drawing, searching; /* seconds */
    int shapes, draws;                   /* of all runs, and of this one */
    int searches, searches_at_gain;
    gboolean is_closing;
    double limit; /* of the turn in hand */
};

static void survey_free(void *data) {
    Survey *survey = data;
    g_array_unref(survey->sources);
    atlas_free(survey->atlas);
    atlas_free(survey->baselines);
    g_rand_free(survey->random);
    g_free(survey);
}

GPtrArray *surveys_new(Plan *plan, Roster *roster) {
    GPtrArray *surveys = g_ptr_array_new_with_free_func(survey_free);
    for (guint i = 0; i < plan->ranges->len; i++) {
        const Task *task = plan->ranges->pdata[i];
        Survey *own = NULL;
        for (guint at = 0; at < surveys->len; at++) {
            Survey *survey = surveys->pdata[at];
            own = survey->site == task->site && survey->op == task->shape->op ? survey : own;
        }
        if (!own) {
            const Survey survey = {.plan = plan,
                                   .roster = roster,
                                   .site = task->site,
                                   .op = task->shape->op,
                                   .sources = g_array_new(FALSE, FALSE, sizeof(Source)),
                                   .atlas = atlas_new(),
                                   .baselines = atlas_new(),
                                   .random = g_rand_new_with_seed(0)};
            g_ptr_array_add(surveys, own = g_memdup2(&survey, sizeof survey));
        }
        g_array_append_vals(own->sources, &(Source){.item = task->item}, 1);
    }
    return surveys;
}

/* ---- Shares and bounds ---- */

static double now(const Survey *survey) {
    return budget_now(survey->site->shared.budget);
}

static double use_of(const Source *source) {
    const WorkItem *item = source->item;
    return (item->weight ? item->weight : 1) / item->range->combinations;
}

double survey_part(const Survey *survey) {
    double use = 0;
    for (guint i = 0; i < survey->sources->len; i++)
        use += use_of(&g_array_index(survey->sources, Source, i));
    return PART * use;
}

double survey_seconds_spent(const Survey *survey) {
    return survey->drawing + survey->searching;
}

/* The seconds that its steps are in proportion to. A night starts with small ones, so that it has
 * covered the ranges if it is stopped early. */
static double scale(const Survey *survey) {
    return MIN(survey->expected, 200 + 4 * survey_seconds_spent(survey));
}

static double longest_call_ms(const Survey *survey) {
    return CLAMP(scale(survey) / 5, 5, 1000);
}

/* Making the inputs and judging the answer take about a second for each 200 MB. */
static Work most_work(const Survey *survey, const Atlas *atlas) {
    const double rate = atlas_flop_rate(atlas);
    return (Work){longest_call_ms(survey) * (rate > 0 ? rate / 2 : FIRST_FLOP_RATE),
                  CLAMP(1.5e6 * scale(survey), 16e6, 4e9)};
}

static int most_shapes(const Survey *survey) {
    return CLAMP(SHAPES_PER_RANGE * (int)survey->sources->len, FEWEST_SHAPES, MOST_SHAPES);
}

static int draws_left(const Survey *survey) {
    const int asked = survey->site->shared.options->draws;
    return MAX(0, asked >= 0 ? asked - survey->draws : most_shapes(survey) - survey->shapes);
}

/* The one that is furthest behind its share of the shapes, or NULL if nothing can be drawn. */
static Source *next_source(const Survey *survey) {
    Source *next = NULL;
    for (guint i = 0; draws_left(survey) > 0 && i < survey->sources->len; i++) {
        Source *source = &g_array_index(survey->sources, Source, i);
        if (source->refusals < MOST_REFUSALS &&
            (!next || source->shapes / use_of(source) < next->shapes / use_of(next)))
            next = source;
    }
    return roster_has_lost(survey->roster, survey->site) ? NULL : next;
}

double survey_closing_seconds(const Survey *survey) {
    const double each = survey->draws ? survey->drawing / survey->draws : 1;
    const int possible = survey->shapes + (next_source(survey) ? draws_left(survey) : 0);
    /* Few winners are soon told apart, which leaves the time to the search for better ones. */
    const int wanted =
        SHAPES_PER_WINNER * (int)(atlas_count_winners(survey->atlas) + survey->sources->len);
    return MIN(CLOSING_SHARE * survey->expected,
               2 * each * CLAMP(wanted, survey->shapes, possible));
}

/* ---- Steps ---- */

static gboolean open_job(void *survey G_GNUC_UNUSED, Job *job, GError **error) {
    return job_open(job, 0, error);
}

static void add_visitor(const Job *job, GPtrArray *visitors, Variant *variant) {
    if (variant && task_allows(job->task, variant))
        g_ptr_array_add(visitors, variant_ref(variant));
}

static GPtrArray *find_visitors(const Survey *survey, const Job *job, guint foreign) {
    const Task *task = job->task;
    GPtrArray *visitors = g_ptr_array_new_with_free_func((GDestroyNotify)variant_unref);
    g_autoptr(GPtrArray) own = atlas_winners(survey->atlas, task->shape, FALSE, VISITORS);
    for (guint i = 0; i < own->len; i++)
        add_visitor(job, visitors, own->pdata[i]);
    g_autoptr(GPtrArray) others = atlas_winners(
        survey->atlas, task->shape, TRUE, own->len < FOREIGN_VISITORS ? FOREIGN_VISITORS : foreign);
    for (guint i = 0; i < others->len; i++) {
        const Variant *other = others->pdata[i];
        g_autoptr(Variant) like = generator_renew_variant(
            task->site->shared.generator, task->shape, task->site->target->device.json,
            other->template_name, other->params, NULL);
        add_visitor(job, visitors, like);
    }
    return visitors;
}

static double race_seconds(const Survey *survey) {
    return CLAMP(scale(survey) / 600, 0.15, 3);
}

/* Times the winners that a shape lacks. One without a winner also gets its default, and the winner
 * that it had under other code or tools. */
static gboolean visit(void *data, Job *job, GError **error) {
    const Survey *survey = data;
    if (!job_open(job, 0, error))
        return FALSE;
    g_autoptr(GPtrArray) visitors =
        find_visitors(survey, job, survey->is_closing ? 0 : FOREIGN_VISITORS);
    g_autoptr(Variant) fallback = NULL;
    if (!job_winner(job)) {
        g_autoptr(GError) failure = NULL;
        g_autoptr(Variant) former = record_former_winner(job->record, &failure);
        if (failure || !(fallback = task_generate(job->task, NULL, NULL, &failure)))
            return g_propagate_error(error, g_steal_pointer(&failure)), FALSE;
        add_visitor(job, visitors, former);
        add_visitor(job, visitors, fallback);
    }
    return races_cross_time(job->races, visitors, race_seconds(survey), error) &&
           (!fallback || record_label(job->record, "default", fallback, error));
}

/* One noisy result could give a whole region to a bad variant, so a shape that disagrees with those
 * around it gets a second look. */
static gboolean review(void *data, Job *job, GError **error) {
    const Survey *survey = data;
    if (!visit(data, job, error))
        return FALSE;
    g_autoptr(GPtrArray) favourites = atlas_winners(survey->atlas, job->task->shape, FALSE, 1);
    return favourites->len == 0 || job->task->kind != TASK_DRAWN ||
           races_rematch(job->races, favourites->pdata[0], race_seconds(survey), error);
}

static gboolean search(void *data, Job *job, GError **error) {
    Survey *survey = data;
    Store *seeds = roster_seeds(survey->roster, error);
    if (!seeds || !visit(survey, job, error))
        return FALSE;
    const Candidate *before = job_winner(job);
    g_autoptr(GPtrArray) none = g_ptr_array_new();
    const double until = now(survey) + CLAMP(scale(survey) / 50, 1, 30);
    const Turn turn = {seeds, none, job->seconds, MIN(until, survey->limit), survey->limit};
    const gboolean ok = explorer_take_turn(job->explorer, &turn, error) &&
                        races_settle(job->races, race_seconds(survey), error);
    if (job_winner(job) != before)
        survey->searches_at_gain = survey->searches;
    explorer_rest(job->explorer);
    return ok;
}

static gboolean time_baseline(void *stage, Job *job, GError **error) {
    const Survey *survey = stage;
    g_autoptr(GPtrArray) none = g_ptr_array_new();
    return job_open(job, 0, error) &&
           explorer_time_baseline(job->explorer, roster_device_ms(survey->roster, job), none,
                                  error);
}

/* ---- Drawing ---- */

/* Where the processor would take far too long, it has lost to the device on smaller shapes. */
static gboolean add_baseline(Survey *survey, const Task *task, GError **error) {
    const GPtrArray *others = atlas_jobs(survey->baselines);
    double rate = FIRST_FLOP_RATE;
    for (guint i = 0; i < others->len; i++) {
        const Job *other = others->pdata[i];
        rate = fmax(rate, other->task->shape->flops / job_tally(other).best_ms);
    }
    const Task *baseline = task->shape->flops <= 4 * longest_call_ms(survey) * rate
                               ? plan_add_baseline(survey->plan, task)
                               : NULL;
    if (!baseline)
        return TRUE;
    Job *job = roster_add(survey->roster, baseline, error);
    if (job)
        atlas_add(survey->baselines, job);
    return job && roster_attend(survey->roster, job, time_baseline, survey, error);
}

static Shape *choose_shape(Survey *survey, const Range *range, GError **error) {
    const Work most = most_work(survey, survey->atlas);
    const int count = g_rand_int_range(survey->random, 0, PLAIN_EVERY) ? CANDIDATES : 1;
    g_autoptr(Shape) best = NULL;
    double best_interest = -1;
    for (int i = 0; i < count; i++) {
        Shape *shape = draw_shape(survey->site, range, most, survey->random, error);
        if (!shape)
            return NULL;
        /* A shape at the bounds takes several times as long to learn from as a small one. */
        const double cost = 1 + 2 * fmax(shape->flops / most.flops, shape->bytes / most.bytes);
        const double interest = atlas_interest(survey->atlas, shape) / cost;
        if (interest > best_interest) {
            g_clear_pointer(&best, shape_unref);
            best = shape_ref(shape);
            best_interest = interest;
        }
        shape_unref(shape);
    }
    return draw_admitted(survey->site, range, best, error);
}

static Job *add_job(Survey *survey, Source *source, const Task *task, GError **error) {
    Job *job = roster_add(survey->roster, task, error);
    if (job)
        atlas_add(survey->atlas, job);
    source->shapes++;
    survey->shapes++;
    return job;
}

static gboolean draw(Survey *survey, Source *source, GError **error) {
    g_autoptr(GError) refusal = NULL;
    g_autoptr(Shape) shape = choose_shape(survey, source->item->range, &refusal);
    const Task *task =
        shape && atlas_interest(survey->atlas, shape) > 0
            ? plan_add_drawn(survey->plan, survey->site, source->item, shape, &refusal)
            : NULL;
    if (!task) {
        const gboolean is_lost =
            refusal && refusal->domain == WORKER_ERROR && refusal->code != WORKER_ERROR_PROBLEM;
        source->refusals += is_lost ? MOST_REFUSALS : 1;
        if (refusal)
            progress_log(survey->site->shared.progress, "not drawn: %s", refusal->message);
        return TRUE;
    }
    survey->draws++;
    Job *job = add_job(survey, source, task, error);
    if (!job || !roster_attend(survey->roster, job, visit, survey, error))
        return FALSE;
    /* Where --params rules out every visitor, or none works, only a search can find a winner. */
    if (job->record && !job_winner(job) &&
        !roster_attend(survey->roster, job, search, survey, error))
        return FALSE;
    source->refusals = job_winner(job) ? 0 : source->refusals + MOST_REFUSALS / 4;
    return !job_winner(job) || add_baseline(survey, task, error);
}

/* ---- The order of the steps ---- */

gboolean survey_begin(Survey *survey, double seconds, GError **error) {
    survey->expected = seconds;
    const GPtrArray *jobs = roster_jobs(survey->roster);
    for (guint i = 0; i < jobs->len; i++) {
        Job *job = jobs->pdata[i];
        const Task *task = job->task;
        if (task->site == survey->site && task->shape->op == survey->op &&
            task->kind != TASK_BASELINE)
            atlas_add(survey->atlas, job);
    }
    for (guint i = 0; i < survey->plan->drawn->len; i++) {
        const Task *task = survey->plan->drawn->pdata[i];
        for (guint at = 0; task->site == survey->site && at < survey->sources->len; at++) {
            Source *source = &g_array_index(survey->sources, Source, at);
            if (task->item->range != source->item->range)
                continue;
            Job *job = add_job(survey, source, task, error);
            if (!job || !roster_attend(survey->roster, job, open_job, survey, error))
                return FALSE;
        }
    }
    /* A run that resumes with the same seed draws other shapes. */
    g_rand_set_seed(survey->random, (guint32)survey->site->shared.options->seed ^
                                        (g_str_hash(survey->op->name) + (guint32)survey->shapes));
    return TRUE;
}

static Job *next_to_search(const Survey *survey) {
    const SessionOptions *options = survey->site->shared.options;
    const int fruitless = survey->searches - survey->searches_at_gain;
    const gboolean has_stalled = !options->budget && !options->evaluations &&
                                 fruitless >= MAX(PATIENCE, survey->searches_at_gain);
    return has_stalled ? NULL : atlas_neediest(survey->atlas);
}

/* Half of the shapes are left for when the winners are known. */
static gboolean may_draw_early(const Survey *survey) {
    const int drawn = survey->site->shared.options->draws >= 0 ? survey->draws : survey->shapes;
    return next_source(survey) && drawn < draws_left(survey);
}

gboolean survey_can_go_on(const Survey *survey) {
    return may_draw_early(survey) || next_to_search(survey);
}

gboolean survey_take_turn(Survey *survey, double limit, GError **error) {
    const double start = now(survey);
    const gboolean is_due = survey->shapes < 2 * (int)survey->sources->len + 2 ||
                            survey->drawing <= DRAWING_SHARE * survey_seconds_spent(survey);
    Job *job = is_due && may_draw_early(survey) ? NULL : next_to_search(survey);
    survey->limit = limit;
    survey->searches += job != NULL;
    const gboolean ok = job ? roster_attend(survey->roster, job, search, survey, error)
                            : draw(survey, next_source(survey), error);
    *(job ? &survey->searching : &survey->drawing) += now(survey) - start;
    return ok;
}

static gboolean visit_all(Survey *survey, Step *step, double until, GError **error) {
    const GPtrArray *jobs = atlas_jobs(survey->atlas);
    for (guint i = 0; i < jobs->len && !budget_past(survey->site->shared.budget, until); i++) {
        Job *job = jobs->pdata[i];
        if ((job_winner(job) || job->task->kind == TASK_DRAWN) &&
            !roster_attend(survey->roster, job, step, survey, error))
            return FALSE;
    }
    return TRUE;
}

gboolean survey_close(Survey *survey, double until, GError **error) {
    Budget *budget = survey->site->shared.budget;
    const double seconds = until - now(survey);
    survey->limit = until - 0.3 * seconds;
    if (!visit_all(survey, visit, until - 0.6 * seconds, error))
        return FALSE;
    survey->is_closing = TRUE;
    while (!budget_past(budget, survey->limit) && next_source(survey))
        if (!draw(survey, next_source(survey), error))
            return FALSE;
    return visit_all(survey, review, until - 0.12 * seconds, error) &&
           regret_estimate(survey->roster, atlas_jobs(survey->atlas), error);
}
