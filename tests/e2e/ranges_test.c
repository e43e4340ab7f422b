/* Tuning ranges, through drawn shapes. Time is simulated, so every outcome is known. */
#include "tests/support/session.h"

#include <signal.h>
#include <sys/wait.h>

#define RANGED FIXTURE("ranged")
#define PLAN "tune --target cpu scale --dry-run --csv" RANGED
#define RUN                                                                                        \
    "tune --target cpu scale --threads 1 --seed 1" RANGED                                          \
    "--worker \"env LD_PRELOAD=$TUNE_BUILD/libsimulated-time.so "                                  \
    "ASAN_OPTIONS=verify_asan_link_order=0 tune\" "
#define COLS "json_extract(fields, '\\$.cols')"
#define FUSSY "json_extract(params, '\\$.fussy')"
#define DRAWN " FROM winners WHERE weight = 0"

TestSuite(ranges, .init = scratch_enter, .fini = scratch_leave);

static const char *planned(const char *options) {
    return shell_ok(PLAN "%s | grep -o 'rows=[^\"]*' | tr '\\n' ' '", options);
}

Test(ranges, are_planned_from_the_op_options_and_files) {
    cr_expect_str_eq(planned(""), "rows=8,cols=64,by=2 rows=1..64,cols=4..1024,by=2 "
                                  "rows=1..64,cols=4..1024,by=3");
    cr_expect_str_eq(planned("--draws 0"), "rows=8,cols=64,by=2");
    cr_expect_str_eq(planned("--evals 2"), "rows=8,cols=64,by=2");
    cr_expect_str_eq(planned("--shape rows=5"), "rows=5,cols=64,by=2");
    cr_expect_str_eq(planned("--shape cols=7..2^5,by=3"), "rows=1..64,cols=8..32,by=3");
    write_file("work.txt", "scale rows=1e1.. cols=8 weight=5\n");
    cr_expect_str_eq(planned("--workload work.txt --shard 1/2"), "rows=10..64,cols=8,by=2");
    cr_expect_str_eq(planned("--workload work.txt --shard 2/2"), "rows=10..64,cols=8,by=3");

    shell_fails(2, "give the least first", PLAN "--shape rows=9..3");
    shell_fails(2, "no multiple of 2", PLAN "--shape cols=5..5");
    shell_fails(2, "not a whole number", PLAN "--shape rows=1..many");
    shell_fails(2, "unknown field 'depth'", PLAN "--shape depth=1..4");
    shell_fails(2, "--draws -1", PLAN "--draws -1");
    shell_fails(1, "whole blocks of four", PLAN "--shape rows=1..9,cols=6");
    shell_fails(2, "not a range", "tune show scale --target cpu --shape rows=1..9" RANGED);
}

Test(ranges, each_drawn_shape_gets_its_best_variant_and_the_regret_is_reported) {
    expect_text(shell_ok(RUN "--shape cols=8..100,by=3 --evals 1 --draws 8 2>&1"),
                "cpu scale: winners on 8 drawn shapes");
    expect_answer("SELECT count(*), min(verified), min(" COLS ") >= 8, max(" COLS ") <= 100,"
                  " sum(" COLS " % 4), sum(shape LIKE '%by=3')" DRAWN,
                  "8,1,1,1,0,8");

    /* This draws no more, and searches each of those to the end. */
    expect_text(shell_ok(RUN "--shape cols=8..100,by=3 --draws 0"), "mean regret");
    expect_answer("SELECT count(*) FROM results", "48");
    expect_answer("SELECT count(*) FROM winners w WHERE NOT " FUSSY " AND time_ms < 1.031 *"
                  " (SELECT min(time_ms) FROM results WHERE shape = w.shape AND NOT " FUSSY ")",
                  "8");
    expect_answer("SELECT count(*) FROM results WHERE label LIKE '%held-out%'", "8");
    expect_answer("SELECT count(*) > 0 FROM results WHERE log LIKE '%other kind of data%'", "1");
    shell_says("tune report 2>&1 && cat report.html", "Regret on other shapes");
    shell_says("tune best", "drawn");

    /* A named shape's run leaves the drawn ones alone. */
    g_autofree char *before = g_strdup(ask("SELECT count(*) FROM results WHERE weight = 0"));
    shell_ok(RUN "--shape rows=200,by=3 --evals 2");
    expect_answer("SELECT count(*) FROM results WHERE weight = 0", before);
}

Test(ranges, a_killed_run_is_taken_up_with_every_choice) {
    const GPid run = shell_start(RUN "--budget 10m >/dev/null 2>&1");
    shell_await("tune sql --csv 'SELECT count(*) > 2" DRAWN "' 2>&1 | grep -q ^1");
    cr_assert(kill(run, SIGKILL) == 0 && waitpid(run, NULL, 0) == run);
    const int kept = atoi(ask("SELECT count(*)" DRAWN));
    g_autofree char *expected = g_strdup_printf("winners on %d drawn shapes", kept + 2);
    expect_text(shell_ok(RUN "--evals 1 --draws 2 2>&1"), expected);
    expect_answer("SELECT count(DISTINCT json_extract(fields, '\\$.by'))" DRAWN, "2");
}
