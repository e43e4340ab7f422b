#include "runtime/client/device.h"

#include "runtime/machine/json.h"

Device device_from_facts(json_t *facts) {
    const char *backend = member_text(facts, "backend");
    return (Device){.facts = facts,
                    .backend = backend,
                    .name = member_text(facts, "name"),
                    .is_opencl = g_str_equal(backend, "opencl"),
                    .memory = (gint64)member_number(facts, "memory"),
                    .features = json_object_get(facts, "features"),
                    .threads = (int)member_number(facts, "threads"),
                    .index = (int)member_number(facts, "index"),
                    .compute_units = (int)member_number(facts, "compute_units"),
                    .type = member_text(facts, "type"),
                    .driver = member_text(facts, "driver"),
                    .version = member_text(facts, "version")};
}
