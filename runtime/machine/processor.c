#include "runtime/machine/processor.h"

#include "runtime/header/os/system.h"
#include "runtime/machine/system.h"

#include <hwloc.h>
#include <sys/utsname.h>

static hwloc_topology_t load_topology(void) {
    hwloc_topology_t topology;
    if (hwloc_topology_init(&topology) != 0 || hwloc_topology_load(topology) != 0)
        g_error("hwloc cannot read the processor's topology");
    return topology;
}

static hwloc_bitmap_t usable_cpus(hwloc_topology_t topology) {
    hwloc_bitmap_t usable = hwloc_bitmap_dup(hwloc_topology_get_topology_cpuset(topology));
    if (hwloc_topology_is_thissystem(topology))
        hwloc_get_cpubind(topology, usable, HWLOC_CPUBIND_THREAD);
    return usable;
}

static double kind_speed(unsigned count, const struct hwloc_info_s *infos) {
    double capacity = 0, frequency = 0;
    for (unsigned i = 0; i < count; i++) {
        if (g_str_equal(infos[i].name, "LinuxCapacity"))
            capacity = g_ascii_strtod(infos[i].value, NULL);
        if (g_str_equal(infos[i].name, "FrequencyMaxMHz"))
            frequency = g_ascii_strtod(infos[i].value, NULL);
    }
    return capacity ? capacity : frequency;
}

/* Adds the set of each class of cores with all faster ones, widest first, and leaves the fastest
 * class in `fastest`. Clusters of one design differ a little in clock, and count as one class. */
static void add_core_sets(hwloc_topology_t topology, hwloc_const_bitmap_t usable, json_t *sets,
                          hwloc_bitmap_t fastest) {
    hwloc_bitmap_t cores = hwloc_bitmap_alloc();
    guint64 mask = 0;
    double class_speed = 0;
    for (int kind = hwloc_cpukinds_get_nr(topology, 0) - 1; kind >= 0; kind--) {
        unsigned count;
        struct hwloc_info_s *infos;
        hwloc_cpukinds_get_info(topology, (unsigned)kind, cores, NULL, &count, &infos, 0);
        hwloc_bitmap_and(cores, cores, usable);
        if (hwloc_bitmap_iszero(cores))
            continue;
        const double speed = kind_speed(count, infos);
        if (!json_array_size(sets) || speed < 0.85 * class_speed)
            class_speed = speed;
        else
            json_array_remove(sets, 0);
        if (!json_array_size(sets))
            hwloc_bitmap_or(fastest, fastest, cores);
        mask |= hwloc_bitmap_to_ulong(cores);
        json_array_insert_new(sets, 0, json_sprintf("0x%" G_GINT64_MODIFIER "x", mask));
    }
    hwloc_bitmap_free(cores);
}

static json_int_t cache_size(hwloc_topology_t topology, hwloc_obj_type_t type, hwloc_obj_t cpu) {
    hwloc_obj_t cache = cpu ? hwloc_get_ancestor_obj_by_type(topology, type, cpu) : NULL;
    return cache ? (json_int_t)cache->attr->cache.size : 0;
}

static const char *package_info(hwloc_topology_t topology, const char *name) {
    hwloc_obj_t package = hwloc_get_obj_by_type(topology, HWLOC_OBJ_PACKAGE, 0);
    return hwloc_obj_get_info_by_name(package ? package : hwloc_get_root_obj(topology), name);
}

/* The device tree's "compatible" strings, the board's first and the chip's last. */
static char *read_board(void) {
    g_auto(GStrv) paths = system_glob("/sys/firmware/devicetree/base/compatible");
    char *text;
    gsize size;
    if (!paths[0] || !g_file_get_contents(paths[0], &text, &size, NULL))
        return g_strdup("");
    for (gsize i = 0; i < size; i++)
        if (!text[i])
            text[i] = ' ';
    return g_strstrip(text);
}

