/* best, compare, failures and sql. */
#include "tests/support/sample_store.h"
#include "tests/support/session.h"

#define DB "results/tune.db"

/* Two shapes on a CPU, one of them on a GPU too. */
static void fill(void) {
    scratch_enter();
    Sample run = sample_start(DB, (StoreSetup){0});
    sample_default(&run, 0, 0.008);
    sample_record(&run, 1, "ok", 0.0021);
    sample_record(&run, 2, "ok", 0.0019);
    sample_record(&run, 3, "ok", 0.002);
    sample_record(&run, 4, "compile", 0);
    sample_record(&run, 5, "compile", 0);
    sample_record(&run, 6, "slow", 0.1);
    sample_record(&run, 7, "timeout", 0);
    cr_assert(
        store_crown(run.store, run.run, run.problem, "hash3", (char *[]){"hash1", NULL}, NULL));
    cr_assert(store_label(run.store, run.problem, "textbook", "hash6", NULL));
    cr_assert(
        store_control(run.store, run.run, run.problem, "hash0", 0.009, &(StoreSensors){0}, NULL));
    cr_assert(store_ceiling(run.store, run.run, "read", NULL, 0, 8, NULL));
    cr_assert(store_ceiling(run.store, run.run, "f32", NULL, 0, 100, NULL));
    sample_problem(&run, 1 << 20);
    sample_win(&run, 1, 4);
    sample_stop(&run);
    run = sample_start(DB, (StoreSetup){.target = "gpu", .backend = "opencl", .device = "Card"});
    sample_win(&run, 1, 0.001);
    sample_stop(&run);
}

TestSuite(questions, .init = fill, .fini = scratch_leave);

/* The named columns of a command's rows, with | between them and a space between rows. */
#define expect_columns(command, columns, rows)                                                     \
    cr_expect_str_eq(shell_ok("%s --csv >rows.csv && sqlite3 :memory: '.import --csv rows.csv t' " \
                              "'SELECT " columns " FROM t' | paste -sd' '",                        \
                              command),                                                            \
                     rows)

Test(questions, best_has_times_rates_and_gains) {
    const char *text = shell_ok("tune best --target cpu --shape n=1000 | tr -s ' '");
    cr_expect_str_eq(text,
                     "target op shape time spread Gop/s GB/s roofline gain note template params\n"
                     "cpu scale n=1000,type=f32 2.00 us 1.0% 1.00 4.00 50.0% 4.00x tie, 50.00x "
                     "textbook loop block=16,unroll=3");
    json_auto_t *rows = json_loads(shell_ok("tune best scale --json"), 0, NULL);
    int unroll;
    double gain;
    cr_assert_eq(
        json_unpack(rows, "[{s{si} sF} {} {}!]", "params", "unroll", &unroll, "gain", &gain), 0);
    cr_expect(unroll == 3 && gain == 4);
}

Test(questions, best_says_when_the_ceilings_are_missing_or_too_low) {
    cr_expect(!strstr(shell_ok("tune best --target cpu 2>&1"), "tune roofline"));
    expect_text(shell_ok("tune best 2>&1"), "measure the ceilings: `tune roofline --target gpu`");
    Sample run = sample_start(DB, (StoreSetup){0});
    sample_default(&run, 9, 0.0005);
    sample_win(&run, 9, 0.0005);
    sample_stop(&run);
    expect_text(shell_ok("tune best 2>&1"), "`tune roofline --target cpu` measures them again");
    expect_columns("tune best --target cpu --shape n=1000", "roofline, note",
                   "2.0|default, 200.00x textbook");
}

Test(questions, compare_says_which_side_was_timed_without_transfers) {
    shell_ok("sqlite3 " DB " \"UPDATE problem SET residence = 'device' WHERE setup IN (SELECT id "
             "FROM setup WHERE target = 'gpu')\"");
    expect_columns("tune compare cpu gpu --shape n=1000", "on_device", "B");
    expect_text(shell_ok("tune compare cpu gpu 2>&1"), "slower in 0, faster in 1 and tied in 0");
}

