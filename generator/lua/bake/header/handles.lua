-- Writes the public types and functions that a prepared op has beside `prepare` and `run`.
local util = require "util"

local handles = {}

local TYPES = [[
typedef struct NAME NAME;

/* What to expect of the calls to come. Zero means unknown. */
typedef struct NAME_hints {
%s    int64_t calls;     /* with few, the time to prepare counts too */
    int keeps_input;   /* the input will outlive the handle unchanged, so it need not be copied */
    tuned_place place; /* where the calls' tensors will be */
} NAME_hints;

/* What is known at prepare. A named choice is its place in op.lua, from 0. */
typedef struct NAME_fields {
%s} NAME_fields;
]]

---@param op Op
---@param format string in which NAME is the field's, and PLACE its number from 0
---@param at_prepare boolean else the sizes that are not
---@return string[]
local function for_fields(op, format, at_prepare)
    return util.map(op.fields, function(field, index)
        local is_wanted = field.prepare == at_prepare and (at_prepare or not field.choices)
        return is_wanted and (format:gsub("PLACE", index - 1):gsub("NAME", field.name)) or nil
    end)
end

---@param op Op
---@return string
function handles.types(op)
    local members = table.concat(for_fields(op, "    int64_t NAME;\n", true))
    return TYPES:gsub("NAME", "tuned_" .. op.name):format(
        table.concat(for_fields(op, "    int64_t NAME;\n", false)),
        members ~= "" and members or "    int64_t unused;\n")
end

---Ends a function that makes a handle, with the hints as its last parameter.
---@param fn Function
---@param op Op
---@param call string C that sets tuned_made, given tuned_expected
---@return Function
function handles.making(fn, op, call)
    local name, body = "tuned_" .. op.name, fn.body
    table.insert(fn.parameters, ("const %s_hints *hints"):format(name))
    util.append(body, "tuned_hints tuned_expected = TUNED_DEFAULTS;", "if (hints) {",
        table.unpack(for_fields(op, "    tuned_expected.shape[PLACE] = hints->NAME;", false)))
    for _, member in ipairs({ "calls", "keeps_input", "place" }) do
        body[#body + 1] = ("    tuned_expected.%s = hints->%s;"):format(member, member)
    end
    util.append(body, "}", "if (!handle)", "    return TUNED_ERROR_ARGUMENT;",
        "tuned_handle *tuned_made;", "const int tuned_result =", "    " .. call .. ";",
        ("*handle = (%s *)tuned_made;"):format(name), "return tuned_result;")
    return fn
end

local ROWS, IDS = "const tuned_tensor *rows", "const tuned_tensor *ids"

---Each is a name, its result, its parameters after the handle, and its comment.
local OF_AN_INDEX = {
    { "add", "int", { ROWS, "int64_t *first_id" },
        "The rows get the next ids, from *first_id on. `first_id` may be NULL." },
    { "remove", "int", { IDS },
        "`ids` is i64. Other rows keep theirs. If one is unknown, none is removed." },
    { "replace", "int", { "int64_t id", "const tuned_tensor *row" }, "The row keeps its id." },
    { "get", "int", { IDS, ROWS }, "Writes to `rows` those of the ids, as they were given." },
    { "next_id", "int64_t", {}, "The id that the next row will get. None is used twice." },
}

---@param op Op
---@param index integer in the catalog
---@param stem string
---@return Function[]
function handles.functions(op, index, stem)
    local name, list = "tuned_" .. op.name, {}
    local function add(suffix, result, parameters, comment, body)
        list[#list + 1] = { name = stem .. "_" .. suffix, result = result, comment = comment,
            parameters = { name .. " *handle", table.unpack(parameters) }, body = body }
    end
    add("free", "void", {}, "NULL is ignored.", { "tuned_handle_delete((tuned_handle *)handle);" })
    local describe = { "int64_t shape[TUNED_MAX_FIELDS];",
        name .. "_fields fields = TUNED_DEFAULTS;",
        "tuned_handle_shape((tuned_handle *)handle, shape);",
        table.unpack(for_fields(op, "fields.NAME = shape[PLACE];", true)) }
    describe[#describe + 1] = "return fields;"
    add("describe", name .. "_fields", {}, "For a NULL handle, all are -1.", describe)
    add("save", "int", { "const char *path" }, "Replaces the file in one step, or not at all.",
        { "return tuned_handle_save((tuned_handle *)handle, path);" })
    list[#list + 1] = handles.making({ name = stem .. "_load", result = "int", body = {},
        comment = "Maps a saved file, which may then be replaced or deleted, but not written to.",
        parameters = { "tuned_ctx *ctx", name .. " **handle", "const char *path" } }, op,
        ("tuned_handle_load(&tuned_made, ctx, %d, path, &tuned_expected)"):format(index))
    for _, row in ipairs(op.index and OF_AN_INDEX or {}) do
        local arguments = util.map(row[3], function(parameter)
            return ", " .. parameter:match("[%w_]+$")
        end)
        add(row[1], row[2], row[3], row[4], { ("return tuned_index_%s((tuned_handle *)handle%s);")
            :format(row[1], table.concat(arguments)) })
    end
    for _, tensor in ipairs(op.tensors) do
        if op.index and tensor.role == "prepare" then
            add("count", "int64_t", {}, "Of the rows that have not been removed.",
                { ("return %s_describe(handle).%s;"):format(stem, tensor.dims[1]) })
        end
    end
    return list
end

return handles
