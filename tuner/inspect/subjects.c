#include "tuner/inspect/subjects.h"

static void subject_free(void *data) {
    Subject *subject = data;
    shape_unref(subject->shape);
    variant_unref(subject->variant);
    g_free(subject->program);
    g_free(subject);
}

static void unit_free(void *data) {
    Unit *unit = data;
    g_free(unit->text);
    g_free(unit->options);
    g_clear_pointer(&unit->kernels, g_ptr_array_unref);
    g_free(unit->failure);
    g_free(unit);
}

Subjects subjects_empty(Generator *generator, json_t *device) {
    return (Subjects){generator, device, g_ptr_array_new_with_free_func(subject_free),
                      g_ptr_array_new_with_free_func(unit_free)};
}

void subjects_clear(Subjects *subjects) {
    g_ptr_array_unref(subjects->all);
    g_ptr_array_unref(subjects->units);
}

static Unit *find_unit(Subjects *subjects, const char *text, const char *options) {
    for (guint i = 0; i < subjects->units->len; i++) {
        Unit *unit = subjects->units->pdata[i];
        if (g_str_equal(unit->text, text) && g_str_equal(unit->options, options))
            return unit;
    }
    Unit *unit = g_new(Unit, 1);
    *unit = (Unit){.text = g_strdup(text), .options = g_strdup(options)};
    g_ptr_array_add(subjects->units, unit);
    return unit;
}

/* Only `run` is exported, so that what a layout does just once is left out. */
static char *whole_file(const Variant *variant) {
    return g_strconcat(
        "#define TUNED_L(name) layout_##name\n#define TUNED_V(name) variant_##name\n",
        variant->located_layout ? variant->located_layout : "", variant->located,
        "int (*const entry)(tuned_call *) = TUNED_V(run);\n", NULL);
}

static void add(Subjects *subjects, Subject subject, const Program *program) {
    shape_ref(subject.shape);
    variant_ref(subject.variant);
    subject.program = g_strdup(program->name);
    subject.unit = find_unit(subjects, program->text, program->options);
    g_ptr_array_add(subjects->all, g_memdup2(&subject, sizeof subject));
}

gboolean subjects_add(Subjects *subjects, Shape *shape, Variant *variant, gboolean is_default,
                      GError **error) {
    const Subject subject = {.shape = shape, .variant = variant, .is_default = is_default};
    if (g_str_equal(variant->backend, "simd")) {
        g_autofree char *text = whole_file(variant);
        add(subjects, subject, &(Program){.text = text, .options = ""});
        return TRUE;
    }
    g_autoptr(GPtrArray) programs =
        generator_programs(subjects->generator, shape, subjects->device, variant, error);
    for (guint i = 0; programs && i < programs->len; i++)
        add(subjects, subject, programs->pdata[i]);
    return programs != NULL;
}

static gboolean has_variant(const void *subject, const void *hash) {
    return g_str_equal(((const Subject *)subject)->variant->hash, hash);
}

gboolean subjects_add_starts(Subjects *subjects, Shape *shape, const char *narrow, GError **error) {
    g_autoptr(GPtrArray) spaces =
        generator_spaces(subjects->generator, shape, subjects->device, narrow, FALSE, error);
    for (guint i = 0; spaces && i < spaces->len; i++) {
        const Space *space = spaces->pdata[i];
        size_t index;
        json_t *params;
        json_array_foreach (space->starts, index, params) {
            g_autoptr(Variant) variant = generator_variant(
                subjects->generator, shape, subjects->device, space->template_name, params, error);
            if (!variant)
                return FALSE;
            if (!g_ptr_array_find_with_equal_func(subjects->all, variant->hash, has_variant,
                                                  NULL) &&
                !subjects_add(subjects, shape, variant, FALSE, error))
                return FALSE;
        }
    }
    return spaces != NULL;
}
