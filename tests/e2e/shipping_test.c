/* What ships after edits and upgrades, and from a database that is not to be trusted. */
#include "tests/support/session.h"

TestSuite(shipping, .init = scratch_enter, .fini = scratch_leave);

#define POLY "tune --templates poly --target cpu poly --shape n=1000 "
#define BAKE "tune bake --templates poly 2>&1"
#define RELEASED "\"$TUNE_SOURCE/tests/fixtures/released\""

/* Builds and runs statements that have an open `ctx`, against tuned.h. */
static const char *call_header(const char *statements) {
    g_autofree char *source = g_strdup_printf(
        "#define TUNED_IMPLEMENTATION\n#include \"tuned.h\"\nint main(void) {\n"
        "tuned_ctx *ctx;\nif (tuned_open(&ctx, NULL)) return 2;\n%s\nreturn 0;\n}\n",
        statements);
    write_file("app.c", source);
    return shell_ok("cc -Wall -Werror app.c -o app -lm -pthread && ./app");
}

#define CALL_POLY                                                                                  \
    "float x = 3, y = 0;\n"                                                                        \
    "tuned_tensor in = tuned_vector(&x, TUNED_F32, 1), out = tuned_vector(&y, TUNED_F32, 1);\n"    \
    "const int status = tuned_poly(ctx, 2, &in, &out);\n"                                          \
    "printf(\"%d %g %s\", status, y, tuned_last_variant(ctx));"

Test(shipping, an_edit_keeps_a_winner_back_until_the_named_command_restores_it) {
    static const char *const edits[] = {
        "echo '/* edited */' >>poly/simd/chunks.c.in", "echo '/* edited */' >>poly/reference.c",
        "sed -i s/1e-6/2e-6/ poly/op.lua",
        "sed -i 's/default = 100000/&, max = 1 << 30/' poly/op.lua"};
    shell_ok("tune new poly && " POLY "--params unroll=4,chunk_size=4096,isa=scalar");
    cr_expect_not(strstr(shell_ok(BAKE), "warning"));
    for (size_t i = 0; i < G_N_ELEMENTS(edits); i++) {
        expect_text(shell_ok("%s && " BAKE " | tee said", edits[i]), "1 winner: not verified");
        shell_ok("! grep -q unroll=4 tuned.h");
        if (i == 0)
            expect_text(call_header(CALL_POLY), "0 21 cpu reference");
        shell_ok("sed -n 's/^  tune /tune /; s/--evals 2/--evals 1 --params "
                 "isa=scalar,unroll=4,chunk_size=4096/p' said | sh -e");
        cr_expect_not(strstr(shell_ok(BAKE), "warning"), "%s", edits[i]);
        shell_ok("grep -q 'chunk_size=4096,isa=scalar,unroll=4' tuned.h");
    }
}

Test(shipping, the_named_command_has_the_runs_data_and_its_programs_stand_apart) {
    shell_ok("tune new poly && printf '\\3\\0\\0\\0abc' >x.bvecs && tune --templates poly --target "
             "cpu poly --data x.bvecs --evals 1 --params isa=scalar --cc=gcc --worker tune");
    shell_ok("sed -i s/1e-6/2e-6/ poly/op.lua && sqlite3 results/tune.db \"UPDATE run SET command ="
             " command || ' --host board --data ' || char(27) || 'c'\"");
    const char *said = shell_ok(BAKE);
    expect_text(said, "--data x.bvecs --data '\\x1bc' --templates poly --shape n=3\n");
    expect_text(said, "add what its run had: --cc gcc --worker tune --host board\n");
    cr_expect_not(strchr(said, '\033'));
}

Test(shipping, a_run_starts_from_the_old_parameters_whatever_else_it_is_told) {
    shell_ok("cp -r \"$TUNE_SOURCE/tests/fixtures/session/sound\" own");
    shell_ok(TWICE "--templates own --params passes=1,tag=3");
    shell_ok("echo '/* edited */' >>own/twice/simd/loop.c.in && tune bake --templates own 2>said");
    shell_ok("grep '^  tune ' said | sh -e");
    expect_answer("SELECT stale, json_extract(params, '$.tag'), gain > 2 FROM winners", "0,3,1");
}

Test(shipping, a_wrong_answer_is_judged_again_under_a_new_tolerance) {
    shell_ok("tune new poly && sed -i s/1e-6/0/ poly/op.lua && sed -i 's/alpha \\*/1.0000002 * &/' "
             "poly/reference.c");
    shell_fails(1, "no variant that was tried works", POLY "--params unroll=2,chunk_size=4096");
    shell_ok("sed -i 's/tolerance = 0/tolerance = 1e-5/' poly/op.lua && " POLY
             "--params unroll=2,chunk_size=4096");
    expect_answer("SELECT status, count(*) FROM results GROUP BY 1", "ok,1");
}

