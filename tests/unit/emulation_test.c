/* Emulated extensions against their definitions. A kernel multiplies only if they are right. */
#include "tests/support/toy.h"

#include <criterion/criterion.h>

TestSuite(emulation, .init = toy_enter, .fini = toy_leave);

#define IF_RIGHT "if (i < n && right) y[i] = w[i] * x[i];"

static Worker *imitating_worker(void) {
    static const char *const features[] = {
        "cl_arm_integer_dot_product_int8", "cl_arm_integer_dot_product_accumulate_int8",
        "cl_khr_integer_dot_product",      "cl_khr_subgroup_ballot",
        "cl_khr_subgroup_shuffle",         "cl_khr_subgroups"};
    json_auto_t *mali =
        json_pack("{si si si si sb s[]}", "max_group", 256, "local_memory", 4096, "compute_units",
                  4, "subgroup_size", 16, "shared_memory", 1, "features");
    for (size_t i = 0; i < G_N_ELEMENTS(features); i++) {
        cr_assert(worker_emulates(features[i]));
        json_array_append_new(json_object_get(mali, "features"), json_string(features[i]));
    }
    Worker *worker = toy_worker((WorkerOptions){0}, NULL);
    cr_assert(worker_select(worker, toy_device(worker, "opencl"), 0, mali, NULL));
    return worker;
}

Test(emulation, dot_products_are_right_on_random_bytes) {
    g_autoptr(Worker) worker = imitating_worker();
    static const char body[] =
        "const uint a = as_uint(w[min(i, n - 1)]), b = as_uint(x[min(i, n - 1)]);\n"
        "int ss = 0, us = 0, uu = 0;\n"
        "for (int shift = 0; shift < 32; shift += 8) {\n"
        "    const int p = a >> shift & 255, q = b >> shift & 255;\n"
        "    ss += ((p ^ 128) - 128) * ((q ^ 128) - 128), us += p * ((q ^ 128) - 128), uu += p * "
        "q;\n"
        "}\n"
        "const int right = arm_dot(as_char4(a), as_char4(b)) == ss &&\n"
        "    arm_dot_acc(as_uchar4(a), as_uchar4(b), 5u) == uu + 5 &&\n"
        "    dot_4x8packed_ss_int(a, b) == ss && dot_4x8packed_us_int(a, b) == us &&\n"
        "    dot_4x8packed_su_int(b, a) == us && dot(as_uchar4(a), as_uchar4(b)) == uu &&\n"
        "    dot_acc_sat_4x8packed_uu_uint(a, b, UINT_MAX) == UINT_MAX &&\n"
        "    dot((float2)(1, 2), (float2)(3, 4)) == 11;\n" IF_RIGHT;
    toy_expect(worker, toy_opencl(body, 16), VERDICT_OK, "");
    toy_expect(worker, toy_opencl("y[i] = arm_dot((char4)1, (uchar4)1);", 16), VERDICT_COMPILE,
               "arm_dot");
}

Test(emulation, sub_groups_may_go_their_own_ways) {
    g_autoptr(Worker) worker = imitating_worker();
    static const char functions[] =
        "/* A brace { in a comment. */\n"
        "static uint lane(void) { return get_sub_group_local_id(); }\n"
        "static int total(void) { return sub_group_reduce_add((int)lane()); }\n"
        "#define TOTAL() total()\n"
        "__attribute__((always_inline)) static int next(int value) {\n"
        "    return sub_group_shuffle(value, (lane() + 1) % 16) + TOTAL();\n"
        "}\n";
    static const char body[] =
        "const int group = get_sub_group_id();\n"
        "int right = get_local_size(0) == 64 && get_local_id(0) == i % 64 && group == i % 64 / "
        "16;\n"
        "for (int turn = 0; turn < group; turn++)\n"
        "    right &= next(i + turn) == i / 16 * 16 + (i + 1) % 16 + turn + 120;\n"
        "right &= sub_group_scan_exclusive_add(2u) == 2 * lane();\n"
        "right &= sub_group_reduce_max((float)i) == i / 16 * 16 + 15;\n"
        "right &= sub_group_ballot(lane() % 4 == 1).x == 0x2222;\n"
        "right &= sub_group_any(lane() == 3) & !sub_group_all(lane());\n" IF_RIGHT;
    const WorkerVariant variant = toy_opencl_after(functions, body, 64);
    toy_expect_checked(worker, variant, VERDICT_OK, "");

    /* So many work-groups run at once that any sharing between them shows. */
    const WorkerProblem large = toy_problem(1 << 20);
    g_auto(WorkerResult) result = {0};
    cr_assert(worker_measure(worker, &large, &variant, &(WorkerEffort){0}, &result, NULL));
    cr_assert_eq(result.verdict, VERDICT_OK, "%s", result.log);
}

Test(emulation, sub_groups_work_beside_barriers_and_within_the_limits) {
    g_autoptr(Worker) worker = imitating_worker();
    static const char body[] = "__local int sums[3];\n"
                               "sums[get_sub_group_id()] = sub_group_reduce_add(1);\n"
                               "barrier(CLK_LOCAL_MEM_FENCE);\n"
                               "const int right = sums[0] == 16 && sums[2] == 8;\n" IF_RIGHT;
    toy_expect(worker, toy_opencl(body, 40), VERDICT_OK, "");
    toy_expect(worker, toy_opencl(TOY_KERNEL, 512), VERDICT_LAUNCH, "allows 256");
    toy_expect(worker, toy_opencl("__local volatile int big[2000]; y[0] = big[i];", 16),
               VERDICT_LAUNCH, "has 4096");
}
