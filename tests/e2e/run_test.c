/* The command `tune run`. */
#include "tests/support/ledger.h"
#include "tests/support/process.h"
#include "tuner/formats/arrays.h"

#include <criterion/criterion.h>

TestSuite(run, .init = scratch_enter, .fini = scratch_leave);

#define AFFINE "tune run affine " WITH_AFFINE

static void save(const char *path, tuned_tensor tensor) {
    cr_assert(array_write(path, &tensor, NULL));
}

static void expect_file(const char *path, tuned_tensor expected) {
    g_autoptr(Array) array = array_read(path, 0, NULL);
    cr_assert(array && array->tensor.type == expected.type && array->tensor.rank == expected.rank);
    cr_assert_arr_eq(array->tensor.dims, expected.dims, sizeof expected.dims);
    cr_assert_arr_eq(array->tensor.data, expected.data, tuned_bytes(&expected));
}

static void expect_variant(const char *command, const char *words) {
    json_auto_t *report = json_loads(shell_ok("%s --json", command), 0, NULL);
    const char *variant = json_string_value(json_object_get(report, "variant"));
    cr_assert(variant && strstr(variant, words), "%s", variant);
    cr_assert_gt(json_number_value(json_object_get(report, "time_ms")), 0);
}

Test(run, knn_takes_ordinary_files_with_no_database_and_names_what_is_wrong) {
    save("db.npy", tuned_matrix((double[]){0, 0, 0, 1, 1, 0}, TUNED_F64, 3, 2));
    save("one query.npy", tuned_vector((float[]){0.75F, 0.25F}, TUNED_F32, 2));
    save("wide.npy", tuned_vector((float[]){1, 2, 3}, TUNED_F32, 3));
#define KNN "tune run knn --target cpu --shape metric=l2,k=2 db.npy "
    expect_variant(KNN "'one query.npy' -o scores.npy ids.npy --repeat 3", "(untuned)");
    expect_file("ids.npy", tuned_matrix((int64_t[]){2, 0}, TUNED_I64, 1, 2));
    expect_file("scores.npy", tuned_matrix((float[]){0.125F, 0.625F}, TUNED_F32, 1, 2));
    shell_ok("test ! -e results && head -c 130 db.npy > cut.npy");

    shell_fails(1, "queries must be [queries, dim]\n  db is [3, 2]\n  queries is [3]",
                KNN "wide.npy -o scores.npy -o ids.npy");
    shell_fails(1, "cut.npy: it is truncated", KNN "cut.npy -o scores.npy ids.npy");
    shell_fails(1, "absent.npy", KNN "absent.npy -o scores.npy ids.npy");
    shell_fails(2, "db.npy queries.npy [mask.npy] -o scores.npy -o ids.npy",
                KNN "db.npy -o scores.npy");
    shell_fails(2, "two outputs", KNN "db.npy -o ids.npy ./ids.npy");
    shell_fails(2, "--repeat", KNN "db.npy -o scores.npy ids.npy --repeat 0");
    shell_fails(2, "gives k twice", KNN "db.npy -o scores.npy ids.npy --shape k=3");
    shell_fails(2, "at most 1024", "tune run knn db.npy db.npy -o a.npy b.npy --shape k=1025");
    shell_fails(2, "n=4, but the files give 3", KNN "db.npy -o scores.npy ids.npy --shape n=4");
    shell_fails(1, "no-such-cc", "CC=no-such-cc " KNN "db.npy -o scores.npy ids.npy");
    expect_file("ids.npy", tuned_matrix((int64_t[]){2, 0}, TUNED_I64, 1, 2));
}

