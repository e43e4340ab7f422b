/* export, import and merge. */
#include "tests/support/sample_store.h"
#include "tests/support/session.h"

TestSuite(exchange, .init = scratch_enter, .fini = scratch_leave);

static const char *contents(const char *db) {
    return shell_ok("tune export --source all --identifying --db %s && tune sql --db %s "
                    "'SELECT run, stale, variant FROM winners ORDER BY problem_id'",
                    db, db);
}

static void fill(const char *db) {
    Sample run = sample_start(db, (StoreSetup){0});
    sample_default(&run, 0, 1 / 3.0);
    for (int i = 1; i <= 5; i++)
        sample_record(&run, i, "ok", 0.1 + i / 100.0);
    sample_record(&run, 6, "compile", 0);
    sample_record(&run, 7, "wrong", 0);
    sample_win(&run, 8, 0.1);
    sample_stop(&run);
}

static void add_random_run(const char *db, GRand *random) {
    const char *const statuses[] = {"ok", "ok", "slow", "wrong", "compile"};
    Sample run =
        sample_start(db, (StoreSetup){.device = g_rand_boolean(random) ? "A" : "B",
                                      .driver = g_rand_int_range(random, 0, 4) ? "1" : "2"});
    cr_assert(store_begin(run.store, NULL));
    for (int step = 0; step < 20; step++) {
        const int variant = g_rand_int_range(random, 0, 12);
        const double time = g_rand_double_range(random, 1, 2);
        const int action = g_rand_int_range(random, 0, 9);
        if (action < 5)
            sample_record(&run, variant, statuses[action], time);
        else if (action == 5)
            sample_default(&run, variant, time);
        else if (action == 6)
            sample_problem(&run, 1000 * g_rand_int_range(random, 1, 3));
        else
            sample_win(&run, variant, time);
    }
    cr_assert(store_end(run.store, TRUE, NULL));
    sample_stop(&run);
}

Test(exchange, merging_ignores_order_grouping_and_repeats) {
    for (guint32 seed = 1; seed <= 3; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        shell_ok("rm -f *.db");
        add_random_run("a.db", random);
        shell_ok("cp a.db b.db");
        for (int i = 0; i < 6; i++)
            add_random_run((const char *[]){"a.db", "b.db", "c.db"}[i % 3], random);
        shell_ok("tune merge a.db b.db c.db --db abc.db && tune merge c.db b.db -o cb.db && "
                 "tune export --source all --identifying --db a.db | tune import - --db cba.db && "
                 "tune merge cb.db b.db cba.db cb.db --db cba.db");
        cr_assert_str_eq(contents("abc.db"), contents("cba.db"), "seed %u", seed);
        shell_ok("tune merge a.db --db copy.db");
        cr_assert_str_eq(contents("a.db"), contents("copy.db"), "seed %u", seed);
    }
}

Test(exchange, the_later_result_stays) {
    fill("old.db");
    shell_ok("cp old.db new.db");
    Sample run = sample_start("new.db", (StoreSetup){0});
    sample_record(&run, 8, "crash", 0);
    sample_win(&run, 1, 0.5);
    sample_stop(&run);
    expect_text(shell_ok("tune merge new.db old.db --db both.db --csv"), "new.db,9,9\nold.db,0,9");
    cr_expect_str_eq(sample_query("both.db", "SELECT variant, time_ms FROM winners"), "hash1,0.5");
}

Test(exchange, devices_never_mix_even_when_only_a_name_was_edited) {
    fill("a.db");
    shell_ok("tune export --db a.db | sed 's/Chip A/Chip B/g' >b.jsonl && cp a.db c.db && "
             "sqlite3 c.db \"UPDATE setup SET device = 'Chip C', model = 'Chip C'\" && "
             "tune merge a.db b.jsonl c.db --db all.db");
    cr_expect_str_eq(sample_query("all.db", "SELECT device, stale FROM winners ORDER BY 1"),
                     "Chip A,0 Chip B,0 Chip C,0");
    cr_expect_str_eq(sample_query("all.db", "SELECT count(*) FROM results"), "27");
    expect_text(shell_ok("tune best --db all.db"), "Chip B");
    shell_ok("tune merge c.db b.jsonl a.db --db edited-first.db");
    cr_expect_str_eq(contents("edited-first.db"), contents("all.db"));
}

