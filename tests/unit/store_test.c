/* What a run writes and reads back. */
#include "db/row.h"
#include "tests/support/process.h"
#include "tests/support/sample_store.h"

#include <criterion/criterion.h>

TestSuite(store, .init = scratch_enter, .fini = scratch_leave);

#define DB "a.db"
#define expect_rows(sql, rows) cr_assert_str_eq(sample_query(DB, sql), rows)

static const StoreSetup usual = {0};

Test(store, a_result_is_visible_at_once_and_a_later_one_replaces_it) {
    Sample run = sample_start(DB, usual);
    sample_default(&run, 1, 0.004);
    sample_record(&run, 2, "compile", 0);
    sample_record(&run, 3, "ok", 0.003);
    expect_rows("SELECT status, time_ms FROM results ORDER BY variant",
                "ok,0.004 compile, ok,0.003");
    expect_rows("SELECT * FROM winners", "");
    sample_win(&run, 3, 0.002);
    expect_rows("SELECT count(*) FROM results WHERE json_extract(fields, '$.n') > 999", "3");
    expect_rows("SELECT target, op, time_ms, gain, gflops, gb_per_s, roofline FROM winners",
                "cpu,scale,0.002,2.0,1.0,4.0,");

    g_autoptr(GPtrArray) rows = store_rows(run.store, run.problem, NULL);
    cr_assert_eq(rows->len, 3);
    const StoreRow *first = rows->pdata[0], *last = rows->pdata[2];
    cr_assert(!first->champion && last->champion && last->time_ms == 0.002);
    cr_assert(json_equal(last->params, sample_variant(3)->params));
    sample_stop(&run);
    cr_assert_str_eq(shell_ok("ls"), DB);
}

Test(store, a_failed_write_changes_nothing) {
    Sample run = sample_start(DB, usual);
    const StoreResult timeless = {.status = "ok"}, unknown = {.status = "great", .time_ms = 1};
    cr_assert_not(
        store_record(run.store, run.run, run.problem, sample_variant(1), &timeless, NULL));
    cr_assert_not(store_record(run.store, run.run, run.problem, sample_variant(1), &unknown, NULL));
    cr_assert(store_begin(run.store, NULL));
    sample_record(&run, 1, "ok", 1);
    cr_assert_not(store_end(run.store, FALSE, NULL));
    expect_rows("SELECT count(*) FROM variant", "0");
    sample_record(&run, 2, "wrong", 0);
    cr_assert_not(store_crown(run.store, run.run, run.problem, "hash2", NULL, NULL));
    cr_assert_not(store_crown(run.store, run.run, run.problem, "hash9", NULL, NULL));
    sample_stop(&run);
}

Test(store, a_champion_that_fails_anywhere_gives_way) {
    Sample run = sample_start(DB, usual);
    sample_win(&run, 1, 3);
    sample_win(&run, 2, 2);
    sample_win(&run, 3, 1);
    sample_record(&run, 3, "crash", 0);
    expect_rows("SELECT variant FROM winners", "hash2");
    const StoreId first = run.problem;
    sample_problem(&run, 7);
    sample_record(&run, 2, "wrong", 0);
    expect_rows("SELECT variant FROM winners", "hash1");
    g_autoptr(GPtrArray) rows = store_rows(run.store, first, NULL);
    cr_assert(((StoreRow *)rows->pdata[0])->champion);
    expect_rows("SELECT DISTINCT hash FROM barred JOIN variant v ON v.id = barred.variant",
                "hash2");
    sample_stop(&run);
}

Test(store, staleness_follows_the_last_run_of_the_target) {
    Sample run = sample_start(DB, (StoreSetup){.device = "LODX", .model = "g610"});
    sample_win(&run, 1, 1);
    sample_stop(&run);
    run = sample_start(DB, (StoreSetup){.target = "other", .driver = "9"});
    sample_stop(&run);
    expect_rows("SELECT stale FROM winners", "0");

    run = sample_start(DB, (StoreSetup){.device = "G610", .model = "g610", .driver = "2.0"});
    expect_rows("SELECT variant, stale FROM winners", "hash1,1");
    sample_win(&run, 2, 5);
    expect_rows("SELECT variant, stale FROM winners", "hash2,0");
    expect_rows("SELECT stale FROM results ORDER BY variant", "1 0");
    sample_stop(&run);

    run = sample_start(DB, (StoreSetup){.device = "LODX", .model = "g610"});
    expect_rows("SELECT variant, stale FROM winners", "hash1,0");
    run.signature = "v2";
    sample_problem(&run, 5);
    expect_rows("SELECT stale FROM winners", "1");
    sample_stop(&run);
}

