/* The embedded Lua state, for the generator's own files. */
#ifndef GENERATOR_INTERPRETER_H
#define GENERATOR_INTERPRETER_H

#include "generator/generator.h"

#include <lauxlib.h>

struct Generator {
    lua_State *lua;
    GHashTable *ops; /* name -> LoadedOp */
    size_t memory_used;
};

void loaded_op_free(void *op);

/* Makes an item of each record in an array, which it takes over. NULL gives NULL. */
typedef void *(*RecordReader)(json_t *record, const void *context);
GPtrArray *interpreter_collect(json_t *records, RecordReader read, const void *context,
                               GDestroyNotify free_item);

/* A RecordReader of shapes, whose context is their op. */
void *interpreter_read_shape(json_t *record, const void *op);

/* Opens the module `host`: what Lua cannot do for itself. */
int host_open(lua_State *lua);

/* Starts the count of instructions that stops an endless loop. */
void host_watch(lua_State *lua);

void bridge_push(lua_State *lua, json_t *value);
json_t *bridge_read(lua_State *lua, int index);

/* A member of an object that is a string, else NULL. */
static inline const char *member_text(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

/* A member that is an object, as a new reference. Lua's empty table arrives as an array. */
static inline json_t *member_object(const json_t *object, const char *key) {
    json_t *member = json_object_get(object, key);
    return json_is_object(member) ? json_incref(member) : json_object();
}

#endif
