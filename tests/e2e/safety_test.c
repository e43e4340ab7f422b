/* Stored results survive wrong files, locks, full disks and new schemas. */
#include "db/sql.h"
#include "tests/support/sample_store.h"
#include "tests/support/session.h"

#include <signal.h>
#include <sys/resource.h>

static void fill(void) {
    scratch_enter();
    Sample run = sample_start("good.db", (StoreSetup){0});
    sample_win(&run, 1, 1);
    sample_stop(&run);
}

TestSuite(safety, .init = fill, .fini = scratch_leave);

static void expect_refused(const char *make, const char *message) {
    const char *const commands[] = {
        "tune best --db bad.db",          "tune sql 'SELECT * FROM results' --db bad.db",
        "tune report --db bad.db",        "tune export --db bad.db -o out",
        "tune bake --db bad.db",          "tune merge bad.db --db new.db",
        "tune merge bad.db --db good.db", "tune merge good.db --db bad.db"};
    shell_ok("rm -f bad.db; %s", make);
    const char *before = shell_ok("cksum *");
    g_autofree char *named = g_strconcat("bad.db: ", message, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        shell_fails(1, named, commands[i]);
    cr_assert_str_eq(shell_ok("cksum *"), before, "%s", make);
}

Test(safety, wrong_files_are_refused_by_name_and_left_alone) {
    expect_refused("echo 'my notes' >bad.db", "not a database");
    expect_refused("sqlite3 bad.db 'PRAGMA journal_mode = WAL; CREATE TABLE results (x)'",
                   "not a tune database");
    expect_refused("cp good.db bad.db; sqlite3 bad.db 'PRAGMA user_version = 99'",
                   "the database has schema version 99");
    expect_refused("head -c 20000 good.db >bad.db", "the database is damaged");
    expect_refused("head -c 50 good.db >bad.db", "the database is damaged");
    expect_refused("cp good.db bad.db; page=$(sqlite3 bad.db \"SELECT rootpage - 1 FROM "
                   "sqlite_schema WHERE name = 'measurement'\");"
                   "yes | dd of=bad.db bs=4096 seek=$page count=1 iflag=fullblock conv=notrunc",
                   "the database is damaged");
}

Test(safety, changed_source_text_is_never_handed_out) {
    shell_ok("sqlite3 good.db \"UPDATE source SET size = 3, data = CAST('odd' AS BLOB)\"");
    shell_fails(1, "text is missing or was changed", "tune export --db good.db -o out");
    cr_expect_str_eq(shell_ok("echo *"), "good.db");
}

Test(safety, a_query_on_a_mistyped_path_creates_nothing) {
    const char *const commands[] = {"tune best",           "tune compare", "tune failures",
                                    "tune sql 'SELECT 1'", "tune report",  "tune export -o out"};
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        shell_fails(1, "results/tune.db: no such database", commands[i]);
    shell_fails(1, "Is a directory", "tune best --db .");
    cr_expect_str_eq(shell_ok("echo *"), "good.db");
}

Test(safety, any_file_name_is_just_a_name) {
    const char *const names[] = {"':memory:'", "'file:x?mode=ro'", "'r\u00e9sultats %41#/a b.db'"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        shell_ok("tune merge good.db --db %s && test -s %s", names[i], names[i]);
        cr_expect_str_eq(sample_query(names[i], "SELECT variant FROM winners"), "hash1");
    }
}

Test(safety, a_lock_stops_writers_and_not_readers) {
    shell_ok("cp good.db other.db");
    g_autoptr(Store) holder = store_open("good.db", STORE_WRITE, NULL);
    cr_assert(store_begin(holder, NULL));
    shell_fails(1, "good.db: the database is locked",
                "TUNE_DB_WAIT=0.05 tune merge other.db --db good.db");
    cr_expect_str_eq(sample_query("good.db", "SELECT variant FROM winners"), "hash1");
}

Test(safety, a_full_disk_loses_nothing_stored) {
    Sample run = sample_start("good.db", (StoreSetup){0});
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){300000, usual.rlim_max});
    g_autoptr(GError) error = NULL;
    const StoreResult result = {.status = "ok", .time_ms = 2};
    int stored = 1;
    while (
        store_record(run.store, run.run, run.problem, sample_variant(stored + 1), &result, &error))
        stored++;
    setrlimit(RLIMIT_FSIZE, &usual);
    cr_expect(g_error_matches(error, STORE_ERROR, STORE_ERROR_FULL), "%s", error->message);
    sample_record(&run, 0, "ok", 3);
    sample_stop(&run);
    cr_expect_gt(stored, 1);
    cr_expect_eq(g_ascii_strtoll(sample_query("good.db", "SELECT count(*) FROM results"), NULL, 10),
                 stored + 1);
    cr_expect_str_eq(sample_query("good.db", "PRAGMA integrity_check"), "ok");
}

