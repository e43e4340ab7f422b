#include "runtime/server/records.h"

static const char *member_interned(const json_t *json, const char *key) {
    return g_intern_string(member_text(json, key));
}

static size_t member_length(const json_t *json, const char *key) {
    return json_array_size(json_object_get(json, key));
}

static json_t *member_item(const json_t *json, const char *key, size_t index) {
    return json_array_get(json_object_get(json, key), index);
}

/* ---- The machine ---- */

Machine machine_from_json(const json_t *json) {
    return (Machine){member_interned(json, "name"), member_interned(json, "boot_id"),
                     member_interned(json, "arch")};
}

json_t *machine_to_json(Machine machine) {
    return json_pack("{so so ss}", "name", text_to_json(machine.name), "boot_id",
                     text_to_json(machine.boot_id), "arch", machine.arch);
}

Facts facts_from_json(json_t *json) {
    Facts facts = {.json = json,
                   .is_opencl = g_str_equal(member_text(json, "backend"), "opencl"),
                   .backend = member_interned(json, "backend"),
                   .name = member_interned(json, "name"),
                   .vendor = member_interned(json, "vendor"),
                   .memory = member_integer(json, "memory"),
                   .threads = (int)member_integer(json, "threads"),
                   .index = (int)member_integer(json, "index"),
                   .platform = member_interned(json, "platform"),
                   .version = member_interned(json, "version"),
                   .driver = member_interned(json, "driver"),
                   .is_gpu = g_str_equal(member_text(json, "type"), "gpu"),
                   .is_cpu = g_str_equal(member_text(json, "type"), "cpu"),
                   .shared_memory = member_flag(json, "shared_memory"),
                   .compute_units = member_integer(json, "compute_units"),
                   .max_group = member_integer(json, "max_group"),
                   .local_memory = member_integer(json, "local_memory"),
                   .max_alloc = member_integer(json, "max_alloc"),
                   .subgroup_size = member_integer(json, "subgroup_size")};
    for (size_t i = 0; i < MIN(member_length(json, "features"), MAX_FEATURES); i++)
        facts.features[i] = g_intern_string(json_string_value(member_item(json, "features", i)));
    return facts;
}

static json_t *facts_to_json(const Facts *facts) {
    json_t *features = json_array();
    for (const char *const *feature = facts->features; *feature; feature++)
        json_array_append_new(features, json_string(*feature));
    json_t *json = json_pack(
        "{ss ss ss ss ss ss sI sI sI sI sI si ss sb sb so}", "backend", "opencl", "name",
        facts->name, "vendor", facts->vendor, "platform", facts->platform, "version",
        facts->version, "driver", facts->driver, "memory", facts->memory, "compute_units",
        facts->compute_units, "max_group", facts->max_group, "local_memory", facts->local_memory,
        "max_alloc", facts->max_alloc, "index", facts->index, "type", facts_type(facts),
        "shared_memory", facts->shared_memory, "fp64", facts->fp64, "features", features);
    if (g_strv_contains(facts->features, NVIDIA_ATTRIBUTES))
        json_object_set_new(json, "compute_capability", json_integer(facts->compute_capability));
    if (facts->register_allocation)
        json_object_set_new(json, "register_allocation", json_true());
    if (facts->group_batching)
        json_object_set_new(json, "group_batching", json_true());
    if (facts->was_tried)
        json_object_set_new(json, "subgroup_size", json_integer(facts->subgroup_size));
    return json;
}

Listing listing_from_json(const json_t *json) {
    Listing listing = listing_empty();
    for (size_t i = 0; i < member_length(json, "devices"); i++) {
        const Facts facts = facts_from_json(member_item(json, "devices", i));
        g_array_append_val(listing.devices, facts);
    }
    for (size_t i = 0; i < member_length(json, "problems"); i++)
        g_ptr_array_add(listing.problems,
                        g_strdup(json_string_value(member_item(json, "problems", i))));
    return listing;
}

