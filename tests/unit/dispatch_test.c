#include "runtime/header/api/lifetime.h"
#include "tests/support/mock_catalog.h"

#include <criterion/criterion.h>
#include <glib.h>

#define OK(call) cr_assert_eq(call, TUNED_OK, "%s: %s", #call, tuned_reason(ctx))
#define RAN(label) cr_assert_str_eq(tuned_last_variant(ctx), label)
#define REASON_HAS(words) cr_assert(strstr(tuned_reason(ctx), words), "%s", tuned_reason(ctx))

static tuned_ctx *ctx;
static tuned_handle *handle;
static float weight;

static void close_all(void) {
    tuned_close(g_steal_pointer(&ctx));
    tuned_handle_delete(g_steal_pointer(&handle));
    cr_assert_eq(mock.live_layouts, 0);
}

TestSuite(dispatch, .fini = close_all);

static void reopen(const char *target) {
    close_all();
    OK(mock_open(&ctx, target));
}

/* Calls the op, through the handle if there is one, and checks the answer of a call that works. */
static int call_at(int64_t n, tuned_place place, int mode) {
    tuned_tensor x, y;
    OK(tuned_zeros(ctx, &x, place, TUNED_F32, 1, &n));
    OK(tuned_zeros(ctx, &y, place, TUNED_F32, 1, &n));
    OK(tuned_fill(ctx, &x, 3));
    OK(tuned_fill(ctx, &y, 4));
    tuned_call call = {.ctx = ctx, .shape = {0, 0, mode}, .tensors = {&x, &y}};
    const int status = handle ? tuned_handle_dispatch(handle, &call) : tuned_dispatch(&call, 0);
    OK(tuned_clone(ctx, &y, TUNED_HOST, &y));
    for (int64_t i = 0; i < n && !status; i++)
        cr_assert(((float *)y.data)[i] == 7);
    tuned_release(&x);
    tuned_release(&y);
    return status;
}

static void expect_at(int64_t n, const char *label) {
    OK(call_at(n, TUNED_HOST, 0));
    RAN(label);
}

/* Spoils the input afterwards, unless the hints promise otherwise. */
static int prepare(tuned_hints hints) {
    tuned_handle_delete(handle);
    weight = 4;
    const tuned_tensor w = tuned_vector(&weight, TUNED_F32, 1);
    const int status =
        tuned_handle_new(&handle, &(tuned_call){.ctx = ctx, .tensors[2] = &w}, 0, &hints);
    weight = hints.keeps_input ? weight : -1;
    return status;
}

static int accepts_mode_0(const int64_t *shape) {
    return shape[2] == 0;
}

Test(dispatch, a_call_gets_its_regions_variant_if_that_can_serve_it_and_else_a_default) {
    mock_begin(MOCK_ADD);
    mock_target("server", TUNED_HOST);
    const char *labels[] = {"small", "exotic", "large"};
    for (int i = 0; i < 3; i++) {
        tuned_variant *variant = mock_variant(labels[i], 0);
        variant->accepts = accepts_mode_0;
        variant->features = i == 1 ? "no_such_feature" : "";
        mock_region(100 * i, 100 * i + 99);
        mock_timing(labels[i], 1);
    }
    mock_default("future", "no_such_feature");
    mock_default("scalar", "");
    reopen(NULL);
    expect_at(2, "small");
    expect_at(99, "small");
    expect_at(100, "scalar");
    expect_at(200, "large");
    expect_at(300, "scalar");
    OK(call_at(2, TUNED_HOST, 1));
    RAN("scalar");

    close_all();
    cr_assert_eq(mock_open(&ctx, "future"), TUNED_ERROR_NO_TARGET);
    g_setenv("TUNED_TARGET", "typo", TRUE);
    cr_assert_eq(mock_open(&ctx, NULL), TUNED_ERROR_NO_TARGET);
    REASON_HAS("\"typo\"; this header has: cpu, server, future, scalar");
    reopen("server");
    expect_at(2, "small");
}

Test(dispatch, many_shapes_keep_their_own_routes) {
    mock_begin(MOCK_ADD);
    mock_target("cpu", TUNED_HOST);
    mock_winner("small", 0, 100);
    mock_winner("large", 101, INT64_MAX);
    reopen(NULL);
    g_autoptr(GRand) random = g_rand_new_with_seed(9);
    for (int call = 0; call < 600; call++) {
        const int n = g_rand_int_range(random, 1, 50);
        expect_at(call % 2 ? n : 200 + 7 * n, call % 2 ? "small" : "large");
    }
}

static char *own_features(void) {
    GString *names = g_string_new(NULL);
    for (int index = 0; tuned_cpu_feature(index); index++)
        if (tuned_cpu_features() >> index & 1)
            g_string_append_printf(names, "%s ", tuned_cpu_feature(index));
    return g_string_free(names, FALSE);
}

