/* The Lua module `host`. generator/lua/expand/types.lua describes it. */
#include "generator/interpreter.h"

#include <gio/gio.h>

/* Paths under this are the files inside the binary. */
#define BUILT_IN "<built-in>"

enum { WATCH_STEP = 1000000, WATCH_LIMIT = 400 };

static char *resource_path(const char *path) {
    return g_str_has_prefix(path, BUILT_IN) ? g_strconcat("/tune", path + strlen(BUILT_IN), NULL)
                                            : NULL;
}

static int host_read(lua_State *lua) {
    const char *path = luaL_checkstring(lua, 1);
    g_autofree char *resource = resource_path(path);
    g_autoptr(GMappedFile) file = resource ? NULL : g_mapped_file_new(path, FALSE, NULL);
    g_autoptr(GBytes) bytes = resource ? g_resources_lookup_data(resource, 0, NULL)
                              : file   ? g_mapped_file_get_bytes(file)
                                       : NULL;
    if (!bytes)
        return 0;
    gsize size;
    const char *text = g_bytes_get_data(bytes, &size);
    lua_pushlstring(lua, text, size);
    return 1;
}

static int host_list(lua_State *lua) {
    const char *path = luaL_checkstring(lua, 1);
    g_autofree char *resource = resource_path(path);
    lua_newtable(lua);
    lua_Integer count = 0;
    if (resource) {
        g_auto(GStrv) names = g_resources_enumerate_children(resource, 0, NULL);
        for (char **name = names; name && *name; name++) {
            lua_pushlstring(lua, *name, strcspn(*name, "/"));
            lua_rawseti(lua, -2, ++count);
        }
    } else {
        g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
        for (const char *name; folder && (name = g_dir_read_name(folder));) {
            lua_pushstring(lua, name);
            lua_rawseti(lua, -2, ++count);
        }
    }
    return 1;
}

static int host_sha256(lua_State *lua) {
    size_t length;
    const char *text = luaL_checklstring(lua, 1, &length);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, (gssize)length);
    lua_pushstring(lua, hash);
    return 1;
}

static int host_hash_file(lua_State *lua) {
    g_autoptr(GMappedFile) file = g_mapped_file_new(luaL_checkstring(lua, 1), FALSE, NULL);
    if (!file)
        return 0;
    g_autoptr(GBytes) bytes = g_mapped_file_get_bytes(file);
    g_autofree char *hash = g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, bytes);
    lua_pushstring(lua, hash);
    return 1;
}

static void count_instructions(lua_State *lua, lua_Debug *where) {
    intptr_t *steps = lua_getextraspace(lua);
    if (++*steps < WATCH_LIMIT)
        return;
    /* The user's own code is the place to name, even while it is inside one of ours. */
    for (int level = 0; lua_getstack(lua, level, where); level++) {
        lua_getinfo(lua, "Sl", where);
        if (where->currentline > 0 && !strstr(where->source, BUILT_IN "/generator"))
            break;
    }
    lua_pushfstring(lua, "%s:%d: stopped after %d million Lua instructions: an endless loop?",
                    where->source + 1, where->currentline, WATCH_LIMIT);
    lua_error(lua);
}

void host_watch(lua_State *lua) {
    *(intptr_t *)lua_getextraspace(lua) = 0;
    lua_sethook(lua, count_instructions, LUA_MASKCOUNT, WATCH_STEP);
}

static void set_watch(lua_State *lua, gboolean on) {
    if (on)
        host_watch(lua);
    else
        lua_sethook(lua, NULL, 0, 0);
}

/* Calls the function on the stack with the count on or off, and then puts that back as it was. */
static int call_with_watch(lua_State *lua, gboolean on) {
    const gboolean was_on = lua_gethook(lua) != NULL;
    if (on != was_on)
        set_watch(lua, on);
    lua_call(lua, lua_gettop(lua) - 1, 1);
    if (on != was_on)
        set_watch(lua, was_on);
    return 1;
}

static int host_watched(lua_State *lua) {
    return call_with_watch(lua, TRUE);
}

static int host_unwatched(lua_State *lua) {
    return call_with_watch(lua, FALSE);
}

int host_open(lua_State *lua) {
    const luaL_Reg functions[] = {{"read", host_read},
                                  {"list", host_list},
                                  {"sha256", host_sha256},
                                  {"watched", host_watched},
                                  {"unwatched", host_unwatched},
                                  {"hash_file", host_hash_file},
                                  {NULL, NULL}};
    luaL_newlib(lua, functions);
    lua_pushliteral(lua, BUILT_IN);
    lua_setfield(lua, -2, "built_in");
    return 1;
}
