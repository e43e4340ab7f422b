/* The command `tune bake`. header_test.c compiles what it writes. */
#include "tests/support/ledger.h"
#include "tests/support/process.h"

#include <criterion/criterion.h>

TestSuite(bake, .init = scratch_enter, .fini = scratch_leave);

#define BAKE "tune bake " WITH_AFFINE

static void store_three_shapes(gboolean backwards) {
    Ledger ledger = {.facts = ledger_board()};
    ledger_open(&ledger, "rk3588-cpu");
    for (int step = 0; step < 3; step++) {
        const int shape = backwards ? 2 - step : step;
        const char *const shapes[] = {"n=10", "n=1000", "n=100000"};
        const char *const params[] = {"{'tag': 2}", "{'tag': 3}", "{'tag': 4}"};
        const double times[3][3] = {{1, 1.02, 2}, {2, 1, 2}, {2, 2, 1}};
        for (int variant = 0; variant < 3; variant++)
            (variant == shape ? ledger_win : ledger_time)(&ledger, "affine", shapes[shape],
                                                          params[variant], times[shape][variant]);
    }
    ledger_close(&ledger);
}

Test(bake, the_same_results_give_the_same_bytes_on_a_machine_without_the_device) {
    store_three_shapes(FALSE);
    const char *summary = shell_ok("CC=false OCL_ICD_VENDORS=/nonexistent " BAKE " --csv");
    cr_assert(strstr(summary, ",3,2,"), "%s", summary); /* shapes and variants */
    shell_ok("head -40 tuned.h | grep 'affine  n=10,mode=add,times=1,type=f32  *1.02 ms.*tag=3'");
    shell_ok("! grep -q tag=2 tuned.h");

    shell_ok("tune export > results.jsonl && rm -r results");
    shell_ok(BAKE " --db results.jsonl -o - | cmp - tuned.h");
    store_three_shapes(TRUE);
    shell_ok("ln -s real.h link.h && touch real.h && " BAKE " -o link.h && cmp real.h tuned.h");
}

Test(bake, a_default_is_left_out_only_where_a_winner_always_takes_its_place) {
    ledger_one_winner("rk3588-cpu", ledger_board(), "affine", "", "{'tag': 2, 'isa': 'neon'}", 1);
    shell_ok(BAKE);
    cr_assert_str_eq(shell_ok("grep -o 'isa=neon,tag=.,type=f..' tuned.h | sort"),
                     "isa=neon,tag=1,type=f64\nisa=neon,tag=2,type=f32");
    shell_ok("grep -q isa=scalar,tag=1,type=f32 tuned.h");
}

Test(bake, failures_name_the_cure_and_leave_the_old_header) {
    write_file("tuned.h", "old");
    shell_fails(1, "results/tune.db", "tune bake");
    shell_ok("test ! -e results");
    store_three_shapes(FALSE);
    shell_fails(1, "--templates DIR", "tune bake");
    shell_fails(1, "tune --target cpu knn", BAKE " affine knn");
    shell_fails(1, "tune --target mali-g610 affine", BAKE " --target mali-g610 affine");
    shell_fails(2, "unknown op", BAKE " nothing");
    shell_fails(2, "--prefix", BAKE " --prefix 'a b'");
    shell_fails(2, "is the database", BAKE " -o ./results/tune.db");
    shell_fails(2, "is a database", "cp results/tune.db other.db && " BAKE " -o other.db");
    shell_fails(1, "cannot write absent/tuned.h", BAKE " -o absent/tuned.h");
    cr_assert_str_eq(shell_ok("cat tuned.h"), "old");
}

Test(bake, a_winner_that_was_never_verified_gives_way_and_the_cure_is_named) {
    Ledger ledger = {.facts = ledger_board(), .skips_verification = TRUE};
    ledger_open(&ledger, "one");
    ledger_win(&ledger, "affine", "n=5", "{'tag': 3}", 1);
    ledger_close(&ledger);
    const char *said = shell_ok(BAKE " 2>&1");
    cr_assert(strstr(said, "warning: 1 winner: not verified"), "%s", said);
    cr_assert(strstr(said, "tune --target one affine") && strstr(said, "--shape n=5,"), "%s", said);
    shell_ok("! grep -q tag= tuned.h && cc -fsyntax-only -DTUNED_IMPLEMENTATION -xc tuned.h");
}

Test(bake, a_devices_words_stay_text) {
    const char *words = "x */\n#error out\n/* \"\\ ?\?/ %s \xc3\xa9\\";
    json_t *device = ledger_local_device("opencl");
    json_object_set_new(device, "name", json_string(words));
    json_object_set_new(device, "driver", json_string(words));
    ledger_one_winner("odd */ one", device, "affine", "", "{}", 1);
    shell_ok(BAKE " && cc -std=c11 -Wall -Werror -fsyntax-only -DTUNED_IMPLEMENTATION -xc tuned.h");
}

Test(bake, an_op_can_take_a_private_name_of_the_header_but_no_public_one) {
    shell_ok("cp -r \"$TUNE_SOURCE/tests/fixtures/header/affine\" copy");
    shell_ok("tune --target cpu copy --templates copy --evals 1");
    shell_fails(1, "give the op copy another name", "tune bake --templates copy");
    shell_ok("mv copy gate && tune --target cpu gate --templates gate --evals 1");
    shell_ok(
        "tune bake gate --templates gate && cc -fsyntax-only -DTUNED_IMPLEMENTATION -xc tuned.h");
}

Test(bake, a_function_that_another_op_has_takes_a_stem) {
    ledger_one_winner("cpu", ledger_local_device("simd"), "geam", "", "{}", 1);
    shell_ok("tune new add && tune --target cpu add --templates add --evals 1");
    shell_fails(1, "geam has a tuned_add too; add stem", "tune bake --templates add");
    shell_ok("sed -i 's/summary/stem = \"my_add\", &/' add/op.lua && tune bake --templates add");
    shell_ok("grep -q 'int tuned_my_add(' tuned.h && cc -fsyntax-only -xc tuned.h");
}
