#include "generator/interpreter.h"

Range *range_ref(Range *range) {
    return g_rc_box_acquire(range);
}

static void range_clear(void *data) {
    Range *range = data;
    g_free(range->text);
    shape_unref(range->least);
}

void range_unref(Range *range) {
    g_rc_box_release_full(range, range_clear);
}

gboolean range_holds(const Range *range, const Shape *shape) {
    for (size_t i = 0; i < SHAPE_MAX_FIELDS; i++) {
        const RangeSize *size = &range->sizes[i];
        if (size->step && (shape->values[i] < size->least || shape->values[i] > size->most))
            return FALSE;
    }
    return shape->op == range->least->op && g_str_equal(shape->choices, range->least->choices);
}

static void *read_range(json_t *record, const void *op) {
    Range *range = g_rc_box_new0(Range);
    range->text = g_strdup(member_text(record, "text"));
    range->least = interpreter_read_shape(json_object_get(record, "least"), op);
    for (size_t i = 0; i < SHAPE_MAX_FIELDS; i++) {
        const json_t *size = json_array_get(json_object_get(record, "sizes"), i);
        range->sizes[i] = (RangeSize){json_integer_value(json_object_get(size, "least")),
                                      json_integer_value(json_object_get(size, "most")),
                                      json_integer_value(json_object_get(size, "step"))};
    }
    return range;
}

GPtrArray *generator_ranges(Generator *generator, const Op *op, const char *text, GError **error) {
    GPtrArray *ranges = interpreter_collect(
        generator_call(generator, "shapes", "ranges", json_pack("[ss?]", op->name, text), error),
        read_range, op, (GDestroyNotify)range_unref);
    for (guint i = 0; ranges && i < ranges->len; i++)
        ((Range *)ranges->pdata[i])->combinations = (int)ranges->len;
    return ranges;
}