json_t *listing_to_json(const Listing *listing) {
    json_t *devices = json_array(), *problems = json_array();
    for (guint i = 0; i < listing->devices->len; i++)
        json_array_append_new(devices, facts_to_json(&g_array_index(listing->devices, Facts, i)));
    for (guint i = 0; i < listing->problems->len; i++)
        json_array_append_new(problems, json_string(listing->problems->pdata[i]));
    return json_pack("{so so}", "devices", devices, "problems", problems);
}

Sensors sensors_from_json(const json_t *json) {
    return (Sensors){member_reading(json, "temperature"), member_reading(json, "cpu_mhz"),
                     member_reading(json, "gpu_mhz"), member_reading(json, "memory_mhz"),
                     member_flag(json, "throttled")};
}

json_t *sensors_to_json(Sensors sensors) {
    return json_pack("{so so so so sb}", "temperature", reading_to_json(sensors.temperature),
                     "cpu_mhz", reading_to_json(sensors.cpu_mhz), "gpu_mhz",
                     reading_to_json(sensors.gpu_mhz), "memory_mhz",
                     reading_to_json(sensors.memory_mhz), "throttled", sensors.throttled);
}

/* ---- Requests ---- */

static Export export_from_json(const json_t *json) {
    return (Export){member_interned(json, "library"), member_interned(json, "symbol")};
}

static VariantSpec variant_from_json(const json_t *json) {
    return (VariantSpec){export_from_json(json_object_get(json, "variant")),
                         member_interned(json, "layout")};
}

static tuned_role parse_role(const char *name) {
    return g_str_equal(name, "prepare") ? TUNED_ROLE_PREPARE
           : g_str_equal(name, "in")    ? TUNED_ROLE_IN
           : g_str_equal(name, "out")   ? TUNED_ROLE_OUT
                                        : TUNED_ROLE_INOUT;
}

static ProblemSpec problem_from_json(const json_t *json) {
    ProblemSpec spec = {.op = export_from_json(json_object_get(json, "op")),
                        .name = member_interned(json, "name"),
                        .text = member_interned(json, "text"),
                        .tensor_count = (int)MIN(member_length(json, "tensors"), TUNED_MAX_TENSORS),
                        .flops = member_number(json, "flops"),
                        .pattern = (int)member_integer(json, "pattern"),
                        .seed = (uint64_t)member_integer(json, "seed"),
                        .cold = member_flag(json, "cold"),
                        .on_device = member_flag(json, "on_device"),
                        .optional = member_flag(json, "optional")};
    for (size_t i = 0; i < TUNED_MAX_FIELDS; i++)
        spec.shape[i] = json_integer_value(member_item(json, "shape", i));
    for (int i = 0; i < spec.tensor_count; i++) {
        const json_t *tensor = member_item(json, "tensors", (size_t)i);
        spec.tensors[i] = (TensorSpec){
            member_interned(tensor, "name"),           parse_role(member_text(tensor, "role")),
            member_interned(tensor, "data"),           (int)member_integer(tensor, "read_if") - 1,
            (int)member_integer(tensor, "shares") - 1, member_interned(tensor, "answer")};
    }
    return spec;
}

