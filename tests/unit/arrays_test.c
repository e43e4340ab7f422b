#include "runtime/support/fragment.h"
#include "tests/support/process.h"
#include "tuner/arrays.h"

#include <criterion/criterion.h>
#include <math.h>

TestSuite(arrays, .init = scratch_enter, .fini = scratch_leave);

static GBytes *npy(int version, const char *dictionary, const void *data, size_t size) {
    GString *file = g_string_new("\x93NUMPY");
    const guint32 length = (guint32)strlen(dictionary);
    g_string_append_len(file, ((char[]){(char)version, 0}), 2);
    g_string_append_len(file, (const char *)&length, version == 1 ? 2 : 4);
    g_string_append(file, dictionary);
    return g_string_free_to_bytes(g_string_append_len(file, data, (gssize)size));
}

static GBytes *plain_npy(const char *descr, const char *shape, const void *data, size_t size) {
    g_autofree char *dictionary =
        g_strdup_printf("{'descr': %s, 'fortran_order': False, 'shape': (%s), }\n", descr, shape);
    return npy(1, dictionary, data, size);
}

static void expect_two_by_three(GBytes *contents, const char *name) {
    g_autoptr(GError) error = NULL;
    g_autoptr(Array) array = array_parse(contents, name, TUNED_F32, &error);
    cr_assert(array, "%s", error->message);
    cr_assert(array->tensor.rank == 2 && array->tensor.dims[0] == 2 && array->tensor.dims[1] == 3);
    cr_assert_arr_eq(array->tensor.data, ((float[]){1, -2, 3, 4, 5, 6}), 24);
    g_bytes_unref(contents);
}

static void expect_refusal(GBytes *contents, const char *name, tuned_dtype type,
                           const char *words) {
    g_autoptr(GError) error = NULL;
    cr_assert_null(array_parse(contents, name, type, &error), "%s", words);
    cr_assert(strstr(error->message, words) && strstr(error->message, name), "%s", error->message);
    g_bytes_unref(contents);
}

Test(arrays, the_ways_that_numpy_saves_one_matrix_all_read_alike) {
    expect_two_by_three(plain_npy("'<f4'", "2, 3", (float[]){1, -2, 3, 4, 5, 6}, 24), "a");
    expect_two_by_three(plain_npy("'<f8'", "2L, 3L", (double[]){1, -2, 3, 4, 5, 6}, 48), "a");
    expect_two_by_three(plain_npy("'|i1'", "2,3,", (gint8[]){1, -2, 3, 4, 5, 6}, 6), "a");
    expect_two_by_three(plain_npy("'>i2'", "2, 3", "\0\1\xff\xfe\0\3\0\4\0\5\0\6", 12), "a");
    const guint16 halves[] = {0x3c00, 0xc000, 0x4200, 0x4400, 0x4500, 0x4600};
    expect_two_by_three(plain_npy("'<f2'", "2, 3", halves, 12), "a");
    for (int version = 1; version <= 3; version++)
        expect_two_by_three(npy(version,
                                "{\"shape\":(2,3),\"fortran_order\":True,\"descr\":\"<f4\"}",
                                (float[]){1, 4, -2, 5, 3, 6}, 24),
                            "a");
    const struct {
        gint32 dim;
        float values[3];
    } vectors[] = {{3, {1, -2, 3}}, {3, {4, 5, 6}}};
    expect_two_by_three(g_bytes_new(vectors, sizeof vectors), "a.fvecs");
    expect_refusal(g_bytes_new(vectors, sizeof vectors - 1), "a.fvecs", 0, "truncated");
    expect_refusal(g_bytes_new((gint32[]){1, 0, 2, 0}, 16), "a.fvecs", 0, "vector 1");
}

Test(arrays, what_cannot_be_read_exactly_is_refused_by_cause) {
    expect_refusal(g_bytes_new("1,2,3\n4,5,6\n", 12), "a.npy", 0, "not a .npy");
    expect_refusal(g_bytes_new("PK\3\4", 4), "a.npy", 0, ".npz");
    expect_refusal(npy(4, "{}", "", 0), "a.npy", 0, "version");
    expect_refusal(plain_npy("'<c8'", "0,", "", 0), "a.npy", 0, "<c8");
    expect_refusal(plain_npy("'|O'", "0,", "", 0), "a.npy", 0, "not real numbers");
    expect_refusal(plain_npy("[('x', '<f4')]", "0,", "", 0), "a.npy", 0, "records");
    expect_refusal(plain_npy("'<f4'", "-1,", "", 0), "a.npy", 0, "not a size");
    expect_refusal(plain_npy("'<f4'", "1,1,1,1,1,1,1,1,1", "1234", 4), "a.npy", 0, "dimensions");
    expect_refusal(plain_npy("'<f4'", "4294967296, 4294967296", "", 0), "a.npy", 0, "overflows");
    expect_refusal(plain_npy("'<f8'", "100000000000,", "", 0), "a.npy", TUNED_F32, "truncated");
    expect_refusal(plain_npy("'<f8'", "", (double[]){1e300}, 8), "a.npy", TUNED_F32, "cannot hold");
    expect_refusal(plain_npy("'<f8'", "", (double[]){1.5}, 8), "a.npy", TUNED_I64, "cannot hold");
    expect_refusal(plain_npy("'<i4'", "", (gint32[]){256}, 4), "a.npy", TUNED_U8, "cannot hold");
    expect_refusal(plain_npy("'<u8'", "", (guint64[]){~0UL}, 8), "a.npy", TUNED_I64, "cannot hold");
}

