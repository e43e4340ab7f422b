#include "runtime/header/api/lifetime.h"

#include <criterion/criterion.h>
#include <glib.h>

#define DIMS(...) (int)(sizeof((int64_t[]){__VA_ARGS__}) / 8), ((int64_t[]){__VA_ARGS__})
#define OK(call) cr_assert_eq(call, TUNED_OK, "%s: %s", #call, tuned_reason(ctx))

static tuned_ctx *ctx;
static int live_blocks, allocations_left;

static void *allocate(void *user, size_t bytes) {
    (void)user;
    if (!allocations_left-- || bytes > 1u << 30)
        return NULL;
    live_blocks++;
    return g_aligned_alloc(1, bytes, 64);
}

static void release(void *user, void *block) {
    (void)user;
    live_blocks--;
    g_aligned_free(block);
}

static void open_context(void) {
    allocations_left = -1;
    OK(tuned_create(&ctx, &(tuned_options){.allocator = {allocate, release, NULL}}));
}

static void close_context(void) {
    tuned_close(ctx);
    cr_assert_eq(live_blocks, 0);
}

static void attach_device(tuned_ctx *context) {
    tuned_cl_api api;
    tuned_cl_device_id device;
    cr_assert(tuned_cl_load(&api) && tuned_cl_devices(&api, &device, 1));
    OK(tuned_cl_attach(context, device));
}

TestSuite(tensors, .init = open_context, .fini = close_context);

Test(tensors, a_borrow_shares_the_callers_memory_at_its_natural_alignment) {
    static const float values[7] = {0};
    const tuned_tensor tensor = tuned_matrix(values + 1, TUNED_F32, 2, 3);
    cr_assert_eq(tensor.data, values + 1);
    cr_assert_eq(tuned_count(&tensor), 6);
    cr_assert_eq(tuned_bytes(&tensor), 24);
    const tuned_tensor empty = tuned_matrix(NULL, TUNED_F64, 0, 3);
    const tuned_tensor scalar = tuned_borrow(values, TUNED_F32, 0, NULL);
    cr_assert(tuned_is_valid(&empty));
    cr_assert_eq(tuned_count(&scalar), 1);
}

Test(tensors, every_call_refuses_a_bad_borrow) {
    double values[4] = {0};
    tuned_tensor good = tuned_vector(values, TUNED_F64, 4), out;
    tuned_tensor bad[] = {tuned_vector(NULL, TUNED_F32, 1),
                          tuned_vector((char *)values + 4, TUNED_F64, 1),
                          tuned_vector(values, TUNED_F64, -1),
                          tuned_vector(values, (tuned_dtype)0, 1),
                          tuned_matrix(values, TUNED_U8, 1LL << 32, 1LL << 32),
                          tuned_borrow(values, TUNED_F32, DIMS(0, 1LL << 40, 1LL << 40)),
                          tuned_borrow(values, TUNED_U8, DIMS(1, 1, 1, 1, 1, 1, 1, 1, 1)),
                          tuned_borrow(values, TUNED_U8, 1, NULL),
                          tuned_borrow_buffer(ctx, NULL, 0, TUNED_U8, DIMS(1))};
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++) {
        void *data;
        cr_assert_not(tuned_is_valid(&bad[i]), "borrow %zu", i);
        cr_assert_eq(tuned_fill(ctx, &bad[i], 0), TUNED_ERROR_ARGUMENT);
        cr_assert_eq(tuned_copy(ctx, &good, &bad[i]), TUNED_ERROR_ARGUMENT);
        cr_assert_eq(tuned_clone(ctx, &out, TUNED_HOST, &bad[i]), TUNED_ERROR_ARGUMENT);
        cr_assert_eq(tuned_view(&out, &bad[i], 0, 0), TUNED_ERROR_ARGUMENT);
        cr_assert_eq(tuned_reshape(&out, &bad[i], DIMS(-1)), TUNED_ERROR_ARGUMENT);
        cr_assert_eq(tuned_resize(ctx, &bad[i], DIMS(1)), TUNED_ERROR_ARGUMENT);
        cr_assert_eq(tuned_map(ctx, &bad[i], &data), TUNED_ERROR_ARGUMENT);
        cr_assert_not(tuned_is_valid(&out));
    }
}

