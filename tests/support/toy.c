#include "tests/support/toy.h"

#include "tests/support/process.h"

#include <criterion/criterion.h>

static const char contract[] =
    "static void TUNED_OP(describe)(const int64_t *shape, int index, tuned_tensor *tensor) {\n"
    "    tensor->type = TUNED_F32, tensor->rank = 1, tensor->dims[0] = shape[0];\n"
    "}\n"
    "static int TUNED_OP(validate)(const int64_t *shape, tuned_stage stage, const char **why) {\n"
    "    *why = \"n is negative\";\n"
    "    return shape[0] < 0 ? TUNED_ERROR_SHAPE : TUNED_OK;\n"
    "}\n"
    "static int TUNED_OP(bind)(tuned_call *call, tuned_stage stage, const char **why) {\n"
    "    return TUNED_OP(validate)(call->shape, stage, why);\n"
    "}\n";

static const char reference[] =
    "static void TUNED_OP(fill)(tuned_trial *trial) {\n"
    "    uint64_t state = trial->seed;\n"
    "    for (int64_t i = 0; i < 2 * trial->call.shape[0]; i++)\n"
    "        ((float *)trial->call.tensors[i % 2]->data)[i / 2] = tuned_uniform(&state);\n"
    "}\n"
    "static int TUNED_OP(check)(tuned_trial *trial) {\n"
    "    const tuned_tensor *const *all = trial->call.tensors;\n"
    "    const float *w = all[0]->data, *x = all[1]->data, *y = all[2]->data;\n"
    "    for (long i = 0; i < trial->call.shape[0]; i++)\n"
    "        if (y[i] != w[i] * x[i]) {\n"
    "            sprintf(trial->message, \"y[%ld] is %g, not %g\", i, y[i], w[i] * x[i]);\n"
    "            return TUNED_ERROR_CHECK;\n"
    "        }\n"
    "    return TUNED_OK;\n"
    "}\n";

static const char host_layout[] =
    "static int TUNED_L(prepare)(tuned_call *call) {\n"
    "    call->prepared = tuned_alloc(call->ctx, call->shape[0] * 4);\n"
    "    memcpy(call->prepared, call->tensors[0]->data, call->shape[0] * 4);\n"
    "    return TUNED_OK;\n"
    "}\n"
    "static void TUNED_L(release)(tuned_ctx *ctx, void *w) { tuned_dealloc(ctx, w); }\n";

static const char device_layout[] =
    "static int TUNED_L(prepare)(tuned_call *call) {\n"
    "    struct _cl_mem *w;\n"
    "    void *data;\n"
    "    int status = tuned_cl_alloc(call->ctx, call->shape[0] * 4, &w);\n"
    "    call->prepared = w;\n"
    "    if (status || (status = tuned_cl_map_to_write(call->ctx, w, 0, call->shape[0] * 4, "
    "&data)))\n"
    "        return status;\n"
    "    if (data) memcpy(data, call->tensors[0]->data, call->shape[0] * 4);\n"
    "    return tuned_cl_unmap(call->ctx, w, data);\n"
    "}\n"
    "static void TUNED_L(release)(tuned_ctx *ctx, void *w) { tuned_cl_dealloc(ctx, w); }\n";

#define ACCEPTS "static int TUNED_V(accepts)(const int64_t *shape) { return shape[1] == 0; }\n"

static GStringChunk *texts;
static GString *notices;
static json_t *listings;

static const char *keep(char *text) {
    const char *kept = g_string_chunk_insert(texts, text);
    g_free(text);
    return kept;
}

void toy_enter(void) {
    scratch_enter();
    texts = g_string_chunk_new(4096);
    notices = g_string_new(NULL);
    listings = json_array();
    g_setenv("TMPDIR", shell_ok("mkdir tmp && realpath tmp"), TRUE);
}

void toy_leave(void) {
    g_string_chunk_free(texts);
    g_string_free(notices, TRUE);
    json_decref(listings);
    scratch_leave();
}

void toy_use_mali(const char *driver, const char *faults) {
    g_setenv("OCL_ICD_VENDORS", TUNE_BINARY_DIR "/libmali-test.so", TRUE);
    g_setenv("MALI_TEST_DRIVER", driver, TRUE);
    g_setenv("MALI_TEST_FAULTS", faults, TRUE);
    g_setenv("RUSTICL_ENABLE", "panfrost", TRUE);
}

static void note(const char *message, G_GNUC_UNUSED void *data) {
    g_string_append_printf(notices, "%s\n", message);
}

const char *toy_notices(void) {
    return notices->str;
}

json_t *toy_device(Worker *worker, const char *backend) {
    const gboolean opencl = g_str_equal(backend, "opencl");
    g_autoptr(GError) error = NULL;
    json_t *listing = worker_devices(worker, opencl, &error);
    cr_assert(listing, "%s", error->message);
    json_array_append_new(listings, listing);
    json_t *device = json_array_get(json_object_get(listing, "devices"), opencl);
    cr_assert(device, "no device: %s", json_dumps(listing, 0));
    return device;
}

