/* Runs the cases in rule_test.lua, beside the generator's modules. */
#include "generator/interpreter.h"

#include <criterion/criterion.h>

static void run_case(void) {
    g_autoptr(Generator) generator = generator_new(NULL, NULL);
    lua_State *lua = generator->lua;
    cr_assert(luaL_dofile(lua, TUNE_SOURCE_DIR "/tests/unit/rule_test.lua") == LUA_OK &&
                  lua_getfield(lua, -1, criterion_current_test->name) == LUA_TFUNCTION &&
                  lua_pcall(lua, 0, 0, 0) == LUA_OK,
              "%s", lua_tostring(lua, -1));
}

Test(rule, a_variant_within_three_percent_stands_in_for_the_winner) {
    run_case();
}

Test(rule, a_handle_has_a_variant_of_its_layout_for_every_shape) {
    run_case();
}

Test(rule, noisy_times_give_a_bounded_rule_that_holds_between_the_shapes) {
    run_case();
}

Test(rule, a_small_gain_on_a_drawn_shape_brings_in_no_variant_that_is_slow_nearby) {
    run_case();
}

Test(rule, a_named_winner_reaches_further_the_more_it_gains) {
    run_case();
}

Test(rule, a_layout_that_displaces_the_default_has_a_variant_for_the_other_calls_too) {
    run_case();
}

Test(rule, tuning_gains_in_the_mean_and_seldom_makes_a_call_much_slower) {
    run_case();
}

Test(rule, a_region_has_one_faster_side) {
    run_case();
}

Test(rule, cells_end_where_the_function_changes) {
    run_case();
}

Test(rule, boxes_cover_only_together) {
    run_case();
}

Test(rule, a_prompt_never_gets_a_one_token_default) {
    run_case();
}