Test(exchange, a_winner_without_text_counts_like_any_other) {
    fill("a.db");
    Sample run = sample_start("b.db", (StoreSetup){.machine = "other"});
    sample_win(&run, 9, 0.01);
    sample_stop(&run);
    shell_ok("tune export --db b.db --source none --anonymous | tune import - --db a.db");
    cr_expect_str_eq(sample_query("a.db", "SELECT variant FROM winners"), "hash9");
}

Test(exchange, a_copy_has_only_results_and_refuses_rows_that_lost_their_variant) {
    fill("a.db");
    shell_ok(
        "sqlite3 a.db 'CREATE TABLE notes (x); DROP VIEW winners' && tune merge a.db --db b.db");
    cr_expect_str_eq(shell_ok("sqlite3 b.db '.tables notes' 'SELECT variant FROM winners'"),
                     "hash8");
    shell_ok("sqlite3 b.db \"DELETE FROM variant WHERE hash = 'hash1'\"");
    shell_fails(1, "refers to one that is missing", "tune merge b.db --db c.db");
    cr_expect_str_eq(shell_ok("echo *"), "a.db b.db");
}

Test(exchange, a_database_with_an_infinite_time_is_neither_copied_nor_merged) {
    fill("a.db");
    shell_ok("cp a.db b.db && sqlite3 b.db 'UPDATE measurement SET time_ms = 9e999'");
    shell_fails(1, "time_ms is infinite", "tune merge b.db --db new.db");
    shell_fails(1, "time_ms is infinite", "tune merge b.db --db a.db");
}

Test(exchange, a_backup_during_a_run_has_what_was_committed) {
    Sample run = sample_start("live.db", (StoreSetup){0});
    sample_win(&run, 1, 2);
    cr_assert(store_begin(run.store, NULL));
    sample_win(&run, 2, 1);
    shell_ok("tune merge live.db --db backups/copy.db && tune best --db live.db && tune report "
             "--db live.db");
    cr_assert(store_end(run.store, TRUE, NULL));
    sample_stop(&run);
    cr_expect_str_eq(sample_query("backups/copy.db", "SELECT variant FROM winners"), "hash1");
    cr_expect_str_eq(shell_ok("ls backups"), "copy.db");
}

Test(exchange, one_bad_input_stops_the_whole_merge) {
    fill("a.db");
    fill("b.db");
    const char *before = contents("b.db");
    shell_fails(1, "typo.db: no such database", "tune merge a.db typo.db --db b.db");
    shell_fails(1, "typo.db: no such database", "tune merge a.db typo.db --db new.db");
    cr_expect_str_eq(contents("b.db"), before);
    cr_expect_str_eq(shell_ok("echo *"), "a.db b.db");
}

Test(exchange, an_export_bakes_the_same_header) {
    shell_ok(TWICE SOUND "--shape n=64 --shape n=4096 --params passes=1:30,tag=1:2");
    shell_ok("tune bake -o - " SOUND
             ">direct.h && tune export -o all.jsonl && tune import all.jsonl --db back.db &&"
             "tune bake --db back.db -o - " SOUND
             "| cmp - direct.h && tune export --top 1 -o few.jsonl &&"
             "tune bake --db few.jsonl -o - " SOUND "| cmp - direct.h");
    shell_ok("tune export --source none -o seeds.jsonl && ! grep '\"text\"' seeds.jsonl");
    shell_ok("tune bake --db seeds.jsonl -o - " SOUND "| cmp - direct.h");

    write_file("rename.sed",
               "s~\"(device|model|machine|driver|name)\":\"~&*/ #error /* ?\?/\\\\n~g");
    shell_ok("sed -E -f rename.sed all.jsonl >odd.jsonl && "
             "tune bake --db odd.jsonl" SOUND "&& grep -q '#error' tuned.h && "
             "cc -std=c11 -Wall -Werror -fsyntax-only -DTUNED_IMPLEMENTATION -x c tuned.h");
}