Test(tensors, impossible_sizes_are_statuses) {
    tuned_tensor out;
    cr_assert_eq(tuned_zeros(ctx, &out, TUNED_HOST, TUNED_F32, DIMS(1LL << 61)), TUNED_ERROR_LIMIT);
    cr_assert_eq(tuned_zeros(ctx, &out, TUNED_HOST, TUNED_F32, DIMS(1LL << 50)),
                 TUNED_ERROR_MEMORY);
    cr_assert_eq(tuned_zeros(ctx, &out, TUNED_HOST, TUNED_F32, DIMS(2, -2)), TUNED_ERROR_SHAPE);
    cr_assert_eq(tuned_zeros(ctx, &out, TUNED_HOST, TUNED_U8, DIMS(1, 1, 1, 1, 1, 1, 1, 1, 1)),
                 TUNED_ERROR_LIMIT);
    cr_assert_eq(tuned_zeros(ctx, &out, TUNED_HOST, TUNED_U64 + 1, DIMS(1)), TUNED_ERROR_TYPE);
    cr_assert_eq(tuned_zeros(ctx, &out, TUNED_DEVICE, TUNED_U8, DIMS(1)), TUNED_ERROR_NO_TARGET);
    cr_assert_not(tuned_is_valid(&out));
    for (int allowed = 0; allowed < 2; allowed++) {
        allocations_left = allowed;
        cr_assert_eq(tuned_zeros(ctx, &out, TUNED_HOST, TUNED_U8, DIMS(9)), TUNED_ERROR_MEMORY);
    }
}

Test(tensors, views_keep_storage_alive_even_past_the_context) {
    tuned_tensor whole, rows, flat;
    OK(tuned_zeros(ctx, &whole, TUNED_HOST, TUNED_I64, DIMS(4, 3)));
    cr_assert_eq((uintptr_t)whole.data % 64, 0);
    OK(tuned_view(&rows, &whole, 1, 2));
    OK(tuned_fill(ctx, &rows, -7));
    OK(tuned_reshape(&flat, &whole, DIMS(-1)));
    tuned_release(&whole);
    tuned_release(&whole);
    tuned_release(&rows);
    tuned_close(g_steal_pointer(&ctx));
    cr_assert_arr_eq(flat.data, ((int64_t[]){0, 0, 0, -7, -7, -7, -7, -7, -7, 0, 0, 0}), 96);
    tuned_release(&flat);
}

Test(tensors, views_and_reshapes_check_their_bounds) {
    uint8_t bytes[24] = {0};
    tuned_tensor tensor = tuned_matrix(bytes, TUNED_U8, 4, 6), out;
    cr_assert_eq(tuned_view(&out, &tensor, 3, 2), TUNED_ERROR_SHAPE);
    cr_assert_eq(tuned_view(&out, &tensor, 1, INT64_MAX), TUNED_ERROR_SHAPE);
    cr_assert_eq(tuned_view(&out, &tensor, -1, 1), TUNED_ERROR_SHAPE);
    cr_assert_eq(tuned_reshape(&out, &tensor, DIMS(5, -1)), TUNED_ERROR_SHAPE);
    cr_assert_eq(tuned_reshape(&out, &tensor, DIMS(-1, -1)), TUNED_ERROR_SHAPE);
    cr_assert_eq(tuned_reshape(&out, &tensor, DIMS(0, -1)), TUNED_ERROR_SHAPE);
    cr_assert_eq(tuned_reshape(&tensor, &tensor, DIMS(25)), TUNED_ERROR_SHAPE);
    OK(tuned_reshape(&tensor, &tensor, DIMS(2, -1, 3)));
    cr_assert_arr_eq(tensor.dims, ((int64_t[]){2, 4, 3}), 24);
}

Test(tensors, resize_reuses_storage_only_when_it_is_the_sole_owner) {
    tuned_tensor tensor;
    OK(tuned_zeros(ctx, &tensor, TUNED_HOST, TUNED_F32, DIMS(100)));
    OK(tuned_fill(ctx, &tensor, 2.5));
    const void *first = tensor.data;
    const int64_t before = tuned_allocations(ctx);
    OK(tuned_resize(ctx, &tensor, DIMS(2, 5)));
    OK(tuned_resize(ctx, &tensor, DIMS(100)));
    cr_assert(tensor.data == first && tuned_allocations(ctx) == before);

    tuned_tensor other = tuned_retain(&tensor);
    OK(tuned_resize(ctx, &tensor, DIMS(3)));
    cr_assert(tensor.data != first && other.data == first);
    OK(tuned_resize(ctx, &tensor, DIMS(500)));
    cr_assert_eq(tuned_resize(ctx, &tensor, DIMS(1LL << 50)), TUNED_ERROR_MEMORY);
    cr_assert(tuned_count(&tensor) == 500 && ((float *)tensor.data)[2] == 2.5F);
    tuned_release(&tensor);
    tuned_release(&other);
}

