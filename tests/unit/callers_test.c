/* Several threads that call on one context or handle at once. */
#include "tests/support/mock_catalog.h"

#include <criterion/criterion.h>
#include <glib.h>

TestSuite(callers, .timeout = 120);

enum { CALLERS = 4, PATIENCE_MICROSECONDS = 20000 };

static tuned_ctx *ctx;
static tuned_handle *handle;
static tuned_run_fn *plain_run;
static int inside, entered, overlaps, is_held_up;

#define AWAIT(condition)                                                                           \
    while (!(condition))                                                                           \
    g_usleep(100)

static int run_when_let_go(tuned_call *call) {
    if (g_atomic_int_add(&inside, 1))
        g_atomic_int_inc(&overlaps);
    g_atomic_int_inc(&entered);
    AWAIT(!g_atomic_int_get(&is_held_up));
    const int status = tuned_scratch(call->ctx, 100) ? plain_run(call) : TUNED_ERROR_MEMORY;
    g_atomic_int_add(&inside, -1);
    return status;
}

static void open_handle(tuned_options options, tuned_place place) {
    static const float weight = 4;
    mock_begin(MOCK_SHIFT);
    tuned_variant *variant = mock_default("scalar", "");
    if (place == TUNED_DEVICE) {
        mock_target("gpu", TUNED_DEVICE);
        variant = mock_variant("gpu", 2);
        mock_region(0, INT64_MAX);
        mock_timing("gpu", 1);
    }
    plain_run = variant->run;
    variant->run = run_when_let_go;
    const tuned_tensor w = tuned_vector(&weight, TUNED_F32, 1);
    cr_assert_eq(mock_open_with(&ctx, options), TUNED_OK);
    cr_assert_eq(tuned_handle_new(&handle, &(tuned_call){.ctx = ctx, .tensors[2] = &w}, 0,
                                  &(tuned_hints){0}),
                 TUNED_OK);
    cr_assert_eq(handle->place, place);
    entered = overlaps = 0;
}

static void close_all(void) {
    tuned_handle_delete(handle);
    tuned_close(ctx);
}

static int run_once(void) {
    float x = 3, y = 0;
    const tuned_tensor in = tuned_vector(&x, TUNED_F32, 1), out = tuned_vector(&y, TUNED_F32, 1);
    const int status = tuned_handle_dispatch(handle, &(tuned_call){.tensors = {&in, &out}});
    return status || y == 7 ? status : -1;
}

static void *search(G_GNUC_UNUSED void *unused) {
    return GINT_TO_POINTER(run_once() == TUNED_OK);
}

static GThread *start(GThreadFunc work) {
    return g_thread_new(NULL, work, NULL);
}

/* Holds the first call up until the others have joined it, or have had the time to. */
static gboolean calls_overlap(gboolean should) {
    GThread *threads[CALLERS];
    g_atomic_int_set(&is_held_up, 1);
    for (int index = 0; index < CALLERS; index++)
        threads[index] = start(search);
    AWAIT(g_atomic_int_get(&inside) >= (should ? CALLERS : 1));
    g_usleep(should ? 0 : PATIENCE_MICROSECONDS);
    g_atomic_int_set(&is_held_up, 0);
    for (int index = 0; index < CALLERS; index++)
        cr_expect(g_thread_join(threads[index]));
    return overlaps > 0;
}

static void run_alone(G_GNUC_UNUSED void *user, int count, void (*work)(void *, int), void *job) {
    while (count--)
        work(job, count);
}

Test(callers, run_side_by_side_unless_the_users_allocator_or_pool_forbids) {
    const tuned_allocator allocator = *tuned_default_allocator();
    const struct {
        tuned_options options;
        gboolean overlap;
    } cases[] = {{{0}, TRUE},
                 {{.allocator = allocator}, FALSE},
                 {{.pool.run = run_alone}, FALSE},
                 {{.allocator = allocator, .pool.run = run_alone, .thread_safe = 1}, TRUE}};
    for (size_t index = 0; index < G_N_ELEMENTS(cases); index++) {
        open_handle(cases[index].options, TUNED_HOST);
        cr_expect_eq(calls_overlap(cases[index].overlap), cases[index].overlap, "case %zu", index);
        close_all();
    }
}

