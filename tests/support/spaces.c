#include "tests/support/spaces.h"

GPtrArray *spaces_new(void) {
    return g_ptr_array_new_with_free_func((GDestroyNotify)space_free);
}

Space *spaces_add(GPtrArray *spaces, const char *template_name, size_t params, size_t values) {
    g_assert(values > 0);
    size_t count = (size_t)round(pow((double)values, (double)params));
    Space *space = g_new(Space, 1);
    *space = (Space){.template_name = g_strdup(template_name),
                     .params = g_new(SpaceParam, params),
                     .param_count = params,
                     .points = g_malloc_n(count, params),
                     .point_count = count,
                     .complete = TRUE,
                     .starts = json_array(),
                     .landmarks = json_object()};
    for (size_t param = 0, stride = 1; param < params; param++, stride *= values) {
        space->params[param] = (SpaceParam){g_strdup_printf("p%zu", param), json_array()};
        for (size_t value = 0; value < values; value++)
            json_array_append_new(space->params[param].values, json_integer(1LL << value));
        for (size_t point = 0; point < count; point++)
            space->points[point * params + param] = (guint8)(point / stride % values);
    }
    g_ptr_array_add(spaces, space);
    return space;
}

double spaces_bowl(const Space *space, size_t point, unsigned seed) {
    double time = 1;
    for (size_t param = 0; param < space->param_count; param++) {
        size_t values = json_array_size(space->params[param].values);
        double best = (double)((seed + param * (seed + 3)) % values);
        double off = space->points[point * space->param_count + param] - best;
        time += off * off / (double)(2 + param);
    }
    return time;
}
