#include "generator/interpreter.h"

static GSList *living_spaces;

void space_free(Space *space) {
    if (space->other_owners-- > 0)
        return;
    living_spaces = g_slist_remove(living_spaces, space);
    for (size_t i = 0; i < space->param_count; i++) {
        g_free(space->params[i].name);
        json_decref(space->params[i].values);
    }
    g_free(space->template_name);
    g_free(space->params);
    g_free(space->points);
    g_free(space->slots);
    json_decref(space->starts);
    json_decref(space->landmarks);
    g_free(space);
}

static gboolean are_equal(const Space *space, const Space *other) {
    gboolean same =
        g_str_equal(space->template_name, other->template_name) &&
        space->param_count == other->param_count && space->point_count == other->point_count &&
        space->complete == other->complete && json_equal(space->starts, other->starts) &&
        json_equal(space->landmarks, other->landmarks);
    for (size_t i = 0; same && i < space->param_count; i++)
        same = g_str_equal(space->params[i].name, other->params[i].name) &&
               json_equal(space->params[i].values, other->params[i].values);
    return same &&
           memcmp(space->points, other->points, space->point_count * space->param_count) == 0;
}

/* Takes over `space`. */
static Space *share(Space *space) {
    for (GSList *link = living_spaces; link; link = link->next) {
        Space *other = link->data;
        if (are_equal(space, other)) {
            space_free(space);
            other->other_owners++;
            return other;
        }
    }
    living_spaces = g_slist_prepend(living_spaces, space);
    return space;
}

json_t *space_params(const Space *space, size_t point) {
    const guint8 *indexes = space->points + point * space->param_count;
    json_t *params = json_object();
    for (size_t i = 0; i < space->param_count; i++)
        json_object_set(params, space->params[i].name,
                        json_array_get(space->params[i].values, indexes[i]));
    return params;
}

gssize space_find(const Space *space, json_t *params) {
    g_autofree guint8 *wanted = g_malloc(space->param_count);
    for (size_t i = 0; i < space->param_count; i++) {
        const SpaceParam *param = &space->params[i];
        json_t *value = json_object_get(params, param->name);
        size_t index = 0;
        while (!json_equal(value, json_array_get(param->values, index)))
            if (++index >= json_array_size(param->values))
                return -1;
        wanted[i] = (guint8)index;
    }
    for (size_t point = 0; point < space->point_count; point++)
        if (!memcmp(space->points + point * space->param_count, wanted, space->param_count))
            return (gssize)point;
    return -1;
}

static void *read_space(json_t *record, const void *unused) {
    (void)unused;
    json_t *params = json_object_get(record, "params"), *points = json_object_get(record, "points");
    Space *space = g_new0(Space, 1);
    space->template_name = g_strdup(member_text(record, "template"));
    space->param_count = json_array_size(params);
    space->params = g_new(SpaceParam, space->param_count);
    for (size_t i = 0; i < space->param_count; i++) {
        json_t *param = json_array_get(params, i);
        space->params[i].name = g_strdup(member_text(param, "name"));
        space->params[i].values = json_incref(json_object_get(param, "values"));
    }
    space->points = g_memdup2(json_string_value(points), json_string_length(points));
    space->point_count = (size_t)json_integer_value(json_object_get(record, "count"));
    space->complete = json_is_true(json_object_get(record, "complete"));
    space->starts = json_incref(json_object_get(record, "starts"));
    space->landmarks = member_object(record, "landmarks");
    return share(space);
}

GPtrArray *generator_spaces(Generator *generator, const Shape *shape, json_t *device,
                            const char *narrow, gboolean every_vocabulary, GError **error) {
    json_t *arguments =
        json_pack("[sOOs?b]", shape->op->name, shape->fields, device, narrow, every_vocabulary);
    json_t *records = generator_call(generator, "candidates", "spaces", arguments, error);
    return interpreter_collect(records, read_space, NULL, (GDestroyNotify)space_free);
}