static json_t *describe_model(hwloc_topology_t topology) {
    struct utsname system;
    uname(&system);
    char identity[TUNED_TEXT_SIZE];
    tuned_cpu_identity(identity);
    json_t *features = json_array();
    const char *only = g_getenv("TUNE_FEATURES");
    g_auto(GStrv) wanted = only && *only ? g_strsplit_set(only, ", ", -1) : NULL;
    g_autoptr(GString) kept = g_string_new(NULL);
    const uint64_t present = tuned_cpu_features();
    for (int i = 0; tuned_cpu_feature(i); i++) {
        if (present >> i & 1 &&
            (!wanted || g_strv_contains((const char *const *)wanted, tuned_cpu_feature(i)))) {
            json_array_append_new(features, json_string(tuned_cpu_feature(i)));
            g_string_append_printf(kept, " %s", tuned_cpu_feature(i));
        }
    }

    /* Arm processors do not name themselves, and under an emulator the name is the host's. */
    g_autofree char *board = read_board();
    const gboolean x86 = g_str_equal(system.machine, "x86_64");
    const char *model = x86 ? package_info(topology, "CPUModel") : NULL;
    const char *vendor = x86 ? package_info(topology, "CPUVendor") : NULL;
    const char *chip = strrchr(board, ' ') ? strrchr(board, ' ') + 1 : board;
    g_autofree char *name = g_strstrip(
        model ? g_strdup(model) : g_strjoin(" ", *chip ? chip : system.machine, identity, NULL));
    /* Held to some of its features, it stands in for other processors, and is no model at all. */
    if (wanted) {
        g_autofree char *whole = name;
        name = g_strconcat(whole, " held to", kept->len ? kept->str : " plain C", NULL);
        identity[0] = '\0';
    }
    return json_pack("{ss so so ss so so so}", "backend", "simd", "name", text_to_json(name),
                     "vendor", text_to_json(vendor ? vendor : ""), "arch", system.machine,
                     "identity", text_to_json(identity), "board", text_to_json(board), "features",
                     features);
}

json_t *processor_facts(void) {
    hwloc_topology_t topology = load_topology();
    hwloc_bitmap_t usable = usable_cpus(topology), fastest = hwloc_bitmap_alloc();
    json_auto_t *sets = json_array();
    add_core_sets(topology, usable, sets, fastest);
    hwloc_obj_t cpu = hwloc_get_obj_inside_cpuset_by_type(
        topology, hwloc_bitmap_iszero(fastest) ? usable : fastest, HWLOC_OBJ_PU, 0);

    json_t *facts = describe_model(topology);
    json_object_update_new(
        facts, json_pack("{sI si sI sI sI}", "memory", (json_int_t)system_memory(), "threads",
                         tuned_cpu_threads(), "l1", cache_size(topology, HWLOC_OBJ_L1CACHE, cpu),
                         "l2", cache_size(topology, HWLOC_OBJ_L2CACHE, cpu), "l3",
                         cache_size(topology, HWLOC_OBJ_L3CACHE, cpu)));
    /* A variant names its cores in 64 bits. */
    if (json_array_size(sets) > 1 && hwloc_bitmap_last(usable) < 64)
        json_object_set(facts, "core_sets", sets);
    hwloc_bitmap_free(fastest);
    hwloc_bitmap_free(usable);
    hwloc_topology_destroy(topology);
    return facts;
}

gint64 processor_cache_bytes(void) {
    hwloc_topology_t topology = load_topology();
    hwloc_bitmap_t usable = usable_cpus(topology);
    gint64 bytes = 0;
    for (hwloc_obj_type_t type = HWLOC_OBJ_L2CACHE; type <= HWLOC_OBJ_L4CACHE; type++)
        for (hwloc_obj_t cache = NULL;
             (cache = hwloc_get_next_obj_covering_cpuset_by_type(topology, usable, type, cache));)
            bytes += (gint64)cache->attr->cache.size;
    hwloc_bitmap_free(usable);
    hwloc_topology_destroy(topology);
    return bytes;
}