Test(store, rows_can_be_marked_stale_and_current_again) {
    Sample run = sample_start(DB, usual);
    sample_win(&run, 1, 1);
    for (int stale = 1; stale >= 0; stale--) {
        g_autoptr(GPtrArray) rows = store_rows(run.store, run.problem, NULL);
        StoreRow *row = rows->pdata[0];
        cr_assert_eq(row->stale, !stale);
        row->stale = stale;
        cr_assert(store_save_stale(run.store, rows, NULL));
        expect_rows("SELECT stale FROM winners", stale ? "1" : "0");
    }
    sample_stop(&run);
}

Test(store, times_of_two_machines_never_choose_a_winner_and_own_data_does) {
    Sample run = sample_start(DB, usual);
    sample_win(&run, 1, 1);
    sample_stop(&run);
    run = sample_start(DB, (StoreSetup){.machine = "slower"});
    sample_win(&run, 2, 9);
    expect_rows("SELECT variant FROM winners", "hash2");
    const StoreId generated = run.problem;
    run.data = "file-hash";
    sample_problem(&run, 1000);
    sample_win(&run, 3, 20);
    run.problem = generated;
    sample_win(&run, 4, 8);
    expect_rows("SELECT variant FROM winners", "hash3");
    sample_stop(&run);
}

static int interrupt(Sample *run, int number, const char *boot_id) {
    cr_assert(store_attempt(run->store, run->run, run->problem, sample_variant(number), NULL));
    return store_settle(run->store, run->run, boot_id, NULL);
}

Test(store, a_variant_is_blamed_for_a_reboot_or_a_second_interruption) {
    Sample run = sample_start(DB, usual);
    cr_assert_eq(interrupt(&run, 1, "boot-1"), 0);
    cr_assert_eq(store_settle(run.store, run.run, "boot-1", NULL), 0);
    cr_assert_eq(interrupt(&run, 1, "boot-1"), 1);
    cr_assert_eq(interrupt(&run, 2, "boot-2"), 1);
    cr_assert_eq(interrupt(&run, 3, NULL), 0);
    cr_assert(store_attempt(run.store, run.run, run.problem, sample_variant(3), NULL));
    cr_assert(store_withdraw(run.store, run.run, NULL));
    cr_assert_eq(store_settle(run.store, run.run, "boot-3", NULL), 0);
    expect_rows("SELECT variant, status FROM results ORDER BY 1", "hash1,crash hash2,crash");

    cr_assert_eq(store_retry(run.store, run.problem, "crash", NULL), 2);
    cr_assert_eq(interrupt(&run, 3, "boot-3"), 0);
    sample_record(&run, 3, "ok", 2);
    cr_assert_eq(interrupt(&run, 3, "boot-3") + interrupt(&run, 3, "boot-3"), 0);
    cr_assert_eq(interrupt(&run, 3, "boot-4"), 1);
    sample_win(&run, 4, 1);
    cr_assert_eq(interrupt(&run, 4, "boot-5"), 0);
    sample_stop(&run);
}

Test(store, the_roofline_takes_the_ceiling_that_binds) {
    Sample run = sample_start(DB, usual);
    sample_win(&run, 1, 0.001);
    sample_problem(&run, 1000000);
    sample_win(&run, 1, 1.6);
    cr_assert(store_ceiling(run.store, run.run, "read", NULL, 0, 5, NULL));
    cr_assert(store_ceiling(run.store, run.run, "read", NULL, 0, 10, NULL));
    cr_assert(store_ceiling(run.store, run.run, "read", "L2", 1 << 20, 80, NULL));
    expect_rows("SELECT count(roofline) FROM winners", "0");
    cr_assert(store_ceiling(run.store, run.run, "f32", NULL, 0, 1000, NULL));
    expect_rows("SELECT roofline FROM winners ORDER BY flops", "0.1 0.5");
    cr_assert(store_ceiling(run.store, run.run, "f32", NULL, 0, 8, NULL));
    expect_rows("SELECT roofline FROM winners ORDER BY flops", "0.25 0.5");
    expect_rows("SELECT count(*) FROM roof", "3");
    double bandwidth;
    cr_assert(store_bandwidth(run.store, run.run, &bandwidth, NULL) && bandwidth == 10);
    sample_stop(&run);
}

