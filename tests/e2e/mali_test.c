/* The first night on a board, as far as a test driver and a mock system can show it. */
#include "tests/support/board.h"
#include "tests/support/process.h"
#include "tests/support/sample_store.h"
#include "tests/support/sampler.h"
#include "tests/support/toy.h"

#include <criterion/criterion.h>

TestSuite(mali, .init = toy_enter, .fini = toy_leave);

Test(mali, every_kind_of_variant_passes_on_the_driver) {
    skip_unless_named();
    skip_under_sanitizers();
    toy_use_mali("g13p0", "");
    g_autoptr(Worker) worker = toy_worker((WorkerOptions){0}, "opencl");
    g_autofree char *vocabularies = sample_every_op(worker, toy_device(worker, "opencl"), 2e6);
    cr_assert(strstr(vocabularies, "portable\n") && strstr(vocabularies, "arm_dot\n") &&
              strstr(vocabularies, "khr_dot\n"));
}

static const char program[] =
    "#define TUNED_IMPLEMENTATION\n"
    "#include \"tuned.h\"\n"
    "int main(void) {\n"
    "    static float x[999], y[999];\n"
    "    for (int i = 0; i < 999; i++) x[i] = i;\n"
    "    tuned_tensor in = tuned_vector(x, TUNED_F32, 999), out = tuned_vector(y, TUNED_F32, "
    "999);\n"
    "    tuned_ctx *ctx;\n"
    "    if (tuned_open(&ctx, &(tuned_options){.target = \"mali-g610\"})) return 1;\n"
    "    if (tuned_twice(ctx, &in, &out)) return 2;\n"
    "    for (int i = 0; i < 999; i++) if (y[i] != 2 * i) return 3;\n"
    "    puts(tuned_last_variant(ctx));\n"
    "}\n";

#define TWICE                                                                                      \
    "twice --db t.db --templates \"$TUNE_SOURCE/tests/fixtures/session/sound\" --templates faulty"

/* One template with a variant for each of the driver's faults, and a sound one. */
static void write_faulty_template(void) {
    write_file(
        "faulty/twice/opencl/faulty.lua",
        "return {params = {fault = {'none', 'heavy', 'narrow', 'hang', 'compile-crash', 'dead'}}}");
    write_file("faulty/twice/opencl/faulty.cl.in",
               "/* FAULT(${fault}) */\n${include('opencl/loop.cl.in')}\n");
    write_file("faulty/twice/opencl/faulty.c.in",
               "${program('program', 'opencl/faulty.cl.in')}\n"
               "${include('opencl/launch.c.in', {block_size = 64})}\n");
}

static void tune_and_bake(const char *driver, const char *device) {
    board_create();
    write_faulty_template();
    toy_use_mali(driver, "exit");
    const char *winners = shell_ok("tune --target mali-g610 " TWICE
                                   " --params template=faulty --run-timeout 3 --json");
    cr_assert_eq(winners[0], '[', "a banner reached stdout: %s", winners);
    cr_assert_str_eq(
        sample_query("t.db", "select json_extract(params, '$.fault') || ':' || status from results "
                             "where template = 'faulty' order by 1"),
        "compile-crash:crash dead:wrong hang:timeout heavy:launch narrow:launch none:ok");
    cr_assert_str_eq(sample_query("t.db", "select device from winners where target = 'mali-g610'"),
                     device);

    toy_use_mali(driver, "");
    write_file("main.c", program);
    const char *output =
        shell_ok("tune bake -o tuned.h " TWICE " && cc main.c -lm -pthread && ./a.out");
    cr_assert(strstr(output, "mali-g610 faulty"), "%s", output);
}

Test(mali, a_run_survives_the_faults_of_libmali_g6p0) {
    tune_and_bake("g6p0", "Mali-LODX r0p0");
}

Test(mali, a_run_survives_the_faults_of_libmali_g13p0) {
    tune_and_bake("g13p0", "Mali-G610 r0p0");
}

Test(mali, a_run_survives_the_faults_of_rusticl) {
    tune_and_bake("rusticl", "Mali-G610 (Panfrost)");
}

Test(mali, a_baked_knn_gives_right_answers) {
    board_create();
    toy_use_mali("g6p0", "");
    shell_ok("tune --target mali-g610 knn --shape n=300,dim=128,queries=16 --evals 1 --db t.db");
    shell_ok("tune bake knn --only metric=ip --db t.db -o tuned.h && "
             "cc -I. \"$TUNE_SOURCE/docs/examples/knn.c\" -o knn -lm -pthread");
    const char *output = shell_ok("TUNED_TARGET=mali-g610 ./knn 256");
    cr_assert(strstr(output, "variant: mali-g610") && strstr(output, "256 of 256"), "%s", output);
}
