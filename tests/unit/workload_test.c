#include "tuner/workload/workload.h"

#include "tests/support/process.h"
#include "tuner/formats/arrays.h"

#include <criterion/criterion.h>

static Generator *generator;
static GPtrArray *ops, *workload;

static void enter(void) {
    scratch_enter();
    generator = generator_new(NULL, NULL);
    ops = workload_ops(generator, NULL, NULL);
    workload = workload_new();
}

static void leave(void) {
    g_ptr_array_unref(workload);
    g_ptr_array_unref(ops);
    generator_free(generator);
    scratch_leave();
}

TestSuite(workload, .init = enter, .fini = leave);

/* The items as "shape*weight " each, or the error. */
static const char *describe(GError *error) {
    g_autoptr(GString) text = g_string_new(error ? error->message : NULL);
    for (guint i = 0; !error && i < workload->len; i++) {
        const WorkItem *item = workload->pdata[i];
        g_string_append_printf(text, "%s*%g ", item->shape->text, item->weight);
    }
    g_clear_error(&error);
    return g_intern_string(text->str);
}

static const char *parse(const char *text) {
    GError *error = NULL;
    g_ptr_array_set_size(workload, 0);
    workload_add_text(workload, generator, ops, "w", text, strlen(text), &error);
    return describe(error);
}

Test(workload, text_reads_the_same_however_it_was_typed) {
    const char *const texts[] = {
        "knn n=5000,dim=32 weight=3\nknn\n",
        "\xef\xbb\xbf# calls\r\n\r\n  knn\tn = 5000, dim=32,  weight=3 # hot\r\nknn",
        "KNN\xc2\xa0N=5000,\xe2\x80\xaf"
        "Dim=32 METRIC=IP WEIGHT=3\nKnn",
        "knn weight=2 dim=32 n=5e3\rknn\rknn n=5000,dim=32\r"};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        cr_expect_str_eq(parse(texts[i]), "n=5000,dim=32,queries=256,k=32,metric=ip*3 "
                                          "n=100000,dim=128,queries=256,k=32,metric=ip*0 ");
}

Test(workload, a_bad_line_is_named) {
    const char *const cases[][2] = {{"knn\r\n\r\nnn n=1", "w:3: unknown op 'nn'"},
                                    {"knn n=5,000", "not '000'"},
                                    {"knn n=0", "w:1: n=0"},
                                    {"knn weight=0", "above 0"},
                                    {"knn weight=nan", "above 0"},
                                    {"knn weight=1 weight=2", "one weight"},
                                    {"\xff\xfek", "not UTF-8"},
                                    {"# nothing\n", "no shape"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        cr_expect(strstr(parse(cases[i][0]), cases[i][1]), "%s", parse(cases[i][0]));
}

Test(workload, shards_are_disjoint_complete_balanced_and_blind_to_order) {
    g_autoptr(GRand) random = g_rand_new_with_seed(10);
    const Op *knn = generator_op(generator, "knn", NULL);
    for (int trial = 0; trial < 20; trial++) {
        g_ptr_array_set_size(workload, 0);
        for (int left = g_rand_int_range(random, 1, 30); left > 0; left--) {
            g_autofree char *text = g_strdup_printf("n=%d,k=%d", g_rand_int_range(random, 1, 20),
                                                    g_rand_int_range(random, 1, 3));
            g_autoptr(Shape) shape = generator_shape(generator, knn, text, NULL);
            workload_add(workload, shape, g_rand_int_range(random, 0, 3));
        }
        const guint count = (guint)g_rand_int_range(random, 1, 7);
        g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
        for (guint index = 0; index < count; index++) {
            g_autoptr(GPtrArray) part = workload_copy(workload);
            for (guint i = part->len; i > 1; i--) {
                void **other = &part->pdata[g_rand_int_range(random, 0, (gint32)i)], *item = *other;
                *other = part->pdata[i - 1];
                part->pdata[i - 1] = item;
            }
            g_autoptr(GPtrArray) parts = g_ptr_array_new();
            g_ptr_array_add(parts, part);
            workload_shard(parts, index, count);
            cr_assert(part->len - workload->len / count <= 1);
            for (guint i = 0; i < part->len; i++)
                cr_assert(g_hash_table_add(seen, part->pdata[i]));
        }
        cr_assert_eq(g_hash_table_size(seen), workload->len);
    }
}

static void write_matrix(const char *path, gint64 rows, gint64 columns) {
    g_autofree double *values = g_new(double, rows *columns);
    for (gint64 i = 0; i < rows * columns; i++)
        values[i] = (double)i;
    const tuned_tensor tensor = {
        .data = values, .dims = {rows, columns}, .rank = 2, .type = TUNED_F64};
    cr_assert(array_write(path, &tensor, NULL));
}

static const char *add_data(const char *paths, const char *shape) {
    g_auto(GStrv) files = g_strsplit(paths, " ", -1);
    char *shapes[] = {(char *)shape, NULL};
    GError *error = NULL;
    g_ptr_array_set_size(workload, 0);
    workload_add_data(workload, generator, generator_op(generator, "knn", NULL), files,
                      shape ? shapes : NULL, &error);
    return describe(error);
}

Test(workload, files_give_the_sizes_and_the_shape_the_rest) {
    write_matrix("db.npy", 50, 4);
    write_matrix("q.npy", 9, 4);
    write_matrix("wide.npy", 9, 5);
    cr_expect_str_eq(add_data("db.npy q.npy", NULL), "n=50,dim=4,queries=9,k=32,metric=ip*0 ");
    g_autofree char *whole = g_strdup(((WorkItem *)workload->pdata[0])->data_hash);

    cr_expect_str_eq(add_data("db.npy", "n=40,queries=2,k=3"),
                     "n=40,dim=4,queries=2,k=3,metric=ip*0 ");
    const WorkItem *item = workload->pdata[0];
    cr_expect_str_neq(item->data_hash, whole);
    cr_expect_eq(g_bytes_get_size(item->data[0]), sizeof(float[40][4]));
    const float rows_49_and_24[] = {196, 197, 198, 199, 96, 97, 98, 99};
    cr_expect_arr_eq(g_bytes_get_data(item->data[1], NULL), rows_49_and_24, sizeof rows_49_and_24);

    cr_expect_str_eq(add_data("db.npy wide.npy", NULL), "wide.npy has dim=5, where 4 is needed");
    cr_expect_str_eq(add_data("db.npy", "n=51"), "db.npy has n=50, where 51 is needed");
    const tuned_tensor mask = tuned_vector((uint8_t[50]){0}, TUNED_U8, 50);
    cr_assert(array_write("mask.npy", &mask, NULL));
    cr_expect(strstr(add_data("db.npy q.npy mask.npy q.npy", NULL), "one too many"));
    shell_says("tune --target cpu gemm --data db.npy --data q.npy --shape tb=1 --dry-run",
               "m=50,n=9,k=4,ta=0,tb=1,type=f64");
}

Test(workload, tuning_on_a_file_stores_its_hash) {
    write_matrix("db.npy", 300, 4);
    shell_ok("tune --target cpu knn --data db.npy --shape queries=3,k=2 --evals 1");
    cr_expect(strstr(shell_ok("tune sql 'SELECT shape, length(data) FROM winners' --csv"),
                     "\"n=300,dim=4,queries=3,k=2,metric=ip\",16"));
    shell_fails(1, "cut.npy", "head -c 200 db.npy >cut.npy; tune --target cpu knn --data cut.npy");
}