Test(run, an_index_is_saved_changed_and_searched_under_a_mask) {
    save("db.npy", tuned_matrix((int8_t[]){0, 0, 0, 4, 4, 0}, TUNED_I8, 3, 2));
    save("more.npy", tuned_matrix((float[]){3, 1, -9, 9}, TUNED_F32, 2, 2));
    save("gone.npy", tuned_vector((int32_t[]){2}, TUNED_I32, 1));
    save("query.npy", tuned_vector((float[]){4, 0}, TUNED_F32, 2));
    save("mask.npy", tuned_vector((uint8_t[]){0, 1, 1, 1, 0}, TUNED_U8, 5));
#define LOADED "tune run knn --target cpu --load index "
#define BEST_THREE "-o scores.npy ids.npy --shape k=3"
    shell_says("tune run knn --target cpu db.npy --shape metric=l2 --save index",
               "n=3,dim=2,metric=l2,storage=i8 ");
    shell_says(LOADED "--add more.npy --remove gone.npy --save index --json", "\"first_id\": 3");
    shell_says(LOADED "query.npy " BEST_THREE, "n=4,");
    expect_file("ids.npy", tuned_matrix((int64_t[]){3, 0, 1}, TUNED_I64, 1, 3));
    shell_ok(LOADED "query.npy mask.npy " BEST_THREE
                    " && cp index before && head -c 500 index >cut");
    expect_file("ids.npy", tuned_matrix((int64_t[]){3, 1, -1}, TUNED_I64, 1, 3));

    shell_fails(1, "gone.npy: knn: no row has the id 2",
                LOADED "--add more.npy --remove gone.npy --save index");
    shell_fails(1, "mask", LOADED "--add more.npy --save index query.npy mask.npy " BEST_THREE);
    shell_fails(2, "metric=ip, but the saved handle has l2", LOADED "--shape metric=ip");
    shell_fails(2, "changes would be lost", LOADED "--add more.npy");
    shell_fails(2, "--load FILE queries.npy [mask.npy]", LOADED "query.npy");
    shell_fails(2, "for an output and for --load", LOADED "query.npy -o index ids.npy");
    shell_fails(2, "for db and for --save", "tune run knn db.npy --save db.npy");
    shell_fails(1, "cut is cut short", "tune run knn --load cut");
    shell_fails(1, "a handle of knn, not of qgemv", "tune run qgemv --load index");
    shell_fails(2, "qgemv is no index", "tune run qgemv --load index --add more.npy");
    shell_fails(2, "prepares nothing", "tune run reduce db.npy -o sum.npy --save index");
    shell_ok("cmp index before");
}

Test(run, a_file_of_one_vector_serves_for_one_axis_and_for_two) {
    save("x.bvecs", tuned_vector((float[]){1, 2, 3}, TUNED_F32, 3));
    shell_ok("tune new poly && tune run poly --templates poly --target cpu x.bvecs -o y.npy");
    expect_file("y.npy", tuned_vector((float[]){1.5F, 4, 7.5F}, TUNED_F32, 3));
    shell_says("tune --target cpu poly --templates poly --data x.bvecs --dry-run", "n=3");
    shell_says("tune --target cpu knn --data x.bvecs --shape k=1 --dry-run", "n=1,dim=3");
}

Test(run, outputs_take_the_formats_named_and_appear_together_or_not_at_all) {
    save("db.bvecs", tuned_matrix((float[]){0, 0, 0, 1, 1, 0}, TUNED_F32, 3, 2));
    save("query.npz", tuned_vector((float[]){0.75F, 0.25F}, TUNED_F32, 2));
#define SEARCH "tune run knn --target cpu --shape metric=l2,k=2 db.bvecs query.npz:arr_0 "
    shell_ok(SEARCH "-o scores.fvecs -o ids.ivecs && " SEARCH "-o both.npz");
    const tuned_tensor ids = tuned_matrix((int64_t[]){2, 0}, TUNED_I64, 1, 2);
    const tuned_tensor scores = tuned_matrix((float[]){0.125F, 0.625F}, TUNED_F32, 1, 2);
    expect_file("ids.ivecs", tuned_vector(ids.data, TUNED_I64, 2));
    expect_file("both.npz:ids", ids);
    expect_file("scores.fvecs", tuned_vector(scores.data, TUNED_F32, 2));
    expect_file("both.npz:scores", scores);

    const char *before = shell_ok("echo old >old.npy && ls -A && cat old.npy");
    shell_fails(1, "missing/ids.npy", SEARCH "-o old.npy -o missing/ids.npy");
    shell_fails(1, "No space left", SEARCH "-o new.npy -o /dev/full");
    shell_fails(1, "which is 0.125", SEARCH "-o scores.bvecs -o old.npy");
    shell_fails(2, "written whole", SEARCH "-o old.npy -o both.npz:ids");
    /* Only its rename finds this name too long, after that of the first. */
    shell_fails(1, "too long", SEARCH "-o old.npy -o $(printf %0300d 0)");
    shell_fails(1, "too long", SEARCH "-o new.npy -o $(printf %0300d 0)");
    cr_expect_str_eq(shell_ok("ls -A && cat old.npy"), before);
}

#define SUM "tune run reduce --target cpu x.npy -o sum.npy"

