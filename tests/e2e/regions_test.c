/* What a header holds and which variant its calls get: untuned, narrowed, merged and fitted. */
#include "tests/support/ledger.h"
#include "tests/support/process.h"
#include "tuner/bake/bake.h"

#include <criterion/criterion.h>

TestSuite(regions, .init = scratch_enter, .fini = scratch_leave);

/* `./app N...` calls affine at each size, and prints the variants. It records to $RECORD. */
static void build_affine_app(const char *options) {
    write_file("app.c",
               "#define TUNED_IMPLEMENTATION\n#include \"tuned.h\"\n"
               "static float x[1 << 20], y[1 << 20];\n"
               "int main(int argc, char **argv) {\n"
               "    tuned_options options = {.record = getenv(\"RECORD\")};\n"
               "    tuned_ctx *ctx;\n"
               "    if (tuned_open(&ctx, &options)) return puts(tuned_reason(NULL)), 1;\n"
               "    for (int i = 1; i < argc; i++) {\n"
               "        tuned_tensor in = tuned_vector(x, TUNED_F32, atoi(argv[i]));\n"
               "        tuned_tensor out = tuned_vector(y, TUNED_F32, atoi(argv[i]));\n"
               "        if (tuned_affine(ctx, TUNED_MODE_SUBTRACT, 3, 1, &in, &out)) return 2;\n"
               "        puts(tuned_last_variant(ctx));\n"
               "    }\n"
               "    tuned_close(ctx);\n}\n");
    shell_ok("tune bake %s && cc app.c -o app -lm -pthread", options);
}

static void store_shape(Ledger *ledger, int n, int winner) {
    g_autofree char *shape = g_strdup_printf("n=%d", n);
    for (int tag = 2; tag <= 4; tag++) {
        g_autofree char *params = g_strdup_printf("{'tag': %d}", tag);
        (tag == winner ? ledger_win : ledger_time)(ledger, "affine", shape, params,
                                                   tag == winner ? 1 : 2);
    }
}

static char *tags_picked(Ledger *ledger, json_t *shapes, json_t *held_out) {
    json_auto_t *picks = bake_picks(ledger->store, ledger->generator, "affine", "cpu",
                                    ledger->facts, shapes, held_out, NULL);
    GString *tags = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(picks); i++) {
        json_t *params = json_object_get(json_array_get(picks, i), "params");
        g_string_append_printf(tags, "%d", (int)json_integer_value(json_object_get(params, "tag")));
    }
    json_decref(held_out);
    return g_string_free(tags, FALSE);
}

Test(regions, the_header_runs_what_the_tuner_is_told_and_records_its_calls) {
    Ledger ledger = {.facts = ledger_local_device("simd")};
    ledger_open(&ledger, "cpu");
    const int sizes[] = {4, 16, 1000, 2000, 100000}, winners[] = {2, 2, 3, 4, 2};
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++)
        store_shape(&ledger, sizes[i], winners[i]);
    json_auto_t *shapes = json_pack("[sssssss]", "n=1", "n=30", "n=500", "n=1000", "n=2000",
                                    "n=5000", "n=1000000,mode=subtract");
    g_autofree char *all = tags_picked(&ledger, shapes, json_array());
    g_autofree char *fewer =
        tags_picked(&ledger, shapes, json_pack("[s]", "n=2000,mode=add,times=1,type=f32"));
    ledger_close(&ledger);
    cr_assert_str_eq(all, "2233442");
    cr_assert_str_eq(fewer, "2233332");
    build_affine_app(WITH_AFFINE);
    cr_assert_str_eq(shell_ok("./app 1 30 500 1000 2000 5000 1000000 | sed s/.*=// | tr -d '\\n'"),
                     all);

    shell_ok("RECORD=work.txt ./app 7 7 0 9 7 7 7 && RECORD=work.txt ./app 9");
    cr_assert_str_eq(shell_ok("awk -F ' weight=' '{ n[$1] += $2 } END { for (s in n) print s, n[s] "
                              "}' work.txt | sort"),
                     "affine n=7,mode=subtract,times=3,type=f32 5\n"
                     "affine n=9,mode=subtract,times=3,type=f32 2");
    shell_says("tune --target cpu --workload work.txt --dry-run " WITH_AFFINE, "n=9,mode=subtract");
    shell_fails(1, "absent/work.txt cannot be written", "RECORD=absent/work.txt ./app 1 >&2");
    cr_assert_str_eq(
        shell_ok("RECORD=many.txt ./app $(seq 2100) >said && grep -c ^affine many.txt"), "2000");
}