Test(questions, runners_up_follow_the_winner) {
    expect_columns("tune best --target cpu --shape n=1e3 --top 3", "rank, variant, note",
                   "1|hash3|tie, 50.00x textbook 2|hash2|unconfirmed 3|hash1|tie");
    expect_columns("tune best --shape ' type=f32, n=2^20' --top 9", "shape", "n=1048576,type=f32");
}

Test(questions, a_question_with_no_answer_says_what_there_is) {
    shell_fails(1, "no results for the op scal; it has\n  scale", "tune best scal");
    shell_fails(1, "the target npu; it has\n  cpu\n  gpu", "tune failures --target npu");
    shell_fails(1, "gpu scale n=1000,type=f32", "tune best --shape size=5");
    shell_fails(2, "FIELD=VALUE", "tune best --shape 1000");
    shell_fails(2, "gives n twice", "tune best --shape n=1000 --shape n=5");
    shell_fails(2, "--top", "tune best --top 0");
    shell_fails(2, "--status takes", "tune failures --status bad");
    shell_fails(1, "cannot write", "tune best >/dev/full");
}

Test(questions, compare_marks_what_is_beyond_the_noise) {
    expect_columns("tune compare cpu gpu", "ratio, verdict", "0.5|faster |only A");
    expect_columns("tune compare --target gpu --target cpu scale", "verdict", "slower only B");
    shell_fails(1, "run=2, target=gpu", "tune compare");
    shell_fails(1, "no run matches 'driver=7'", "tune compare cpu driver=7");
    shell_fails(2, "two sides", "tune compare cpu");

    Sample run = sample_start(DB, (StoreSetup){.driver = "build 2.0, beta"});
    sample_win(&run, 3, 0.00204);
    sample_problem(&run, 1 << 20);
    sample_win(&run, 2, 4.2);
    sample_stop(&run);
    expect_columns("tune compare", "ratio, verdict", "1.02|tie 1.05|slower");
    expect_columns("tune compare target=cpu,driver=1.0 'driver=2.0, beta'", "verdict",
                   "tie slower");

    run = sample_start(DB, (StoreSetup){.driver = "build 2.0, beta"});
    sample_win(&run, 3, 0.00102);
    sample_stop(&run);
    expect_columns("tune compare run=3 4", "ratio, verdict", "0.5|faster |only A");
}

Test(questions, compare_takes_the_default_where_nothing_won) {
    Sample run = sample_start(DB, (StoreSetup){.target = "board"});
    sample_default(&run, 0, 0.004);
    sample_stop(&run);
    expect_columns("tune compare gpu board", "ratio, verdict, untuned", "4.0|slower|B");
}

Test(questions, failures_are_grouped_by_cause) {
    const char *text = shell_ok("tune failures | tr -s ' '");
    expect_text(text, "2 compile cpu scale loop it broke\n 1 timeout");
    expect_text(text, "| loop.c:3: error: it broke\n $ tune check --target cpu scale --shape "
                      "n=1000,type=f32 --params template=loop,block=16,unroll=7 --seed 7");
    cr_expect_str_eq(shell_ok("tune failures --all | grep -c 'tune check'"), "3");
    expect_columns("tune failures --status slow", "variant", "hash6");

    Sample run = sample_start(DB, (StoreSetup){.compiler = "cc 13"});
    sample_stop(&run);
    cr_expect_str_eq(shell_ok("tune failures --json"), "[]");
    expect_columns("tune failures --stale", "count(*)", "3");
}

Test(questions, the_printed_command_reproduces_a_real_failure) {
    shell_ok("cp -r \"$TUNE_SOURCE/tests/fixtures/session\" \"it's here\"");
    shell_fails(1, "2",
                "tune --db real.db --target cpu twice --templates \"it's here/sound\" "
                "--templates=\"it's here/planted\" --params template=planted,fault=wrong:syntax");
    for (int i = 0; i < 2; i++) {
        const char *status = i ? "wrong" : "compile";
        g_autoptr(Outcome) again =
            shell("eval \"$(tune failures --db real.db --status %s | sed -n 's/^  [$] //p')\" 2>&1",
                  status);
        cr_expect_eq(again->status, 1, "%s", again->out);
        expect_text(again->out, status);
    }
}