Test(store, a_variant_that_reads_a_smaller_copy_is_held_to_its_own_bytes) {
    Sample run = sample_start(DB, usual);
    cr_assert(store_ceiling(run.store, run.run, "read", NULL, 0, 10, NULL));
    cr_assert(store_ceiling(run.store, run.run, "read", "L2", 4000, 40, NULL));
    cr_assert(store_ceiling(run.store, run.run, "f32", NULL, 0, 1, NULL));
    cr_assert(store_ceiling(run.store, run.run, "int8", NULL, 0, 1000, NULL));
    StoreVariant screen = *sample_variant(1);
    screen.arithmetic = "int8";
    screen.traffic = 0.25;
    const StoreResult result = {.status = "ok", .time_ms = 0.0001};
    cr_assert(store_record(run.store, run.run, run.problem, &screen, &result, NULL));
    expect_rows("SELECT bytes, gb_per_s, roofline FROM results", "2000.0,20.0,0.5");
    sample_stop(&run);
}

Test(store, a_machine_borrows_ceilings_only_until_it_has_its_own) {
    Sample first = sample_start(DB, (StoreSetup){.machine = "a"});
    Sample second = sample_start(DB, (StoreSetup){.machine = "b"});
    Sample *const runs[] = {&first, &second};
    sample_win(&first, 1, 0.001);
    sample_win(&second, 1, 0.001);
    for (int i = 0; i < 2; i++) {
        cr_assert(store_ceiling(runs[i]->store, runs[i]->run, "read", NULL, 0, 16 << i, NULL));
        cr_assert(store_ceiling(runs[i]->store, runs[i]->run, "f32", NULL, 0, 1000, NULL));
        expect_rows("SELECT roofline FROM results ORDER BY machine", i ? "0.5 0.25" : "0.5 0.5");
        sample_stop(runs[i]);
    }
}

Test(store, bake_gets_winners_with_their_times_on_other_shapes) {
    Sample run = sample_start(DB, usual);
    sample_default(&run, 0, 9);
    sample_win(&run, 1, 1);
    sample_record(&run, 2, "ok", 1.5);
    sample_record(&run, 3, "ok", 1.2);
    sample_problem(&run, 2000);
    sample_win(&run, 2, 2);
    sample_problem(&run, 3000);
    sample_default(&run, 0, 30);

    g_autoptr(GPtrArray) winners = store_winners(run.store, NULL);
    cr_assert_eq(winners->len, 2);
    const StoreWinner *first = winners->pdata[0], *second = winners->pdata[1];
    cr_assert(store_add_times(run.store, winners, NULL));
    g_autofree char *times = json_dumps(json_object_get(first->row, "times"), 0);
    cr_assert(strstr(times, "hash0") && strstr(times, "hash2") && !strstr(times, "hash3"));
    Sample gpu = sample_start(DB, (StoreSetup){.target = "gpu", .backend = "opencl"});
    sample_problem(&gpu, 3000);
    sample_stop(&gpu);
    json_auto_t *baselines = store_baselines(run.store, NULL);
    cr_assert_eq(json_array_size(baselines), 2);
    cr_assert_str_eq(row_text(json_array_get(baselines, 1), "shape"), "n=3000,type=f32");

    cr_assert_str_eq(row_text(second->row, "variant"), sample_variant(2)->hash);
    cr_assert(json_equal(second->params, sample_variant(2)->params));
    sample_stop(&run);
}

Test(store, neighbours_come_nearest_first_without_the_problem_itself) {
    Sample run = sample_start(DB, (StoreSetup){.device = "Chip B"});
    sample_win(&run, 1, 1);
    sample_stop(&run);
    run = sample_start(DB, usual);
    sample_win(&run, 1, 1);
    sample_problem(&run, 1000000);
    sample_win(&run, 2, 1);
    sample_problem(&run, 2000);
    sample_record(&run, 5, "crash", 0);
    sample_record(&run, 4, "ok", 2);
    sample_record(&run, 3, "ok", 1);

    json_auto_t *fields = json_pack("{si ss}", "n", 1000, "type", "f32");
    const StoreSetup setup = sample_setup(usual);
    const StoreProblem problem = {"scale", "v1",           "n=1000,type=f32",
                                  fields,  .cache = "hot", .residence = "host"};
    g_autoptr(GPtrArray) near = store_neighbours(run.store, &setup, &problem, 2, 2, NULL);
    cr_assert_eq(near->len, 2);
    const StoreNeighbour *first = near->pdata[0], *second = near->pdata[1];
    cr_assert_str_eq(first->shape, "n=2000,type=f32");
    cr_assert_str_eq(second->device, "Chip B");
    cr_assert_eq(first->trials->len, 2);
    cr_assert(
        json_equal(g_array_index(first->trials, StoreTrial, 0).params, sample_variant(3)->params));
    sample_stop(&run);

    g_autoptr(GError) error = NULL;
    g_autoptr(Store) seeds = store_open_seeds(&error);
    cr_assert(seeds, "%s", error ? error->message : "");
}
