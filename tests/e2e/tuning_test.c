/* `tune --target`: what it measures, stores and crowns. */
#include "tests/support/session.h"

#include <jansson.h>

TestSuite(tuning, .init = scratch_enter, .fini = scratch_leave);

Test(tuning, ends_on_the_winner_and_its_gains) {
    json_auto_t *rows = json_loads(shell_ok(TWICE SOUND "--json"), 0, NULL);
    int passes, evaluations;
    double gain, over_textbook;
    cr_assert_eq(json_unpack(rows, "[{s{si}sFsFsi}!]", "params", "passes", &passes, "gain", &gain,
                             "gain_over_textbook", &over_textbook, "evaluations", &evaluations),
                 0);
    cr_expect_eq(passes, 1);
    cr_expect_eq(evaluations, 12);
    cr_expect(gain > 1 && over_textbook > gain);
    expect_answer("SELECT count(*), count(DISTINCT params) FROM results", "12,12");
    expect_answer("SELECT json_extract(params, '$.passes') FROM winners", "1");
    expect_answer("SELECT final FROM winners", "1");
    expect_text(shell_ok("cat results/tune.db.log"), "new winner");
}

Test(tuning, planted_faults_are_recorded_and_never_win) {
    shell_ok(TWICE PLANTED
             "--run-timeout 1 --params template=planted --params passes=30:200,tag=1");
    expect_answer("SELECT json_extract(params, '$.fault') || ' ' || status FROM results "
                  "WHERE template = 'planted' ORDER BY 1",
                  "crash crash\nhang timeout\nragged wrong\nstatus launch\nsyntax compile\n"
                  "wrong wrong");
    expect_answer("SELECT template, json_extract(params, '$.passes') FROM winners", "loop,30");
}

Test(tuning, fails_when_nothing_works_and_retries_on_request) {
    shell_fails(1, "no variant that was tried works", TWICE PLANTED "--params fault=wrong:crash");
    expect_answer("SELECT count(*) FROM winners", "0");
    shell_fails(1, "tried 0 variants", TWICE PLANTED "--params fault=wrong:crash");
    shell_fails(1, ": 1 crash", TWICE PLANTED "--params fault=wrong:crash --retry crash");
}

Test(tuning, a_default_that_fails_is_shown_though_nothing_else_was_tried) {
    shell_ok("cp -r \"$TUNE_SOURCE/tests/fixtures/session/sound\" own");
    shell_ok("echo 'int misspelt = ;' >>own/twice/simd/loop.c.in");
    shell_fails(1, "says why\ncompile: template=loop", TWICE "--templates own --evals 1");
}

Test(tuning, a_second_run_repeats_nothing) {
    shell_ok(TWICE SOUND "--evals 5");
    cr_expect_eq(count_results(), 5);
    expect_text(shell_ok(TWICE SOUND "2>&1"), "tried 7 variants");
    const char *all = "SELECT variant, time_ms FROM results ORDER BY 1", *before = ask(all);
    expect_text(shell_ok(TWICE SOUND "--params passes=200 2>&1"), "tried 0 variants");
    expect_answer(all, before);
}

Test(tuning, narrowing_stores_only_what_it_names) {
    expect_text(shell_ok(TWICE SOUND "--params passes=200,tag=2:3 --threads 1"), "vs default");
    expect_answer(
        "SELECT count(*), min(json_extract(params, '$.passes')), max(threads) FROM results",
        "2,200,1");
    expect_answer("SELECT json_extract(params, '$.passes') FROM winners", "200");
}

Test(tuning, a_winner_gives_way_only_to_a_faster_one) {
    shell_ok(TWICE SOUND "--params passes=30,tag=2");
    shell_ok(TWICE SOUND "--params passes=200,tag=2");
    expect_answer("SELECT json_extract(params, '$.passes') FROM winners", "30");
    shell_ok(TWICE SOUND "--params passes=1,tag=2");
    expect_answer("SELECT json_extract(params, '$.passes') FROM winners", "1");
}

Test(tuning, a_slow_default_gives_way_without_a_race) {
    shell_ok(TWICE SOUND "--shape n=2e7 --params passes=1:30,tag=1");
    expect_text(shell_ok("cat results/tune.db.log"), "wins without a race");
    expect_answer("SELECT json_extract(params, '$.passes'), verified FROM winners", "1,1");
}

Test(tuning, a_variant_that_is_far_ahead_wins_though_the_finals_ran_out_of_time) {
    write_file("cc", "case \"$*\" in\n"
                     "*-lgcc) touch batched ;;\n"
                     "*-lm) [ -e batched ] && mkdir stalled && sleep 60 ;;\n"
                     "esac\n"
                     "exec cc \"$@\"\n");
    shell_ok("sed -i \"s| batched| $PWD/batched|; s| stalled| $PWD/stalled|\" cc");
    shell_ok(TWICE LOADED "--budget 5s --cc \"sh $PWD/cc\" && test -e stalled");
    expect_answer("SELECT json_extract(params, '$.ms'), verified FROM winners", "6,1");
}

Test(tuning, a_first_batch_that_outlasts_the_budget_still_gives_a_winner) {
    write_file("cc", "case \"$*\" in *-lgcc) sleep 1.5 ;; esac\nexec cc \"$@\"\n");
    shell_ok(TWICE ENDLESS "--budget 1.5s --strategy random --cc \"sh $PWD/cc\"");
    expect_answer("SELECT count(*) FROM winners", "1");
}

Test(tuning, load_during_the_finals_does_not_put_the_winner_behind_the_default) {
    shell_ok(TWICE LOADED "--params ms=6:15");
    shell_ok("touch load && " TWICE LOADED "--params ms=6 --finals 0.3s");
    expect_answer("SELECT json_extract(params, '$.ms'), gain > 1 FROM winners", "6,1");
}

