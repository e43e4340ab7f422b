#include "tests/support/mock_catalog.h"

#include "runtime/header/api/lifetime.h"

#include <criterion/criterion.h>

enum { CAPACITY = 32, FIELD_N = 0, FIELD_WEIGHTS, TENSOR_X = 0, TENSOR_Y, TENSOR_W };

Mock mock;

static tuned_op op;
static tuned_target targets[CAPACITY];
static tuned_variant variants[CAPACITY];
static tuned_region regions[CAPACITY];
static tuned_timing timings[CAPACITY];
static tuned_catalog catalog;
static int timing_count;

static void describe(const int64_t *shape, int index, tuned_tensor *tensor) {
    tensor->type = TUNED_F32;
    tensor->rank = 1;
    tensor->dims[0] = shape[index == TENSOR_W ? FIELD_WEIGHTS : FIELD_N];
}

static int bind(tuned_call *call, tuned_stage stage, const char **reason) {
    mock.binds++;
    if (stage == TUNED_STAGE_PREPARE) {
        call->shape[FIELD_WEIGHTS] = tuned_elements(call->tensors[TENSOR_W]);
        return TUNED_OK;
    }
    call->shape[FIELD_N] = tuned_elements(call->tensors[TENSOR_X]);
    *reason = "y must be [n]";
    return tuned_elements(call->tensors[TENSOR_Y]) == call->shape[FIELD_N] ? TUNED_OK
                                                                           : TUNED_ERROR_SHAPE;
}

/* With every input 1, both ops give 2. */
static void fill(tuned_trial *trial) {
    for (int index = 0; op.roles[index]; index++)
        for (int64_t i = 0; i < tuned_elements(trial->call.tensors[index]); i++)
            ((float *)trial->call.tensors[index]->data)[i] = 1;
}

static int check(tuned_trial *trial) {
    const float got = *(float *)trial->call.tensors[TENSOR_Y]->data;
    snprintf(trial->message, sizeof trial->message, "expected 2, got %g", got);
    return got == 2 ? TUNED_OK : TUNED_ERROR_CHECK;
}

typedef struct {
    const float *weight;
    float copy;
} Prepared;

static int prepare_on_host(tuned_call *call) {
    Prepared *prepared = call->prepared = tuned_alloc(call->ctx, sizeof *prepared);
    const float *given = call->tensors[TENSOR_W]->data;
    prepared->copy = *given;
    prepared->weight = call->may_borrow ? given : &prepared->copy;
    mock.prepares++;
    mock.live_layouts++;
    return TUNED_OK;
}

static int prepare_on_device(tuned_call *call) {
    return mock.prepare_status ? TUNED_FAIL(call->ctx, mock.prepare_status, "the upload failed")
                               : prepare_on_host(call);
}

static void release(tuned_ctx *ctx, void *prepared) {
    mock.live_layouts--;
    tuned_dealloc(ctx, prepared);
}

static int recover(tuned_call *call) {
    if (mock.recover_status)
        return TUNED_FAIL(call->ctx, mock.recover_status, "the device is gone");
    *(float *)call->tensors[TENSOR_W]->data = *((const Prepared *)call->prepared)->weight;
    return TUNED_OK;
}

static tuned_layout layouts[] = {{.prepare = prepare_on_host, .release = release},
                                 {.prepare = prepare_on_host, .release = release},
                                 {.prepare = prepare_on_device, .release = release}};

void mock_let_device_recover(void) {
    layouts[2].recover = recover;
}

static void compute(const tuned_call *call, const float *x, float *y, float excess) {
    const Prepared *prepared = call->prepared;
    for (int64_t i = 0; i < call->shape[FIELD_N]; i++)
        y[i] = x[i] + (prepared ? *prepared->weight : y[i]) + excess;
}

static int run_on_host(tuned_call *call) {
    compute(call, call->tensors[TENSOR_X]->data, call->tensors[TENSOR_Y]->data, 0);
    return TUNED_OK;
}

static int run_on_device(tuned_call *call) {
    mock.device_runs++;
    call->ctx->cl->launches += mock.launches_first;
    if (mock.device_status)
        return TUNED_FAIL(call->ctx, mock.device_status, "the driver said no");
    void *data[2];
    for (int index = TENSOR_X; index <= TENSOR_Y; index++) {
        const tuned_tensor *tensor = call->tensors[index];
        cr_assert_eq(tuned_cl_map(call->ctx, tensor->buffer, tensor->offset, tuned_size(tensor),
                                  TUNED_CL_MAP_READ | TUNED_CL_MAP_WRITE, &data[index]),
                     TUNED_OK);
    }
    compute(call, data[TENSOR_X], data[TENSOR_Y], (float)mock.device_is_wrong);
    tuned_cl_unmap(call->ctx, call->tensors[TENSOR_X]->buffer, data[TENSOR_X]);
    return tuned_cl_unmap(call->ctx, call->tensors[TENSOR_Y]->buffer, data[TENSOR_Y]);
}

