/* Workload files, whole and in shards. */
#include "tests/support/session.h"

#include <signal.h>
#include <sys/wait.h>

TestSuite(shards, .init = scratch_enter, .fini = scratch_leave);

Test(shards, the_recipe_for_gnu_parallel_covers_each_shape_once) {
    write_file("work.txt", "twice n=100\ntwice n=200 weight=9\ntwice n=300\ntwice n=400\n"
                           "twice n=500\ntwice n=100\n");
    shell_ok("tune --target cpu --workload work.txt --evals 1 --db whole.db" SOUND);
    shell_ok("ln -s \"$TUNE_SOURCE/tests/fixtures/session/sound\" sound && "
             "grep -A1 '^parallel tune' \"$TUNE_SOURCE/docs/guide/shards.md\" | "
             "sed 's/--budget 1h/--evals 1 --templates sound/' | HOME=$PWD sh -e");
    const char *shapes = "tune sql --csv 'SELECT shape FROM winners ORDER BY 1'";
    cr_expect_str_eq(shell_ok("%s", shapes), shell_ok("%s --db whole.db", shapes));
    cr_expect_str_eq(shell_ok("for db in shard-*.db; do %s --db $db; done | grep -c n=", shapes),
                     "5");
    expect_answer("SELECT count(*) FROM results", "5");
}

Test(shards, the_weights_of_several_files_add_up) {
    write_file("a.txt", "twice n=100 weight=3\n");
    write_file("b.txt", "twice n=100 weight=5\n");
    shell_says("tune --target cpu --workload a.txt --workload b.txt --dry-run --json" SOUND,
               "\"weight\": 8");
}

Test(shards, an_empty_shard_can_be_merged) {
    shell_ok(TWICE SOUND "--shard 2/2 --db empty.db && tune merge empty.db");
    cr_expect_eq(count_results(), 0);
}

/* Each shape has a first turn whatever its weight, and the machine decides how many variants fit in
 * it. So this counts from the light shape's first result; equal shares would then stay level. */
Test(shards, the_most_used_shape_gets_the_most_variants) {
    write_file("work.txt", "twice n=4000 weight=1\ntwice n=4001 weight=1000\n");
    const GPid run = shell_start("tune --target cpu --workload work.txt --budget 10m" ENDLESS
                                 "--strategy exhaustive >/dev/null 2>&1");
    shell_await(RESULTS_HAVE("sum(shape = 'n=4000') > 0 AND sum(shape = 'n=4001') > 0"));
    g_setenv("BEFORE", ask("SELECT sum(shape = 'n=4001') FROM results"), TRUE);
    shell_await(RESULTS_HAVE("sum(shape = 'n=4001') - $BEFORE > 3 * sum(shape = 'n=4000')"));
    cr_assert(kill(run, SIGTERM) == 0 && waitpid(run, NULL, 0) == run);
}