Test(regions, calls_far_from_a_winners_shape_keep_the_default) {
    Ledger ledger = {.facts = ledger_local_device("simd")};
    ledger_open(&ledger, "cpu");
    ledger_default(&ledger, "reduce", "n=50000", 1.1);
    ledger_win(&ledger, "reduce", "n=50000", "{'unroll': 8}", 1);
    ledger_close(&ledger);
    write_file("app.c", "#define TUNED_IMPLEMENTATION\n#include \"tuned.h\"\n"
                        "static float x[5000000], sum;\n"
                        "int main(void) {\n"
                        "    tuned_ctx *ctx;\n"
                        "    if (tuned_open(&ctx, NULL)) return 1;\n"
                        "    for (int n = 500; n <= 5000000; n *= 10) {\n"
                        "        tuned_tensor in = tuned_vector(x, TUNED_F32, n);\n"
                        "        tuned_tensor out = tuned_vector(&sum, TUNED_F32, 1);\n"
                        "        if (tuned_reduce(ctx, TUNED_KIND_SUM, &in, &out)) return 2;\n"
                        "        puts(tuned_last_variant(ctx));\n"
                        "    }\n}\n");
    shell_ok("tune bake --only type=f32 && cc app.c -o app -lm -pthread");
    cr_assert_str_eq(shell_ok("./app | sed 's/.*unroll=//; s/ (untuned)/u/' | tr '\\n' ' '"),
                     "4u 4u 8 4u 4u");
}

/* The tag 0 gives wrong answers. */
Test(regions, each_of_a_users_defaults_ships_only_once_it_is_verified) {
    shell_ok("cp -r \"$TUNE_SOURCE/tests/fixtures/header/affine\" . && "
             "sed -i 's/default = 1000/&, range = { 1, 1e6 }/' affine/op.lua");
    write_file(
        "affine/simd/loop.lua",
        "return { params = { tag = { 0, 1, 2, 3 } }, specialise = { 'type' },\n"
        "suits = function(s) return s.isa.name == 'scalar' end,\n"
        "default = function(s) return { tag = s.shape.n < 10 and 0 or s.shape.n < 5000 and 1 "
        "or 2 } end }");
    shell_ok("tune --target cpu affine --templates affine --shape n=100 --params tag=3 --evals 1");
    build_affine_app("--templates affine");
    shell_says("./app 5000", "tag=2 (untuned)");
    shell_ok("./app 9 4999 >said && ! grep -e tag=0 -e tag=2 said && ! grep -q tag=0 tuned.h");
    shell_ok("sed -i 's/or 2 }/or 4 }/; s/2, 3 }/2, 3, 4 }/' "
             "affine/simd/loop.lua && tune bake --templates affine && ! grep -q tag=4 tuned.h");
}

Test(regions, a_lesser_processor_of_the_same_name_displaces_nothing) {
    ledger_one_winner("cpu", ledger_local_device("simd"), "affine", "", "{'tag': 2}", 1);
    Ledger other = {.facts = ledger_local_device("simd"), .setup.compiler = "another"};
    json_object_set_new(other.facts, "identity", json_string("an older one"));
    json_object_set_new(other.facts, "features", json_array());
    ledger_open(&other, "cpu");
    ledger_win(&other, "affine", "", "{'tag': 3}", 0.5);
    ledger_close(&other);
    build_affine_app(WITH_AFFINE);
    shell_says("./app 1000", "tag=2");
    shell_ok("grep -q isa=scalar,tag=3 tuned.h");
}