static int accepts_all(const int64_t *shape) {
    (void)shape;
    return 1;
}

void mock_begin(int which) {
    layouts[2].recover = NULL;
    op = (tuned_op){.name = "mock",
                    .roles = {TUNED_ROLE_IN, TUNED_ROLE_INOUT},
                    .tensor_names = {"x", "y", "w"},
                    .size_fields = 3,
                    .choice_fields = 4,
                    .argument_fields = 4,
                    .describe = describe,
                    .bind = bind,
                    .fill = fill,
                    .check = check};
    if (which == MOCK_SHIFT) {
        op.roles[TENSOR_Y] = TUNED_ROLE_OUT;
        op.roles[TENSOR_W] = TUNED_ROLE_PREPARE;
        op.prepare_fields = 1 << FIELD_WEIGHTS;
    }
    catalog = (tuned_catalog){&op, targets, layouts, variants, regions, timings, 0, 0};
    timing_count = 0;
    mock = (Mock){0};
}

tuned_op *mock_op(void) {
    return &op;
}

static tuned_identity device_identity(void) {
    static char texts[5][TUNED_TEXT_SIZE];
    tuned_cl_api api;
    tuned_cl_device_id device;
    cr_assert(tuned_cl_load(&api) && tuned_cl_devices(&api, &device, 1));
    tuned_cl_device_text(&api, device, TUNED_CL_DEVICE_NAME, texts[0]);
    tuned_cl_platform_name(&api, device, texts[1]);
    tuned_cl_device_text(&api, device, TUNED_CL_DEVICE_VENDOR, texts[2]);
    tuned_cl_device_text(&api, device, TUNED_CL_DEVICE_VERSION, texts[3]);
    tuned_cl_device_text(&api, device, TUNED_CL_DRIVER_VERSION, texts[4]);
    return (tuned_identity){texts[0], texts[1], texts[2], texts[3], texts[4]};
}

tuned_target *mock_target(const char *name, tuned_place place) {
    static char processor[TUNED_TEXT_SIZE];
    tuned_cpu_identity(processor);
    tuned_target *target = &targets[catalog.target_count++];
    *target = (tuned_target){.name = name, .place = place, .is_native = 1, .features = ""};
    target->identity =
        place == TUNED_HOST ? (tuned_identity){.name = processor} : device_identity();
    return target;
}

tuned_variant *mock_variant(const char *label, int layout) {
    const int target = catalog.target_count - 1;
    const tuned_place place = target < 0 ? TUNED_HOST : targets[target].place;
    tuned_variant *variant = &variants[op.variant_count++];
    catalog.variant_count++;
    *variant = (tuned_variant){.label = label,
                               .run = place == TUNED_HOST ? run_on_host : run_on_device,
                               .accepts = accepts_all,
                               .is_verified = 1,
                               .layout = op.prepare_fields ? layout : TUNED_NONE,
                               .target = target,
                               .place = place,
                               .features = "",
                               .probe = {3, 1}};
    return variant;
}

tuned_variant *mock_default(const char *isa, const char *features) {
    tuned_target *target = mock_target(isa, TUNED_HOST);
    target->is_isa = 1;
    target->features = features;
    tuned_variant *variant = mock_variant(isa, 0);
    variant->target = TUNED_NONE;
    variant->is_verified = 0;
    variant->features = features;
    mock_region(0, INT64_MAX)->is_default = 1;
    mock_timing(isa, 1);
    return variant;
}

tuned_region *mock_region(int64_t least, int64_t most) {
    regions[op.region_count] = (tuned_region){.bounds = {{least, most}, {0, INT64_MAX}},
                                              .measured = {{least, most}, {1, 1}},
                                              .target = catalog.target_count - 1,
                                              .first_timing = timing_count};
    return &regions[op.region_count++];
}

tuned_timing *mock_timing(const char *label, double run_ms) {
    int variant = 0;
    while (strcmp(variants[variant].label, label) != 0)
        variant++;
    regions[op.region_count - 1].timing_count++;
    timings[timing_count] = (tuned_timing){.variant = variant, .run_ms = run_ms};
    return &timings[timing_count++];
}

tuned_region *mock_winner(const char *label, int64_t least, int64_t most) {
    mock_variant(label, 0);
    tuned_region *region = mock_region(least, most);
    mock_timing(label, 1);
    return region;
}

int mock_open(tuned_ctx **ctx, const char *target) {
    return mock_open_with(ctx, (tuned_options){.target = target});
}

int mock_open_with(tuned_ctx **ctx, tuned_options options) {
    return tuned_open_baked(ctx, &options, &catalog);
}