Test(tensors, copy_and_fill_refuse_what_would_lose_data) {
    uint8_t bytes[8] = {0};
    float single = 0;
    tuned_tensor low = tuned_vector(bytes, TUNED_U8, 4),
                 high = tuned_vector(bytes + 3, TUNED_U8, 4);
    const tuned_tensor three = tuned_vector(bytes + 5, TUNED_U8, 3);
    const tuned_tensor real = tuned_vector(&single, TUNED_F32, 1);
    cr_assert_eq(tuned_copy(ctx, &low, &high), TUNED_ERROR_OVERLAP);
    cr_assert_eq(tuned_copy(ctx, &low, &three), TUNED_ERROR_SHAPE);
    cr_assert_eq(tuned_copy(ctx, &low, &real), TUNED_ERROR_TYPE);
    OK(tuned_copy(ctx, &low, &low));
    const double unfit[] = {256, -1, 0.5, NAN};
    for (size_t i = 0; i < G_N_ELEMENTS(unfit); i++)
        cr_assert_eq(tuned_fill(ctx, &low, unfit[i]), TUNED_ERROR_TYPE);
    high.flags |= TUNED_READ_ONLY;
    cr_assert_eq(tuned_fill(ctx, &high, 1), TUNED_ERROR_ARGUMENT);
    cr_assert_arr_eq(bytes, (uint8_t[8]){0}, 8);
}

/* Random fills and copies between views of a host and a device tensor, beside a plain array. */
static void follow_a_model(int64_t size, int steps) {
    g_autoptr(GRand) random = g_rand_new_with_seed(11);
    g_autofree uint8_t *model = g_malloc0(2 * (size_t)size);
    tuned_tensor whole[2], to, from;
    for (tuned_place place = TUNED_HOST; place <= TUNED_DEVICE; place++)
        OK(tuned_zeros(ctx, &whole[place], place, TUNED_U8, DIMS(size)));
    for (int step = 0; step < steps; step++) {
        const int count = g_rand_int_range(random, 0, (int)size + 1);
        const int sides[] = {step & 1, step >> 1 & 1};
        const int starts[] = {g_rand_int_range(random, 0, (int)size - count + 1),
                              g_rand_int_range(random, 0, (int)size - count + 1)};
        uint8_t *source = model + sides[1] * size + starts[1];
        OK(tuned_view(&to, &whole[sides[0]], starts[0], count));
        OK(tuned_view(&from, &whole[sides[1]], starts[1], count / 3));
        OK(tuned_fill(ctx, &from, step % 255 + 1));
        memset(source, step % 255 + 1, (size_t)count / 3);
        tuned_release(&from);
        OK(tuned_view(&from, &whole[sides[1]], starts[1], count));
        if (!tuned_overlap(&to, &from)) {
            OK(tuned_copy(ctx, &to, &from));
            memcpy(model + sides[0] * size + starts[0], source, (size_t)count);
        }
        tuned_release(&to);
        tuned_release(&from);
    }
    cr_assert_eq(memcmp(whole[0].data, model, (size_t)size), 0);
    OK(tuned_copy(ctx, &whole[0], &whole[1]));
    cr_assert_eq(memcmp(whole[0].data, model + size, (size_t)size), 0);
    tuned_release(&whole[0]);
    tuned_release(&whole[1]);
}

Test(tensors, bytes_move_right_by_mapping_and_through_pinned_memory) {
    attach_device(ctx);
    for (int shared = 1; shared >= 0; shared--) {
        ctx->cl->limits.shared_memory = shared;
        follow_a_model(300, 200);
    }
    follow_a_model((37 << 20) + 5, 7); /* more than the pinned block holds */
}

typedef struct {
    int64_t bytes, matches;
} Numbering;

static void number_units(void *job, int64_t first, int64_t count, void *data, int thread) {
    const Numbering *numbering = job;
    for (int64_t unit = 0; unit < count; unit++)
        memset((char *)data + unit * numbering->bytes, (int)((first + unit) % 251),
               (size_t)numbering->bytes);
    (void)thread;
}

static void match_units(void *job, int64_t first, int64_t count, void *data, int thread) {
    Numbering *numbering = job;
    int64_t matches = 0;
    for (int64_t i = 0; i < count * numbering->bytes; i += numbering->bytes) {
        const uint8_t *unit = (const uint8_t *)data + i;
        matches += unit[0] == first++ % 251 && unit[numbering->bytes - 1] == unit[0];
    }
    __atomic_add_fetch(&numbering->matches, matches, __ATOMIC_RELAXED);
    (void)thread;
}

