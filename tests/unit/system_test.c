/* Sensors and the processor's facts, from the files of a mock board. */
#include "runtime/machine/processor.h"
#include "tests/support/board.h"
#include "tests/support/process.h"
#include "tests/support/toy.h"

#include <criterion/criterion.h>
#include <math.h>

TestSuite(system, .init = toy_enter, .fini = toy_leave);

static Sensors read_sensors(Worker *worker) {
    Sensors sensors;
    cr_assert(worker_sensors(worker, &sensors, NULL));
    return sensors;
}

Test(system, sensors_follow_the_selected_device) {
    board_create();
    toy_use_mali("rusticl", "");
    g_autoptr(Worker) cpu = toy_worker((WorkerOptions){0}, "simd");
    g_autoptr(Worker) gpu = toy_worker((WorkerOptions){0}, "opencl");
    cr_assert_str_eq(worker_machine(gpu)->boot_id, "first-boot");
    const Sensors cool = read_sensors(gpu);
    cr_assert(cool.temperature == 45.5 && !cool.throttled);
    cr_assert(cool.cpu_mhz == 2256 && cool.gpu_mhz == 1000 && cool.memory_mhz == 2112);

    write_file("board/sys/class/thermal/thermal_zone5/temp", "80000\n");
    cr_assert_not(read_sensors(gpu).throttled);
    write_file("board/sys/class/thermal/thermal_zone5/temp", "85000\n");
    cr_assert(read_sensors(gpu).throttled && !read_sensors(cpu).throttled);

    write_file("board/sys/class/thermal/cooling_device0/cur_state", "2\n");
    const WorkerProblem problem = toy_problem(10);
    const WorkerVariant variant = toy_simd(TOY_LOOP);
    g_auto(WorkerResult) result = {0};
    cr_assert(worker_measure(cpu, &problem, &variant, &(WorkerEffort){0}, &result, NULL));
    cr_assert(result.sensors.temperature == 51 && result.sensors.throttled);

    shell_ok("rm -r board/sys");
    const Sensors none = read_sensors(cpu);
    cr_assert(isnan(none.temperature) && isnan(none.cpu_mhz) && !none.throttled);
}

/* As on a real RK3588, the two big clusters differ a little, and no cache gives its size. */
static void write_cores(const int *capacities, int count) {
    for (int cpu = 0; cpu < count; cpu++)
        shell_ok(
            "d=board/sys/devices/system/cpu/cpu%d; mkdir -p $d/topology $d/cpufreq; cd $d; "
            "echo %d > cpu_capacity; echo %d > cpufreq/cpuinfo_max_freq; cd topology; "
            "echo %d > core_id; echo 0 > physical_package_id; "
            "echo %x | tee core_cpus > thread_siblings; echo %x | tee package_cpus > core_siblings",
            cpu, capacities[cpu], capacities[cpu] * 2000, cpu, 1 << cpu, (1 << count) - 1);
    shell_ok("echo 0-%d > board/sys/devices/system/cpu/online", count - 1);
}

Test(system, big_and_little_cores_give_core_sets) {
    board_create();
    g_setenv("HWLOC_FSROOT", g_getenv("TUNE_SYSTEM_ROOT"), TRUE);
    g_setenv("HWLOC_COMPONENTS", "linux,stop", TRUE);
    write_cores((const int[]){414, 414, 414, 414, 1002, 1002, 1024, 1024}, 8);
    json_auto_t *facts = processor_facts(), *sets = json_pack("[ss]", "0xff", "0xf0");
    cr_assert(json_equal(json_object_get(facts, "core_sets"), sets), "%s", json_dumps(facts, 0));
    cr_assert_str_eq(member_text(facts, "board"), "xunlong,orangepi-5 rockchip,rk3588s");
    cr_assert_eq(member_integer(facts, "l2"), 0);

    write_cores((const int[]){1002, 1002, 1002, 1002, 1002, 1002, 1024, 1024}, 8);
    json_auto_t *uniform = processor_facts();
    cr_assert_null(json_object_get(uniform, "core_sets"));
}

Test(system, a_processor_held_to_some_features_is_another_device) {
    g_setenv("TUNE_FEATURES", "avx2,neon", TRUE);
    json_auto_t *facts = processor_facts();
    cr_expect_leq(json_array_size(json_object_get(facts, "features")), 1);
    cr_expect(strstr(json_string_value(json_object_get(facts, "name")), " held to "));
    cr_expect_str_empty(json_string_value(json_object_get(facts, "identity")));
}
