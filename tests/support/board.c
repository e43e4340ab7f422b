#include "tests/support/board.h"

#include "tests/support/process.h"

#define CPU "sys/devices/system/cpu/cpufreq/"
#define THERMAL "sys/class/thermal/"

void board_create(void) {
    static const char *const files[][2] = {
        {"proc/sys/kernel/random/boot_id", "first-boot"},
        {CPU "policy0/scaling_cur_freq", "1800000"},
        {CPU "policy0/scaling_governor", "performance"},
        {CPU "policy4/scaling_cur_freq", "2256000"},
        {CPU "policy4/scaling_governor", "performance"},
        {"sys/class/devfreq/fb000000.gpu/cur_freq", "1000000000"},
        {"sys/class/devfreq/fb000000.gpu/max_freq", "1000000000"},
        {"sys/class/devfreq/fb000000.gpu/available_frequencies",
         "1000000000 800000000 400000000 300000000"},
        {"sys/class/devfreq/fb000000.gpu/governor", "performance"},
        {"sys/class/devfreq/fdab0000.npu/cur_freq", "1100000000"},
        {"sys/class/devfreq/dmc/cur_freq", "2112000000"},
        {"sys/class/devfreq/dmc/governor", "performance"},
        {THERMAL "thermal_zone1/type", "bigcore0-thermal"},
        {THERMAL "thermal_zone1/temp", "51000"},
        {THERMAL "thermal_zone5/type", "gpu-thermal"},
        {THERMAL "thermal_zone5/temp", "45500"},
        {THERMAL "thermal_zone5/trip_point_0_type", "passive"},
        {THERMAL "thermal_zone5/trip_point_0_temp", "75000"},
        {THERMAL "thermal_zone5/trip_point_1_type", "passive"},
        {THERMAL "thermal_zone5/trip_point_1_temp", "85000"},
        {THERMAL "thermal_zone5/trip_point_2_type", "critical"},
        {THERMAL "thermal_zone5/trip_point_2_temp", "115000"},
        {THERMAL "thermal_zone6/type", "npu-thermal"},
        {THERMAL "thermal_zone6/temp", "60000"},
        {THERMAL "cooling_device0/type", "cpufreq-cpu4"},
        {THERMAL "cooling_device0/cur_state", "0"},
        {THERMAL "cooling_device1/type", "devfreq-fb000000.gpu"},
        {THERMAL "cooling_device1/cur_state", "0"},
        {THERMAL "cooling_device2/type", "pwm-fan"},
        {THERMAL "cooling_device2/cur_state", "3"},
        {"sys/bus/platform/devices/fb000000.gpu/uevent", ""},
        {"sys/bus/platform/drivers/mali/fb000000.gpu", ""},
        {"dev/mali0", ""},
        {"lib/firmware/mali_csffw.bin", ""},
        {"usr/lib/aarch64-linux-gnu/libmali.so.1", ""},
        {"etc/OpenCL/vendors/mali.icd", "/usr/lib/aarch64-linux-gnu/libmali.so.1"}};
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        g_autofree char *path = g_build_filename("board", files[i][0], NULL);
        g_autofree char *line = g_strconcat(files[i][1], "\n", NULL);
        write_file(path, line);
    }
    shell_ok("mkdir -p board/sys/firmware/devicetree/base && printf '%s' > "
             "board/sys/firmware/devicetree/base/compatible",
             "xunlong,orangepi-5\\0rockchip,rk3588s\\0");
    g_setenv("TUNE_SYSTEM_ROOT", shell_ok("realpath board"), TRUE);
}