Test(run, a_cached_source_gives_way_to_new_results) {
    save("x.npy", tuned_vector((float[]){1, 2}, TUNED_F32, 2));
    expect_variant(SUM " >/dev/null && " SUM, "(untuned)");
    shell_ok("tune --target cpu reduce --shape n=9 --evals 1 --params isa=scalar,unroll=2");
    expect_variant(SUM, "isa=scalar");
    expect_variant("truncate -s 999 .cache/tune/sources/* && " SUM, "isa=scalar");
    expect_file("sum.npy", tuned_vector((float[]){3}, TUNED_F32, 1));
}

Test(run, a_damaged_library_in_the_cache_is_built_again) {
    save("x.npy", tuned_vector((float[]){1, 2}, TUNED_F32, 2));
#define DOUBLE AFFINE " --target cpu x.npy -o out.npy --shape alpha=2"
    const char *const damages[] = {"truncate -s 5000 $1", ": >$1",
                                   "dd if=/dev/zero of=$1 bs=4096 seek=1 count=1 conv=notrunc"};
    const char *inode = shell_ok(DOUBLE " >/dev/null && ls -i .cache/tune/run");
    cr_expect_str_eq(shell_ok(DOUBLE " >/dev/null && ls -i .cache/tune/run"), inode);
    for (size_t i = 0; i < G_N_ELEMENTS(damages); i++) {
        shell_ok("rm out.npy && set -- .cache/tune/run/*.so && %s && cp $1 damaged && " DOUBLE
                 " && ! cmp -s $1 damaged",
                 damages[i]);
        expect_file("out.npy", tuned_vector((float[]){2, 4}, TUNED_F32, 2));
    }
}

Test(run, types_follow_the_files_and_scalars_come_with_the_shape) {
    save("x.npy", tuned_matrix((float[]){1, 2}, TUNED_F32, 1, 2));
    save("tall.npy", tuned_matrix((float[]){1, 2}, TUNED_F32, 2, 1));
    save("y.npy", tuned_vector((double[]){10, 20}, TUNED_F64, 2));
    shell_ok(AFFINE " x.npy y.npy -o out.npy --shape alpha=0.5,times=3,mode=subtract --repeat 4");
    expect_file("out.npy", tuned_vector((double[]){8.5, 17}, TUNED_F64, 2));
    shell_ok(AFFINE " x.npy -o out.npy");
    expect_file("out.npy", tuned_vector((float[]){1, 2}, TUNED_F32, 2));
    shell_ok(AFFINE " -o y.npy x.npy y.npy");
    expect_file("y.npy", tuned_vector((double[]){11, 22}, TUNED_F64, 2));
    shell_fails(1, "tb is 0, unless --shape gives it", "tune run geam x.npy tall.npy -o out.npy");
    shell_ok("cat y.npy | " AFFINE " /dev/stdin -o out.npy --shape type=f32");
    expect_file("out.npy", tuned_vector((float[]){11, 22}, TUNED_F32, 2));
    shell_fails(1, "typo.db: no such database", AFFINE " x.npy -o out.npy --db typo.db");
    shell_fails(2, "is a database",
                "sqlite3 a.db 'CREATE TABLE t (x)' && " AFFINE " x.npy -o a.db");
    shell_fails(2, "alpha=much", AFFINE " x.npy -o out.npy --shape alpha=much");
}

Test(run, applies_what_a_header_would_and_survives_a_crash) {
    static float values[5000] = {7};
    save("small.npy", tuned_vector(values, TUNED_F32, 3));
    save("large.npy", tuned_vector(values, TUNED_F32, 5000));
    expect_variant(AFFINE " --target opencl small.npy -o out.npy", "opencl items");
    expect_file("out.npy", tuned_vector(values, TUNED_F32, 3));

    ledger_one_winner("cpu", ledger_local_device("simd"), "affine", "n=2", "{'tag': 2}", 1);
    ledger_one_winner("cpu", ledger_local_device("simd"), "affine", "n=9000", "{'tag': 9}", 5);
    ledger_one_winner("opencl", ledger_local_device("opencl"), "affine", "n=9000", "{}", 1);
    expect_variant(AFFINE " --target cpu small.npy -o out.npy", "tag=2");
    shell_fails(1, "ended the process", AFFINE " --target cpu large.npy -o out.npy");
    expect_variant(AFFINE " large.npy -o out.npy", "opencl items");
    expect_file("out.npy", tuned_vector(values, TUNED_F32, 5000));
    shell_ok("XDG_CACHE_HOME=/dev/null/none " AFFINE " --target cpu small.npy -o out.npy");
}
