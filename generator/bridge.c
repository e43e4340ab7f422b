/* Values between JSON and Lua. */
#include "generator/interpreter.h"

enum { MAX_DEPTH = 32 };

void bridge_push(lua_State *lua, json_t *value) {
    luaL_checkstack(lua, 3, "a value is nested too deeply");
    const char *key;
    size_t index;
    json_t *member;
    switch (value ? json_typeof(value) : JSON_NULL) {
    case JSON_OBJECT:
        lua_createtable(lua, 0, (int)json_object_size(value));
        json_object_foreach (value, key, member) {
            bridge_push(lua, member);
            lua_setfield(lua, -2, key);
        }
        break;
    case JSON_ARRAY:
        lua_createtable(lua, (int)json_array_size(value), 0);
        json_array_foreach (value, index, member) {
            bridge_push(lua, member);
            lua_rawseti(lua, -2, (lua_Integer)index + 1);
        }
        break;
    case JSON_STRING:
        lua_pushlstring(lua, json_string_value(value), json_string_length(value));
        break;
    case JSON_INTEGER:
        lua_pushinteger(lua, json_integer_value(value));
        break;
    case JSON_REAL:
        lua_pushnumber(lua, json_real_value(value));
        break;
    case JSON_TRUE:
    case JSON_FALSE:
        lua_pushboolean(lua, json_is_true(value));
        break;
    case JSON_NULL:
        lua_pushnil(lua);
        break;
    }
}

static json_t *read_value(lua_State *lua, int index, int depth);

static json_t *read_array(lua_State *lua, int index, int depth) {
    json_t *array = json_array();
    for (lua_Unsigned i = 1; i <= lua_rawlen(lua, index); i++) {
        lua_rawgeti(lua, index, (lua_Integer)i);
        json_array_append_new(array, read_value(lua, lua_gettop(lua), depth));
        lua_pop(lua, 1);
    }
    return array;
}

/* Keys are sorted, since Lua's order changes from run to run. */
static json_t *read_object(lua_State *lua, int index, int depth) {
    g_autoptr(GList) keys = NULL;
    for (lua_pushnil(lua); lua_next(lua, index); lua_pop(lua, 1))
        if (lua_type(lua, -2) == LUA_TSTRING)
            keys = g_list_prepend(keys, (char *)lua_tostring(lua, -2));
    if (!keys)
        return json_array();
    keys = g_list_sort(keys, (GCompareFunc)g_strcmp0);
    json_t *object = json_object();
    for (GList *key = keys; key; key = key->next) {
        lua_getfield(lua, index, key->data);
        json_object_set_new(object, key->data, read_value(lua, lua_gettop(lua), depth));
        lua_pop(lua, 1);
    }
    return object;
}

static json_t *read_value(lua_State *lua, int index, int depth) {
    size_t length;
    const char *text;
    json_t *number;
    switch (lua_type(lua, index)) {
    case LUA_TBOOLEAN:
        return json_boolean(lua_toboolean(lua, index));
    case LUA_TNUMBER:
        number = lua_isinteger(lua, index) ? json_integer(lua_tointeger(lua, index))
                                           : json_real(lua_tonumber(lua, index));
        return number ? number : json_null();
    case LUA_TSTRING:
        text = lua_tolstring(lua, index, &length);
        return json_stringn_nocheck(text, length);
    case LUA_TTABLE:
        if (depth == MAX_DEPTH || !lua_checkstack(lua, 3))
            return json_null();
        return lua_rawlen(lua, index) ? read_array(lua, index, depth + 1)
                                      : read_object(lua, index, depth + 1);
    default:
        return json_null();
    }
}

json_t *bridge_read(lua_State *lua, int index) {
    return read_value(lua, lua_absindex(lua, index), 0);
}
