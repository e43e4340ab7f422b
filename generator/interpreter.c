/* Starts Lua and enters it, always through a protected call. */
#include "generator/interpreter.h"

#include <lualib.h>

G_DEFINE_QUARK(generator, generator_error)

enum { MAX_MEMORY = 1 << 30 };

/* Modules come from any folder of generator/lua/ inside the binary, and stdout is kept for data. */
static const char bootstrap[] =
    "local host, stderr = require 'host', io.stderr\n"
    "package.searchers = {function(name)\n"
    "  local root = host.built_in .. '/generator/lua/'\n"
    "  for _, folder in ipairs(host.list(root)) do\n"
    "    local path = root .. folder .. '/' .. name:gsub('%.', '/') .. '.lua'\n"
    "    local text = host.read(path)\n"
    "    if text then return assert(load(text, '@' .. path, 't')) end\n"
    "  end\n"
    "end}\n"
    "function print(...)\n"
    "  for i = 1, select('#', ...) do stderr:write(i > 1 and '\\t' or '', tostring((select(i, "
    "...)))) end\n"
    "  stderr:write('\\n')\n"
    "end\n";

/* A runaway template gets Lua's "not enough memory" before it can take the machine's. */
static void *allocate(void *data, void *block, size_t old_size, size_t size) {
    size_t *used = data;
    const size_t others = *used - (block ? old_size : 0);
    if (others + size > MAX_MEMORY)
        return NULL;
    *used = others + size;
    return g_realloc(block, size);
}

static int start(lua_State *lua) {
    luaL_openlibs(lua);
    luaL_requiref(lua, "host", host_open, 0);
    if (luaL_loadstring(lua, bootstrap) != LUA_OK)
        return lua_error(lua);
    lua_call(lua, 0, 0);
    return 0;
}

static gboolean protect(lua_State *lua, lua_CFunction function, void *data, GError **error) {
    lua_pushcfunction(lua, function);
    lua_pushlightuserdata(lua, data);
    host_watch(lua);
    const gboolean ok = lua_pcall(lua, 1, 0, 0) == LUA_OK;
    if (!ok) {
        const gboolean usage = lua_istable(lua, -1) && lua_getfield(lua, -1, "usage") != LUA_TNIL;
        const char *message = lua_tostring(lua, -1);
        g_set_error_literal(error, usage ? G_OPTION_ERROR : GENERATOR_ERROR,
                            usage ? G_OPTION_ERROR_BAD_VALUE : 0,
                            message ? message : "a template raised an error without a message");
    }
    lua_settop(lua, 0);
    return ok;
}

typedef struct {
    const char *module;
    const char *function;
    json_t *arguments;
    json_t *result;
} Call;

static int make_call(lua_State *lua) {
    Call *call = lua_touserdata(lua, 1);
    lua_getglobal(lua, "require");
    lua_pushstring(lua, call->module);
    lua_call(lua, 1, 1);
    lua_getfield(lua, -1, call->function);
    const size_t count = json_array_size(call->arguments);
    for (size_t i = 0; i < count; i++)
        bridge_push(lua, json_array_get(call->arguments, i));
    lua_call(lua, (int)count, 1);
    call->result = bridge_read(lua, -1);
    return 0;
}

json_t *generator_call(Generator *generator, const char *module, const char *function,
                       json_t *arguments, GError **error) {
    if (!arguments) {
        /* That is how json_pack refuses a string. */
        g_set_error_literal(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
                            "an argument is not valid UTF-8");
        return NULL;
    }
    Call call = {module, function, arguments, NULL};
    protect(generator->lua, make_call, &call, error);
    json_decref(arguments);
    return call.result;
}

static gboolean add_folder(Generator *generator, const char *folder, GError **error) {
    if (!g_file_test(folder, G_FILE_TEST_IS_DIR)) {
        g_set_error(error, GENERATOR_ERROR, 0, "--templates %s: no such folder", folder);
        return FALSE;
    }
    g_autofree char *absolute = g_canonicalize_filename(folder, NULL);
    g_autofree char *name = g_path_get_basename(absolute);
    json_t *arguments = json_pack("[oo]", json_string_nocheck(folder), json_string_nocheck(name));
    json_auto_t *result = generator_call(generator, "files", "mount", arguments, error);
    return result != NULL;
}

Generator *generator_new(char *const *folders, GError **error) {
    g_autoptr(Generator) generator = g_new0(Generator, 1);
    generator->lua = lua_newstate(allocate, &generator->memory_used);
    generator->ops = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, loaded_op_free);
    if (!protect(generator->lua, start, NULL, error))
        return NULL;
    for (char *const *folder = folders; folder && *folder; folder++)
        if (!add_folder(generator, *folder, error))
            return NULL;
    return g_steal_pointer(&generator);
}

void generator_free(Generator *generator) {
    lua_close(generator->lua);
    g_hash_table_unref(generator->ops);
    g_free(generator);
}

GPtrArray *interpreter_collect(json_t *records, RecordReader read, const void *context,
                               GDestroyNotify free_item) {
    if (!records)
        return NULL;
    GPtrArray *items = g_ptr_array_new_with_free_func(free_item);
    size_t index;
    json_t *record;
    json_array_foreach (records, index, record)
        g_ptr_array_add(items, read(record, context));
    json_decref(records);
    return items;
}
