-- Writes each op's public functions from its op.lua.
local contract = require "contract"
local files = require "files"
local fragments = require "fragments"
local limits = require "limits"
local text = require "header.text"
local util = require "util"

local interface = {}

---@class Function
---@field comment string?
---@field result string
---@field name string
---@field parameters string[]
---@field body string[]

---The C type of each argument that has named choices, by field.
---@alias Enums table<Field, string>

---Ops share an enum where their choices agree. Built-in ops keep the short names.
---@param list Op[]
---@return Enums
---@return string[] declarations
local function write_enums(list)
    local types, choices, declarations = {}, {}, {}
    local function declare(op, field)
        local name, own = "tuned_" .. field.name, table.concat(field.choices, " ")
        if (choices[name] or own) ~= own or text.is_taken(name) or util.find(util.names(list),
            field.name) then
            name = ("tuned_%s_%s"):format(op.name, field.name)
        end
        if not choices[name] then
            declarations[#declarations + 1] = text.list("typedef enum " .. name .. " { ",
                util.map(field.choices, function(choice)
                    return (name .. "_" .. choice):gsub("[^%w_]", "_"):upper()
                end), " } " .. name .. ";")
        end
        types[field], choices[name] = name, own
    end
    for _, built_in in ipairs({ true, false }) do
        for _, op in ipairs(list) do
            local is_built_in = files.built_in(op.name .. "/op.lua")
            for _, field in ipairs((is_built_in ~= nil) == built_in and op.fields or {}) do
                if field.argument and fragments.is_named(field) then
                    declare(op, field)
                end
            end
        end
    end
    return types, declarations
end

---@param fn Function
---@param parameter string
---@param member string of the tuned_call
---@param value string
local function pass(fn, parameter, member, value)
    table.insert(fn.parameters, parameter)
    table.insert(fn.body, ("tuned_arguments.%s = %s;"):format(member, value))
end

---@param fn Function
---@param op Op
---@param enums Enums
---@param at_prepare boolean
local function pass_fields(fn, op, enums, at_prepare)
    for index, field in ipairs(op.fields) do
        if field.argument and field.prepare == at_prepare then
            local kind = enums[field] or field.choices and "int" or "int64_t"
            pass(fn, kind .. " " .. field.name, ("shape[%d]"):format(index - 1), field.name)
        end
    end
end

---@param fn Function
---@param op Op
---@param at_prepare boolean
local function pass_tensors(fn, op, at_prepare)
    local notes = {}
    for index, tensor in ipairs(op.tensors) do
        if (tensor.role == "prepare") == at_prepare then
            pass(fn, "const tuned_tensor *" .. tensor.name, ("tensors[%d]"):format(index - 1),
                tensor.name)
            notes[#notes + 1] = ("  %-10s %-5s %s %s"):format(tensor.name,
                at_prepare and "in" or tensor.role, tensor.type, contract.dims(op, tensor))
        end
    end
    fn.comment = fn.comment .. "\n" .. table.concat(notes, "\n")
end

---What the op's functions are called. Its types always have the op's own name.
---@param op Op
---@return string
local function stem(op)
    return "tuned_" .. (op.stem or op.name)
end

---@param name string
---@param comment string
---@return Function
local function start(name, comment)
    return { comment = comment, result = "int", name = name, parameters = {},
        body = { "tuned_call tuned_arguments;", "tuned_begin_call(&tuned_arguments);" } }
end

---@param fn Function
---@param op Op
---@param enums Enums
local function pass_run(fn, op, enums)
    pass_fields(fn, op, enums, false)
    for index, scalar in ipairs(op.scalars) do
        pass(fn, "double " .. scalar.name, ("scalars[%d]"):format(index - 1), scalar.name)
    end
    pass_tensors(fn, op, false)
end

local HINTS = [[
typedef struct NAME NAME;

/* What to expect of the calls to come. Zero means unknown. */
typedef struct NAME_hints {
%s    int64_t calls;     /* with few, the time to prepare counts too */
    int keeps_input;   /* the input will outlive the handle unchanged, so it need not be copied */
    tuned_place place; /* where the calls' tensors will be */
} NAME_hints;
]]

