/* The worker against each Mali driver's answers and faults, as the test driver gives them. */
#include "runtime/header/os/system.h"
#include "runtime/machine/json.h"
#include "runtime/server/records.h"
#include "tests/support/process.h"
#include "tests/support/toy.h"

#include <criterion/criterion.h>
#include <glib/gstdio.h>

TestSuite(driver, .init = toy_enter, .fini = toy_leave);

#define FAULTY(name) toy_opencl("/* FAULT(" name ") */" TOY_KERNEL, 64)
#define SOUND toy_opencl(TOY_KERNEL, 64)

static gboolean has_feature(json_t *device, const char *name) {
    const Facts facts = facts_from_json(device);
    return g_strv_contains(facts.features, name);
}

Test(driver, each_driver_gives_its_facts) {
    static const struct {
        const char *driver, *name;
        int max_group, subgroup_size;
        gboolean arm_dot, khronos_dot, shuffle;
    } expected[] = {{"g6p0", "Mali-LODX r0p0", 1024, 16, TRUE, FALSE, FALSE},
                    {"g13p0", "Mali-G610 r0p0", 1024, 16, TRUE, TRUE, TRUE},
                    {"rusticl", "Mali-G610 (Panfrost)", 256, 0, FALSE, TRUE, FALSE}};
    for (size_t i = 0; i < G_N_ELEMENTS(expected); i++) {
        toy_use_mali(expected[i].driver, "exit");
        g_autoptr(Worker) worker = toy_worker((WorkerOptions){0}, NULL);
        json_t *device = toy_device(worker, "opencl");
        cr_assert_str_eq(member_text(device, "name"), expected[i].name);
        cr_assert_str_eq(member_text(device, "type"), "gpu");
        cr_assert_eq(member_integer(device, "max_group"), expected[i].max_group);
        cr_assert_eq(member_integer(device, "subgroup_size"), expected[i].subgroup_size);
        cr_assert(member_flag(device, "shared_memory") && !member_flag(device, "fp64"));
        cr_assert_eq(has_feature(device, "cl_arm_integer_dot_product_accumulate_int8"),
                     expected[i].arm_dot);
        cr_assert_eq(has_feature(device, "cl_khr_integer_dot_product"), expected[i].khronos_dot);
        cr_assert_eq(has_feature(device, "cl_khr_subgroup_shuffle"), expected[i].shuffle);
    }
    cr_assert(strstr(toy_notices(), "arm_release_ver"));
}

Test(driver, an_extension_that_is_only_listed_is_not_a_feature) {
    toy_use_mali("rusticl", "no-dot");
    g_autoptr(Worker) worker = toy_worker((WorkerOptions){0}, NULL);
    cr_assert_not(has_feature(toy_device(worker, "opencl"), "cl_khr_integer_dot_product"));
}

Test(driver, extensions_are_tried_only_on_the_device_that_is_named) {
    toy_use_mali("rusticl", "no-dot");
    g_autoptr(Worker) worker = toy_worker((WorkerOptions){0}, NULL);
    for (int index = -1; index <= 1; index++) {
        json_auto_t *listing = worker_devices_trying(worker, index, NULL);
        json_t *device = json_array_get(json_object_get(listing, "devices"), 1);
        cr_assert_eq(has_feature(device, "cl_khr_integer_dot_product"), index != 0);
    }
}

Test(driver, scheduling_controls_go_only_to_a_driver_with_their_bits) {
    for (int has_bits = 0; has_bits <= 1; has_bits++) {
        toy_use_mali("g6p0", has_bits ? "" : "no-scheduling");
        g_autoptr(Worker) worker = toy_worker((WorkerOptions){0}, "opencl");
        json_t *device = toy_device(worker, "opencl");
        cr_assert_eq(member_flag(device, "register_allocation"), has_bits);
        cr_assert_eq(member_flag(device, "group_batching"), has_bits);
        WorkerVariant variant = has_bits ? FAULTY("scheduled") : SOUND;
        g_autoptr(GString) text = g_string_new(variant.text);
        cr_assert(g_string_replace(text, "{group, 1}, n}", "{group, 1}, n, {32, 4}}", 1));
        variant.text = text->str;
        toy_expect(worker, variant, VERDICT_OK, "");
    }
}

