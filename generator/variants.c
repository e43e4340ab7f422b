#include "generator/interpreter.h"

/* A run holds many variants, and most of their texts more than once. */
static char *shared_text(const char *text) {
    return text ? g_ref_string_new_intern(text) : NULL;
}

Variant *variant_ref(Variant *variant) {
    return g_rc_box_acquire(variant);
}

static void variant_clear(void *data) {
    Variant *variant = data;
    g_free(variant->op);
    g_free(variant->template_name);
    g_free(variant->backend);
    json_decref(variant->params);
    json_decref(variant->choices);
    json_decref(variant->multiples);
    g_clear_pointer(&variant->text, g_ref_string_release);
    g_free(variant->hash);
    g_free(variant->layout_name);
    g_clear_pointer(&variant->layout_text, g_ref_string_release);
    g_free(variant->layout_hash);
    g_clear_pointer(&variant->located, g_ref_string_release);
    g_clear_pointer(&variant->located_layout, g_ref_string_release);
    g_free(variant->arithmetic);
    g_free(variant->arch);
    g_strfreev(variant->layout_extras);
    g_strfreev(variant->features);
}

void variant_unref(Variant *variant) {
    g_rc_box_release_full(variant, variant_clear);
}

static char **texts_of(const json_t *list) {
    char **texts = g_new0(char *, json_array_size(list) + 1);
    for (size_t i = 0; i < json_array_size(list); i++)
        texts[i] = g_strdup(json_string_value(json_array_get(list, i)));
    return texts;
}

static void *read_variant(json_t *record, const void *op) {
    const char *text = member_text(record, "text"), *layout = member_text(record, "layout_text");
    const char *located = member_text(record, "located");
    const char *located_layout = member_text(record, "located_layout");
    Variant variant = {
        .op = g_strdup(((const Op *)op)->name),
        .template_name = g_strdup(member_text(record, "template")),
        .backend = g_strdup(member_text(record, "backend")),
        .params = member_object(record, "params"),
        .choices = member_object(record, "choices"),
        .multiples = member_object(record, "multiples"),
        .text = shared_text(text),
        .hash = g_strdup(member_text(record, "hash")),
        .layout_name = g_strdup(member_text(record, "layout_name")),
        .layout_text = shared_text(layout),
        .layout_hash = g_strdup(member_text(record, "layout_hash")),
        .layout_extras = texts_of(json_object_get(record, "layout_extras")),
        .located = shared_text(located ? located : text),
        .located_layout = shared_text(located_layout ? located_layout : layout),
        .arithmetic = g_strdup(member_text(record, "arithmetic")),
        .traffic = json_number_value(json_object_get(record, "traffic")),
        .arch = g_strdup(member_text(record, "arch")),
        .features = texts_of(json_object_get(record, "features")),
    };
    return g_rc_box_dup(sizeof variant, &variant);
}

static json_t *generate(Generator *generator, const Shape *shape, json_t *device,
                        const char *template_name, json_t *params, GError **error) {
    json_t *arguments =
        json_pack("[sOOs?O?]", shape->op->name, shape->fields, device, template_name, params);
    return generator_call(generator, "variants", "generate", arguments, error);
}

Variant *generator_variant(Generator *generator, const Shape *shape, json_t *device,
                           const char *template_name, json_t *params, GError **error) {
    json_auto_t *record = generate(generator, shape, device, template_name, params, error);
    return record ? read_variant(record, shape->op) : NULL;
}

static void program_free(void *data) {
    Program *program = data;
    g_free(program->name);
    g_free(program->text);
    g_free(program->options);
    g_free(program);
}

static void add_programs(GPtrArray *programs, json_t *records, const char *prefix) {
    size_t index;
    json_t *record;
    json_array_foreach (records, index, record) {
        const Program program = {.name = g_strconcat(prefix, member_text(record, "name"), NULL),
                                 .text = g_strdup(member_text(record, "text")),
                                 .options = g_strdup(member_text(record, "options"))};
        g_ptr_array_add(programs, g_memdup2(&program, sizeof program));
    }
}

/* They are generated again, since a run holds many variants and has no use for these. */
GPtrArray *generator_programs(Generator *generator, const Shape *shape, json_t *device,
                              const Variant *variant, GError **error) {
    json_auto_t *record =
        generate(generator, shape, device, variant->template_name, variant->params, error);
    if (!record)
        return NULL;
    GPtrArray *programs = g_ptr_array_new_with_free_func(program_free);
    add_programs(programs, json_object_get(record, "layout_programs"), "layout_");
    add_programs(programs, json_object_get(record, "programs"), "");
    return programs;
}

Variant *generator_default_variant(Generator *generator, const Shape *shape, json_t *device,
                                   GError **error) {
    return generator_variant(generator, shape, device, NULL, NULL, error);
}

Variant *generator_renew_variant(Generator *generator, const Shape *shape, json_t *device,
                                 const char *template_name, json_t *params, GError **error) {
    json_t *arguments = json_pack("[sOO{sssO}]", shape->op->name, shape->fields, device, "template",
                                  template_name, "params", params);
    json_auto_t *record = generator_call(generator, "variants", "renew", arguments, error);
    return json_is_object(record) ? read_variant(record, shape->op) : NULL;
}

void default_free(Default *fallback) {
    variant_unref(fallback->variant);
    g_ptr_array_unref(fallback->shapes);
    g_free(fallback);
}

Default *generator_read_default(const Op *op, json_t *record) {
    Default *fallback = g_new(Default, 1);
    fallback->variant = read_variant(json_object_get(record, "variant"), op);
    fallback->shapes = interpreter_collect(json_incref(json_object_get(record, "shapes")),
                                           interpreter_read_shape, op, (GDestroyNotify)shape_unref);
    return fallback;
}

static void *read_default(json_t *record, const void *op) {
    return generator_read_default(op, record);
}

GPtrArray *generator_own_defaults(Generator *generator, const Op *op, json_t *device,
                                  json_t *refused, GError **error) {
    json_t *records = generator_call(generator, "defaults", "to_verify",
                                     json_pack("[sOO]", op->name, device, refused), error);
    return interpreter_collect(records, read_default, op, (GDestroyNotify)default_free);
}