static void write_scale(const char *choices, const char *in_place) {
    g_autofree char *op = g_strdup_printf(
        "return { summary = 'y = x reversed, times a factor', reference = 'plain.c',\n"
        "fields = { { name = 'n', default = 99 }, { name = 'factor', choices = { %s } } },\n"
        "tensors = { { name = 'x', role = 'in', type = 'f32', dims = { 'n' } },\n"
        "    { name = 'y', role = 'out', type = 'f32', dims = { 'n' }, in_place = { %s } } } }",
        choices, in_place);
    write_file("scale/op.lua", op);
    write_file("scale/plain.c",
               "void reference(long n, long factor, const float *x, float *y) {\n"
               "    for (long i = 0; i < n; i++) y[i] = factor * x[n - 1 - i];\n}\n");
}

static void write_scale_template(const char *factor) {
    g_autofree char *text = g_strdup_printf(
        "static int TUNED_V(run)(tuned_call *call) {\n${fields('n', 'factor')}\n"
        "for (int64_t i = 0; i < n; i++) ((float *)${tensor('y')}->data)[i] =\n"
        "    (%s) * ((const float *)${tensor('x')}->data)[n - 1 - i];\nreturn TUNED_OK;\n}\n",
        factor);
    write_file("scale/simd/loop.c.in", text);
    write_file("scale/simd/loop.lua",
               "return { suits = function(s) return s.isa.name == 'scalar' end }");
}

#define SCALE "tune --templates scale --target cpu scale --evals 1 "
#define CALL_SCALE(factor, output)                                                                 \
    "{ float x[] = {1, 2}, y[2];\n"                                                                \
    "tuned_tensor in = tuned_vector(x, TUNED_F32, 2), out = tuned_vector(" output                  \
    ", TUNED_F32, 2);\n"                                                                           \
    "if (tuned_scale(ctx, " factor ", &in, &out)) return 1;\n(void)y;\n"                           \
    "printf(\"%g %g %s\\n\", " output "[0], " output "[1], tuned_last_variant(ctx)); }"

Test(shipping, a_variant_serves_only_the_choices_that_it_passed) {
    write_scale("1, 2, 3", "");
    write_scale_template("factor == 3 ? 4 : factor");
    expect_text(shell_ok(SCALE "2>&1"), "will not ship for factor=3: wrong");
    expect_answer("SELECT choices, status FROM verifications ORDER BY 1",
                  "factor=1,ok\nfactor=2,ok\nfactor=3,wrong");
    shell_ok("tune bake --templates scale");
    cr_expect_str_eq(call_header(CALL_SCALE("2", "y") CALL_SCALE("3", "y")),
                     "4 2 cpu loop isa=scalar\n6 3 cpu reference isa=scalar (untuned)");
}

Test(shipping, an_appended_choice_leaves_the_others_current_and_waits_for_its_own_check) {
    write_scale("1, 2", "");
    write_scale_template("factor");
    shell_ok(SCALE "--shape factor=2");
    write_scale("1, 2, 5", "");
    cr_expect_str_eq(shell_ok("tune bake --templates scale 2>&1 >/dev/null"), "");
    cr_expect_str_eq(call_header(CALL_SCALE("2", "y") CALL_SCALE("5", "y")),
                     "4 2 cpu loop isa=scalar\n10 5 cpu reference isa=scalar (untuned)");
    shell_ok(SCALE "--shape factor=5");
    expect_answer("SELECT count(*), max(stale) FROM winners", "2,0");
}

Test(shipping, the_reference_serves_in_place_though_it_was_not_written_for_that) {
    write_scale("2", "");
    write_scale_template("factor");
    shell_ok(SCALE);
    write_scale("2", "x = '1'");
    expect_text(shell_ok("tune bake --templates scale 2>&1"), "not verified");
    cr_expect_str_eq(call_header(CALL_SCALE("2", "x")), "4 2 cpu reference isa=scalar (untuned)");
    shell_fails(1, "y in place of x", SCALE);
}

Test(shipping, the_reference_serves_a_handle) {
    write_scale("2", "");
    shell_ok("sed -i \"s/role = 'in'/role = 'prepare'/\" scale/op.lua && " SCALE
             "&& tune bake --templates scale");
    cr_expect_str_eq(
        call_header(
            "float x[] = {1, 2}, y[2];\ntuned_scale *handle;\n"
            "tuned_tensor in = tuned_vector(x, TUNED_F32, 2), out = tuned_vector(y, TUNED_F32, "
            "2);\n"
            "if (tuned_scale_prepare(ctx, &handle, &in, NULL)) return 1;\nx[1] = 7;\n"
            "if (tuned_scale_run(handle, 2, &out)) return 1;\nprintf(\"%g %g\", y[0], y[1]);"),
        "4 2");
}

Test(shipping, with_no_reference_function_an_unserved_call_gets_a_status) {
    shell_ok("cp -r \"$TUNE_SOURCE/tests/fixtures/session/sound\" own && " TWICE
             "--templates own --evals 1");
    shell_ok("echo '/* edited */' >>own/twice/simd/loop.c.in && tune bake --templates own");
    cr_expect_str_eq(
        call_header("float x = 1, y;\n"
                    "tuned_tensor in = tuned_vector(&x, TUNED_F32, 1), out = tuned_vector(&y, "
                    "TUNED_F32, 1);\n"
                    "printf(\"%d\", tuned_twice(ctx, &in, &out) == TUNED_ERROR_NO_TARGET);"),
        "1");
}

