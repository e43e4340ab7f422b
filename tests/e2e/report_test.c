/* The report's figures, and the page in a real browser. */
#include "tests/support/board.h"
#include "tests/support/sample_store.h"
#include "tests/support/session.h"
#include "tuner/report/report.h"

#define MARKUP "</script><img src=x onerror=\"document.title='taken'\"><!-- {{data}}"

/* Time doubles with each step of block away from 32, and grows by a tenth with each unroll. */
static void fill(void) {
    scratch_enter();
    Sample run = sample_start("results/tune.db", (StoreSetup){.device = MARKUP, .driver = MARKUP});
    cr_assert(store_begin(run.store, NULL));
    for (int number = 34; number >= 0; number--)
        if (number % 10 < 5 && number != 33)
            sample_record(&run, number, "ok",
                          (1 << abs(number / 10 - 1)) * (1 + number % 10 / 10.0));
    sample_default(&run, 0, 2);
    sample_win(&run, 10, 1);
    StoreVariant odd = *sample_variant(33);
    json_auto_t *params = json_pack("{ss}", MARKUP, MARKUP);
    odd.template_name = MARKUP;
    odd.params = params;
    const StoreResult failed = {.status = "compile", .log = MARKUP "\n\xff\x1b"};
    cr_assert(store_record(run.store, run.run, run.problem, &odd, &failed, NULL));
    cr_assert(store_record(run.store, run.run, run.problem, sample_variant(33), &failed, NULL));
    cr_assert(store_control(run.store, run.run, run.problem, "hash0", 2, &(StoreSensors){0}, NULL));
    cr_assert(store_ceiling(run.store, run.run, "read", NULL, 0, 0.01, NULL));
    cr_assert(store_ceiling(run.store, run.run, "f32", NULL, 0, 0.02, NULL));
    cr_assert(store_end(run.store, TRUE, NULL));
    sample_stop(&run);
}

TestSuite(report, .init = fill, .fini = scratch_leave);

static const char *figure(const char *path) {
    return shell_ok(
        "sqlite3 :memory: \"SELECT json_extract(CAST(readfile('data.json') AS TEXT), '\\$.%s')\"",
        path);
}

static void extract_figures(void) {
    shell_ok("tune report -o page.html && sed -n 's|^<script "
             "id=\"data\"[^>]*>\\(.*\\)</script>$|\\1|p' page.html >data.json");
}

Test(report, a_boards_sensors_reach_the_chart_through_a_real_run) {
    board_create();
    shell_ok("rm -r results; " TWICE SOUND "--evals 2");
    extract_figures();
    cr_expect_str_eq(figure("runs[0].sensors[0].temperature"), "51.0");
    cr_expect_str_eq(figure("runs[0].sensors[0].cpu_mhz"), "2256.0");
    cr_expect_str_eq(figure("runs[0].sensors[0].gpu_mhz"), "1000.0");
    cr_expect_str_eq(figure("runs[0].sensors[0].memory_mhz"), "2112.0");
}

Test(report, the_charts_get_the_right_figures) {
    extract_figures();
    cr_expect_str_eq(figure("winners[0].progress.count"), "19");
    cr_expect_str_eq(figure("winners[0].progress.best[0][1]"), "5.6");
    cr_expect_str_eq(figure("winners[0].progress.best[#-1][1]"), "1.0");
    cr_expect_str_eq(figure("winners[0].templates[0].effects[0].name"), "block");
    cr_expect_gt(g_ascii_strtod(figure("winners[0].templates[0].effects[0].share"), NULL), 0.9);
    cr_expect_str_eq(figure("winners[0].templates[0].effects[0].values[3]"),
                     "{\"value\":128,\"count\":4,\"failed\":1,\"best\":4.0,\"median\":4.6}");
    cr_expect_str_eq(figure("winners[0].templates[0].heat[3]"), "[4.0,4.4,4.8,null,5.6]");
    cr_expect_str_eq(figure("runs[0].sensors[0].temperature"), "84.0");
    cr_expect_str_eq(figure("runs[0].controls[0].ratio"), "1.0");
    cr_expect_str_eq(figure("ceilings[1].rate"), "0.01");
}

Test(report, stamps_far_in_the_past_overflow_nothing) {
    shell_ok("tune export | sed -E 's/(first_stamp\":)[0-9]+/\\1-9223372036854775807/' >old.jsonl"
             " && rm -r results && tune import old.jsonl");
    extract_figures();
    cr_expect_lt(g_ascii_strtod(figure("winners[0].progress.best[0][0]"), NULL), -9e12);
}

Test(report, stored_text_stays_text_and_nothing_is_fetched) {
    const char *page = shell_ok("tune report -o -");
    cr_expect(g_utf8_validate(page, -1, NULL));
    cr_expect(!strstr(page, "<img") && !strstr(page, "<!--"));
    cr_expect(!strstr(page, "<link") && !strstr(page, "<script src"));
    expect_text(page, "default-src 'none'");
    expect_text(page, "&lt;!-- {{data}}");
    expect_text(page, "80.0%");
}

static const char *rendered(void) {
    return shell_ok("tune report && HOME=$PWD chromium --headless --no-sandbox --disable-gpu "
                    "--disable-background-networking --host-resolver-rules='MAP * ~NOTFOUND' "
                    "--user-data-dir=profile --dump-dom \"file://$PWD/report.html\"");
}

Test(report, a_browser_draws_every_chart) {
    g_autofree char *browser = g_find_program_in_path("chromium");
    if (!browser || !report_has_charts())
        cr_skip_test("needs chromium and libjs-chart.js");
    const char *page = rendered();
    /* The script's last line counts them: roofline, conditions, progress and two parameters. */
    cr_expect(strstr(page, "<body data-drawn=\"5\">"));
    cr_expect(strstr(page, "<title>Tuning report</title>") && !strstr(page, "<img"));
    cr_expect(strstr(page, ">4.4 ms</td>"));

    shell_ok("sqlite3 results/tune.db 'DELETE FROM crowning; DELETE FROM control; DELETE FROM "
             "measurement'");
    cr_expect(strstr(rendered(), "<body data-drawn=\"0\">"));
}
