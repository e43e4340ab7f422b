/* Runs the cases in space_test.lua. */
#include <criterion/criterion.h>
#include <lauxlib.h>
#include <lualib.h>

static void run_case(void) {
    lua_State *lua = luaL_newstate();
    luaL_openlibs(lua);
    int status = luaL_loadstring(lua, "local root, name = ... "
                                      "package.path = root .. '/generator/lua/spaces/?.lua' "
                                      "dofile(root .. '/tests/unit/space_test.lua')[name]()");
    lua_pushstring(lua, TUNE_SOURCE_DIR);
    lua_pushstring(lua, criterion_current_test->name);
    cr_expect(status == LUA_OK && lua_pcall(lua, 2, 0, 0) == LUA_OK, "%s", lua_tostring(lua, -1));
    lua_close(lua);
}

Test(space, agrees_with_brute_force) {
    run_case();
}

Test(space, finds_the_nearest_point_that_it_would_list) {
    run_case();
}

Test(space, zero_is_false) {
    run_case();
}

Test(space, checks_constraints_early) {
    run_case();
}

Test(space, samples_evenly) {
    run_case();
}

Test(space, samples_sparse_spaces) {
    run_case();
}

Test(space, names_what_is_wrong) {
    run_case();
}