Test(driver, each_fault_costs_only_its_variant) {
    toy_use_mali("g6p0", "exit");
    g_autoptr(Worker) worker = toy_worker((WorkerOptions){0}, "opencl");
    const struct {
        WorkerVariant variant;
        Verdict verdict;
        const char *words;
    } cases[] = {{FAULTY("heavy"), VERDICT_LAUNCH, "error -5"},
                 {FAULTY("narrow"), VERDICT_LAUNCH, "error -54"},
                 {FAULTY("compile-crash"), VERDICT_CRASH, "Aborted while building"},
                 {FAULTY("dead"), VERDICT_WRONG, "y[0]"},
                 {toy_opencl("y[i] = (double)i / n;", 64), VERDICT_COMPILE, "no_fp64"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        toy_expect(worker, cases[i].variant, cases[i].verdict, cases[i].words);
        toy_expect(worker, SOUND, VERDICT_OK, "");
    }
}

Test(driver, building_and_running_have_their_own_deadlines) {
    toy_use_mali("rusticl", "");
    g_autoptr(Worker) runs = toy_worker((WorkerOptions){.run_timeout = 1}, "opencl");
    toy_expect(runs, FAULTY("hang"), VERDICT_TIMEOUT, "no answer in 1 s while running");
    g_autoptr(Worker) builds = toy_worker((WorkerOptions){.compile_timeout = 4}, "opencl");
    toy_expect(builds, FAULTY("compile-hang"), VERDICT_TIMEOUT, "no answer in 4 s while building");
}

static gboolean mend_after_a_wait(G_GNUC_UNUSED void *data) {
    if (strstr(toy_notices(), "waiting to try again"))
        g_unlink("wedged");
    return TRUE;
}

Test(driver, a_device_that_comes_back_blames_only_what_wedges_it) {
    toy_use_mali("rusticl", "");
    g_setenv("MALI_TEST_WEDGE", "wedged", TRUE);
    g_autoptr(Worker) worker = toy_worker((WorkerOptions){.waiting = mend_after_a_wait}, "opencl");
    write_file("wedged", "");
    toy_expect(worker, SOUND, VERDICT_OK, "");
    cr_assert(strstr(toy_notices(), "known-good kernel fails"));
    toy_expect(worker, FAULTY("wedge"), VERDICT_WRONG, "");
    toy_expect(worker, SOUND, VERDICT_OK, "");
}

Test(driver, a_device_that_stays_dead_blames_no_variant) {
    toy_use_mali("rusticl", "");
    g_setenv("MALI_TEST_WEDGE", "wedged", TRUE);
    g_autoptr(Worker) worker = toy_worker((WorkerOptions){.patience = 0.5}, "opencl");
    write_file("wedged", "");
    const WorkerProblem problem = toy_problem(100);
    const WorkerVariant variant = SOUND;
    g_auto(WorkerResult) result = {0};
    g_autoptr(GError) error = NULL;
    cr_assert_not(worker_measure(worker, &problem, &variant, &(WorkerEffort){0}, &result, &error));
    cr_assert(g_error_matches(error, WORKER_ERROR, WORKER_ERROR_DEVICE));
    cr_assert(strstr(error->message, "No variant is blamed"), "%s", error->message);
}

Test(driver, long_launches_are_stopped_while_they_are_small) {
    toy_use_mali("rusticl", "");
    g_autoptr(Worker) worker = toy_worker((WorkerOptions){0}, "opencl");
    const WorkerProblem problem = toy_problem(100);
    WorkerVariant variant = FAULTY("crawl");
    /* It claims the work of one full launch, over a hundred groups. */
    g_autoptr(GString) text = g_string_new(variant.text);
    cr_assert(g_string_replace(text, "{group, 1}, n}", "{group, 1}, 2e9}", 1));
    cr_assert(g_string_replace(text, "group = 64", "group = 1", 1));
    variant.text = text->str;
    g_auto(WorkerResult) result = {0};
    cr_assert(
        worker_measure(worker, &problem, &variant, &(WorkerEffort){.slow_ms = 1e5}, &result, NULL));
    cr_assert_eq(result.verdict, VERDICT_SLOW, "%s", result.log);
    cr_assert(strstr(result.log, "hopeless"), "%s", result.log);
}

Test(driver, a_runner_that_leaks_is_replaced) {
    toy_use_mali("rusticl", "leak");
    g_autoptr(Worker) worker = toy_worker((WorkerOptions){0}, "opencl");
    const WorkerProblem problem = toy_problem(100);
    const WorkerVariant variant = SOUND;
    /* A new runner shows in having to prepare again. Each round leaks 16 MiB or more. */
    double first = 0;
    for (int round = 0; round < 60; round++) {
        g_auto(WorkerResult) result = {0};
        cr_assert(worker_measure(worker, &problem, &variant,
                                 &(WorkerEffort){.budget_ms = 1, .min_samples = 64}, &result,
                                 NULL));
        cr_assert_eq(result.verdict, VERDICT_OK, "%s", result.log);
        if (round && result.prepare_ms != first)
            return;
        first = result.prepare_ms;
    }
    cr_assert_fail("one runner served throughout");
}

Test(driver, libmali_gets_its_builds_as_binaries) {
    toy_use_mali("g6p0", "");
    g_setenv("MALI_TEST_BUILDS", "builds", TRUE);
    g_autoptr(Worker) worker = toy_worker((WorkerOptions){0}, "opencl");
    write_file("builds", "");
    const WorkerProblem problem = toy_problem(100), probe = toy_problem(3);
    const WorkerVariant variants[] = {FAULTY("compile-crash"), SOUND, FAULTY("none")};
    cr_assert(worker_prebuild(worker, &problem, &probe, variants, 3, NULL));
    if (worker_builders(worker) < 2)
        cr_skip_test("this machine has room for one builder");
    cr_assert_str_eq(shell_ok("wc -l <builds"), "2");
    toy_expect(worker, variants[1], VERDICT_OK, "");
    toy_expect(worker, variants[2], VERDICT_OK, "");
    cr_assert_str_eq(shell_ok("wc -l <builds"), "2");
}

Test(driver, prebuilding_fills_the_cache_and_launches_nothing_on_a_gpu) {
    if (tuned_cpu_threads() < 2)
        cr_skip_test("one core builds nothing ahead");
    toy_use_mali("rusticl", "");
    g_setenv("MALI_TEST_WEDGE", "wedged", TRUE);
    g_unsetenv("POCL_CACHE_DIR");
    g_autoptr(Worker) worker = toy_worker((WorkerOptions){0}, "opencl");
    const char *count = "find tmp -name program.bc | wc -l";
    const gint64 before = g_ascii_strtoll(shell_ok("%s", count), NULL, 10);
    const WorkerProblem problem = toy_problem(100), probe = toy_problem(3);
    const WorkerVariant variants[] = {FAULTY("wedge"), SOUND, FAULTY("compile-crash")};
    cr_assert(worker_prebuild(worker, &problem, &probe, variants, 3, NULL));
    const gint64 after = g_ascii_strtoll(shell_ok("%s", count), NULL, 10);
    cr_assert_gt(after, before);
    cr_assert_not(g_file_test("wedged", G_FILE_TEST_EXISTS));
    toy_expect(worker, SOUND, VERDICT_OK, "");
    cr_assert_eq(g_ascii_strtoll(shell_ok("%s", count), NULL, 10), after);
}
