/* Tries the extensions that kernels rely on, since drivers list some that do not work. */
#include "runtime/measure/listing.h"

/* Each is true in every work-item. `minus_one` is read from memory, so nothing is folded. */
static const struct {
    const char *feature, *test;
} trials[] = {
    {"cl_arm_integer_dot_product_int8", "arm_dot(as_char4(minus_one), (char4)(1, 2, 3, 4)) == -10"},
    {"cl_arm_integer_dot_product_accumulate_int8",
     "arm_dot_acc(as_char4(minus_one), (char4)(1, 2, 3, 4), 3) == -7"},
    {"cl_khr_integer_dot_product", "dot_4x8packed_ss_int(as_uint(minus_one), 0x01020304u) == -10"},
    {"cl_khr_subgroups", "sub_group_reduce_add(minus_one) == -(int)get_sub_group_size()"},
    {"cl_khr_subgroup_shuffle", "sub_group_shuffle_xor(get_sub_group_local_id(), 1) == "
                                "(get_sub_group_local_id() ^ 1)"},
    {"cl_khr_subgroup_ballot",
     "(sub_group_ballot(get_sub_group_local_id() == -minus_one).x) == 2"}};

enum { SUBGROUPS = 1 << 3, ITEMS = 128 };

static void remove_feature(Facts *facts, const char *name) {
    const char **kept = facts->features;
    for (const char **feature = facts->features; *feature; feature++)
        if (!g_str_equal(*feature, name))
            *kept++ = *feature;
    *kept = NULL;
}

static char *write_kernel(unsigned set) {
    GString *source = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(trials); i++)
        if ((set >> i & 1) &&
            (g_str_has_prefix(trials[i].feature, "cl_arm") || 1u << i == SUBGROUPS))
            g_string_append_printf(source, "#pragma OPENCL EXTENSION %s : enable\n",
                                   trials[i].feature);
    g_string_append(source, "__kernel void known_features(__global long *values) {\n"
                            "    const int minus_one = values[get_global_id(0)];\n"
                            "    int right = 1;\n");
    for (size_t i = 0; i < G_N_ELEMENTS(trials); i++)
        if (set >> i & 1)
            g_string_append_printf(source, "    right &= %s;\n", trials[i].test);
    g_string_append_printf(source, "    values[get_global_id(0)] = right * %s;\n}\n",
                           set & SUBGROUPS ? "get_max_sub_group_size()" : "1");
    return g_string_free(source, FALSE);
}

/* 0 unless the set's tests all pass; else the size of a sub-group, or 1 without them. A size that
 * follows the work-group's is of no use to a template. */
static int64_t try_features(tuned_ctx *ctx, const Facts *facts, unsigned set) {
    const char *version = facts->version;
    const char *options = g_str_has_prefix(version, "OpenCL 3")   ? "-cl-std=CL3.0"
                          : g_str_has_prefix(version, "OpenCL 2") ? "-cl-std=CL2.0"
                                                                  : NULL;
    g_autofree char *source = write_kernel(set);
    int64_t values[ITEMS], answer = 0;
    for (size_t group = ITEMS; group >= (set & SUBGROUPS ? ITEMS / 2 : ITEMS); group /= 2) {
        memset(values, 0xff, sizeof values);
        const SmallKernel kernel = {source, set, options, "known_features", group};
        if (run_small_kernel(ctx, &kernel, values, ITEMS) != TUNED_OK)
            return 0;
        answer = answer ? answer : values[0];
        for (int i = 0; i < ITEMS; i++)
            if (values[i] != answer || answer <= 0)
                return 0;
    }
    return answer;
}

void confirm_features(tuned_cl_device_id device, Facts *facts, gboolean may_try,
                      GPtrArray *problems) {
    unsigned listed = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(trials); i++)
        listed |= (unsigned)g_strv_contains(facts->features, trials[i].feature) << i;
    tuned_ctx *ctx = NULL;
    may_try = listed && may_try && tuned_create(&ctx, &(tuned_options){0}) == TUNED_OK &&
              tuned_cl_attach(ctx, device) == TUNED_OK;
    const int64_t together = may_try ? try_features(ctx, facts, listed) : 0;
    facts->was_tried = TRUE;
    for (size_t i = 0; i < G_N_ELEMENTS(trials); i++) {
        if (!(listed >> i & 1))
            continue;
        const unsigned set = 1u << i | (strstr(trials[i].feature, "subgroup") ? SUBGROUPS : 0);
        const int64_t answer = together || !may_try ? together : try_features(ctx, facts, set);
        if (set == SUBGROUPS)
            facts->subgroup_size = answer;
        if (answer)
            continue;
        remove_feature(facts, trials[i].feature);
        g_ptr_array_add(problems, g_strdup_printf(LISTING_BAD_FEATURE "%s on %s", trials[i].feature,
                                                  facts->name));
    }
}
