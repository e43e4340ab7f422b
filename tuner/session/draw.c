#include "tuner/session/draw.h"

#include "tuner/workload/requests.h"

#include <math.h>

enum { TRIES = 32, COARSEST_ROUNDING = 1024 };
#define MEMORY_SHARE 0.25 /* a worker holds several copies */
#define LEAST_ROOM 8.0    /* for shapes, as a multiple of the least work in a range */

static gint64 fitted(const RangeSize *size, double wanted, gint64 step) {
    const gint64 rounded = (gint64)(wanted / (double)step) * step;
    return CLAMP(rounded < size->least ? rounded + step : rounded, size->least, size->most);
}

static Shape *shape_at(const Site *site, const Range *range, const gint64 *sizes, GError **error) {
    const Op *op = range->least->op;
    g_autoptr(GString) text = g_string_new(range->least->choices);
    for (size_t i = 0; i < op->field_count; i++)
        if (!op->fields[i].choices)
            g_string_append_printf(text, ",%s=%" G_GINT64_FORMAT, op->fields[i].name, sizes[i]);
    return generator_shape(site->shared.generator, op, text->str, error);
}

/* Halves one size, likeliest that which is furthest above its least. Says if there was one. */
static gboolean halve(const Range *range, gint64 *sizes, GRand *random) {
    int chosen = -1;
    double total = 0;
    for (int i = 0; i < SHAPE_MAX_FIELDS; i++) {
        if (sizes[i] <= range->sizes[i].least || !range->sizes[i].step)
            continue;
        const double weight =
            log((double)sizes[i] / (double)range->sizes[i].least) * pow(log((double)sizes[i]), 2);
        total += weight;
        chosen = g_rand_double(random) * total <= weight ? i : chosen;
    }
    if (chosen >= 0)
        sizes[chosen] =
            fitted(&range->sizes[chosen], (double)sizes[chosen] / 2, range->sizes[chosen].step);
    return chosen >= 0;
}

Shape *draw_shape(const Site *site, const Range *range, Work most, GRand *random, GError **error) {
    const double memory = MEMORY_SHARE * (double)site->target->device.memory;
    most.flops = MAX(most.flops, LEAST_ROOM * range->least->flops);
    most.bytes = MAX(MIN(most.bytes, memory), LEAST_ROOM * range->least->bytes);
    gint64 sizes[SHAPE_MAX_FIELDS] = {0};
    g_autoptr(Shape) shape = NULL;
    for (int tries = 0; tries < TRIES && (!shape || shape->bytes > memory); tries++) {
        for (int i = 0; i < SHAPE_MAX_FIELDS; i++) {
            const RangeSize *size = &range->sizes[i];
            if (size->step)
                sizes[i] = fitted(size,
                                  exp(g_rand_double_range(random, log((double)size->least),
                                                          log((double)(size->most + size->step)))),
                                  size->step);
        }
        g_clear_pointer(&shape, shape_unref);
        shape = shape_at(site, range, sizes, NULL);
    }
    /* No shape at all is one that is too large for any memory. */
    while ((!shape || shape->flops > most.flops || shape->bytes > most.bytes) &&
           halve(range, sizes, random)) {
        g_clear_pointer(&shape, shape_unref);
        shape = shape_at(site, range, sizes, NULL);
    }
    return shape ? g_steal_pointer(&shape) : shape_at(site, range, sizes, error);
}

/* Fails only if the site does. The first refusal goes to *refusal. */
static gboolean try_sizes(const Site *site, const Range *range, const gint64 *sizes, Shape **shape,
                          GError **refusal, GError **error) {
    g_autoptr(Shape) tried = shape_at(site, range, sizes, error);
    if (!tried)
        return FALSE;
    const WorkerProblem problem = request_problem(tried, 0);
    g_autoptr(GError) cause = NULL;
    if (worker_admit(site->worker, &problem, &cause))
        *shape = g_steal_pointer(&tried);
    else if (!g_error_matches(cause, WORKER_ERROR, WORKER_ERROR_PROBLEM))
        return g_propagate_error(error, g_steal_pointer(&cause)), FALSE;
    else if (!*refusal)
        *refusal = g_steal_pointer(&cause);
    return TRUE;
}

/* A requirement is C, so only the worker can tell what meets it. Most ask for whole blocks on one
 * axis, some on all, and some for equal sizes. */
Shape *draw_admitted(const Site *site, const Range *range, Shape *shape, GError **error) {
    const int count = (int)shape->op->field_count, all = count, equal = count + 1;
    g_autoptr(GError) refusal = NULL;
    Shape *admitted = NULL;
    gint64 smallest = G_MAXINT64;
    for (int i = 0; i < count; i++)
        if (range->sizes[i].most > range->sizes[i].least)
            smallest = MIN(smallest, shape->values[i]);
    for (gint64 block = 1; block <= COARSEST_ROUNDING; block *= 2) {
        for (int way = 0; way <= equal; way++) {
            gint64 sizes[SHAPE_MAX_FIELDS] = {0};
            for (int i = 0; i < count; i++) {
                const RangeSize *size = &range->sizes[i];
                sizes[i] = size->step && (way == i || way >= all)
                               ? fitted(size, (double)(way == equal ? smallest : shape->values[i]),
                                        block * size->step)
                               : shape->values[i];
            }
            if (!try_sizes(site, range, sizes, &admitted, &refusal, error) || admitted)
                return admitted;
        }
    }
    g_propagate_error(error, g_steal_pointer(&refusal));
    return NULL;
}