Test(exchange, an_export_can_be_narrowed_and_only_grows_by_lines) {
    fill("a.db");
    shell_ok("tune export --db a.db -o before.jsonl && tune export --db a.db --top 3 -o top.jsonl");
    cr_expect_str_eq(sample_query("top.jsonl", "SELECT variant FROM results ORDER BY 1"),
                     "hash0 hash1 hash2 hash8");
    cr_expect_str_eq(sample_query("before.jsonl", "SELECT variant FROM sources ORDER BY 1"),
                     "hash0 hash8");
    Sample run = sample_start("a.db", (StoreSetup){.target = "other"});
    sample_win(&run, 9, 1);
    sample_stop(&run);
    cr_expect_str_eq(
        shell_ok("tune export --db a.db | diff before.jsonl - | cut -c1 | grep '[<>]' | uniq"),
        ">");
    shell_ok("tune export --db a.db --target cpu | cmp - before.jsonl");

    shell_ok("tune export --db a.db --anonymous -o public.jsonl && ! grep -E "
             "'bench|--target|boot-1|it broke' public.jsonl");
    cr_expect_str_eq(sample_query("public.jsonl", "SELECT count(*) FROM results"), "10");

    /* Text that an export left out comes back from a database that has it. */
    shell_ok("tune merge before.jsonl a.db before.jsonl --db b.db");
    cr_expect_str_eq(contents("b.db"), contents("a.db"));
    shell_fails(2, "is a database", "tune export --db a.db -o b.db");
    shell_fails(2, "is a database", "tune report --db top.jsonl -o top.jsonl");
}

Test(exchange, a_narrowed_export_has_the_same_winner_and_only_its_text) {
    Sample run = sample_start("a.db", (StoreSetup){0});
    for (int variant = 1; variant <= 3; variant++)
        sample_win(&run, variant, 4 - variant);
    sample_problem(&run, 7);
    sample_record(&run, 3, "wrong", 0);
    sample_stop(&run);
    shell_ok("tune export --db a.db --shape n=1000 --top 1 -o one.jsonl");
    cr_expect_str_eq(sample_query("one.jsonl", "SELECT variant FROM winners"), "hash2");
    cr_expect_str_eq(sample_query("one.jsonl", "SELECT variant FROM sources"), "hash2");
}

Test(exchange, exports_are_read_as_people_save_them) {
    fill("a.db");
    shell_ok("tune export --db a.db -o clean.jsonl");
    const char *const changes[] = {"sed 's/$/\\r/'", "sed '1s/^/\\xef\\xbb\\xbf/'",
                                   "sed G",          "head -c -1",
                                   "gzip",           "cat clean.jsonl -"};
    for (size_t i = 0; i < G_N_ELEMENTS(changes); i++)
        shell_ok("%s <clean.jsonl >saved && tune import saved --db %zu.db && tune export --db "
                 "%zu.db | cmp - clean.jsonl",
                 changes[i], i, i);
}

Test(exchange, an_export_that_is_named_gz_is_gzip_and_can_be_queried) {
    fill("a.db");
    shell_ok("tune export --db a.db -o plain && tune export --db a.db -o packed.gz && "
             "gunzip <packed.gz | cmp - plain");
    cr_expect_str_eq(sample_query("packed.gz", "SELECT variant FROM winners"), "hash8");
}