Test(callers, take_turns_on_the_device_and_leave_it_together) {
    open_handle((tuned_options){0}, TUNED_DEVICE);
    cr_expect_not(calls_overlap(FALSE));
    const int prepares = mock.prepares;
    mock.device_status = TUNED_ERROR_LAUNCH;
    cr_expect_not(calls_overlap(FALSE));
    cr_expect_eq(handle->place, TUNED_HOST);
    cr_expect_eq(mock.prepares, prepares + 1);
    close_all();
    cr_expect_eq(mock.live_layouts, 0);
}

static void *fail_otherwise(G_GNUC_UNUSED void *unused) {
    const gboolean starts_clean =
        !*tuned_reason(ctx) && !*tuned_last_variant(ctx) && !tuned_last_threads(ctx);
    return GINT_TO_POINTER(starts_clean && run_once() == TUNED_OK && *tuned_last_variant(ctx) &&
                           !*tuned_reason(ctx) && tuned_copy(ctx, NULL, NULL) &&
                           strstr(tuned_reason(ctx), "the destination"));
}

Test(callers, each_has_its_own_reason_and_a_later_thread_takes_over_the_memory) {
    open_handle((tuned_options){0}, TUNED_HOST);
    cr_assert_eq(tuned_fill(ctx, NULL, 0), TUNED_ERROR_ARGUMENT);
    cr_expect(g_thread_join(start(fail_otherwise)));
    const int64_t allocations = tuned_allocations(ctx);
    for (int thread = 0; thread < 5; thread++)
        cr_expect(g_thread_join(start(fail_otherwise)));
    cr_expect_eq(tuned_allocations(ctx), allocations);
    cr_expect_str_eq(tuned_reason(ctx), "the tensor is not a valid tensor");
    cr_expect_str_eq(tuned_last_variant(ctx), "");
    close_all();
}

static int entered_before_change;

static void *change(G_GNUC_UNUSED void *unused) {
    tuned_ctx *own;
    if (tuned_begin_changing(&own, handle))
        return NULL;
    entered_before_change = g_atomic_int_get(&entered);
    const gboolean is_alone = !g_atomic_int_get(&inside) && handle->ctx == own;
    tuned_end(own, TUNED_OK);
    return GINT_TO_POINTER(is_alone);
}

Test(callers, a_change_waits_for_earlier_calls_and_later_ones_wait_for_it) {
    open_handle((tuned_options){0}, TUNED_HOST);
    for (int round = 0; round < 2; round++) { /* a handle's first change is unlike the rest */
        entered = 0;
        g_atomic_int_set(&is_held_up, 1);
        GThread *earlier = start(search);
        AWAIT(g_atomic_int_get(&inside));
        GThread *changer = start(change);
        AWAIT(g_atomic_int_get(&handle->gate.state) & TUNED_GATE_CLOSED);
        GThread *later = start(search);
        g_usleep(PATIENCE_MICROSECONDS);
        g_atomic_int_set(&is_held_up, 0);
        cr_expect(g_thread_join(earlier) && g_thread_join(changer) && g_thread_join(later));
        cr_expect_eq(entered_before_change, 1);
    }
    close_all();
}

static int has_memory = 1, live_blocks;

static void *allocate_if_possible(void *user, size_t bytes) {
    live_blocks += has_memory;
    return has_memory ? tuned_default_allocator()->allocate(user, bytes) : NULL;
}

static void release_counted(void *user, void *block) {
    live_blocks--;
    tuned_default_allocator()->release(user, block);
}

static void *search_without_memory_at_first(G_GNUC_UNUSED void *unused) {
    has_memory = 0;
    const gboolean told =
        run_once() == TUNED_ERROR_MEMORY && strstr(tuned_reason(ctx), "no memory");
    has_memory = 1;
    const gboolean recovers = run_once() == TUNED_OK;
    close_all();
    return GINT_TO_POINTER(told && recovers);
}

Test(callers, a_thread_may_lack_memory_and_may_outlive_the_context) {
    open_handle((tuned_options){.allocator = {allocate_if_possible, release_counted, NULL}},
                TUNED_HOST);
    cr_expect(g_thread_join(start(search_without_memory_at_first)));
    cr_expect_eq(live_blocks, 0);
}