Test(shipping, nothing_in_a_database_becomes_code_or_a_command) {
    shell_ok("tune --target cpu reduce --shape n=64,kind=stats --params isa=scalar --evals 1");
    shell_ok(
        "sqlite3 results/tune.db \"UPDATE source SET size = 7, base = NULL, data = CAST('PLANTED' "
        "AS BLOB);"
        "UPDATE variant SET params = json_set("
        "params, '\\$.unroll', 'PLANTED', '\\$.PLANTED', 1, '\\$.cores', '0);PLANTED(0');"
        "UPDATE problem SET fields = json_object('n', 'PLANTED');"
        "UPDATE run SET command = 'tune --cc PLANTED --worker PLANTED --host PLANTED',"
        " facts = json_set(facts, '\\$.core_sets', json_array('0);PLANTED(0', '0);PLANTED(1'),"
        " '\\$.threads', 'PLANTED', '\\$.l2', 'PLANTED', '\\$.features', "
        "json_array('PLANTED()'))\"");
    shell_ok("tune bake && grep -q 'chunks.*isa=scalar' tuned.h && ! grep PLANTED tuned.h");
    shell_ok("sqlite3 results/tune.db \"UPDATE measurement SET status = 'crash'\"");
    shell_ok("tune failures >said && grep -q 'tune check' said && ! grep -E -e "
             "'--(cc|worker|host)' said");
}

/* Both are the work of the released version, on every built-in op and on the example `softmax`. */
Test(shipping, what_the_released_version_stored_opens_whole_and_bakes_its_winners) {
    shell_ok("gzip -dc " RELEASED "/tune.db.gz >old.db && gzip -dc " RELEASED
             "/export.jsonl.gz >old.jsonl");
    const char *rows = "SELECT count(*) FROM results";
    const char *before = shell_ok("sqlite3 old.db '%s'", rows);
    /* A template may have gained parameters, which are then off. */
    shell_ok("sqlite3 old.db \"SELECT (SELECT group_concat(key || '=' || value, ',([a-z_]+=0,)*')"
             " FROM json_each(params)) FROM winners WHERE op <> 'softmax'\" >winners");
    cr_assert_str_eq(shell_ok("wc -l <winners"), "8");
    shell_ok("cp old.db migrated.db && tune import old.jsonl --db migrated.db");
    const char *const files[] = {"old.db", "old.jsonl", "migrated.db"};
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        const char *answer = shell_ok("tune sql --db %s --csv '%s' | tail -n 1", files[i], rows);
        cr_expect(g_str_has_prefix(answer, before), "%s: %s", files[i], answer);
        cr_expect_str_eq(
            shell_ok("tune sql --db %s --csv 'SELECT count(*) FROM winners JOIN sources"
                     " USING (variant)' | tail -n 1 | tr -d '\\r'",
                     files[i]),
            "9");
        const char *said = shell_ok(
            "tune bake --db %s --templates \"$TUNE_SOURCE/docs/examples/ops\" 2>&1", files[i]);
        expect_text(said, "warning: 1 winner: not verified");
        expect_text(said, "tune --target cpu softmax");
        cr_expect_str_eq(shell_ok("while read -r params; do grep -qE \"$params\" tuned.h || echo "
                                  "\"$params\"; done <winners"),
                         "");
    }
    shell_ok("cc -fsyntax-only -DTUNED_IMPLEMENTATION -xc tuned.h");
}

Test(shipping, a_changed_built_in_template_ships_the_nearest_point_as_not_timed_again) {
    shell_ok(
        "tune --target cpu reduce --shape n=64,kind=stats --params isa=scalar,unroll=4 --evals 1");
    shell_ok(
        "sqlite3 results/tune.db \"UPDATE variant SET hash = 'earlier', params = json_set(params,"
        " '\\$.unroll', 5); DELETE FROM verification\"");
    const char *said = shell_ok("tune bake 2>&1");
    cr_expect(strstr(said, "not timed again") && !strstr(said, "warning"), "%s", said);
    shell_ok("grep -q 'isa=scalar.*unroll=4 (not timed again)' tuned.h");
}

Test(shipping, cmake_shows_what_bake_warns_of_as_a_warning) {
    shell_ok("tune new poly && " POLY
             "--evals 1 --params isa=scalar && sed -i s/1e-6/2e-6/ poly/op.lua");
    write_file("CMakeLists.txt", "cmake_minimum_required(VERSION 3.22)\nproject(app C)\n"
                                 "include($ENV{TUNE_SOURCE}/cmake/TuneLibrary.cmake)\n"
                                 "tune_add_library(kernels DB results/tune.db TEMPLATES poly)\n");
    const char *said =
        shell_ok("cmake -B b -DTUNE_EXECUTABLE=$(command -v tune) && cmake --build b 2>&1");
    expect_text(said, "CMake Warning");
    expect_text(said, "tune --target cpu poly");
}
