/* The files of other tuners: Kernel Tuner's caches, and problems in the T1 format. */
#include "tests/support/session.h"

TestSuite(imports, .init = scratch_enter, .fini = scratch_leave);

#define FIXTURES "cp \"$TUNE_SOURCE\"/tests/fixtures/imports/* . && "

Test(imports, a_cache_can_be_queried_and_replayed) {
    shell_ok(FIXTURES "gzip cache.json && tune import cache.json.gz");
    expect_answer("SELECT DISTINCT target, device, op, shape, template FROM results",
                  "t4,Some GPU,blur,\"x=500,y=300\",blur");
    expect_answer("SELECT status, time_ms, spread, compile_ms FROM results ORDER BY params",
                  "ok,10.0,0.1,30.0\ncompile,,,20.0\nlaunch,,,\nok,4.0,,35.0");
    cr_expect_str_eq(shell_ok("tune export blur --format space | tee blur.csv | sort"),
                     "16,0,10.0\n16,1,\n96,0,\n96,1,4.0\nblock_size_x,use_local,time_ms");
    shell_says("tune replay blur.csv --evals 4 --seed 1 --json", "tried");
}

Test(imports, an_open_cache_gives_its_whole_entries_and_later_the_rest) {
    shell_says(FIXTURES "sed '/^\"16,F/,$d' cache.json | tune import - --csv", "-,0,0");
    shell_says("sed '/^\"16,T/,$d' cache.json | tune import - --csv", "-,1,1");
    shell_says("head -c -100 cache.json | tune import - --csv", "-,2,3");
    expect_answer("SELECT time_ms FROM winners", "10.0");
    shell_says("head -c -3 cache.json | tune import - --csv", "-,1,4");
    shell_says("sed 's/$/\\r/' cache.json | tune import - --csv", "-,0,4");
    expect_answer("SELECT time_ms FROM winners", "4.0");
}

Test(imports, a_damaged_cache_adds_nothing) {
    shell_fails(1, "line 28:", FIXTURES "sed '/^\"16,T/s/\"use/use/' cache.json | tune import -");
    shell_fails(1, "the entry \"96,True\" needs a \"time\"",
                "sed 's/\"time\": 4.0,//' cache.json | tune import -");
    shell_fails(1, "not UTF-8", "iconv -t UTF-16 cache.json | tune import -");
    shell_ok("test ! -e results/tune.db");
}
