/* What is shared says nothing of who made it, and still merges as the database would. */
#include "tests/support/sample_store.h"
#include "tests/support/session.h"

#define COMPILER(folder)                                                                           \
    "gcc (Debian 12.2.0-14) 12.2.0, x86_64-linux-gnu, -I/home/alice/" folder " -I nearby7 "        \
    "-DKEY=hunter2 -march=native -O2 -std=c11"
#define SECRETS "'alice|secret|nearby7|hunter2|lab7|jumpbox|bob|boot-1|evals'"

static void add_run(const char *db, const char *machine, const char *compiler, int threads) {
    Sample run = {.store = store_open(db, STORE_WRITE, NULL)};
    json_auto_t *facts = json_pack("{ss ss s[s]}", "type", "gpu", "name", "Card 1080/PCIe w/ Fan",
                                   "libraries", "/opt/secret/libcl.so");
    const StoreSetup setup = {.machine = machine,
                              .device = "Chip at lab7",
                              .driver = "1.0 (built by alice@lab7.example in ~/secret)",
                              .compiler = compiler,
                              .threads = threads};
    run.run = store_add_run(
        run.store,
        &(StoreRun){sample_setup(setup), facts, NULL,
                    "tune --evals 1 --host bob@jumpbox --templates '/home/alice/my secret'",
                    "boot-1", 7},
        NULL);
    sample_problem(&run, 1000);
    sample_default(&run, 0, 2);
    sample_win(&run, 1, 1);
    const StoreResult failure = {
        .status = "compile",
        .log = "In file included from ../secret/a.h:1,\n from /mnt/top secret plans/b.h:2,\n"
               " from nearby7/c.h:3:\nk.c:4: error: it broke in /home/alice/my secret for alice "
               "on lab7, and for bob on jumpbox"};
    cr_assert(store_record(run.store, run.run, run.problem, sample_variant(2), &failure, NULL));
    cr_assert(store_control(run.store, run.run, run.problem, "hash0", 2, &(StoreSensors){0}, NULL));
    cr_assert(store_ceiling(run.store, run.run, "read", NULL, 0, 0.01, NULL));
    sample_stop(&run);
}

static void fill(void) {
    scratch_enter();
    add_run("a.db", "lab7-0a1b2c", COMPILER("secret"), 2);
}

TestSuite(privacy, .init = fill, .fini = scratch_leave);

static const char *contents(const char *db) {
    return shell_ok("tune export --source all --identifying --db %s && tune sql --db %s "
                    "'SELECT run, stale, roofline FROM results'",
                    db, db);
}

Test(privacy, nothing_that_is_shared_names_a_person_a_host_or_a_path_unless_asked) {
    const char *const commands[] = {"export", "export --anonymous", "export --source all --top 1",
                                    "export --format t4", "report"};
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        cr_expect_str_eq(
            shell_ok("tune %s --db a.db -o out && { grep -Eo " SECRETS " out || :; }", commands[i]),
            "", "%s", commands[i]);
    shell_ok("grep -q 'error: it broke' out && tune export --db a.db -o out");
    expect_text(sample_query("out", "SELECT log FROM results WHERE log NOTNULL"), "k.c:4: error");
    expect_text(sample_query("out", "SELECT compiler FROM runs"), "12.2.0, x86_64-linux-gnu, <");
    expect_text(sample_query("out", "SELECT compiler FROM runs"), "> -march=native -O2 -std=c11");
    expect_text(sample_query("out", "SELECT facts FROM runs"), "Card 1080/PCIe w/ Fan");

    shell_says("tune export --db a.db --identifying", "--host bob@jumpbox");
    shell_says("tune export --db a.db --identifying --format t4", "Chip at lab7");
    shell_says("tune report --db a.db --identifying -o -", "lab7-0a1b2c");
    shell_fails(2, "not both", "tune export --db a.db --identifying --anonymous");
}

Test(privacy, a_host_called_gpu_leaves_the_kind_of_device_alone) {
    add_run("b.db", "gpu-0a1b2c", "cc", 2);
    shell_says("tune export --db b.db", "\"type\":\"gpu\"");
}

Test(privacy, machines_and_compilers_stay_apart_and_each_stays_one) {
    add_run("b.db", "lab7-ffffff", COMPILER("secret"), 2);
    add_run("c.db", "lab7-0a1b2c", COMPILER("secret2"), 2);
    shell_ok("for n in a b c; do tune export --db $n.db | tune import - --db all.db; done");
    cr_expect_str_eq(sample_query("all.db", "SELECT count(DISTINCT machine), count(DISTINCT "
                                            "compiler), count(*), sum(stale) FROM results"),
                     "2,2,9,6");
}

Test(privacy, an_export_changes_nothing_in_the_database_that_it_came_from) {
    add_run("a.db", "other-123456", COMPILER("secret"), 2);
    const char *before = contents("a.db");
    const char *const options[] = {"", "--anonymous", "--top 1 --source none"};
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++) {
        shell_ok("tune export --db a.db %s -o out && tune import out --db a.db && "
                 "tune merge out a.db --db %zu.db && mv %zu.db reversed.db",
                 options[i], i, i);
        cr_expect_str_eq(contents("a.db"), before, "%s", options[i]);
        cr_expect_str_eq(contents("reversed.db"), before, "%s", options[i]);
    }
    shell_ok("tune export --db a.db -o once && tune export --db once | cmp - once");
}

Test(privacy, a_machine_that_tunes_on_from_its_export_knows_its_results) {
    shell_ok("tune export --db a.db | tune import - --db b.db");
    add_run("b.db", "lab7-0a1b2c", COMPILER("secret"), 1);
    cr_expect_str_eq(sample_query("b.db", "SELECT machine, count(*), sum(stale) FROM results "
                                          "GROUP BY machine"),
                     "lab7-0a1b2c,6,0");
    add_run("b.db", "lab7-0a1b2c", COMPILER("secret"), 2);
    cr_expect_str_eq(sample_query("b.db", "SELECT count(*) FROM results"), "6");
}

Test(privacy, a_real_run_leaves_no_trace_of_this_machine) {
    shell_ok(TWICE SOUND "--shape n=64 --evals 1 --cc \"cc -I$PWD/secret\"");
    cr_expect_str_eq(shell_ok("tune export --source all -o out && tune report && { cat out "
                              "report.html | grep -Fo -e secret -e \"$PWD\" -e \"$TUNE_SOURCE/\" "
                              "-e \"\\\"$(uname -n)-\" -f /proc/sys/kernel/random/boot_id || :; }"),
                     "");
}
