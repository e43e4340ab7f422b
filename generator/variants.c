#include "generator/interpreter.h"

static char *sha256(const char *text) {
    return text ? g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1) : NULL;
}

/* A run holds many variants, and most of their texts more than once. */
static char *shared_text(const char *text) {
    return text ? g_ref_string_new_intern(text) : NULL;
}

/* Copies its arguments and works out the hashes. */
static Variant *variant_new(const Variant *fields) {
    g_autofree char *whole =
        g_strconcat(fields->layout_text ? fields->layout_text : "", fields->text, NULL);
    Variant variant = {
        .op = g_strdup(fields->op),
        .template_name = g_strdup(fields->template_name),
        .backend = g_strdup(fields->backend),
        .params = json_incref(fields->params),
        .text = shared_text(fields->text),
        .hash = sha256(whole),
        .layout_name = g_strdup(fields->layout_name),
        .layout_text = shared_text(fields->layout_text),
        .layout_hash = sha256(fields->layout_text),
        .located = shared_text(fields->located ? fields->located : fields->text),
        .located_layout =
            shared_text(fields->located_layout ? fields->located_layout : fields->layout_text),
        .arithmetic = g_strdup(fields->arithmetic),
        .traffic = fields->traffic,
        .arch = g_strdup(fields->arch),
        .features = fields->features ? g_strdupv(fields->features) : g_new0(char *, 1),
    };
    return g_rc_box_dup(sizeof variant, &variant);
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
    g_clear_pointer(&variant->text, g_ref_string_release);
    g_free(variant->hash);
    g_free(variant->layout_name);
    g_clear_pointer(&variant->layout_text, g_ref_string_release);
    g_free(variant->layout_hash);
    g_clear_pointer(&variant->located, g_ref_string_release);
    g_clear_pointer(&variant->located_layout, g_ref_string_release);
    g_free(variant->arithmetic);
    g_free(variant->arch);
    g_strfreev(variant->features);
}

void variant_unref(Variant *variant) {
    g_rc_box_release_full(variant, variant_clear);
}

static void *read_variant(json_t *record, const void *op) {
    json_t *names = json_object_get(record, "features");
    g_autofree const char **features = g_new0(const char *, json_array_size(names) + 1);
    for (size_t i = 0; i < json_array_size(names); i++)
        features[i] = json_string_value(json_array_get(names, i));
    return variant_new(&(Variant){
        .op = (char *)((const Op *)op)->name,
        .template_name = (char *)member_text(record, "template"),
        .backend = (char *)member_text(record, "backend"),
        .params = json_object_get(record, "params"),
        .text = (char *)member_text(record, "text"),
        .layout_name = (char *)member_text(record, "layout_name"),
        .layout_text = (char *)member_text(record, "layout_text"),
        .located = (char *)member_text(record, "located"),
        .located_layout = (char *)member_text(record, "located_layout"),
        .arithmetic = (char *)member_text(record, "arithmetic"),
        .traffic = json_number_value(json_object_get(record, "traffic")),
        .arch = (char *)member_text(record, "arch"),
        .features = (char **)features,
    });
}

Variant *generator_variant(Generator *generator, const Shape *shape, json_t *device,
                           const char *template_name, json_t *params, GError **error) {
    json_t *arguments =
        json_pack("[sOOs?O?]", shape->op->name, shape->fields, device, template_name, params);
    json_auto_t *record = generator_call(generator, "variants", "generate", arguments, error);
    return record ? read_variant(record, shape->op) : NULL;
}

Variant *generator_default_variant(Generator *generator, const Shape *shape, json_t *device,
                                   GError **error) {
    return generator_variant(generator, shape, device, NULL, NULL, error);
}