Test(tuning, a_default_that_was_timed_under_load_does_not_give_way_to_a_slower_variant) {
    shell_ok("touch load && " TWICE LOADED "--params ms=15:30");
    expect_answer("SELECT json_extract(params, '$.ms') FROM winners", "15");
    shell_ok("! grep 'new winner.*ms=30' results/tune.db.log");
}

Test(tuning, a_short_run_finds_stale_rows_beyond_those_that_it_checks) {
    shell_ok("cp -r \"$TUNE_SOURCE/tests/fixtures/session/endless\" own");
    const char *command = TWICE PLANTED "--templates own --params template=many,faults=0 --evals";
    shell_ok("%s 150 --strategy random", command);
    expect_text(shell_ok("%s 1 && cat results/tune.db.log", command), "150 results, and 0 stale");
    shell_ok("echo '/* changed */' >>own/twice/simd/many.c.in && %s 1", command);
    expect_answer("SELECT stale, count(*) FROM results GROUP BY 1", "0,1\n1,151");
}

Test(tuning, changed_code_makes_rows_stale_and_seeds_the_search) {
    shell_ok("cp -r \"$TUNE_SOURCE/tests/fixtures/session/sound\" own");
    shell_ok(TWICE "--templates own --params passes=1,tag=3");
    shell_ok("echo '/* changed */' >>own/twice/simd/loop.c.in");
    shell_ok(TWICE "--templates own --evals 3");
    expect_answer("SELECT stale, count(*) FROM results GROUP BY 1", "0,3\n1,1");
    expect_answer("SELECT stale, json_extract(params, '$.tag') FROM winners", "0,3");
}

Test(tuning, winners_are_timed_on_the_other_shapes_of_every_run) {
    shell_ok(TWICE SOUND "--shape n=1000 --params passes=1,tag=2");
    shell_ok(TWICE SOUND "--shape n=2000 --shape n=3000 --params passes=1,tag=3");
    expect_answer("SELECT shape, count(*) FROM results WHERE status = 'ok' GROUP BY 1",
                  "n=1000,2\nn=2000,2\nn=3000,2");
    expect_text(shell_ok("cat results/tune.db.log"), "n=2000: warm start from cpu n=1000");
}

Test(tuning, a_run_on_opencl_times_the_default_of_the_processor) {
    shell_ok("tune --target opencl twice" SOUND "--evals 2");
    expect_answer("SELECT target, count(*) FROM results GROUP BY 1", "cpu,1\nopencl,2");
    expect_answer("SELECT target, kernel_ms > 0 FROM winners", "opencl,1");
    shell_ok("rm -r results && tune --target opencl twice" SOUND "--evals 2 --residence device");
    expect_answer("SELECT kernel_ms = time_ms FROM winners", "1");
}

Test(tuning, a_budget_ends_an_endless_space_and_shows_a_bar_on_a_terminal) {
    const char *screen =
        shell_ok("TERM=xterm script -qec '" TWICE ENDLESS "--budget 1.5s' /dev/null");
    expect_text(screen, "\r[");
    expect_text(screen, "s left, ");
    expect_answer("SELECT count(*) FROM winners", "1");
}

Test(tuning, a_dry_run_counts_variants_and_writes_nothing) {
    expect_text(shell_ok(TWICE SOUND "--dry-run --params tag=1:2 --json"), "\"variants\": 6");
    shell_ok("test ! -e results");
}

Test(tuning, bad_input_is_named_and_touches_no_database) {
    static const struct {
        int status;
        const char *message, *command;
    } cases[] = {{2, "'bset' is no command", "tune bset"},
                 {2, "give a --target", "tune --budget 1s"},
                 {2, "unknown target 'gpu'", "tune --target gpu"},
                 {2, "given twice", "tune --target cpu --target cpu"},
                 {1, "tune doctor", NO_BOARD "tune --target mali-g610 knn"},
                 {1, "opencl:0", "tune --target opencl:99 knn"},
                 {2, "unknown op 'nn'", "tune --target cpu nn"},
                 {2, "unknown field 'm'", TWICE SOUND "--shape m=1"},
                 {2, "suits no op", "tune --target cpu knn twice" SOUND "--shape width=1"},
                 {2, "at least 1", TWICE SOUND "--shape n=0"},
                 {2, "at least 1", TWICE SOUND "--shape n=-5"},
                 {2, "too large", TWICE SOUND "--shape n=99999999999999999999"},
                 {1, "memory", TWICE SOUND "--shape n=1e12"},
                 {2, "unknown parameter 'roll'", TWICE SOUND "--params roll=1"},
                 {2, "--budget soon", TWICE SOUND "--budget soon"},
                 {2, "--budget 0s", TWICE SOUND "--budget 0s"},
                 {2, "--budget 1h30", TWICE SOUND "--budget 1h30"},
                 {2, "--budget 1.2.3s", TWICE SOUND "--budget 1.2.3s"},
                 {2, "--evals 0", TWICE SOUND "--evals 0"},
                 {2, "--threads -1", TWICE SOUND "--threads -1"},
                 {2, "--retry ok", TWICE SOUND "--retry ok"},
                 {2, "--shard 0/4", TWICE SOUND "--shard 0/4"},
                 {2, "--shard 5/4", TWICE SOUND "--shard 5/4"},
                 {1, "absent.txt", TWICE SOUND "--workload absent.txt"},
                 {1, "no-such-cc", TWICE SOUND "--cc no-such-cc"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        shell_fails(cases[i].status, cases[i].message, cases[i].command);
    shell_ok("test ! -e results");
}