Test(safety, many_processes_can_make_one_database_at_once) {
    shell_ok(": >new.db; for i in 1 2 3 4 5 6; do (tune merge good.db --db new.db || touch failed) "
             "& done; wait; test ! -e failed");
    cr_expect_str_eq(sample_query("new.db", "SELECT count(*) FROM results"), "1");
}

Test(safety, a_sample_of_each_schema_version_migrates_to_the_present_one) {
    const char *const schema = "SELECT name, sql FROM sqlite_schema ORDER BY 1";
    const gint64 latest = g_ascii_strtoll(sample_query("good.db", "PRAGMA user_version"), NULL, 10);
    cr_assert_geq(latest, 1);
    for (int version = 1; version <= latest; version++) {
        shell_ok(
            "rm -f old.db; sqlite3 -bail old.db <\"$TUNE_SOURCE/tests/fixtures/schema/%d.sql\"",
            version);
        const char *before = shell_ok("cksum old.db");
        cr_expect_str_eq(sample_query("old.db", "SELECT op, variant, gain, roofline FROM winners"),
                         "scale,hash2,4.0,0.5");
        cr_expect_str_eq(
            sample_query("old.db",
                         "SELECT substr(text, 1, 15) FROM winners JOIN sources USING (variant)"),
            "/* variant 2 */");
        cr_expect_str_eq(sample_query("old.db", schema), sample_query("good.db", schema));
        /* Keys still give the ids that they gave then. */
        shell_ok("rm -f copy.db; tune merge old.db --db copy.db");
        cr_expect_str_eq(shell_ok("tune export --db copy.db"), shell_ok("tune export --db old.db"));
        /* Only a command that writes changes the file. */
        cr_expect_str_eq(shell_ok("cksum old.db"), before);
        shell_ok("tune merge copy.db --db old.db");
        cr_expect_str_eq(shell_ok("sqlite3 old.db '%s'", schema),
                         shell_ok("sqlite3 good.db '%s'", schema));
        cr_expect_str_eq(shell_ok("tune export --db copy.db"), shell_ok("tune export --db old.db"));
    }
}

Test(safety, migrations_apply_together_or_not_at_all) {
    g_autoptr(Store) store = store_open("good.db", STORE_WRITE, NULL);
    cr_assert(sql_script(store, "PRAGMA user_version = 1", NULL));
    const char *steps[] = {"done already", "CREATE TABLE added (x); DELETE FROM crowning",
                           "SELECT oops", NULL};
    const char *const state =
        "SELECT user_version, (SELECT count(*) FROM winners), "
        "(SELECT count(*) FROM sqlite_schema WHERE name = 'added') FROM pragma_user_version";
    cr_assert_not(store_migrate(store, steps, NULL));
    cr_expect_str_eq(shell_ok("sqlite3 good.db \"%s\"", state), "1|1|0");
    steps[2] = "INSERT INTO added VALUES (1)";
    cr_assert(store_migrate(store, steps, NULL));
    cr_expect_str_eq(shell_ok("sqlite3 good.db \"%s\"", state), "3|0|1");
}
