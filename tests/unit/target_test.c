#include "tuner/workload/target.h"

#include <criterion/criterion.h>

/* The name of the device that a profile picks, or "" for none. */
static const char *resolve(const char *profile, const char *devices) {
    g_autoptr(Generator) generator = generator_new(NULL, NULL);
    g_autofree char *text = g_strdelimit(g_strdup(devices), "'", '"');
    json_auto_t *device =
        generator_call(generator, "targets", "resolve",
                       json_pack("[so]", profile, json_loads(text, 0, NULL)), NULL);
    cr_assert(device);
    return json_is_null(device)
               ? ""
               : g_intern_string(json_string_value(json_object_get(device, "name")));
}

#define POCL "{'backend': 'opencl', 'index': 0, 'type': 'cpu', 'name': 'pthread'}"

Test(target, mali_matches_under_every_driver_and_no_other_mali_does) {
    const char *const names[] = {"Mali-LODX r0p0",       "Mali-G610 r0p0",
                                 "Mali-G610 (Panfrost)", "Mali-G610 MC4 (Panfrost)",
                                 "Mali-G52 r1p0",        "Mali-G710"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *devices = g_strdup_printf(
            "[" POCL ", {'backend': 'opencl', 'index': 1, 'type': 'gpu', 'name': '%s'}]", names[i]);
        cr_expect_str_eq(resolve("mali-g610", devices), i < 4 ? names[i] : "");
        cr_expect_str_eq(resolve("opencl", devices), names[i]);
        cr_expect_str_eq(resolve("opencl:0", devices), "pthread");
        cr_expect_str_eq(resolve("nvidia", devices), "");
    }
}

Test(target, a_processor_matches_by_its_board) {
    cr_expect_str_eq(resolve("rk3588-cpu", "[{'backend': 'simd', 'name': 'A76', "
                                           "'board': 'xunlong,orangepi-5 rockchip,rk3588s'}]"),
                     "A76");
    cr_expect_str_eq(resolve("rk3588-cpu", "[{'backend': 'simd', 'name': 'A76', "
                                           "'board': 'raspberrypi,5-model-b brcm,bcm2712'}]"),
                     "");
}

Test(target, the_shapes_for_an_rk3588_are_valid_and_fit_it) {
    g_autoptr(Generator) generator = generator_new(NULL, NULL);
    g_autoptr(GPtrArray) ops = generator_ops(generator, NULL);
    g_autoptr(Profile) profile = target_profile(generator, "rk3588-cpu", NULL);
    for (guint i = 0; i < ops->len; i++) {
        g_autoptr(GPtrArray) shapes = target_shapes(generator, profile, ops->pdata[i], NULL);
        cr_assert(shapes && shapes->len > 0);
        for (guint at = 0; at < shapes->len; at++) {
            const Shape *shape = shapes->pdata[at];
            cr_expect_leq(shape->bytes, 512 << 20, "%s %s", shape->op->name, shape->text);
        }
    }
}