Test(questions, sql_only_reads) {
    const char *const statements[] = {"DELETE FROM measurement",
                                      "DELETE FROM results",
                                      "DROP VIEW winners",
                                      "CREATE TEMP TABLE t (x)",
                                      "ATTACH 'other.db' AS other",
                                      "VACUUM INTO 'other.db'",
                                      "PRAGMA user_version = 9",
                                      "PRAGMA journal_mode = DELETE",
                                      "PRAGMA query_only = 0",
                                      "SELECT 1; DELETE FROM label",
                                      "WITH t AS (SELECT 1) UPDATE run SET seed = 1 RETURNING id"};
    const char *before = shell_ok("cksum " DB "; ls -R");
    for (size_t i = 0; i < G_N_ELEMENTS(statements); i++) {
        g_autofree char *command = g_strdup_printf("tune sql \"%s\"", statements[i]);
        shell_fails(1, "read-only", command);
    }
    cr_expect_str_eq(shell_ok("cksum " DB "; ls -R"), before);
    shell_fails(1, "one statement", "tune sql 'SELECT 1; SELECT 2'");
    shell_fails(1, "the views are results", "tune sql 'SELECT * FROM result'");
    shell_fails(2, "in quotes", "tune sql SELECT 1");
    expect_text(shell_ok("tune sql 'PRAGMA table_info(winners); -- columns'"), "time_ms");
}

Test(questions, text_stays_text_in_every_format) {
    write_file("q", "SELECT '=1+1' AS a, ' @x' AS a, 'say \"hi\", go' || char(10, 27) AS b, -2 AS "
                    "c, NULL AS d, x'ff' AS e");
    cr_expect_str_eq(shell_ok("tune sql --csv \"$(cat q)\""),
                     "a,a:2,b,c,d,e\n'=1+1,' @x,\"say \"\"hi\"\", go\n\x1b\",-2,,\uFFFD");
    cr_expect_str_eq(shell_ok("tune sql \"$(cat q)\""),
                     "a     a:2  b                    c  d  e\n"
                     "=1+1   @x  say \"hi\", go\\n\\x1b  -2  -  \uFFFD");
    json_auto_t *rows = json_loads(shell_ok("tune sql --json \"$(cat q)\""), 0, NULL);
    cr_expect_str_eq(json_string_value(json_object_get(json_array_get(rows, 0), "a")), "=1+1");
}

Test(questions, a_long_answer_is_whole) {
    const char *sql =
        "WITH t(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM t LIMIT 5000) SELECT i FROM t";
    cr_expect_str_eq(shell_ok("tune sql '%s' | awk '{ sum += $1 } END { print sum }'", sql),
                     "12502500");
}

Test(questions, every_documented_query_runs_here_and_in_the_sqlite_shell) {
    g_auto(GStrv) queries = g_strsplit(
        shell_ok(
            "sed -n '/^```sql/,/^```$/p' \"$TUNE_SOURCE/docs/guide/querying.md\" | grep -v '^```'"),
        "\n\n", -1);
    cr_assert_geq(g_strv_length(queries), 12);
    for (char **query = queries; *query; query++) {
        write_file("query.sql", *query);
        json_auto_t *ours = json_loads(shell_ok("tune sql --json \"$(cat query.sql)\""), 0, NULL);
        json_auto_t *theirs =
            json_loads(shell_ok("sqlite3 -bail -json " DB " <query.sql"), 0, NULL);
        cr_expect(json_array_size(ours) > 0, "%s", *query);
        cr_expect_eq(json_array_size(ours), json_array_size(theirs), "%s", *query);
    }
}

Test(questions, every_column_of_results_is_documented) {
    cr_expect_str_eq(shell_ok("for name in $(sqlite3 " DB
                              " \"SELECT name FROM pragma_table_info('winners')\"); do "
                              "grep -q \"\\`$name\\`\" \"$TUNE_SOURCE/docs/reference/database.md\" "
                              "|| echo $name; done"),
                     "");
}