Test(tensors, units_are_each_visited_once_whatever_their_size) {
    attach_device(ctx);
    static const int64_t cases[][2] = {{0, 8}, {1, 1}, {40000, 1001}, {3, (4 << 20) + 1}};
    for (size_t i = 0; i < 2 * G_N_ELEMENTS(cases); i++) {
        ctx->cl->limits.shared_memory = (int)(i % 2);
        Numbering numbering = {cases[i / 2][1], 0};
        tuned_cl_units units = {NULL,         cases[i / 2][0], numbering.bytes,
                                number_units, &numbering,      0};
        OK(tuned_cl_alloc(ctx, (size_t)(units.count * units.bytes), &units.buffer));
        OK(tuned_cl_write_units(ctx, &units));
        units.visit = match_units;
        OK(tuned_cl_read_units(ctx, &units));
        cr_assert_eq(numbering.matches, units.count);
        tuned_cl_dealloc(ctx, units.buffer);
    }
}

Test(tensors, a_callers_queue_and_buffer_are_used_with_an_offset) {
    attach_device(ctx);
    tuned_tensor whole;
    tuned_options options = {0};
    tuned_ctx *guest, *stranger;
    OK(tuned_zeros(ctx, &whole, TUNED_DEVICE, TUNED_F32, DIMS(8)));
    OK(tuned_queue(ctx, &options.queue));
    OK(tuned_create(&guest, &options));
    OK(tuned_create(&stranger, &(tuned_options){0}));
    attach_device(stranger);

    const tuned_tensor part = tuned_borrow_buffer(guest, whole.buffer, 12, TUNED_F32, DIMS(2));
    const tuned_tensor bad[] = {tuned_borrow_buffer(guest, whole.buffer, 12, TUNED_F32, DIMS(6)),
                                tuned_borrow_buffer(guest, whole.buffer, 2, TUNED_F32, DIMS(1)),
                                tuned_borrow_buffer(stranger, whole.buffer, 0, TUNED_F32, DIMS(1))};
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
        cr_assert_not(tuned_is_valid(&bad[i]));
    cr_assert_eq(tuned_fill(stranger, &part, 1), TUNED_ERROR_ARGUMENT);
    OK(tuned_fill(guest, &part, 4));
    tuned_close(guest);
    tuned_close(stranger);

    void *data;
    OK(tuned_resize(ctx, &whole, DIMS(64)));
    OK(tuned_map(ctx, &whole, &data));
    cr_assert_arr_eq(data, ((float[]){0, 0, 0, 4, 4, 0, 0, 0}), 32);
    OK(tuned_unmap(ctx, &whole, data));
    tuned_release(&whole);
}

static const char *const count_source[] = {
    "kernel void count(global long *cells, long width) {\n",
    "    cells[get_global_id(1) * width + get_global_id(0)] += 1;\n", "}\n"};

Test(tensors, a_long_launch_goes_out_in_slices_that_cover_each_item_once) {
    attach_device(ctx);
    tuned_cl *cl = ctx->cl;
    const int64_t width = 28, height = 10;
    tuned_tensor cells;
    OK(tuned_zeros(ctx, &cells, TUNED_DEVICE, TUNED_I64, DIMS(height, width)));
    const tuned_cl_program program = {1, count_source, 3};
    const tuned_cl_launch launch = {&program, NULL, "count", {7, 5}, {4, 2}, 35, {0, 0}};
    const tuned_cl_arg args[] = {{sizeof cells.buffer, &cells.buffer}, {sizeof width, &width}};
    const int limits[] = {35, 14, 4, 1}, launches[] = {1, 3, 10, 35};
    for (int i = 0; i < 4; i++) {
        cl->limits.launch_work = limits[i];
        cl->launches = 0;
        OK(tuned_cl_run(ctx, &launch, args, 2));
        cr_assert_eq(cl->launches, launches[i]);
    }
    OK(tuned_clone(ctx, &cells, TUNED_HOST, &cells));
    for (int i = 0; i < width * height; i++)
        cr_assert_eq(((int64_t *)cells.data)[i], 4);
    tuned_release(&cells);
    cl->limits.max_group = 7;
    cr_assert_eq(tuned_cl_run(ctx, &launch, args, 2), TUNED_ERROR_LAUNCH);
}
