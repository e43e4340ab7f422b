#include "tuner/session/atlas.h"

#include <stdbool.h>

enum { NEIGHBOURS = 3 };
#define AS_GOOD 1.05        /* of the winner's time */
#define COVERED 0.3         /* what a shape still counts for, once a chosen winner is good there */
#define BUILD_MS 400.0      /* about what a new variant costs, beside its calls */
#define CALLS_PER_VARIANT 5 /* to verify and time one */
#define BRIEF_SEARCH 8.0    /* variants */

/* A shape as a point. A choice has its code. */
typedef struct {
    const Shape *shape;
    double at[SHAPE_MAX_FIELDS];
} Place;

/* A job that has a winner. */
typedef struct {
    Job *job;
    Place place;
    const Candidate *winner;
} Sample;

struct Atlas {
    GPtrArray *jobs;
};

Atlas *atlas_new(void) {
    return g_memdup2(&(Atlas){g_ptr_array_new()}, sizeof(Atlas));
}

void atlas_free(Atlas *atlas) {
    g_ptr_array_unref(atlas->jobs);
    g_free(atlas);
}

void atlas_add(Atlas *atlas, Job *job) {
    g_ptr_array_add(atlas->jobs, job);
}

const GPtrArray *atlas_jobs(const Atlas *atlas) {
    return atlas->jobs;
}

/* As in the rule, 1 and 8 are further apart than 1024 and 8192. A unit is a factor of two at about
 * 500. */
static Place place_of(const Shape *shape) {
    Place place = {shape, {0}};
    for (size_t i = 0; i < shape->op->field_count; i++) {
        const double value = (double)shape->values[i];
        place.at[i] = shape->op->fields[i].choices ? value : 6 * sqrt(log2(value + 1));
    }
    return place;
}

/* The mean difference of the sizes, and one more for each choice that differs. */
static double distance(const Place *a, const Place *b) {
    const Op *op = a->shape->op;
    double sum = 0, sizes = 0, choices = 0;
    for (size_t i = 0; i < op->field_count; i++) {
        if (op->fields[i].choices) {
            choices += a->at[i] != b->at[i];
        } else {
            sum += fabs(a->at[i] - b->at[i]);
            sizes++;
        }
    }
    return sum / MAX(sizes, 1) + choices;
}

static double closeness(const Place *a, const Place *b) {
    const double apart = distance(a, b);
    return 1 / (1 + apart * apart);
}

static GArray *samples_of(const Atlas *atlas) {
    GArray *samples = g_array_new(FALSE, FALSE, sizeof(Sample));
    for (guint i = 0; i < atlas->jobs->len; i++) {
        Job *job = atlas->jobs->pdata[i];
        const Sample sample = {job, place_of(job->task->shape), job_winner(job)};
        if (sample.winner)
            g_array_append_val(samples, sample);
    }
    return samples;
}

/* A variant's time over the winner's, or NAN if it was never timed there. */
static double loss_at(const Sample *sample, const Variant *variant) {
    return record_time(sample->job->record, variant->hash) / sample->winner->ranked_ms;
}

/* The logarithm of a winner's time over the roofline's. That is the least time of any shape, scaled
 * up to this one's work. Far smaller shapes do not count, as a cache may hold them. */
static double shortfall(const GArray *samples, const Sample *sample) {
    const Shape *own = sample->place.shape;
    double least = sample->winner->ranked_ms;
    for (guint i = 0; i < samples->len; i++) {
        const Sample *other = &g_array_index(samples, Sample, i);
        const Shape *theirs = other->place.shape;
        const double scale = fmax(own->flops / theirs->flops, own->bytes / theirs->bytes);
        if (8 * theirs->bytes >= own->bytes)
            least = fmin(least, fmax(scale, 1) * other->winner->ranked_ms);
    }
    return fmin(log(sample->winner->ranked_ms / least), 2);
}

/* The logarithm of the default's time over the winner's, up to 1, which is also what a default
 * counts for that was too slow to time. */
static double gain(const Sample *sample) {
    const Record *record = sample->job->record;
    const Candidate *fallback = record_labelled(record, "default");
    return fallback ? CLAMP(log(fallback->ranked_ms / sample->winner->ranked_ms), 0, 1)
                    : record_has_label(record, "default");
}

guint atlas_count_winners(const Atlas *atlas) {
    g_autoptr(GHashTable) hashes = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < atlas->jobs->len; i++) {
        const Candidate *winner = job_winner(atlas->jobs->pdata[i]);
        if (winner)
            g_hash_table_add(hashes, winner->variant->hash);
    }
    return g_hash_table_size(hashes);
}

double atlas_flop_rate(const Atlas *atlas) {
    g_autoptr(GArray) samples = samples_of(atlas);
    double rate = 0;
    for (guint i = 0; i < samples->len; i++) {
        const Sample *sample = &g_array_index(samples, Sample, i);
        rate = fmax(rate, sample->place.shape->flops / sample->winner->ranked_ms);
    }
    return rate;
}

/* ---- Where to draw ---- */

static int nearer_first(const void *left, const void *right, void *place) {
    const double a = distance(&((const Sample *)left)->place, place);
    const double b = distance(&((const Sample *)right)->place, place);
    return (a > b) - (a < b);
}

