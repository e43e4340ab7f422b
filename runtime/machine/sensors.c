/* fmax ignores NAN, which stands for a missing sensor. */
#include "runtime/machine/sensors.h"

#include "runtime/machine/system.h"

#include <math.h>

/* Rockchip caps the GPU from 85 C until it is back at 80 C. A cap on a cool one is its owner's. */
enum { COOL_CELSIUS = 70 };

static gboolean type_has(const char *folder, const char *file, const char *const *words) {
    g_autofree char *type = system_text(folder, file);
    for (; *words; words++)
        if (strstr(type, *words))
            return TRUE;
    return FALSE;
}

/* A zone may have a lower passive trip point too, at which its governor only starts watching. */
static double throttling_point(const char *zone) {
    double point = NAN;
    for (int trip = 0;; trip++) {
        g_autofree char *type_file = g_strdup_printf("trip_point_%d_type", trip);
        g_autofree char *type = system_text(zone, type_file);
        if (!*type)
            return point > 0 ? point : NAN;
        g_autofree char *temperature_file = g_strdup_printf("trip_point_%d_temp", trip);
        if (g_str_equal(type, "passive"))
            point = fmax(point, system_number(zone, temperature_file));
    }
}

static double read_temperature(gboolean gpu, gboolean *throttled) {
    static const char *const gpu_types[] = {"gpu", NULL};
    static const char *const cpu_types[] = {"cpu", "core", "soc", "x86_pkg", "k10temp", NULL};
    const char *const *types = gpu ? gpu_types : cpu_types;
    double hottest = NAN;
    g_auto(GStrv) zones = system_glob("/sys/class/thermal/thermal_zone*");
    for (char **zone = zones; *zone; zone++) {
        if (!type_has(*zone, "type", types))
            continue;
        const double temperature = system_number(*zone, "temp");
        hottest = fmax(hottest, temperature);
        *throttled |= temperature >= throttling_point(*zone);
    }
    /* AMD's processors have no thermal zone. */
    g_auto(GStrv) monitors = isnan(hottest) ? system_glob("/sys/class/hwmon/hwmon*") : NULL;
    for (char **monitor = monitors; monitor && *monitor; monitor++)
        if (type_has(*monitor, "name", types))
            hottest = fmax(hottest, system_number(*monitor, "temp1_input"));
    return hottest / 1000;
}

static gboolean clock_is_capped(gboolean gpu) {
    static const char *const gpu_types[] = {".gpu", "thermal-devfreq", NULL};
    static const char *const cpu_types[] = {"cpufreq", "Processor", NULL};
    g_auto(GStrv) coolers = system_glob("/sys/class/thermal/cooling_device*");
    for (char **cooler = coolers; *cooler; cooler++)
        if (type_has(*cooler, "type", gpu ? gpu_types : cpu_types) &&
            system_number(*cooler, "cur_state") > 0)
            return TRUE;
    return FALSE;
}

static double highest_clock(const char *pattern, const char *file, double per_mhz) {
    double highest = NAN;
    g_auto(GStrv) folders = system_glob(pattern);
    for (char **folder = folders; *folder; folder++)
        highest = fmax(highest, system_number(*folder, file));
    return highest / per_mhz;
}

double sensors_gpu_mhz(void) {
    return highest_clock(SYSTEM_GPU_CLOCKS, "cur_freq", 1e6);
}

double sensors_gpu_allowed_mhz(void) {
    return highest_clock(SYSTEM_GPU_CLOCKS, "max_freq", 1e6);
}

double sensors_gpu_top_mhz(void) {
    double top = NAN;
    g_auto(GStrv) folders = system_glob(SYSTEM_GPU_CLOCKS);
    for (char **folder = folders; *folder; folder++) {
        g_autofree char *text = system_text(*folder, "available_frequencies");
        g_auto(GStrv) clocks = g_strsplit(text, " ", -1);
        for (char **clock = clocks; *clock; clock++)
            top = fmax(top, g_ascii_strtod(*clock, NULL));
    }
    return top / 1e6;
}

gboolean clocks_agree(double mhz, double other_mhz) {
    return fabs(mhz - other_mhz) <= 0.02 * fmax(mhz, other_mhz);
}

Sensors sensors_read(gboolean gpu) {
    Sensors sensors;
    /* Clocks first: they fall as soon as the work ends. */
    sensors.cpu_mhz = highest_clock(SYSTEM_CPU_CLOCKS, "scaling_cur_freq", 1e3);
    sensors.gpu_mhz = sensors_gpu_mhz();
    sensors.memory_mhz = highest_clock(SYSTEM_MEMORY_CLOCKS, "cur_freq", 1e6);
    sensors.throttled = clock_is_capped(gpu);
    sensors.temperature = read_temperature(gpu, &sensors.throttled);
    /* Rockchip's cap goes through no cooling device. */
    sensors.throttled |= gpu && !(sensors.temperature < COOL_CELSIUS) &&
                         sensors_gpu_allowed_mhz() < sensors_gpu_top_mhz();
    return sensors;
}
