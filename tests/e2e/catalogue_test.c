/* `tune targets`, `ops`, `show` and `check`, and profiles of the user's own. */
#include "tests/support/session.h"

TestSuite(catalogue, .init = scratch_enter, .fini = scratch_leave);

Test(catalogue, targets_and_ops_are_listed) {
    const char *targets = shell_ok(NO_BOARD "tune targets --csv");
    expect_text(targets, "\nopencl:0,");
    expect_text(targets, "\nmali-g610,,");
    expect_text(shell_ok("tune ops knn"), "metric=ip|l2|cosine");
    expect_text(shell_ok("tune ops" SOUND), "simd/loop opencl/loop");
    shell_fails(2, "unknown op 'nn'", "tune ops nn");
}

Test(catalogue, show_prints_the_default_or_the_nearest_to_it) {
    expect_text(shell_ok("tune show twice" SOUND), "pass < 30;");
    expect_text(shell_ok("tune show twice --params passes=200" SOUND), "passes=200,tag=1");
    expect_text(shell_ok("tune show twice --target mali-g610" SOUND), "kernel void twice");
    shell_fails(2, "passes takes 1, 30, 200", "tune show twice --params passes=2" SOUND);
    shell_fails(2, "name one op", "tune show");
}

Test(catalogue, check_names_a_wrong_variant_and_how_to_reproduce_it) {
    g_autoptr(Outcome) outcome =
        shell("tune check --target cpu twice" PLANTED "--params fault=ragged");
    cr_expect_eq(outcome->status, 1);
    expect_text(outcome->err, "y[0] is nan");
    const char *command = strstr(outcome->err, "tune check");
    cr_assert(command);
    g_autofree char *line = g_strndup(command, strcspn(command, "\n"));
    shell_fails(1, "y[0] is nan", line);
    shell_ok("test ! -e results");
}

Test(catalogue, check_stands_in_for_an_absent_board) {
    const char *said =
        shell_ok(NO_BOARD "tune check --target mali-g610 twice --evals 3 --csv" SOUND "2>&1");
    expect_text(said, "mali-g610 is not here");
    expect_text(said, "no times were taken");
    expect_text(said, "mali-g610,twice,loop,portable,3,0,0,0");
    shell_fails(1, "tune doctor", NO_BOARD "tune check --target rk3588-cpu twice" SOUND);
}

Test(catalogue, a_profile_of_the_users_gives_shapes_and_starts) {
    write_file("own/targets/desk.lua",
               "return { summary = 'My desk', backend = 'simd', match = { { backend = 'SIMD' } },\n"
               "  shapes = { twice = { 'n=777' }, twcie = {} },\n"
               "  starts = { twice = { { params = { passes = 1, tag = 4 } } } } }");
    expect_text(shell_ok("tune --target desk twice --templates own --evals 3" SOUND "2>&1"),
                "shapes for 'twcie', which is no op");
    expect_answer("SELECT target, shape, json_extract(params, '$.tag') FROM winners",
                  "desk,n=777,4");

    write_file("own/targets/desk.lua", "return { summary = 'My desk', backend = 'cuda' }");
    shell_fails(1, "desk.lua: `backend` must be", "tune --target desk --templates own");
    write_file("own/targets/desk.lua", "return { summary = '', backend = 'simd', matches = {} }");
    shell_fails(1, "desk.lua: unknown key `matches`", "tune targets --templates own");
    write_file("own/targets/desk.lua",
               "return { summary = '', backend = 'simd', match = { { nmae = '' } } }");
    shell_fails(1, "in `match`, unknown key `nmae`", "tune targets --templates own");
}