/* The mean logarithm of what some samples' winners lose on each other's shapes. */
static double disagreement(const Sample *samples, guint count) {
    double sum = 0, pairs = 0;
    for (guint i = 0; i < count; i++)
        for (guint other = 0; other < count; other++) {
            const double loss = loss_at(&samples[i], samples[other].winner->variant);
            if (other != i && !isnan(loss)) {
                sum += log(CLAMP(loss, 1, 2));
                pairs++;
            }
        }
    return pairs ? sum / pairs : log(1.2);
}

double atlas_interest(const Atlas *atlas, const Shape *shape) {
    for (guint i = 0; i < atlas->jobs->len; i++)
        if (g_str_equal(((Job *)atlas->jobs->pdata[i])->task->shape->text, shape->text))
            return 0;
    g_autoptr(GArray) samples = samples_of(atlas);
    if (samples->len == 0)
        return 1;
    Place place = place_of(shape);
    g_array_sort_with_data(samples, nearer_first, &place);
    const Sample *nearest = (Sample *)samples->data;
    /* A winner displaces the default only among shapes that have timed both. */
    return sqrt(distance(&nearest->place, &place)) *
           (0.05 + disagreement(nearest, MIN(samples->len, NEIGHBOURS)) + gain(nearest) +
            0.05 * shortfall(samples, nearest));
}

/* ---- Where to search ---- */

Job *atlas_neediest(const Atlas *atlas) {
    g_autoptr(GArray) samples = samples_of(atlas);
    g_autofree double *searched = g_new0(double, samples->len + 1);
    for (guint i = 0; i < samples->len; i++) {
        const Job *job = g_array_index(samples, Sample, i).job;
        /* An earlier run's search shows in its results, of which the first few are visitors. */
        searched[i] = MAX(job_outlook(job).evaluations, job_tally(job).tried - 2 * BRIEF_SEARCH);
    }
    Job *neediest = NULL;
    double most = 0;
    for (guint i = 0; i < samples->len; i++) {
        const Sample *sample = &g_array_index(samples, Sample, i);
        if (sample->job->task->kind != TASK_DRAWN || !job_outlook(sample->job).can_go_on)
            continue;
        /* A search helps the shapes around it too, and less with each one that they have had. */
        double nearby = 0;
        for (guint other = 0; other < samples->len; other++)
            nearby +=
                sqrt(searched[other] / BRIEF_SEARCH) *
                pow(closeness(&sample->place, &g_array_index(samples, Sample, other).place), 2);
        const double cost = BUILD_MS + CALLS_PER_VARIANT * sample->winner->ranked_ms;
        /* Where another shape's winner beats the default, the templates were not made for it. */
        const double room = 0.2 + shortfall(samples, sample) + gain(sample);
        const double need = room / (0.3 + nearby) / cost;
        if (need > most) {
            most = need;
            neediest = sample->job;
        }
    }
    return neediest;
}

/* ---- What to time ---- */

static gboolean accepts(const Variant *variant, const Shape *shape) {
    const char *name;
    json_t *value;
    json_object_foreach (variant->choices, name, value)
        if (!json_equal(value, json_object_get(shape->fields, name)))
            return FALSE;
    return TRUE;
}

static GPtrArray *distinct_winners(const GArray *samples, const Shape *shape, gboolean foreign) {
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    GPtrArray *winners = g_ptr_array_new();
    for (guint i = 0; i < samples->len; i++) {
        Variant *variant = g_array_index(samples, Sample, i).winner->variant;
        if (accepts(variant, shape) != foreign && g_hash_table_add(seen, variant->hash))
            g_ptr_array_add(winners, variant);
    }
    return winners;
}

GPtrArray *atlas_winners(const Atlas *atlas, const Shape *shape, gboolean foreign, guint most) {
    g_autoptr(GArray) samples = samples_of(atlas);
    g_autoptr(GPtrArray) winners = distinct_winners(samples, shape, foreign);
    const guint count = samples->len;
    const Place place = place_of(shape);
    g_autofree double *weights = g_new(double, count + 1);
    g_autofree bool *is_good = g_new(bool, (gsize)count * winners->len + 1);
    for (guint at = 0; at < count; at++) {
        const Sample *sample = &g_array_index(samples, Sample, at);
        weights[at] = closeness(&sample->place, &place);
        for (guint i = 0; i < winners->len; i++)
            is_good[i * count + at] = loss_at(sample, winners->pdata[i]) <= AS_GOOD;
    }
    GPtrArray *chosen = g_ptr_array_new_with_free_func((GDestroyNotify)variant_unref);
    while (chosen->len < MIN(most, winners->len)) {
        guint best = 0;
        double best_gain = -1;
        for (guint i = 0; i < winners->len; i++) {
            double gain = 0;
            for (guint at = 0; at < count; at++)
                gain += is_good[i * count + at] * weights[at];
            if (winners->pdata[i] && gain > best_gain) {
                best_gain = gain;
                best = i;
            }
        }
        for (guint at = 0; at < count; at++)
            weights[at] *= is_good[best * count + at] ? COVERED : 1;
        g_ptr_array_add(chosen, variant_ref(g_steal_pointer(&winners->pdata[best])));
    }
    return chosen;
}
