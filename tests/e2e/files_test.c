/* What commands leave on the disk, when they are killed too, and what they need of it. */
#include "db/sql.h"
#include "tests/support/sample_store.h"
#include "tests/support/session.h"

#include <signal.h>
#include <sys/wait.h>

static void fill(void) {
    scratch_enter();
    Sample run = sample_start("good.db", (StoreSetup){0});
    sample_win(&run, 1, 1);
    sample_stop(&run);
}

TestSuite(files, .init = fill, .fini = scratch_leave);

#define WINNER "SELECT variant FROM winners"
#define LEFTOVERS "ls -A | grep part"

Test(files, a_file_that_is_written_again_keeps_its_mode_and_owner) {
    const char *const commands[] = {"export -o out", "report -o out", "export -o link"};
    const char *const modes[] = {"600", "444", "775"};
    shell_ok("ln -s out link");
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        const char *before =
            shell_ok("rm -f out; : >out; chown 12:34 out; chmod %s out; stat -c '%%a %%u %%g' out",
                     modes[i]);
        cr_expect_str_eq(shell_ok("tune %s --db good.db && test -s out -a -L link && "
                                  "stat -c '%%a %%u %%g' out",
                                  commands[i]),
                         before);
    }
    cr_expect_str_eq(shell_ok("umask 027 && tune export --db good.db -o new && stat -c %%a new"),
                     "640");
}

Test(files, a_draft_stays_while_its_command_lives_and_goes_at_the_next_after_a_kill) {
    const char *const commands[] = {"export --db good.db -o out", "merge good.db --db good.db",
                                    "merge good.db --db copy.db", "new blur"};
    shell_ok("mkfifo slow");
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        const GPid import = shell_start("tune import slow --db new/tune.db");
        shell_await("test -e .*.part/draft");
        shell_ok("tune report --db good.db && " LEFTOVERS);
        kill(import, SIGKILL);
        waitpid(import, NULL, 0);
        shell_ok("test ! -e new && " LEFTOVERS " && tune %s && ! " LEFTOVERS, commands[i]);
    }
}

Test(files, a_command_that_cannot_finish_writing_leaves_nothing) {
    const char *const commands[] = {"export --db good.db -o out", "report --db good.db -o out",
                                    "merge good.db --db new/tune.db", "new blur"};
    const char *before = shell_ok("echo old >out && ls -A && cat out");
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        g_autoptr(Outcome) outcome = shell("trap '' XFSZ; ulimit -f 0; tune %s", commands[i]);
        cr_expect_eq(outcome->status, 1, "%s: %s", commands[i], outcome->err);
        cr_expect_str_eq(shell_ok("ls -A && cat out"), before, "%s", commands[i]);
    }
}

/* A copy of the file alone, made without closing a descriptor of it in this process. */
#define COPY_HAS(variant) "cp good.db copy.db && tune best --db copy.db --csv | grep -q " variant

Test(files, the_file_alone_catches_up_with_an_idle_writer_beside_a_stalled_query) {
    Sample run = sample_start("good.db", (StoreSetup){0});
    shell_ok("mkfifo pager");
    const GPid query = shell_start(
        "tune sql --db good.db --csv 'WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT "
        "100000) SELECT i FROM n, setup' 1<>pager");
    shell_ok("head -c 1 pager");
    sample_win(&run, 2, 0.5);
    shell_await(COPY_HAS("hash2"));
    cr_expect_eq(waitpid(query, NULL, WNOHANG), 0);
    kill(query, SIGKILL);
    sample_stop(&run);
}

Test(files, a_reader_that_holds_an_old_snapshot_never_leaves_the_file_torn) {
    Sample run = sample_start("good.db", (StoreSetup){0});
    for (int variant = 2; variant < 100; variant++)
        sample_record(&run, variant, "ok", 2);
    g_autoptr(Store) reader = store_open("good.db", STORE_READ, NULL);
    cr_assert(sql_script(reader, "BEGIN; SELECT count(*) FROM measurement", NULL));
    sample_win(&run, 100, 0.5);
    sample_stop(&run);
    shell_ok("cp good.db copy.db && tune export --db copy.db -o out");
    cr_expect_str_eq(sample_query("out", WINNER), "hash1");
}

/* Leaves in `folder` what a kill would: the newest winner only in the log. */
static void copy_with_log(const char *folder) {
    shell_ok(
        "mkdir %s && cp good.db open.db && sqlite3 open.db \"UPDATE variant SET hash = 'new'\" "
        "'.system cp open.db open.db-wal %s'",
        folder, folder);
}

Test(files, queries_need_no_room_on_any_disk) {
    copy_with_log("killed");
    Sample run = sample_start("large.db", (StoreSetup){0});
    sample_win(&run, 1, 1);
    cr_assert(sql_script(run.store,
                         "WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 3000)"
                         " INSERT INTO variant (id, op, template, params, hash)"
                         " SELECT i, 'scale', 'loop', '{}', hex(randomblob(500)) FROM n",
                         NULL));
    sample_stop(&run);
    shell_ok("tune export --db good.db -o export && sqlite3 old.db "
             "\".read '$TUNE_SOURCE/tests/fixtures/schema/1.sql'\" "
             "'CREATE TABLE ballast AS SELECT randomblob(9000000)'");
    const char *const cases[][2] = {{"good.db", "hash1"},
                                    {"large.db", "hash1"},
                                    {"killed/open.db", "new"},
                                    {"export", "hash1"},
                                    {"old.db", "hash2"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        expect_text(shell_ok("trap '' XFSZ; ulimit -f 0; db=%s; tune export --db $db >/dev/null && "
                             "tune report --db $db -o - >/dev/null && tune sql --db $db "
                             "'SELECT * FROM variant ORDER BY params, hash' >/dev/null && "
                             "tune sql --db $db '" WINNER "'",
                             cases[i][0]),
                    cases[i][1]);
    cr_expect_str_eq(shell_ok("echo good*"), "good.db");
}

Test(files, queries_work_in_a_read_only_folder_through_a_link_and_beside_a_log) {
    copy_with_log("locked");
    shell_ok(
        "cp good.db locked && ln -s locked/good.db link && cp \"$(command -v tune)\" . && "
        "chmod 777 . && chmod 666 locked/good.db && chmod 444 locked/open* && chmod 555 locked");
    const char *user = geteuid() ? "" : "setpriv --reuid=65534 --regid=65534 --clear-groups";
    const char *before = shell_ok("cksum locked/*");
    expect_text(shell_ok("%s ./tune sql --db link '" WINNER "'", user), "hash1");
    expect_text(shell_ok("%s ./tune export --db locked/open.db", user), "\"hash\":\"new\"");
    cr_expect_str_eq(shell_ok("cksum locked/* && chmod 755 locked"), before);
}

Test(files, a_new_database_does_not_inherit_the_log_of_a_deleted_one) {
    copy_with_log("killed");
    shell_ok("rm killed/open.db && tune merge good.db --db killed/open.db");
    cr_expect_str_eq(sample_query("killed/open.db", WINNER), "hash1");
}