Test(arrays, each_narrow_type_holds_its_ends_and_no_more) {
    static const struct {
        const char *name;
        double ends[2], beyond[2];
        guint32 bits[2];
    } cases[] = {{"i8", {-128, 127}, {-129, 128}, {0x80, 0x7f}},
                 {"i16", {-32768, 32767}, {-32769, 32768}, {0x8000, 0x7fff}},
                 {"u16", {0, 65535}, {-1, 65536}, {0, 0xffff}},
                 {"i32", {-0x1p31, 0x1p31 - 1}, {-0x1p31 - 1, 0x1p31}, {0x80000000, 0x7fffffff}},
                 {"u32", {0, 0x1p32 - 1}, {-1, 0x1p32}, {0, 0xffffffff}},
                 {"f16", {-65504, 65519}, {-65520, 65520}, {0xfbff, 0x7bff}}};
    for (size_t i = 0; i < 2 * G_N_ELEMENTS(cases); i++) {
        const tuned_dtype type = array_type_named(cases[i / 2].name);
        g_autoptr(GBytes) file = plain_npy("'<f8'", "", &cases[i / 2].ends[i % 2], 8);
        g_autoptr(Array) array = array_parse(file, "a.npy", type, NULL);
        cr_assert(array && array_write("b.npy", &array->tensor, NULL));
        g_autoptr(Array) again = array_read("b.npy", type, NULL);
        cr_assert_arr_eq(again->tensor.data, &cases[i / 2].bits[i % 2],
                         tuned_bytes(&again->tensor));
        expect_refusal(plain_npy("'<f8'", "", &cases[i / 2].beyond[i % 2], 8), "a.npy", type,
                       "cannot hold");
    }
}

Test(arrays, halves_round_to_the_nearest_and_ties_to_even) {
    cr_assert(tuned_from_half(1) == 0x1p-24 && tuned_from_half(0xc200) == -3);
    cr_assert(isnan(tuned_from_half(tuned_to_half(NAN))));
    for (guint16 bits = 0; bits < 0x7bff; bits++) {
        const double low = tuned_from_half(bits), middle = (low + tuned_from_half(bits + 1)) / 2;
        if (tuned_to_half(-low) != (bits | 0x8000) || tuned_to_half(middle) != bits + bits % 2 ||
            tuned_to_half(nextafter(middle, 0)) != bits ||
            tuned_to_half(nextafter(middle, 1e9)) != bits + 1)
            cr_assert_fail("near %g", low);
    }
}

Test(arrays, written_files_read_back_and_no_damage_to_them_is_fatal) {
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    guint64 data[3 * 3 * 3];
    for (int round = 0; round < 24; round++) {
        const int64_t dims[] = {g_rand_int_range(random, 0, 4), g_rand_int_range(random, 1, 4), 3};
        for (size_t i = 0; i < G_N_ELEMENTS(data); i++)
            data[i] = (guint64)g_rand_int(random) << 32 | g_rand_int(random);
        const tuned_tensor tensor = tuned_borrow(data, round % 4 + 1, round / 4 % 4, dims);
        cr_assert(array_write("a.npy", &tensor, NULL));
        g_autoptr(Array) array = array_read("a.npy", 0, NULL);
        cr_assert(array && array->tensor.type == tensor.type && array->tensor.rank == tensor.rank);
        cr_assert_arr_eq(array->tensor.dims, tensor.dims, sizeof tensor.dims);
        cr_assert(!tuned_bytes(&tensor) || !memcmp(array->tensor.data, data, tuned_bytes(&tensor)));

        g_autofree char *file = NULL;
        gsize size;
        cr_assert(g_file_get_contents("a.npy", &file, &size, NULL));
        for (int damage = 0; damage < 20; damage++) {
            const gsize at = (gsize)g_rand_int_range(random, 0, (int)size);
            expect_refusal(g_bytes_new(file, at), "a.npy", 0, at ? "truncated" : "empty");
            g_autofree char *changed = g_memdup2(file, size);
            changed[at] = "09,()'\xff"[damage % 8];
            g_autoptr(GBytes) contents = g_bytes_new(changed, size);
            g_autoptr(GError) error = NULL;
            g_autoptr(Array) parsed = array_parse(contents, "a.npy", TUNED_F64, &error);
            cr_assert(parsed ? tuned_is_valid(&parsed->tensor) : error != NULL);
        }
    }
}

Test(arrays, fortran_order_is_undone_at_any_rank_and_width) {
    static double values[3 * 5 * 150];
    for (size_t at = 0; at < G_N_ELEMENTS(values); at++) {
        const size_t plane = at % 3, row = at / 3 % 5, col = at / 15;
        values[at] = (double)((plane * 5 + row) * 150 + col);
    }
    g_autoptr(GBytes) contents = npy(
        1, "{'descr': '<f8', 'fortran_order': True, 'shape': (3, 5, 150)}", values, sizeof values);
    g_autoptr(Array) reals = array_parse(contents, "a", TUNED_F32, NULL);
    g_autoptr(Array) wholes = array_parse(contents, "a", TUNED_I64, NULL);
    for (size_t at = 0; at < G_N_ELEMENTS(values); at++) {
        cr_assert_eq(((const float *)reals->tensor.data)[at], (float)at);
        cr_assert_eq(((const int64_t *)wholes->tensor.data)[at], (int64_t)at);
    }
}
