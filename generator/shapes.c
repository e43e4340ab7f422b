#include "generator/interpreter.h"

Shape *shape_ref(Shape *shape) {
    return g_rc_box_acquire(shape);
}

static void shape_clear(void *data) {
    Shape *shape = data;
    g_free(shape->text);
    g_free(shape->choices);
    g_free(shape->signature);
    json_decref(shape->fields);
}

void shape_unref(Shape *shape) {
    g_rc_box_release_full(shape, shape_clear);
}

void *interpreter_read_shape(json_t *record, const void *op) {
    Shape *shape = g_rc_box_new0(Shape);
    shape->op = op;
    shape->text = g_strdup(member_text(record, "text"));
    shape->choices = g_strdup(member_text(record, "choices"));
    shape->signature = g_strdup(member_text(record, "signature"));
    shape->fields = member_object(record, "fields");
    for (size_t i = 0; i < SHAPE_MAX_FIELDS; i++)
        shape->values[i] = json_integer_value(json_array_get(json_object_get(record, "values"), i));
    shape->flops = json_number_value(json_object_get(record, "flops"));
    shape->bytes = json_number_value(json_object_get(record, "bytes"));
    shape->pattern = (int)json_integer_value(json_object_get(record, "pattern"));
    json_t *shares = json_object_get(record, "shares");
    shape->is_edge = shares != NULL;
    shape->is_tentative = json_is_true(json_object_get(record, "is_tentative"));
    for (size_t i = 0; i < SHAPE_MAX_TENSORS; i++)
        shape->shares[i] = (int)json_integer_value(json_array_get(shares, i));
    return shape;
}

static Shape *one_shape(Generator *generator, const Op *op, const char *module,
                        const char *function, json_t *arguments, GError **error) {
    json_auto_t *record = generator_call(generator, module, function, arguments, error);
    return record ? interpreter_read_shape(record, op) : NULL;
}

static GPtrArray *many_shapes(Generator *generator, const Op *op, const char *module,
                              const char *function, json_t *arguments, GError **error) {
    return interpreter_collect(generator_call(generator, module, function, arguments, error),
                               interpreter_read_shape, op, (GDestroyNotify)shape_unref);
}

Shape *generator_shape(Generator *generator, const Op *op, const char *text, GError **error) {
    return one_shape(generator, op, "shapes", "parse", json_pack("[ss?]", op->name, text), error);
}

Shape *generator_op_shape(Generator *generator, const char *name, const char *text,
                          GError **error) {
    const Op *op = generator_op(generator, name, error);
    return op ? generator_shape(generator, op, text, error) : NULL;
}

Shape *generator_probe_shape(Generator *generator, const Shape *shape, json_t *device,
                             GError **error) {
    return one_shape(generator, shape->op, "multiples", "probe",
                     json_pack("[sOO]", shape->op->name, shape->fields, device), error);
}

GPtrArray *generator_default_shapes(Generator *generator, const Op *op, GError **error) {
    return many_shapes(generator, op, "shapes", "defaults", json_pack("[s]", op->name), error);
}

GPtrArray *generator_choice_shapes(Generator *generator, const Op *op, GError **error) {
    return many_shapes(generator, op, "shapes", "samples", json_pack("[s]", op->name), error);
}

GPtrArray *generator_call_shapes(Generator *generator, const Shape *shape, GError **error) {
    return many_shapes(generator, shape->op, "shapes", "calls",
                       json_pack("[sO]", shape->op->name, shape->fields), error);
}

GPtrArray *generator_edge_shapes(Generator *generator, const Shape *shape, GError **error) {
    return many_shapes(generator, shape->op, "edges", "of_op",
                       json_pack("[sO]", shape->op->name, shape->fields), error);
}

GPtrArray *generator_tile_edges(Generator *generator, const Shape *shape, const Variant *variant,
                                GError **error) {
    return many_shapes(
        generator, shape->op, "edges", "of_variant",
        json_pack("[sOOO]", shape->op->name, shape->fields, variant->params, variant->multiples),
        error);
}

GPtrArray *generator_shape_edges(Generator *generator, const Shape *shape, const Variant *variant,
                                 GError **error) {
    return many_shapes(generator, shape->op, "edges", "of_shape",
                       json_pack("[sOO]", shape->op->name, shape->fields, variant->multiples),
                       error);
}

GPtrArray *generator_reach(Generator *generator, const Shape *shape, json_t *device,
                           const Variant *variant, GError **error) {
    json_t *arguments =
        json_pack("[sOO{sssOsO}]", shape->op->name, shape->fields, device, "template",
                  variant->template_name, "params", variant->params, "choices", variant->choices);
    return many_shapes(generator, shape->op, "variants", "reach", arguments, error);
}