Test(exchange, a_bad_export_is_refused_at_its_line_and_adds_nothing) {
    fill("a.db");
    shell_ok("tune export --db a.db -o clean.jsonl");
    const char *const cases[][2] = {
        {"sed '$d'", "cut short"},
        {"head -c 50", "bad:2: not JSON"},
        {"sed '3i<<<<<<< HEAD'", "bad:3: not JSON"},
        {"sed '1s/:/:9/'", "use a newer tune"},
        {"sed 2d", "bad:2: a row is not valid (it refers to one that is missing)"},
        {"sed 's/variant 8/variant 9/'", "changed after it was verified"},
        {"sed 's/\"wrong\"/\"great\"/'", "a known status"},
        {"sed 's/\"time_ms\":[^,]*/\"time_ms\":\"1e999\"/'", "time_ms is infinite"},
        {"sed 's/\"time_ms\":0.1,/\"time_ms\":\"fast\",/'", "time_ms"},
        {"sed 's/\"params\":{[^}]*}/\"params\":7/'", "\"params\" has the wrong form"},
        {"sed 's/\"table\":\"label\"/\"table\":\"t; DROP TABLE run\"/'", "known table"},
        {"sed 's/\"time_ms\":0.1,/&&/'", "duplicate object key"},
        {"cat a.db", "use `tune merge`"},
        {"true", "neither an export nor another tuner's results"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        shell_ok("%s <clean.jsonl >bad", cases[i][0]);
        shell_fails(1, cases[i][1], "tune import bad --db new.db");
    }
    cr_expect_str_eq(shell_ok("echo *"), "a.db bad clean.jsonl");
}

Test(exchange, t4_has_what_its_schema_requires_and_comes_back) {
    fill("a.db");
    json_auto_t *file =
        json_loads(shell_ok("tune export --db a.db --format t4 | tee a.json"), 0, NULL);
    json_t *results = json_object_get(file, "results"), *result;
    cr_assert_eq(json_array_size(results), 9);
    size_t index;
    json_array_foreach (results, index, result) {
        int unroll, correctness;
        const char *invalidity;
        cr_assert_eq(json_unpack(result, "{s{si} s{s[]} ss si}", "configuration", "unroll", &unroll,
                                 "times", "runtimes", "invalidity", &invalidity, "correctness",
                                 &correctness),
                     0);
        cr_expect_str_eq(invalidity, unroll == 6   ? "compile"
                                     : unroll == 7 ? "correctness"
                                                   : "correct");
        cr_expect_eq(correctness, unroll != 6 && unroll != 7);
    }
    shell_ok("tune import a.json --db b.db");
    const char *sql = "SELECT device, op, shape, fields, template, params, status, time_ms FROM "
                      "results ORDER BY params";
    cr_expect_str_eq(sample_query("b.db", sql), sample_query("a.db", sql));
}

Test(exchange, t4_as_other_tuners_write_it_can_be_queried_and_replayed) {
    write_file("blur_T4.json",
               "{\"metadata\": {\"timeunit\": \"miliseconds\"}, \"results\": [\n"
               "{\"timestamp\": \"2023-01-26 01:05:09.73+00:00\", \"configuration\": {\"x\": 1}, "
               "\"invalidity\": \"correct\","
               " \"times\": {\"compilation\": 30, \"runtimes\": [9, 11]}},\n"
               "{\"configuration\": {\"x\": 2}, \"invalidity\": \"correct\", \"times\": {},"
               " \"measurements\": [{\"name\": \"time\", \"value\": 0.004, \"unit\": \"s\"}]},\n"
               "{\"configuration\": {\"x\": 3}, \"invalidity\": \"runtime\", \"times\": {},"
               " \"measurements\": [{\"name\": \"time\", \"value\": \"RuntimeFailedConfig\"}]},\n"
               "{\"configuration\": {\"x\": 4}, \"invalidity\": \"constraints\", \"times\": {}}]}");
    shell_ok("gzip -k blur_T4.json && tune import blur_T4.json.gz");
    const char *once = contents("results/tune.db");
    shell_ok("tune import blur_T4.json");
    cr_expect_str_eq(contents("results/tune.db"), once);
    expect_answer("SELECT op, status, time_ms, spread, compile_ms FROM results ORDER BY params",
                  "blur,ok,10.0,0.1,30.0\nblur,ok,4.0,,\nblur,launch,,,");
    expect_answer("SELECT target, time_ms FROM winners", "t4,4.0");
    cr_expect_str_eq(shell_ok("tune export blur --format space | tee blur.csv | sort"),
                     "1,10.0\n2,4.0\n3,\nx,time_ms");
    expect_text(shell_ok("tune replay blur.csv --evals 3 --seed 1 --json"), "tried");
    shell_fails(1, "no winners", "tune bake");

    shell_ok("tune import blur_T4.json --op sharpen --device Card");
    shell_fails(1, "but 2 match", "tune export --format space");
    shell_fails(1, "unknown time unit 'ticks'",
                "sed s/miliseconds/ticks/ blur_T4.json | tune import -");
    shell_ok("sed 's/0.004/\"&\"/' blur_T4.json | tune import - --db quoted.db");
    cr_expect_str_eq(sample_query("quoted.db", "SELECT time_ms FROM winners"), "4.0");
    shell_fails(1, "result 3 needs", "sed 's/\"runtime\"/7/' blur_T4.json | tune import -");
}