RunnerRequest *request_from_json(const json_t *json) {
    const json_t *selection = json_object_get(json, "selection");
    RunnerRequest request = {.action = member_interned(json, "do"),
                             .device = facts_from_json(json_object_get(selection, "device")),
                             .imitated = facts_from_json(json_object_get(selection, "imitate")),
                             .imitates = json_object_get(selection, "imitate") != NULL,
                             .threads = (int)member_integer(selection, "threads"),
                             .compile_timeout = member_number(json, "compile_timeout"),
                             .run_timeout = member_number(json, "run_timeout"),
                             .problem_count = member_length(json, "problems"),
                             .variant = variant_from_json(json),
                             .alone = member_flag(json, "alone"),
                             .compile_ms = member_number(json, "compile_ms"),
                             .probe = problem_from_json(json_object_get(json, "probe")),
                             .hopeless_ms = member_number(json, "hopeless_ms"),
                             .slow_ms = member_number(json, "slow_ms"),
                             .slow_mhz = member_number(json, "slow_mhz"),
                             .longest_ms = member_number(json, "longest_ms"),
                             .budget_ms = member_number(json, "budget_ms"),
                             .min_samples = (int)member_integer(json, "min_samples"),
                             .retime = member_flag(json, "retime"),
                             .variant_count = member_length(json, "variants"),
                             .memory = member_integer(json, "memory"),
                             .tries_all = !json_object_get(json, "trying"),
                             .no_trials = member_flag(json, "no_trials"),
                             .trying = (int)member_integer(json, "trying")};
    request.problems = g_new(ProblemSpec, request.problem_count);
    for (size_t i = 0; i < request.problem_count; i++)
        request.problems[i] = problem_from_json(member_item(json, "problems", i));
    request.variants = g_new(VariantSpec, request.variant_count);
    for (size_t i = 0; i < request.variant_count; i++)
        request.variants[i] = variant_from_json(member_item(json, "variants", i));
    return g_memdup2(&request, sizeof request);
}

void request_free(RunnerRequest *request) {
    g_free(request->problems);
    g_free(request->variants);
    g_free(request);
}

/* ---- Replies ---- */

static Samples member_samples(const json_t *json, const char *key) {
    Samples samples = {.count = (int)MIN(member_length(json, key), WORKER_MAX_SAMPLES)};
    for (int i = 0; i < samples.count; i++)
        samples.values[i] = json_number_value(member_item(json, key, (size_t)i));
    return samples;
}

static json_t *samples_to_json(const Samples *samples) {
    json_t *json = samples->count ? json_array() : NULL;
    for (int i = 0; i < samples->count; i++)
        json_array_append_new(json, json_real(samples->values[i]));
    return json;
}

RunnerReply *reply_from_json(const json_t *json) {
    RunnerReply reply = {.verdict = (Verdict)member_integer(json, "verdict"),
                         .log = g_strdup(json_string_value(json_object_get(json, "log"))),
                         .failed = (int)member_integer(json, "failed"),
                         .doubtful = member_flag(json, "doubtful"),
                         .samples = member_samples(json, "samples"),
                         .write = member_samples(json, "write"),
                         .kernel = member_samples(json, "kernel"),
                         .read = member_samples(json, "read"),
                         .probe_ms = member_reading(json, "probe_ms"),
                         .threads = (int)member_integer(json, "threads"),
                         .prepare_ms = member_reading(json, "prepare_ms"),
                         .compile_ms = member_reading(json, "compile_ms"),
                         .sensors = sensors_from_json(json_object_get(json, "sensors"))};
    reply.samples.clock_mhz = member_number(json, "clock_mhz");
    return g_memdup2(&reply, sizeof reply);
}

/* json_real gives NULL for NAN, so what was not measured is left out. */
json_t *reply_to_json(const RunnerReply *reply) {
    return json_pack("{si so* si sb so* so* so* so* so* so* so* so sf si}", "verdict",
                     reply->verdict, "log", reply->log ? text_to_json(reply->log) : NULL, "failed",
                     reply->failed, "doubtful", reply->doubtful, "samples",
                     samples_to_json(&reply->samples), "write", samples_to_json(&reply->write),
                     "kernel", samples_to_json(&reply->kernel), "read",
                     samples_to_json(&reply->read), "probe_ms", json_real(reply->probe_ms),
                     "prepare_ms", json_real(reply->prepare_ms), "compile_ms",
                     json_real(reply->compile_ms), "sensors", sensors_to_json(reply->sensors),
                     "clock_mhz", reply->samples.clock_mhz, "threads", reply->threads);
}

void reply_free(RunnerReply *reply) {
    g_free(reply->log);
    g_free(reply);
}