Test(dispatch, a_lesser_processors_winner_does_not_displace_the_default_of_better_instructions) {
    g_autofree char *features = own_features();
    if (!*features)
        cr_skip_test("this processor has no features to lack");
    mock_begin(MOCK_ADD);
    tuned_target *other = mock_target("laptop", TUNED_HOST);
    other->identity.name = "another";
    mock_winner("laptop", 0, INT64_MAX);
    mock_default("wide", features);
    mock_default("scalar", "");
    reopen(NULL);
    expect_at(8, "wide");
    reopen("scalar");
    expect_at(8, "laptop");
    other->features = features;
    reopen(NULL);
    expect_at(8, "laptop");
}

Test(dispatch, this_processors_target_beats_another_which_adds_the_regions_that_it_lacks) {
    mock_begin(MOCK_ADD);
    mock_target("board", TUNED_HOST)->is_native = 0;
    mock_winner("board", 0, 9000);
    mock_target("laptop", TUNED_HOST)->identity.name = "another";
    mock_winner("laptop", 0, 9000);
    g_autofree char *features = own_features();
    mock_target("server", TUNED_HOST)->features = features;
    mock_winner("server", 0, 100);
    reopen(NULL);
    expect_at(8, "server");
    expect_at(200, "laptop");
    reopen("laptop");
    expect_at(8, "laptop");
    close_all();
    cr_assert_eq(mock_open(&ctx, "board"), TUNED_ERROR_NO_TARGET);
}

Test(dispatch, bad_arguments_are_statuses_with_reasons) {
    mock_begin(MOCK_ADD);
    mock_default("scalar", "");
    reopen(NULL);
    float values[3] = {0};
    tuned_tensor x = tuned_vector(values, TUNED_F32, 1), y = tuned_vector(values + 1, TUNED_F32, 2);
    cr_assert_eq(tuned_dispatch(&(tuned_call){.tensors = {&x, &y}}, 0), TUNED_ERROR_ARGUMENT);
    cr_assert_eq(tuned_handle_dispatch(NULL, &(tuned_call){0}), TUNED_ERROR_ARGUMENT);
    cr_assert_eq(tuned_dispatch(&(tuned_call){ctx, .tensors = {&x, &y}}, 0), TUNED_ERROR_SHAPE);
    REASON_HAS("y must be [n]");
    cr_assert_eq(tuned_dispatch(&(tuned_call){ctx, .tensors = {&x}}, 0), TUNED_ERROR_ARGUMENT);
    REASON_HAS("y is not a valid tensor");
    y.flags = TUNED_READ_ONLY;
    cr_assert_eq(tuned_dispatch(&(tuned_call){ctx, .tensors = {&x, &y}}, 0), TUNED_ERROR_ARGUMENT);
    REASON_HAS("y is read-only");
}

static int add(tuned_tensor x, tuned_tensor y, int mode) {
    return tuned_dispatch(&(tuned_call){ctx, {0, 0, mode}, .tensors = {&x, &y}}, 0);
}

Test(dispatch, a_repeated_call_is_checked_again_if_anything_but_addresses_changes) {
    mock_begin(MOCK_ADD);
    mock_default("scalar", "");
    reopen(NULL);
    float values[16] = {1, 0, 0, 0, 0, 0, 0, 0, 10};
    const int64_t dims[] = {1, 2, 2};
    const tuned_tensor x = tuned_borrow(values, TUNED_F32, 3, dims);
    const tuned_tensor y = tuned_borrow(values + 4, TUNED_F32, 3, dims);
    OK(add(x, y, 0));
    OK(add(tuned_borrow(values + 8, TUNED_F32, 3, dims), y, 0));
    cr_assert(mock.binds == 1 && values[4] == 11);

    tuned_tensor changed[] = {y, y, y, y, y, y, y, y, y};
    changed[0].data = NULL;
    changed[1].data = (char *)y.data + 2;
    changed[2].flags = TUNED_READ_ONLY;
    changed[3].dims[2] = 3;
    changed[4].rank = 2;
    changed[5].data = values + 3;
    changed[6].data = values;
    changed[7].type = TUNED_I32;
    for (size_t index = 0; index < G_N_ELEMENTS(changed); index++) {
        OK(add(x, y, 0));
        const int binds = mock.binds;
        const int status = add(x, changed[index], index == 8);
        cr_assert_eq(status, index < 3   ? TUNED_ERROR_ARGUMENT
                             : index < 5 ? TUNED_ERROR_SHAPE
                                         : TUNED_OK);
        cr_assert_eq(mock.binds, binds + (index >= 3), "change %zu", index);
    }
}

enum { MANY_CALLS = 30000 };

