#include "generator/interpreter.h"

Shape *shape_ref(Shape *shape) {
    return g_rc_box_acquire(shape);
}

static void shape_clear(void *data) {
    Shape *shape = data;
    g_free(shape->text);
    json_decref(shape->fields);
}

void shape_unref(Shape *shape) {
    g_rc_box_release_full(shape, shape_clear);
}

static void *read_shape(json_t *record, const void *op) {
    Shape *shape = g_rc_box_new0(Shape);
    shape->op = op;
    shape->text = g_strdup(member_text(record, "text"));
    shape->fields = member_object(record, "fields");
    for (size_t i = 0; i < SHAPE_MAX_FIELDS; i++)
        shape->values[i] = json_integer_value(json_array_get(json_object_get(record, "values"), i));
    shape->flops = json_number_value(json_object_get(record, "flops"));
    shape->bytes = json_number_value(json_object_get(record, "bytes"));
    shape->pattern = (int)json_integer_value(json_object_get(record, "pattern"));
    return shape;
}

static Shape *one_shape(Generator *generator, const Op *op, const char *function, json_t *arguments,
                        GError **error) {
    json_auto_t *record = generator_call(generator, "shapes", function, arguments, error);
    return record ? read_shape(record, op) : NULL;
}

static GPtrArray *many_shapes(Generator *generator, const Op *op, const char *function,
                              json_t *fields, GError **error) {
    json_t *records =
        generator_call(generator, "shapes", function, json_pack("[sO?]", op->name, fields), error);
    return interpreter_collect(records, read_shape, op, (GDestroyNotify)shape_unref);
}

Shape *generator_shape(Generator *generator, const Op *op, const char *text, GError **error) {
    return one_shape(generator, op, "parse", json_pack("[ss?]", op->name, text), error);
}

Shape *generator_probe_shape(Generator *generator, const Shape *shape, GError **error) {
    return one_shape(generator, shape->op, "probe",
                     json_pack("[sO]", shape->op->name, shape->fields), error);
}

GPtrArray *generator_default_shapes(Generator *generator, const Op *op, GError **error) {
    return many_shapes(generator, op, "defaults", NULL, error);
}

GPtrArray *generator_edge_shapes(Generator *generator, const Shape *shape, GError **error) {
    return many_shapes(generator, shape->op, "edges", shape->fields, error);
}

GPtrArray *generator_choice_shapes(Generator *generator, const Op *op, GError **error) {
    return many_shapes(generator, op, "choices", NULL, error);
}