Test(regions, an_untuned_header_is_narrowed_built_in_parts_and_follows_the_shape) {
    write_file("app.c",
               "#include \"tuned.h\"\n#include <stdio.h>\n"
               "static unsigned char w[1024 * 64 * 18];\nstatic float x[64 * 2048], y[64 * 1024];\n"
               "int main(void) {\n"
               "    tuned_ctx *ctx;\n    tuned_qgemv *layer;\n"
               "    tuned_tensor weights = tuned_matrix(w, TUNED_U8, 1024, 64 * 18);\n"
               "    if (tuned_open(&ctx, &(tuned_options){.threads = 3})) return 1;\n"
               "    if (tuned_qgemv_prepare(ctx, &layer, &(tuned_tensor){.data = w, .rank = 1, "
               ".dims = {34}, .type = TUNED_U8}, TUNED_FORMAT_Q8_0, TUNED_ACT_Q8, NULL) != "
               "TUNED_ERROR_NO_TARGET) return 2;\n"
               "    if (tuned_qgemv_prepare(ctx, &layer, &weights, TUNED_FORMAT_Q4_0, TUNED_ACT_Q8,"
               " NULL)) return 3;\n"
               "    for (int batch = 1; batch <= 64; batch *= 64) {\n"
               "        tuned_tensor in = tuned_matrix(x, TUNED_F32, batch, 2048);\n"
               "        tuned_tensor out = tuned_matrix(y, TUNED_F32, batch, 1024);\n"
               "        if (tuned_qgemv_run(layer, &in, &out)) return 4;\n"
               "        printf(\"%d: %s, %d threads\\n\", batch, tuned_last_variant(ctx),"
               " tuned_last_threads(ctx));\n"
               "    }\n}\n");
    write_file("CMakeLists.txt",
               "cmake_minimum_required(VERSION 3.22)\nproject(app C)\n"
               "include($ENV{TUNE_SOURCE}/cmake/TuneLibrary.cmake)\n"
               "tune_add_library(kernels UNTUNED DB later.db OPS qgemv ONLY format=q4_0 act=q8\n"
               "                 ISAS scalar PARTS 3)\n"
               "target_compile_options(kernels PRIVATE -O0 " STRICT ")\n"
               "add_executable(app app.c)\ntarget_link_libraries(app kernels)\n");
    shell_ok("cmake -B b -DTUNE_EXECUTABLE=$(command -v tune) && cmake --build b && b/app >said");
    shell_ok("grep '^1: cpu panels' said && grep '^64: cpu tiles.*, 3 threads' said");
    shell_ok(
        "! grep -E 'isa=(avx|neon)|format=q8_0' b/kernels_baked/tuned.h && test ! -e later.db");
}

Test(regions, untuned_needs_no_device_and_names_what_it_cannot_select) {
    shell_says("CC=false OCL_ICD_VENDORS=/nonexistent tune bake --untuned reduce --only "
               "kind=sum,max,type=f32 --target mali-g610 --target nvidia",
               "cpu mali-g610 nvidia");
    shell_ok("grep -q isa=neon tuned.h && grep -q isa=avx2 tuned.h && grep -q Panfrost tuned.h");
    shell_ok("cc -fsyntax-only -DTUNED_IMPLEMENTATION -xc tuned.h && test ! -e results");
    shell_fails(1, "Define both",
                "cc -E -DTUNED_IMPLEMENTATION -DTUNED_PARTS=2 -xc tuned.h -o out");
    shell_fails(2, "metric must be one of ip, l2", "tune bake --untuned knn --only metric=l3");
    shell_fails(2, "no choice of knn is called 'dim'", "tune bake --untuned knn --only dim=3");
    shell_fails(2, "the instruction sets are", "tune bake --untuned knn --isa sse");
    shell_fails(2, "unknown target", "tune bake --untuned knn --target mali");
    shell_says("tune bake --untuned affine " WITH_AFFINE " 2>&1", "affine has no verified kernel");
    shell_says("tune bake --untuned sgemm --templates \"$TUNE_SOURCE/docs/examples/ops\" 2>&1",
               "tune --target opencl sgemm");
}

Test(regions, best_shows_the_threads_that_a_call_used) {
    shell_ok("tune --target cpu reduce --shape n=64 --shape n=2e6 --threads 2 --params isa=scalar "
             "--evals 1");
    shell_ok("tune best --shape n=64 --json | grep '\"threads_used\": 1'");
    shell_ok("tune best --shape n=2e6 --json | grep '\"threads_used\": 2'");
}