static void *add_many_times(void *sum) {
    static const float one = 1;
    for (int count = 0; count < MANY_CALLS; count++)
        add(tuned_vector(&one, TUNED_F32, 1), tuned_vector(sum, TUNED_F32, 1), 0);
    return NULL;
}

Test(dispatch, calls_take_turns_when_a_second_thread_joins_a_long_run_of_them) {
    mock_begin(MOCK_ADD);
    mock_default("scalar", "");
    for (int round = 0; round < 5; round++) {
        tuned_close(ctx);
        OK(mock_open_with(&ctx, (tuned_options){.allocator = *tuned_default_allocator()}));
        float sum = 0;
        add_many_times(&sum);
        GThread *other = g_thread_new("other", add_many_times, &sum);
        for (int batch = 0; batch < 8; batch++)
            add_many_times(&sum);
        g_thread_join(other);
        cr_assert(sum == 10 * MANY_CALLS);
    }
}

Test(dispatch, hints_choose_the_layout_and_each_call_a_variant_that_reads_it) {
    mock_begin(MOCK_SHIFT);
    mock_target("cpu", TUNED_HOST);
    mock_variant("plain one", 0);
    mock_variant("packed one", 1);
    mock_variant("packed many", 1);
    mock_region(0, 20);
    mock_timing("plain one", 1);
    mock_timing("packed one", 1.5)->prepare_ms = 100;
    mock_region(21, 1000);
    mock_timing("packed many", 10)->prepare_ms = 100;
    mock_timing("plain one", 30);
    reopen(NULL);

    OK(prepare((tuned_hints){0}));
    expect_at(1, "packed one");
    expect_at(400, "packed many");
    expect_at(2000, "packed many"); /* no region holds it */
    OK(prepare((tuned_hints){.shape = {2}}));
    expect_at(400, "plain one");
    OK(prepare((tuned_hints){.shape = {400}, .calls = 2}));
    expect_at(400, "plain one");
    OK(prepare((tuned_hints){.shape = {400}, .calls = 20, .keeps_input = 1}));
    expect_at(400, "packed many");
    cr_assert_eq(prepare((tuned_hints){.calls = -1}), TUNED_ERROR_ARGUMENT);
    cr_assert_null(handle);
}

/* The device takes 1 ms and its transfers 4. */
static tuned_target *begin_with_device(int op, double cpu_ms) {
    mock_begin(op);
    tuned_target *target = mock_target("gpu", TUNED_DEVICE);
    mock_variant("gpu", 2);
    tuned_region *region = mock_region(0, INT64_MAX);
    region->measured[0] = (tuned_span){10000, 10000};
    region->cpu_ms = cpu_ms;
    mock_timing("gpu", 1)->transfer_ms = 4;
    mock_default("scalar", "");
    return target;
}

Test(dispatch, the_faster_side_wins_counting_transfers) {
    begin_with_device(MOCK_ADD, 3);
    reopen(NULL);
    expect_at(10000, "scalar");
    cr_assert_null(ctx->cl->queue, "a device that would lose is never opened");
    OK(call_at(10000, TUNED_DEVICE, 0));
    RAN("gpu");
    reopen("opencl");
    expect_at(10000, "gpu");

    begin_with_device(MOCK_ADD, 8);
    reopen(NULL);
    expect_at(10000, "gpu");
    cr_assert_eq(tuned_last_place(ctx), TUNED_DEVICE);
    expect_at(3, "scalar"); /* less work than a round trip */
    cr_assert_eq(mock.device_runs, 1, "a tuned driver needs no check");
    reopen("cpu");
    OK(call_at(10000, TUNED_DEVICE, 0));
    RAN("scalar");
}

Test(dispatch, repeated_calls_allocate_nothing) {
    begin_with_device(MOCK_SHIFT, 8);
    reopen(NULL);
    OK(prepare((tuned_hints){0}));
    static float x[500], y[500];
    int64_t after_first = 0;
    for (int call = 0; call < 5; call++) {
        const tuned_tensor in = tuned_vector(x, TUNED_F32, 500 - call % 2);
        const tuned_tensor out = tuned_vector(y, TUNED_F32, 500 - call % 2);
        OK(tuned_handle_dispatch(handle, &(tuned_call){.tensors = {&in, &out}}));
        after_first = call ? after_first : tuned_allocations(ctx);
    }
    RAN("gpu");
    cr_assert_eq(tuned_allocations(ctx), after_first);
}

Test(dispatch, a_renamed_device_keeps_its_kernels_which_check_themselves_once) {
    tuned_target *target = begin_with_device(MOCK_ADD, 8);
    g_autofree char *shouted = g_ascii_strup(target->identity.name + 1, 5);
    const tuned_identity patterns[] = {{.name = "no such device"}, {.name = shouted}};
    target->identity.name = "its old name";
    target->patterns = patterns;
    target->pattern_count = 2;
    reopen(NULL);
    expect_at(10000, "gpu");
    expect_at(20000, "gpu");
    cr_assert_eq(mock.device_runs, 3);

    target->pattern_count = 1;
    reopen(NULL);
    expect_at(10000, "scalar");
    REASON_HAS("is one that was tuned");
    reopen("opencl");
    expect_at(10000, "gpu");
    close_all();
    cr_assert_eq(mock_open(&ctx, "gpu"), TUNED_ERROR_NO_TARGET);
}

