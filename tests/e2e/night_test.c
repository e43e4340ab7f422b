/* What a run left alone has to survive. */
#include "tests/support/session.h"

#include <signal.h>
#include <sqlite3.h>
#include <sys/prctl.h>
#include <sys/wait.h>

TestSuite(night, .init = scratch_enter, .fini = scratch_leave);

#define FOREVER TWICE ENDLESS "--budget 10m "
#define HANGING TWICE PLANTED "--params fault=hang --params passes=30,tag=1 "

static GPid start(const char *command) {
    g_autofree char *line = g_strconcat(command, " >/dev/null 2>>stderr", NULL);
    /* Orphaned workers become this process's children, so that `stop` sees them end. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    return shell_start(line);
}

static void stop(GPid pid, int signal_number) {
    int status;
    cr_assert(kill(pid, signal_number) == 0 && waitpid(pid, &status, 0) == pid);
    cr_assert(WIFSIGNALED(status) && WTERMSIG(status) == signal_number, "%s",
              shell_ok("cat stderr"));
    for (int patience = 3000; waitpid(-1, NULL, WNOHANG) >= 0; patience--) {
        cr_assert(patience > 0, "a worker outlived its run");
        g_usleep(5000);
    }
}

static int add_first_column(void *set, int count G_GNUC_UNUSED, char **values,
                            char **names G_GNUC_UNUSED) {
    g_hash_table_add(set, g_strdup(values[0]));
    return 0;
}

/* The values of a query's first column, read as any other program would. */
static GHashTable *read_set(const char *query) {
    GHashTable *set = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    sqlite3 *database;
    if (sqlite3_open_v2("results/tune.db", &database, SQLITE_OPEN_READWRITE, NULL) == SQLITE_OK) {
        sqlite3_busy_timeout(database, 10000);
        sqlite3_exec(database, query, add_first_column, set, NULL);
    }
    sqlite3_close(database);
    return set;
}

static guint count_rows(void) {
    g_autoptr(GHashTable) rows = read_set("SELECT variant FROM results");
    return g_hash_table_size(rows);
}

/* KILLS=100 makes this the full trial. */
Test(night, kills_at_random_moments_lose_no_row) {
    const int kills = g_getenv("KILLS") ? (int)g_ascii_strtoll(g_getenv("KILLS"), NULL, 10) : 8;
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    shell_ok(TWICE ENDLESS "--evals 2");
    for (int i = 0; i < kills; i++) {
        const guint earlier = count_rows();
        const GPid pid = start(FOREVER);
        /* A quarter of the kills fall on the start, and the rest among the writes. */
        while (i % 4 && count_rows() == earlier && waitpid(pid, NULL, WNOHANG) == 0)
            g_usleep(20000);
        g_usleep((gulong)g_rand_int_range(random, 0, 400000));
        g_autoptr(GHashTable) before = read_set("SELECT variant FROM results");
        stop(pid, SIGKILL);
        g_autoptr(GHashTable) after = read_set("SELECT variant FROM results");
        g_autoptr(GHashTable) verdict = read_set("PRAGMA integrity_check");
        cr_assert(g_hash_table_contains(verdict, "ok"));
        cr_assert_geq(g_hash_table_size(before), 2);
        GHashTableIter rows;
        g_hash_table_iter_init(&rows, before);
        for (void *hash; g_hash_table_iter_next(&rows, &hash, NULL);)
            cr_assert(g_hash_table_contains(after, hash), "kill %d lost a row", i);
        expect_answer("SELECT count(*) FROM winners", "1");
    }
    const int stored = count_results();
    cr_log_info("%d rows after %d kills", stored, kills);
    shell_ok(TWICE ENDLESS "--evals 3");
    cr_expect_geq(count_results(), stored + 3);
}

/* Runs until the planted variant hangs, and then sends a signal. */
static void interrupt_a_hang(int signal_number) {
    shell_ok("rm -f hanging");
    const GPid pid = start(HANGING "--run-timeout 100");
    shell_await("test -e hanging");
    stop(pid, signal_number);
}

#define HANG_STATUS "SELECT status FROM results WHERE template = 'planted'"

Test(night, a_signal_blames_nothing_and_leaves_a_winner) {
    interrupt_a_hang(SIGINT);
    interrupt_a_hang(SIGTERM);
    interrupt_a_hang(SIGTERM);
    expect_text(shell_ok("cat stderr"), "interrupted; the same command goes on");
    expect_answer(HANG_STATUS, "");
    expect_answer("SELECT template FROM winners", "loop");
}

Test(night, a_variant_is_blamed_at_its_second_kill) {
    interrupt_a_hang(SIGKILL);
    interrupt_a_hang(SIGKILL);
    expect_answer(HANG_STATUS, "");
    expect_text(shell_ok(HANGING "2>&1"), "--retry crash");
    expect_answer(HANG_STATUS, "crash");
    shell_ok(HANGING "--retry crash --run-timeout 0.5");
    expect_answer(HANG_STATUS, "timeout");
}

Test(night, a_variant_is_blamed_for_a_reboot) {
    g_setenv("TUNE_SYSTEM_ROOT", "root", TRUE);
    write_file("root/proc/sys/kernel/random/boot_id", "evening\n");
    interrupt_a_hang(SIGKILL);
    write_file("root/proc/sys/kernel/random/boot_id", "morning\n");
    shell_ok(HANGING);
    expect_answer(HANG_STATUS, "crash");
}

Test(night, a_run_outlives_its_terminal_and_its_output) {
    const GPid pid = start(FOREVER);
    shell_await(RESULTS_HAVE("count(*) > 0"));
    kill(pid, SIGHUP);
    shell_await(RESULTS_HAVE("count(*) >= 12"));
    stop(pid, SIGTERM);

    shell_ok("rm -r results; (" TWICE SOUND "--evals 2 2>&1; echo $? >status) | true");
    cr_expect_str_eq(shell_ok("cat status"), "0");
    shell_ok(TWICE SOUND "--evals 2 <&- >&- 2>&-");
    cr_expect_eq(count_results(), 4);
    cr_expect_str_eq(shell_ok("grep -c ' ended$' results/tune.db.log"), "2");
}

Test(night, throttling_is_waited_out) {
    g_setenv("TUNE_SYSTEM_ROOT", "root", TRUE);
    write_file("root/sys/class/thermal/thermal_zone0/type", "soc-thermal\n");
    write_file("root/sys/class/thermal/thermal_zone0/trip_point_0_type", "passive\n");
    write_file("root/sys/class/thermal/thermal_zone0/trip_point_0_temp", "85000\n");
    write_file("root/sys/class/thermal/thermal_zone0/temp", "90000\n");
    write_file("cool", "55000\n");
#define COOL_DOWN "mv cool root/sys/class/thermal/thermal_zone0/temp; wait $!"
    shell_ok(TWICE SOUND "--evals 3 & " UNTIL("grep -qs throttled results/tune.db.log") COOL_DOWN);
    expect_text(shell_ok("cat results/tune.db.log"), "cool again");
    expect_answer("SELECT count(*), max(temperature) = 55 FROM results", "3,1");
    expect_answer("SELECT count(*) > 0 FROM controls", "1");
}

Test(night, a_locked_or_full_database_stops_the_run_and_loses_nothing) {
    g_setenv("TUNE_DB_WAIT", "0.2", TRUE);
    shell_ok(TWICE ENDLESS "--evals 3");
    sqlite3 *database;
    cr_assert_eq(sqlite3_open("results/tune.db", &database), SQLITE_OK);
    cr_assert_eq(sqlite3_exec(database, "BEGIN IMMEDIATE", NULL, NULL, NULL), SQLITE_OK);
    shell_fails(1, "locked", FOREVER);
    sqlite3_close(database);
    cr_expect_eq(count_results(), 3);

    /* A limit on file sizes, in blocks of 512 bytes, stands in for a full disk. */
    shell_fails(1, "results/tune.db", "ulimit -f 600; " FOREVER);
    cr_expect_geq(count_results(), 3);
    shell_ok(TWICE ENDLESS "--evals 1");
}