---@param op Op
---@param index integer in the catalog
---@param enums Enums
---@return Function
---@return string types
local function prepare_function(op, index, enums)
    local name = "tuned_" .. op.name
    local fn = start(stem(op) .. "_prepare", op.summary
        .. "\nPacks or uploads the input, which may then be freed or changed. `hints` may be NULL.")
    pass(fn, "tuned_ctx *ctx", "ctx", "ctx")
    table.insert(fn.parameters, name .. " **handle")
    pass_tensors(fn, op, true)
    pass_fields(fn, op, enums, true)
    table.insert(fn.parameters, ("const %s_hints *hints"):format(name))

    local members, lines = "", { "tuned_hints tuned_expected = TUNED_DEFAULTS;", "if (hints) {" }
    for position, field in ipairs(op.fields) do
        if not field.prepare and not field.choices then
            members = members .. ("    int64_t %s;\n"):format(field.name)
            lines[#lines + 1] = ("    tuned_expected.shape[%d] = hints->%s;"):format(position - 1,
                field.name)
        end
    end
    for _, member in ipairs({ "calls", "keeps_input", "place" }) do
        lines[#lines + 1] = ("    tuned_expected.%s = hints->%s;"):format(member, member)
    end
    for _, line in ipairs({
        "}",
        "if (!handle)",
        "    return TUNED_ERROR_ARGUMENT;",
        "tuned_handle *tuned_made;",
        "const int tuned_result =",
        ("    tuned_handle_new(&tuned_made, &tuned_arguments, %d, &tuned_expected);"):format(index),
        ("*handle = (%s *)tuned_made;"):format(name),
        "return tuned_result;",
    }) do
        lines[#lines + 1] = line
    end
    table.move(lines, 1, #lines, #fn.body + 1, fn.body)
    return fn, HINTS:gsub("NAME", name):format(members)
end

---It is inlined, and the op is a constant, so the compiler writes checks for just these tensors.
---@param index integer in the catalog
---@param handle string
---@return string
local function dispatch(index, handle)
    return ("return tuned_enter(&tuned_arguments, &tuned_baked_ops[%d], %s);"):format(index, handle)
end

---@param op Op
---@param index integer in the catalog
---@param enums Enums
---@return Function[]
---@return string? types
local function functions_of(op, index, enums)
    local name = "tuned_" .. op.name
    if not op.prepared then
        local fn = start(stem(op), op.summary)
        pass(fn, "tuned_ctx *ctx", "ctx", "ctx")
        pass_run(fn, op, enums)
        table.insert(fn.body, dispatch(index, "NULL"))
        return { fn }
    end
    local prepare, types = prepare_function(op, index, enums)
    local run = start(stem(op) .. "_run", "One handle serves calls of every size.")
    table.insert(run.parameters, name .. " *handle")
    pass_run(run, op, enums)
    table.insert(run.body, dispatch(index, "(tuned_handle *)handle"))
    local free = { comment = "NULL is ignored.", result = "void", name = stem(op) .. "_free",
        parameters = { name .. " *handle" },
        body = { "tuned_handle_delete((tuned_handle *)handle);" } }
    return { prepare, run, free }, types
end

local OPEN = [[
int tuned_open(tuned_ctx **ctx, const tuned_options *options) {
    return tuned_open_baked(ctx, options, &tuned_baked);
}
]]

---@param list Op[]
---@return table<string, string> owners of the functions that ops declare by hand
local function declared_functions(list)
    local owners = {}
    for _, op in ipairs(list) do
        for name in (op.declarations or ""):gmatch("TUNED_API[^;(]-(tuned_[%w_]+)%(") do
            owners[name] = op.name
        end
    end
    return owners
end

---@param list Op[] in the catalog's order
---@return string declarations
---@return string definitions
function interface.write(list)
    local enums, enum_declarations = write_enums(list)
    local declarations, definitions = { limits.define(list) }, { OPEN }
    declarations[2] = table.concat(enum_declarations, "\n") .. "\n"
    local owners = declared_functions(list)
    for index, op in ipairs(list) do
        if text.is_taken("tuned_" .. op.name) then
            util.fail("the header has a tuned_%s of its own; give the op %s another name", op.name,
                op.name)
        end
        local functions, types = functions_of(op, index - 1, enums)
        declarations[#declarations + 1] = ("/* ---- %s ---- */\n"):format(op.name)
        declarations[#declarations + 1] = types
        for _, fn in ipairs(functions) do
            if owners[fn.name] or text.is_taken(fn.name) then
                util.fail('%s has a %s too; add stem = "my_%s" to %s/op.lua, and bake again',
                    owners[fn.name] or "the header", fn.name, op.name, op.name)
            end
            owners[fn.name] = op.name
            local opening = ("%s %s("):format(fn.result, fn.name)
            declarations[#declarations + 1] = text.comment(fn.comment)
                .. text.list("TUNED_API " .. opening, fn.parameters, ");\n")
            definitions[#definitions + 1] = text.list(opening, fn.parameters, ") {\n    ")
                .. table.concat(fn.body, "\n    ") .. "\n}\n"
        end
        declarations[#declarations + 1] = op.declarations
    end
    -- A wrapper may call any op.
    for _, op in ipairs(list) do
        definitions[#definitions + 1] = op.definitions
    end
    return table.concat(declarations, "\n"), table.concat(definitions, "\n")
end

return interface