Test(dispatch, a_failed_check_falls_back_unless_the_target_is_forced) {
    for (int op = MOCK_ADD; op <= MOCK_SHIFT; op++) {
        close_all();
        begin_with_device(op, 8)->identity.driver = "an older one";
        mock.device_is_wrong = 1;
        reopen(NULL);
        cr_assert(op == MOCK_ADD || prepare((tuned_hints){0}) == TUNED_OK);
        expect_at(10000, "scalar");
        REASON_HAS("fell back to the CPU from gpu: its check on this driver failed: expected 2");
        expect_at(9000, "scalar");
        cr_assert_eq(mock.device_runs, 1);

        reopen("gpu");
        cr_assert(op == MOCK_ADD || prepare((tuned_hints){0}) == TUNED_OK);
        cr_assert_eq(call_at(10000, TUNED_HOST, 0), TUNED_ERROR_CHECK);
    }
}

Test(dispatch, a_handle_falls_back_after_its_input_has_gone) {
    begin_with_device(MOCK_SHIFT, 8);
    reopen(NULL);
    OK(prepare((tuned_hints){0}));
    expect_at(10000, "gpu");
    mock.device_status = TUNED_ERROR_LAUNCH;
    OK(call_at(10000, TUNED_DEVICE, 0));
    RAN("scalar");
    REASON_HAS("the driver said no");
    expect_at(10000, "scalar");
    cr_assert(mock.prepares == 2 && mock.live_layouts == 1);

    reopen(NULL);
    mock.prepare_status = TUNED_ERROR_LAUNCH;
    OK(prepare((tuned_hints){0}));
    REASON_HAS("fell back to the CPU: the upload failed");
    expect_at(10000, "scalar");
    reopen("gpu");
    cr_assert_eq(prepare((tuned_hints){0}), TUNED_ERROR_LAUNCH);
}

Test(dispatch, a_layout_that_can_be_read_back_needs_no_copy_to_fall_back_on) {
    begin_with_device(MOCK_SHIFT, 8);
    reopen(NULL);
    int64_t allocations[2];
    for (int recovers = 0; recovers < 2; recovers++) {
        if (recovers)
            mock_let_device_recover();
        OK(prepare((tuned_hints){0}));
        const int64_t before = tuned_allocations(ctx);
        OK(prepare((tuned_hints){0}));
        allocations[recovers] = tuned_allocations(ctx) - before;
    }
    cr_assert_lt(allocations[1], allocations[0]);

    mock.device_status = mock.recover_status = TUNED_ERROR_LAUNCH;
    cr_assert_eq(call_at(10000, TUNED_HOST, 0), TUNED_ERROR_LAUNCH);
    REASON_HAS("could not be read back: the device is gone");
    mock.recover_status = TUNED_OK;
    expect_at(10000, "scalar");
    expect_at(10000, "scalar");
    cr_assert_eq(mock.live_layouts, 1);

    reopen(NULL);
    mock.recover_status = TUNED_ERROR_LAUNCH;
    OK(prepare((tuned_hints){.keeps_input = 1}));
    expect_at(10000, "scalar");
}

Test(dispatch, a_tensor_that_may_be_half_updated_is_not_updated_again) {
    begin_with_device(MOCK_ADD, 8);
    mock.device_status = TUNED_ERROR_LAUNCH;
    mock.launches_first = 1;
    reopen(NULL);
    cr_assert_eq(call_at(10000, TUNED_DEVICE, 0), TUNED_ERROR_LAUNCH);
    REASON_HAS("in place");
    reopen(NULL);
    expect_at(10000, "scalar"); /* the host's tensor was never touched */
}

Test(dispatch, a_tensor_that_a_zero_scalar_leaves_unread_is_not_uploaded) {
    begin_with_device(MOCK_ADD, 8);
    mock_op()->read_if[1] = 1;
    reopen("gpu");
    float x = 3, y = 4;
    const tuned_tensor in = tuned_vector(&x, TUNED_F32, 1), out = tuned_vector(&y, TUNED_F32, 1);
    OK(tuned_dispatch(&(tuned_call){ctx, .tensors = {&in, &out}, .scalars = {1}}, 0));
    y = 100;
    OK(tuned_dispatch(&(tuned_call){ctx, .tensors = {&in, &out}}, 0));
    cr_assert(y == 10, "the mock adds to what the first call left on the device");
}
