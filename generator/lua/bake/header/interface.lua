-- Writes each op's public functions from its op.lua.
local contract = require "contract"
local files = require "files"
local fragments = require "fragments"
local limits = require "limits"
local handles = require "header.handles"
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
        if field.argument and field.prepare == at_prepare and not field.is_switch then
            local kind = enums[field] or field.choices and "int" or "int64_t"
            pass(fn, kind .. " " .. field.name, ("shape[%d]"):format(index - 1), field.name)
        end
    end
end

---@param fn Function
---@param op Op
---@param at_prepare boolean
---@param with_optional boolean?
local function pass_tensors(fn, op, at_prepare, with_optional)
    local notes = {}
    for index, tensor in ipairs(op.tensors) do
        if tensor.optional and not at_prepare and not with_optional then
            table.insert(fn.body,
                ("tuned_arguments.tensors[%d] = tuned_absent_tensor();"):format(index - 1))
        elseif (tensor.role == "prepare") == at_prepare then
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
---@param switch integer? the field, from 0, that says that optional tensors are given
local function pass_run(fn, op, enums, switch)
    fn.body[#fn.body + 1] = switch and ("tuned_arguments.shape[%d] = 1;"):format(switch)
    pass_fields(fn, op, enums, false)
    for index, scalar in ipairs(op.scalars) do
        local packed = fragments.packed_type(scalar)
        pass(fn, (packed or "double") .. " " .. scalar.name, ("scalars[%d]"):format(index - 1),
            packed and ("tuned_pack_scalar((uint64_t)%s)"):format(scalar.name) or scalar.name)
    end
    pass_tensors(fn, op, false, switch ~= nil)
end

---@param op Op
---@param index integer in the catalog
---@param enums Enums
---@return Function
local function prepare_function(op, index, enums)
    local fn = start(stem(op) .. "_prepare", op.summary
        .. "\nPacks or uploads the input, which may then be freed or changed. `hints` may be NULL.")
    pass(fn, "tuned_ctx *ctx", "ctx", "ctx")
    table.insert(fn.parameters, ("tuned_%s **handle"):format(op.name))
    pass_tensors(fn, op, true)
    pass_fields(fn, op, enums, true)
    return handles.making(fn, op,
        ("tuned_handle_new(&tuned_made, &tuned_arguments, %d, &tuned_expected)"):format(index))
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
---@param switch Field? that of the optional tensors, which it then takes
---@return Function
local function run_function(op, index, enums, switch)
    local fn = start(stem(op) .. (op.prepared and "_run" or "")
        .. (switch and "_" .. switch.name or ""),
        op.prepared and "One handle serves calls of every size." or op.summary)
    if op.prepared then
        table.insert(fn.parameters, ("tuned_%s *handle"):format(op.name))
    else
        pass(fn, "tuned_ctx *ctx", "ctx", "ctx")
    end
    pass_run(fn, op, enums, switch and (select(2, fragments.field(op, switch.name))))
    table.insert(fn.body, dispatch(index, op.prepared and "(tuned_handle *)handle" or "NULL"))
    if switch and op.index then
        fn.comment = ("%s\nOnly rows whose byte of %s is not 0 count. It has one for each id below "
            .. "%s_next_id."):format(fn.comment, op.index.mask, stem(op))
    end
    return fn
end

---@param op Op
---@param index integer in the catalog
---@param enums Enums
---@return Function[]
---@return string? types
local function functions_of(op, index, enums)
    local list = { op.prepared and prepare_function(op, index, enums) or nil }
    list[#list + 1] = run_function(op, index, enums)
    for _, field in ipairs(op.fields) do
        list[#list + 1] = field.is_switch and run_function(op, index, enums, field) or nil
    end
    if not op.prepared then
        return list
    end
    util.append(list, table.unpack(handles.functions(op, index, stem(op))))
    return list, handles.types(op)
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