Worker *toy_worker(WorkerOptions options, const char *backend) {
    options.notice = note;
    if (!options.command)
        options.command = (char *)keep(g_shell_quote(TUNE_EXECUTABLE));
    g_autoptr(GError) error = NULL;
    Worker *worker = worker_new(&options, &error);
    cr_assert(worker, "%s", error->message);
    cr_assert(!backend || worker_select(worker, toy_device(worker, backend), 0, NULL, NULL));
    return worker;
}

Worker *toy_oclgrind(const char *options) {
    g_autofree char *program = g_find_program_in_path("oclgrind");
    if (!program)
        cr_skip_test("Oclgrind is not installed; Debian 13 has no package of it");
    /* ASan would refuse to start behind the library that Oclgrind preloads. */
    const char *command =
        keep(g_strdup_printf("env ASAN_OPTIONS=verify_asan_link_order=0:detect_leaks=0 oclgrind "
                             "--check-api --max-errors 3 %s tune",
                             options));
    return toy_worker((WorkerOptions){.command = (char *)command}, NULL);
}

WorkerProblem toy_problem(gint64 n) {
    return (WorkerProblem){.op = {"toy",
                                  contract,
                                  reference,
                                  {{"w", "prepare", 0}, {"x", "in", 0}, {"y", "out", 0}},
                                  3},
                           .text = keep(g_strdup_printf("n=%" G_GINT64_FORMAT, n)),
                           .shape = {n},
                           .flops = 2 * (double)n,
                           .seed = 1};
}

static WorkerVariant variant_of(const char *text, const char *layout_hash, const char *layout) {
    return (WorkerVariant){keep(g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1)), text,
                           layout_hash, layout, FALSE};
}

WorkerVariant toy_simd(const char *body) {
    char *text = g_strdup_printf("#include <unistd.h>\n" ACCEPTS
                                 "static int TUNED_V(run)(tuned_call *call) {\n"
                                 "    const int64_t n = call->shape[0];\n"
                                 "    float *w = call->prepared, *x = call->tensors[1]->data;\n"
                                 "    float *y = call->tensors[2]->data;\n"
                                 "    %s\n"
                                 "    return TUNED_OK;\n"
                                 "}\n",
                                 body);
    return variant_of(keep(text), "host", host_layout);
}

WorkerVariant toy_opencl(const char *body, int group_size) {
    return toy_opencl_after("", body, group_size);
}

WorkerVariant toy_opencl_after(const char *functions, const char *body, int group_size) {
    g_autofree char *escaped_functions = g_strescape(functions, NULL);
    g_autofree char *escaped = g_strescape(body, NULL);
    char *text = g_strdup_printf(
        ACCEPTS
        "static int TUNED_V(run)(tuned_call *call) {\n"
        "    static const char *const lines[] = {\n"
        "        \"%s\\n__kernel void toy(long n, __global const float *w, __global const float "
        "*x, \"\n"
        "        \"long x_at, __global float *y, long y_at) {\\n\",\n"
        "        \"const long i = get_global_id(0); x += x_at; y += y_at;\\n\", \"%s\\n}\\n\"};\n"
        "    static const tuned_cl_program program = {%uu, lines, 3};\n"
        "    const tuned_tensor *x = call->tensors[1], *y = call->tensors[2];\n"
        "    const int64_t n = call->shape[0], x_at = x->offset / 4, y_at = y->offset / 4, group = "
        "%d;\n"
        "    const tuned_cl_launch launch = {&program, NULL, \"toy\", {tuned_div_up(n, group), "
        "1},\n"
        "                                    {group, 1}, n};\n"
        "    const tuned_cl_arg args[] = {{8, &n}, {8, &call->prepared}, {8, &x->buffer},\n"
        "                                 {8, &x_at}, {8, &y->buffer}, {8, &y_at}};\n"
        "    return tuned_cl_run(call->ctx, &launch, args, 6);\n"
        "}\n",
        escaped_functions, escaped, g_str_hash(body) ^ g_str_hash(functions), group_size);
    return variant_of(keep(text), "device", device_layout);
}

static void expect(const WorkerResult *result, Verdict verdict, const char *words) {
    const char *log = result->log ? result->log : "";
    cr_assert_eq(result->verdict, verdict, "%s, not %s: %s", verdict_name(result->verdict),
                 verdict_name(verdict), log);
    cr_assert(strstr(log, words), "the log lacks \"%s\": %s", words, log);
}

void toy_expect(Worker *worker, WorkerVariant variant, Verdict verdict, const char *words) {
    const WorkerProblem problem = toy_problem(100);
    g_auto(WorkerResult) result = {0};
    g_autoptr(GError) error = NULL;
    cr_assert(worker_measure(worker, &problem, &variant, &(WorkerEffort){.budget_ms = 1}, &result,
                             &error),
              "%s", error->message);
    expect(&result, verdict, words);
}

void toy_expect_checked(Worker *worker, WorkerVariant variant, Verdict verdict, const char *words) {
    const WorkerProblem problems[] = {toy_problem(0), toy_problem(1), toy_problem(7),
                                      toy_problem(64), toy_problem(1001)};
    g_auto(WorkerResult) result = {0};
    g_autoptr(GError) error = NULL;
    cr_assert(worker_check(worker, problems, G_N_ELEMENTS(problems), &variant, &result, &error),
              "%s", error->message);
    expect(&result, verdict, words);
}
