#include "runtime/header/fragment.h"
#include "tests/support/process.h"
#include "tuner/formats/arrays.h"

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

Test(arrays, an_integer_becomes_a_float_only_if_it_stays_exact) {
    static const struct {
        const char *descr;
        tuned_dtype type;
        guint64 exact, inexact;
        const char *named;
    } cases[] = {{"'<i4'", TUNED_F32, 1 << 30, (1 << 24) + 1, "16777217"},
                 {"'<u4'", TUNED_F32, 1 << 24, G_MAXUINT32, "4294967295"},
                 {"'<i8'", TUNED_F32, 1UL << 62, (1UL << 62) + 1, "4611686018427387905"},
                 {"'<i8'", TUNED_F64, 1UL << 53, -(1UL << 53) - 1, "-9007199254740993"},
                 {"'<i8'", TUNED_F64, 1UL << 62, G_MAXINT64, "9223372036854775807"},
                 {"'<u8'", TUNED_F64, 1UL << 63, G_MAXUINT64, "18446744073709551615"},
                 {"'<i2'", TUNED_F16, 2048, 2049, "2049"},
                 {"'<i8'", TUNED_F16, 65504, -100000UL, "-100000"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GBytes) file = plain_npy(cases[i].descr, "", &cases[i].exact, 8);
        g_autoptr(Array) array = array_parse(file, "a.npy", cases[i].type, NULL);
        cr_assert(array && array_write("b.npy", &array->tensor, NULL), "case %zu", i);
        g_autoptr(Array) wide = array_read("b.npy", TUNED_F64, NULL);
        cr_expect_eq(*(const double *)wide->tensor.data, (double)cases[i].exact);
        expect_refusal(plain_npy(cases[i].descr, "", &cases[i].inexact, 8), "a.npy", cases[i].type,
                       cases[i].named);
    }
    g_autoptr(GBytes) tenth = plain_npy("'<f8'", "", (double[]){0.1}, 8);
    g_autoptr(Array) rounded = array_parse(tenth, "a.npy", TUNED_F32, NULL);
    cr_expect_eq(*(const float *)rounded->tensor.data, 0.1F);
    expect_refusal(plain_npy("'<f8'", "2,", (double[]){1, 0.1}, 16), "a.npy", TUNED_I32,
                   "element 1, which is 0.1");
}

static GBytes *contents_of(const char *path) {
    char *bytes;
    gsize size;
    cr_assert(g_file_get_contents(path, &bytes, &size, NULL));
    return g_bytes_new_take(bytes, size);
}

/* numpy.savez and numpy.savez_compressed wrote these. */
#define STORED TUNE_SOURCE_DIR "/tests/fixtures/arrays/stored.npz"
#define DEFLATED TUNE_SOURCE_DIR "/tests/fixtures/arrays/deflated.npz"

Test(arrays, an_archive_gives_its_only_array_or_the_one_named) {
    expect_two_by_three(contents_of(STORED), "a.npz");
    expect_two_by_three(contents_of(STORED), "a.npz:arr_0");
    expect_two_by_three(contents_of(DEFLATED), "a.npz:whole");
    expect_two_by_three(contents_of(DEFLATED), "a.npz:columns");
    g_autoptr(Array) zeros = array_read(DEFLATED ":zeros", 0, NULL);
    cr_assert(zeros && zeros->tensor.dims[0] == 100000);
    cr_expect_eq(((const float *)zeros->tensor.data)[99999], 0);
    expect_refusal(contents_of(DEFLATED), "a.npz", 0, "NAME, from whole, columns, words, zeros");
    expect_refusal(contents_of(DEFLATED), "a.npz:hole", 0, "no such array");
    expect_refusal(contents_of(DEFLATED), "a.npz:words", 0, "not real numbers");
}

Test(arrays, a_damaged_archive_gives_the_right_numbers_or_none) {
    const char *const cases[][2] = {{STORED, "a.npz"}, {DEFLATED, "a.npz:whole"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GBytes) whole = contents_of(cases[i][0]);
        const gsize size = g_bytes_get_size(whole);
        for (gsize at = 0; at < size; at++) {
            expect_refusal(g_bytes_new_from_bytes(whole, 0, at), cases[i][1], 0, "cannot read");
            char *changed = g_memdup2(g_bytes_get_data(whole, NULL), size);
            changed[at] ^= 0x41;
            g_autoptr(GBytes) contents = g_bytes_new_take(changed, size);
            g_autoptr(Array) array = array_parse(contents, cases[i][1], TUNED_F32, NULL);
            if (array)
                expect_two_by_three(g_bytes_ref(contents), cases[i][1]);
        }
    }
}

Test(arrays, an_archive_is_not_unpacked_past_what_its_array_needs) {
    g_autoptr(GByteArray) file = g_bytes_unref_to_array(contents_of(DEFLATED));
    guint8 *entry = file->data + file->len;
    while (memcmp(entry -= 1, "PK", 2) != 0 || entry[2] != 1)
        ;
    /* The last entry's unpacked size grows by 256 MiB. */
    entry[27] = 0x10;
    expect_refusal(g_bytes_new(file->data, file->len), "a.npz:zeros", 0,
                   "more data than its shape");
}

Test(arrays, each_format_is_written_as_named_and_reads_back) {
    const tuned_tensor matrix = tuned_matrix((int64_t[]){1, 2, 3, 255}, TUNED_I64, 2, 2);
    const char *const cases[][2] = {{"a.fvecs", "020000000000803f00000040020000000000404000007f43"},
                                    {"a.IVECS", "0200000001000000020000000200000003000000ff000000"},
                                    {"a.bvecs", "0200000001020200000003ff"},
                                    {"a.npz", "504b0304"},
                                    {"a.npy", "934e554d5059"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        cr_assert(array_write(cases[i][0], &matrix, NULL));
        const char *bytes = shell_ok("od -An -v -tx1 %s | tr -d ' \\n'", cases[i][0]);
        cr_expect(g_str_has_prefix(bytes, cases[i][1]), "%s", bytes);
        g_autoptr(Array) again = array_read(cases[i][0], TUNED_I64, NULL);
        cr_assert_arr_eq(again->tensor.dims, matrix.dims, sizeof matrix.dims);
        cr_expect_arr_eq(again->tensor.data, matrix.data, tuned_bytes(&matrix));
    }
    g_autoptr(GError) error = NULL;
    const tuned_tensor negative = tuned_vector((int64_t[]){-1}, TUNED_I64, 1);
    cr_assert_not(array_write("b.bvecs", &negative, &error));
    cr_expect_str_eq(error->message,
                     "cannot write b.bvecs: uint8 cannot hold its element 0, which is -1");
    const tuned_tensor cube = tuned_borrow((float[]){1}, TUNED_F32, 3, (int64_t[]){1, 1, 1});
    cr_expect_not(array_write("b.fvecs", &cube, NULL));
    cr_expect_str_eq(shell_ok("echo b*"), "b*");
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
