/* Runs on a GPU whose clock moves. Its time is simulated, as tests/driver/clock.c describes. */
#include "tests/support/board.h"
#include "tests/support/session.h"
#include "tests/support/toy.h"

#define DEVFREQ "board/sys/class/devfreq/fb000000.gpu/"
#define TEMPERATURE "board/sys/class/thermal/thermal_zone5/temp"
#define RUN                                                                                        \
    "tune --target opencl twice --strategy exhaustive" SOUND FIXTURE(                              \
        "costed") "--worker \"env LD_PRELOAD=$TUNE_BUILD/libsimulated-time.so "                    \
                  "ASAN_OPTIONS=verify_asan_link_order=0 tune\" "
#define RESULTS "FROM results WHERE target = 'opencl'"
#define COST "json_extract(params, '\\$.cost')"

static void enter_board(void) {
    toy_enter();
    board_create();
    g_setenv("MALI_TEST_BOARD", g_getenv("TUNE_SYSTEM_ROOT"), TRUE);
}

TestSuite(clocks, .init = enter_board, .fini = toy_leave);

/* The winner, the variant that is dropped, and each time: its cost and the 50 us of a wait. */
static void expect_true_outcome(void) {
    expect_answer("SELECT " COST " FROM winners WHERE target = 'opencl'", "800");
    expect_answer("SELECT " COST " " RESULTS " AND status <> 'ok'", "2500");
    expect_answer("SELECT count(*) " RESULTS " AND abs(1000 * ranked_ms - " COST " - 50) < 1", "7");
}

Test(clocks, a_fixed_clock_gives_the_true_outcome) {
    toy_use_mali("g6p0", "");
    shell_ok(RUN);
    expect_true_outcome();
}

Test(clocks, so_do_a_governor_and_a_heat_cap) {
    toy_use_mali("g6p0", "ondemand,heat");
    shell_ok(RUN "& " UNTIL(
        "grep -qs throttled results/tune.db.log") "echo 1000000000 >top; mv top " DEVFREQ
                                                  "max_freq; wait $!");
    expect_text(shell_ok("cat results/tune.db.log"), "cool again");
    expect_true_outcome();
    expect_answer("SELECT DISTINCT gpu_mhz = 1000 " RESULTS, "1");
}

Test(clocks, so_does_a_run_that_resumes_under_a_lasting_cap) {
    toy_use_mali("g6p0", "ondemand");
    shell_ok(RUN "--evals 1");
    write_file(DEVFREQ "max_freq", "400000000\n");
    shell_ok(RUN);
    cr_expect_not(strstr(shell_ok("cat results/tune.db.log"), "throttled"));
    expect_answer("SELECT " COST
                  ", gpu_mhz = 400, round(ranked_ms, 1) FROM results WHERE status = 'ok' "
                  "AND target = 'opencl' ORDER BY ranked_ms LIMIT 1",
                  "800,1,0.8");
    expect_answer("SELECT count(*) " RESULTS " AND status = 'ok' AND " COST " < 2000", "6");
}
